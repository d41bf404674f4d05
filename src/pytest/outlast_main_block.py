"""A worker for a file whose main block does setup, and decides whether its tests run."""

from __future__ import annotations

import ast
import os
import sys
import traceback
import unittest
import warnings
from typing import Any, NoReturn

import pytest
from outlast_channel import Channel
from outlast_plugin import Wrapper
from outlast_ranks import Ranks
from outlast_reports import describe_exception
from outlast_runner import Runner
from outlast_script import MainModule, RunnerInterceptor, compile_script, run_as_main
from outlast_streams import open_descriptors

REASON_LIMIT = 300


def _syntax_of(path: str) -> ast.Module:
    with warnings.catch_warnings(), open(path, "rb") as source:
        warnings.simplefilter("ignore")
        return ast.parse(source.read())


def _is_plain_main_check(node: ast.AST) -> bool:
    plain = "__name__ == '__main__'", "'__main__' == __name__"
    return isinstance(node, ast.If) and ast.unparse(node.test) in plain


def _is_main_block(node: ast.AST) -> bool:
    """A block that only exits does not count: files use it to stop when something is missing."""
    if not isinstance(node, ast.If) or "'__main__'" not in ast.unparse(node.test):
        return False
    return ast.unparse(node.body[-1]) != "sys.exit(0)"


def _main_blocks(path: str) -> list[ast.stmt]:
    """Returns the statements of the main blocks, with any conditions around them."""
    statements: list[ast.stmt] = []
    for node in _syntax_of(path).body:
        if isinstance(node, ast.If) and _is_plain_main_check(node):
            statements += node.body
        elif isinstance(node, ast.If) and any(map(_is_main_block, ast.walk(node))):
            statements.append(node)
    return statements


def _quote(prefix: str, statements: list[ast.stmt]) -> str:
    non_imports = [
        each for each in statements if not isinstance(each, (ast.Import, ast.ImportFrom))
    ]
    lines = [line.strip() for each in non_imports for line in ast.unparse(each).splitlines()]
    source = "; ".join(lines).replace(":; ", ": ")
    return (f"{prefix}: {source}" if source else prefix)[:REASON_LIMIT]


def _explain_exit(error: SystemExit, path: str) -> str:
    """Quotes the exception, or else the innermost condition, that caused the exit."""
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == path), 0) or 0
    prefix = f"the file exits with status {error.code or 0} at line {line}"
    cause = error.__context__
    if cause:
        return _quote(f"{prefix}, after {type(cause).__name__}: {cause}".partition("\n")[0], [])
    conditions = [node for node in ast.walk(_syntax_of(path)) if isinstance(node, ast.If)]
    enclosing = [
        node
        for node in conditions
        if node.lineno <= line <= (node.end_lineno or 0) and not _is_plain_main_check(node)
    ]
    return _quote(prefix, [*enclosing[-1:]])


class Script(Runner):
    def __init__(self, channel: Channel, request: dict[str, Any]) -> None:
        super().__init__(channel, request)
        self._file: str = request["path"]
        self._pid = os.getpid()
        self._arguments: list[str] = []
        self._ranks: Ranks | None = None
        self._has_ranks = self._has_run = False
        self._exit_status: Any = 0
        self._opened_before = open_descriptors()

    def run(self, arguments: list[str]) -> None:
        code = compile_script(self._file)
        if not code:
            sys.path.append(os.path.dirname(self._file))
            return super().run(arguments)
        if any(argument.startswith("-p") for argument in arguments):
            sys.path.append(os.getcwd())  # where `python -m pytest` would find that plugin
        self._arguments, script = arguments, self.request["script"]
        self._ranks = ranks = Ranks(self.request, arguments, self.children)
        interceptor = RunnerInterceptor(self._file, self._replace_runner)
        ranks.begin_detection()
        exception = None
        try:
            run_as_main(code, script.get("arguments") or [], script.get("directory"))
        except BaseException as error:
            is_exit = isinstance(error, SystemExit) and not error.code
            if os.getpid() != self._pid or self._has_run and not is_exit:
                raise
            exception = error
        if os.getpid() == self._pid and not self._has_run:
            interceptor.end()
            self._has_ranks = ranks.end_detection()
            if self._has_ranks or not self._report_no_runner(exception):
                self._run_pytest()
        sys.exit(self._exit_status)

    def _replace_runner(self) -> NoReturn:
        assert self._ranks
        if os.getpid() != self._pid:
            self._ranks.record_forked_rank()
        else:
            self._has_ranks = self._ranks.kill_peers() | self._ranks.end_detection()
            self._run_pytest()
        sys.exit(self._exit_status)  # the replaced runner would also have exited

    def _run_pytest(self) -> None:
        self._has_run = True
        self.script_descriptors = open_descriptors() - self._opened_before
        self.plugins.append(MainModule(self._file))
        try:
            super().run(self._arguments)
        except SystemExit as error:
            self._exit_status = error.code

    def _report_no_runner(self, exception: BaseException | None) -> bool:
        """Reports why the file started no runner. Returns false if it has no main block."""
        if isinstance(exception, SystemExit):
            state = "error" if exception.code else "skipped"
            self.send_collected(state=state, message=_explain_exit(exception, self._file))
        elif isinstance(exception, unittest.SkipTest):
            self.send_collected(state="skipped", message=str(exception)[:REASON_LIMIT])
        elif exception:
            self.send_collected(**describe_exception(exception, "error"))
        else:
            blocks = _main_blocks(self._file)
            if not blocks:
                return False
            message = _quote("the main block runs no tests", blocks)
            self.send_collected(state="skipped", message=message)
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makemodule(self) -> Wrapper:
        """pytest imports a file that has no main block, and the file may exit during the import."""
        collector = (yield).get_result()
        if self._has_run or not collector:
            return
        import_module = collector._getobj

        def import_or_skip() -> Any:
            try:
                return import_module()
            except SystemExit as error:
                if error.code:
                    raise
                pytest.skip(_explain_exit(error, self._file), allow_module_level=True)

        collector._getobj = import_or_skip

    def run_items(self, node: str, items: list[pytest.Item], successor: pytest.Item | None) -> bool:
        if not (self._ranks and self._has_ranks):
            return super().run_items(node, items, successor)
        self.enter_phase("call")
        self._ranks.run(node, self.verdict)
        # A failure may leave ranks running, which end with this process.
        return not self.verdict.failures
