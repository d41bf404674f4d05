"""The survey: which files pytest would collect for the targets, under which root, on which build.

No test file is imported, so no test file can affect another. Conftests are imported, because they
select files.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import outlast_coverage
import outlast_third_party
import pytest
from outlast_channel import Channel
from outlast_outputs import options_naming
from outlast_plugin import EarlyExit, Plugin, Wrapper, digest_of
from outlast_reports import describe_exception, describe_failure


def _variables_read(text: bytes) -> list[bytes]:
    """The environment variables that a file reads, found by searching its text."""
    names = re.findall(rb"env(?:iron(?:\.get)?)?[(\[]\s*[\"'](\w+)[\"']", text)
    if b" in os.environ" in text:
        names += re.findall(rb"[\"'](\w+)[\"'] (?:not )?in os\.environ", text)
    return names


def _is_quoted(name: bytes, text: bytes) -> bool:
    value = os.environb.get(name, b"")
    return b'"%s"' % value in text or b"'%s'" % value in text


def _scan_sources(sources: list[Path], root: Path) -> tuple[dict[str, str], dict[str, bool]]:
    """Returns each file's digest, and the variables that the files read. A variable maps to true if
    such a file also has its value in quotes, which shows that the value is not a secret."""
    digests: dict[str, str] = {}
    names: dict[str, bool] = {}
    for path in sources:
        digests[os.path.relpath(path, root)] = digest_of(path)
        with contextlib.suppress(OSError):
            text = path.read_bytes()
            for name in set(_variables_read(text)):
                names[name.decode()] = names.get(name.decode()) or _is_quoted(name, text)
    return digests, names


def _options(config: pytest.Config) -> list[str]:
    """`addopts` and every string option, as arguments, so that outlast can find secrets in them."""
    arguments = list(config.getini("addopts"))
    for name, value in vars(config.option).items():
        if isinstance(value, str):
            arguments += ["--" + name.replace("_", "-"), value]
    return arguments


def _checkout(root: Path) -> tuple[str | None, str | None]:
    """The top folder of the git checkout that holds the root, and its commit."""
    with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
        command = ["git", "-C", str(root), "rev-parse", "--show-cdup", "HEAD"]
        printed = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
        up, commit = printed.stdout.splitlines()
        return os.path.normpath(root / up), commit
    return None, None


def _packages() -> dict[str, str]:
    versions: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        with contextlib.suppress(Exception):  # ignore a partly removed package
            metadata = distribution.metadata
            versions.setdefault(metadata["Name"].lower(), metadata["Version"])
    return versions


def _import_root(file: Path) -> Path:
    """The folder that holds the file's outermost package."""
    folders = (folder for folder in file.parents if not (folder / "__init__.py").exists())
    return next(folders, file.parent)


def _choose_root(config: pytest.Config, files: list[Path]) -> Path:
    """pytest's rootdir, unless files are outside it (--pyargs, or folders with their own ini
    files). pytest would shorten the IDs of those files, which could then collide, so a wider root
    is used."""
    if all(config.rootpath in file.parents for file in files):
        return config.rootpath
    return Path(os.path.commonpath([_import_root(file) for file in files]))


def _frozen_arguments(config: pytest.Config, root: Path) -> list[str]:
    """Arguments that make pytest use the same settings for one file as for all the targets."""
    cut = config.known_args_namespace.confcutdir or "/"
    arguments = [
        f"--rootdir={root}",
        f"--confcutdir={cut}",
        "-c",
        str(config.inipath or os.devnull),
    ]
    if config.pluginmanager.has_plugin("cacheprovider"):
        arguments += ["-o", f"cache_dir={config.rootpath / config.getini('cache_dir')}"]
    return arguments


