"""Runs a test file as `python FILE` does, until the file starts a test runner.

A bundle's repro.sh has a copy of this file, so this file imports no other agent module.
"""

import builtins
import importlib.machinery
import os
import sys
import types
import unittest
from typing import Any, Callable, Generator, NoReturn

import pytest

# unittest.main and absltest.main are TestProgram, and unittest's runners call TestSuite.run.
RUNNERS = [(unittest.TestProgram, "__init__"), (unittest.TestSuite, "run"), (pytest, "main")]


def compile_script(path: str) -> "types.CodeType | None":
    """None if the file cannot have a main block. pytest then imports it, and reports any error."""
    try:
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError):
        return None
    return code if "__name__" in code.co_names and "__main__" in code.co_consts else None


def run_as_main(code: types.CodeType, arguments: "list[str]", directory: "str | None") -> None:
    path, main = code.co_filename, types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"], sys.argv = main, [path, *arguments]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    if directory:
        os.chdir(directory)
        os.environ["PWD"] = directory
    exec(code, vars(main))


class RunnerInterceptor:
    """Calls `replacement` instead of the first test runner that the file at `path` starts."""

    def __init__(self, path: str, replacement: Callable[[], NoReturn]) -> None:
        self._path, self._replacement = os.path.realpath(path), replacement
        self._originals = [getattr(owner, name) for owner, name in RUNNERS]
        for (owner, name), original in zip(RUNNERS, self._originals):
            setattr(owner, name, self._replace(original))

    def end(self) -> None:
        for (owner, name), original in zip(RUNNERS, self._originals):
            setattr(owner, name, original)
        self._path = ""

    def _replace(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def start_runner(*arguments: Any, **options: Any) -> Any:
            main = getattr(sys.modules["__main__"], "__file__", None) or "/"
            if os.path.realpath(main) != self._path:
                return original(*arguments, **options)
            self.end()
            self._replacement()

        return start_runner


class MainModule:
    """A plugin that makes pytest collect a file's tests from the running `__main__` module."""

    def __init__(self, path: str) -> None:
        self._path = path

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makemodule(self) -> Generator[None, Any, None]:
        collector = (yield).get_result()
        if collector and str(collector.path) == self._path:
            collector._getobj = lambda: sys.modules["__main__"]
