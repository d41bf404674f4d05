"""The survey: which files pytest would collect for the targets, under which root, on which build.

No test file is imported, so that none can harm another. Conftests are, since they choose files.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import outlast_removals
import pytest
from outlast_channel import Channel
from outlast_plugin import Enough, Plugin, Wrapper
from outlast_reports import describe_exception, describe_failure

NO_TESTS_RUN = {
    "collectonly": "--collect-only",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
    "showfixtures": "--fixtures",
    "show_fixtures_per_test": "--fixtures-per-test",
    "markers": "--markers",
    "cacheshow": "--cache-show",
    "help": "--help",
}


def _consulted(text: bytes) -> list[bytes]:
    """The environment variables that a file names, as far as its text shows."""
    names = re.findall(rb"env(?:iron(?:\.get)?)?[(\[]\s*[\"'](\w+)[\"']", text)
    if b" in os.environ" in text:
        names += re.findall(rb"[\"'](\w+)[\"'] (?:not )?in os\.environ", text)
    return names


def _examine(sources: list[Path], root: Path) -> tuple[dict[str, str], list[str]]:
    """Each file's digest, and the variables that any of them names."""
    digests: dict[str, str] = {}
    names: set[bytes] = set()
    for path in sources:
        try:
            text = path.read_bytes()
            digest = hashlib.sha256(text).hexdigest()[:16]
        except OSError:
            text, digest = b"", "unreadable"
        digests[os.path.relpath(path, root)] = digest
        names.update(_consulted(text))
    return digests, sorted(name.decode() for name in names)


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
        with contextlib.suppress(Exception):  # a half-removed package is not our trouble
            metadata = distribution.metadata
            versions.setdefault(metadata["Name"].lower(), metadata["Version"])
    return versions


def _import_root(file: Path) -> Path:
    """The folder that holds the file's outermost package."""
    folders = (folder for folder in file.parents if not (folder / "__init__.py").exists())
    return next(folders, file.parent)


def _choose_root(config: pytest.Config, files: list[Path]) -> Path:
    """pytest's rootdir, unless files lie outside it (--pyargs, or folders with ini files of their
    own). pytest then shortens their IDs until they can collide, so we take a wider one."""
    if all(config.rootpath in file.parents for file in files):
        return config.rootpath
    return Path(os.path.commonpath([_import_root(file) for file in files]))


def _frozen_arguments(config: pytest.Config, root: Path) -> list[str]:
    """What makes pytest, given one file, settle on what it did when given all the targets."""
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
        super().__init__(channel)
        self._root: str | None = request.get("root")
        self._deadly: list[str] = request["deadly"]
        self._without_conftests: bool = request["without_conftests"]
        self._files: dict[Path, list[str]] = {}  # with their collectors' class names
        self._conftests: set[Path] = set()
        self._with_options: list[str] = []
        self._broken: dict[Path, str] = {}
        self._problem: dict[str, str] = {}
        outlast_removals.watch(self._conftests, request["removal"])

    def adjust(self, config: pytest.Config) -> None:
        for option, flag in NO_TESTS_RUN.items():
            if getattr(config.option, option, None):
                advice = "To list tests, use outlast's own --collect-only"
                self._trouble = pytest.UsageError(f"{flag} would give no verdicts. {advice}")
                raise self._trouble

    def pytest_addoption(self, pluginmanager: Any) -> None:
        """Passes over broken conftests. Each file under one then fails when it is collected, and
        the rest of the run goes on. pytest has no public hook for this."""
        import_conftest = pluginmanager._importconftest

        def import_or_pass_over(path: Path, *arguments: Any, **options: Any) -> Any:
            self._conftests.add(path)
            if not self._without_conftests and str(path) not in self._deadly:
                self.channel.send("progress", importing=str(path))
                try:
                    return import_conftest(path, *arguments, **options)
                except BaseException as error:
                    traceback.print_exc()
                    self._deadly.append(str(path))
                    if not isinstance(error, pytest.skip.Exception):
                        self._broken[path] = describe_exception(error, "error")["message"]
                finally:
                    self.channel.send("progress", importing="")
            return types.ModuleType("conftest")

        pluginmanager._importconftest = import_or_pass_over

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager.get_plugins()
        files = (getattr(p, "__file__", None) for p in plugins if hasattr(p, "pytest_addoption"))
        self._with_options = sorted(
            file for file in files if file and Path(file) in self._conftests
        )

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_run = all(os.path.exists(collection_path / name) for name in ("journal.jsonl", "agent"))
        return is_run or None

    def passes_over(self, file: pytest.File) -> bool:
        self._files.setdefault(file.path, []).append(type(file).__name__)
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problem = describe_failure(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config) -> Wrapper:
        """Ends the survey before a project's hooks are shown a list with no items in it."""
        self.answer(**(self._problem or self._findings(config)))
        self._trouble = Enough("the survey is over", returncode=0)
        raise self._trouble
        yield

    def _findings(self, config: pytest.Config) -> dict[str, Any]:
        files = list(self._files)
        root = Path(self._root) if self._root else _choose_root(config, files)
        suites = {os.path.relpath(file, root): kinds for file, kinds in self._files.items()}
        sources = [*files, *self._conftests, *filter(None, [config.inipath])]
        digests, consulted = _examine(sources, root)
        checkout, commit = _checkout(root)
        return {
            "root": str(root),
            "checkout": checkout,
            "executable": sys.executable,
            "consulted": consulted,
            # Naming a conftest makes pytest load it early enough for its options to be known.
            "arguments": _frozen_arguments(config, root) + self._with_options,
            "named": config.option.file_or_dir,
            "by_hand": self.by_hand,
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