class Survey(Plugin):
    def __init__(self, channel: Channel, request: dict[str, Any]) -> None:
        super().__init__(channel, request)
        self._root: str | None = request.get("root")
        self._skipped_conftests: list[str] = request["deadly"]
        self._without_conftests: bool = request["without_conftests"]
        self._files: dict[Path, list[str]] = {}  # with their collectors' class names
        self._conftests: set[Path] = set()
        self._with_options: list[str] = []
        self._broken: dict[Path, str] = {}
        self._problem: dict[str, str] = {}
        self._config: pytest.Config | None = None
        self._seed_arguments: list[str] = []
        self._environment = dict(os.environ)
        outlast_coverage.use_own_data_file(self.shared_folder / "survey")
        atexit.register(self._save_file_changes)  # registered first, so it runs last

    def adjust_config(self, config: pytest.Config) -> None:
        self._config = config
        self._seed_arguments = outlast_third_party.seed_arguments(config, self.request["seed"])
        try:
            outlast_third_party.refuse_options(config)
        except pytest.UsageError as error:
            self._error = error
            raise

    def _save_file_changes(self) -> None:
        """Saves the file changes from pytest's start and exit. Some come after `collected`."""
        config = self._config
        files = options_naming(config, self.effects.written_without_reading()) if config else {}
        for path in files.values():  # a report of no tests would look like a success
            Path(path).unlink(missing_ok=True)
        seen = {"removed": self.effects.removed, "report_files": files}
        (self.shared_folder / "survey" / "seen.json").write_bytes(json.dumps(seen).encode())

    def pytest_addoption(self, pluginmanager: Any) -> None:
        """Skips broken conftests. Each file under a broken conftest then fails at collection, and
        the rest of the run continues. pytest has no public hook for this."""
        import_conftest = pluginmanager._importconftest

        def import_or_skip(path: Path, *arguments: Any, **options: Any) -> Any:
            self._conftests.add(path)
            if not self._without_conftests and str(path) not in self._skipped_conftests:
                self.channel.send("progress", importing=str(path))
                try:
                    return import_conftest(path, *arguments, **options)
                except BaseException as error:
                    traceback.print_exc()
                    self._skipped_conftests.append(str(path))
                    if not isinstance(error, pytest.skip.Exception):
                        self._broken[path] = describe_exception(error, "error")["message"]
                finally:
                    self.channel.send("progress", importing="")
            return types.ModuleType("conftest")

        pluginmanager._importconftest = import_or_skip

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager.get_plugins()
        files = (getattr(p, "__file__", None) for p in plugins if hasattr(p, "pytest_addoption"))
        self._with_options = sorted(
            file for file in files if file and Path(file) in self._conftests
        )

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_run = all(os.path.exists(collection_path / name) for name in ("journal.jsonl", "frozen"))
        return is_run or None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Any:
        """Applies the policy's `include`."""
        root = self._root or parent.config.rootpath
        is_included = os.path.relpath(file_path, root) in self.request["include"]
        patterns = parent.config.getini("python_files")
        if is_included and not any(map(file_path.match, patterns)):
            if not parent.session.isinitpath(file_path):
                return pytest.Module.from_parent(parent, path=file_path)
        return None

    def skips_file(self, file: pytest.File) -> bool:
        self._files.setdefault(file.path, []).append(type(file).__name__)
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problem = describe_failure(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config) -> Wrapper:
        """Ends the survey before the project's hooks receive an empty list of items."""
        self.send_collected(**(self._problem or self._results(config)))
        self._error = EarlyExit("the survey is over", returncode=0)
        raise self._error
        yield

    def _results(self, config: pytest.Config) -> dict[str, Any]:
        files = list(self._files)
        root = Path(self._root) if self._root else _choose_root(config, files)
        suites = {os.path.relpath(file, root): kinds for file, kinds in self._files.items()}
        sources = [*files, *self._conftests, *filter(None, [config.inipath])]
        digests, consulted = _scan_sources(sources, root)
        checkout, commit = _checkout(root)
        return {
            "root": str(root),
            "checkout": checkout,
            "executable": sys.executable,
            "consulted": sorted(consulted),
            "quoted": [name for name, is_quoted in consulted.items() if is_quoted],
            "options": _options(config),
            "variables": dict(os.environ.items() - self._environment.items()),
            # Naming a conftest makes pytest load it early enough for its options to be known.
            "arguments": _frozen_arguments(config, root)
            + self._seed_arguments
            + self._with_options,
            "named": config.option.file_or_dir,
            "by_hand": self.plain_pytest_arguments + self._seed_arguments,
            "junit": self.junit,
            "coverage": bool(outlast_coverage.plugin_of(config)),
            "suites": list(suites),
            "collectors": {suite: kinds for suite, kinds in suites.items() if kinds != ["Module"]},
            "broken": {os.path.relpath(path, root): why for path, why in self._broken.items()},
            "build": {
                "python": platform.python_version(),
                "pytest": pytest.__version__,
                "commit": commit,
                "packages": _packages(),
                "files": digests,
            },
        }
