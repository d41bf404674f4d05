"""The report files of plugins and hooks, which workers would otherwise overwrite.

outlast writes the --junitxml file itself, because it knows every verdict, even from a worker that
died. Every other file goes into a separate folder for each worker.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterable

import pytest


def _absolute(path: str | Path) -> str:
    return os.path.abspath(os.path.expanduser(os.path.expandvars(path)))


def take_junit(config: pytest.Config) -> dict[str, str] | None:
    """Turns --junitxml off, and returns its path and prefix."""
    path = getattr(config.option, "xmlpath", None)
    if not path:
        return None
    config.option.xmlpath = None
    return {"path": _absolute(path), "prefix": config.option.junitprefix or ""}


def options_naming(config: pytest.Config, paths: Iterable[str]) -> dict[str, str]:
    """Maps each option whose value is one of `paths` to that path."""
    values = dict(vars(config.option))
    with contextlib.suppress(ValueError):  # the logging plugin is off
        values["log_file"] = values.get("log_file") or config.getini("log_file")
    named = {name: value for name, value in values.items() if isinstance(value, (str, Path))}
    return {name: _absolute(value) for name, value in named.items() if _absolute(value) in paths}


def save_properties(shared_folder: Path, node: str, properties: list[tuple[str, Any]]) -> None:
    """Saves the values given to `record_property`, for the JUnit file."""
    pairs = [[str(name), str(value)] for name, value in properties]
    # The same digits as in the alias of an ID that contains a secret.
    digits = hashlib.sha256(node.encode(errors="replace")).hexdigest()[:8]
    with open(shared_folder / f"properties-{os.getpid()}.jsonl", "a", encoding="utf-8") as file:
        file.write(json.dumps({"node": node, "digits": digits, "properties": pairs}) + "\n")


class Outputs:
    """One process's folder of report files, created on first use.

    Only the owner can read the folder until outlast has masked the secrets in it.
    """

    def __init__(self, parent: str, suite: str) -> None:
        self._parent = parent
        self._prefix = os.path.basename(suite)[:100] + "-"
        self._folder: str | None = None

    def _path_for(self, path: str) -> str:
        if not self._folder:
            os.makedirs(self._parent, exist_ok=True)
            self._folder = tempfile.mkdtemp(prefix=self._prefix, dir=self._parent)
        return os.path.join(self._folder, os.path.basename(path))

    def redirect(self, config: pytest.Config, files: dict[str, str]) -> None:
        """`files` is the result of `options_naming` in the survey."""
        for option, path in files.items():
            kind = Path if isinstance(getattr(config.option, option, None), Path) else str
            setattr(config.option, option, kind(self._path_for(path)))

    def keep_copies(self, paths: Iterable[str]) -> None:
        """Copies the report files that no option names."""
        for path in paths:
            if os.path.isfile(path) and not path.startswith(self._parent):
                with contextlib.suppress(OSError):  # another worker has removed it
                    shutil.copyfile(path, self._path_for(path))

    def discard(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
