"""The base of every kind of worker: sets pytest's options, silences it, and reports its exit."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import io
import sys
import traceback
from collections import deque
from pathlib import Path
from typing import Any, Generator, NoReturn

import outlast_streams
import outlast_third_party
import pytest
from outlast_channel import Channel
from outlast_effects import SideEffects
from outlast_outputs import Outputs, take_junit
from outlast_reports import describe_exception

Wrapper = Generator[None, Any, None]


class EarlyExit(pytest.exit.Exception):  # type: ignore[name-defined,misc]
    """Ends pytest early, when no more work is needed."""


class Terminal(io.TextIOBase):
    """Receives pytest's output and keeps the end, where hooks print why they failed."""

    def __init__(self) -> None:
        self.is_kept = False
        self._pieces: deque[str] = deque(maxlen=1000)

    def write(self, text: str) -> int:
        if self.is_kept:
            self._pieces.append(text[:1000])
        return len(text)

    def text(self) -> str:
        return "".join(self._pieces)


class QuietReporter:
    """A mixin for pytest's terminal reporter: keeps the counts, but formats no line per test."""

    config: pytest.Config
    stats: dict[str, list[pytest.TestReport]]

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not isinstance(excinfo.value, EarlyExit):  # formatting its traceback takes 0.1 s
            super().pytest_keyboard_interrupt(excinfo)  # type: ignore[misc]

    def pytest_runtest_logstart(self) -> None:
        pass

    def pytest_runtest_logfinish(self) -> None:
        pass

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        category = "passed" if report.when == "call" else ""
        if not report.passed or hasattr(report, "wasxfail"):
            status = self.config.hook.pytest_report_teststatus(report=report, config=self.config)
            category = status[0]
        self.stats.setdefault(category, []).append(report)


def digest_of(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    except OSError:
        return "unreadable"


def _skip_final_gc() -> None:
    """pytest and Python each scan the whole heap for garbage at exit. With PyTorch loaded, that is
    90% of the exit time, and the next process waits for it. Exit handlers and native destructors
    still run. A file that only a reference cycle holds would not be closed, so it is flushed."""
    buffered = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [each for each in gc.get_objects() if type(each) in buffered]:
        with contextlib.suppress(Exception):
            if file.seekable():  # a pipe could block
                file.flush()
    gc.freeze()


class Plugin:
    def __init__(self, channel: Channel, request: dict[str, Any]) -> None:
        self.channel = channel
        self.request = request
        self.shared_folder = Path(request["notes"])  # for data that workers share
        self.effects = SideEffects(self.shared_folder / "effects")
        self.outputs = Outputs(request["reports"], request.get("suite", "survey"))
        self.plain_pytest_arguments: list[str] = []  # the same option overrides, as arguments
        self.junit: dict[str, str] | None = None
        self.plugins: list[object] = [self]
        self._has_sent_collected = False
        self._error: BaseException | None = None
        self._terminal = Terminal()

    def run(self, arguments: list[str]) -> None:
        outlast_streams.imitate_capture()
        try:
            status = pytest.main(arguments, plugins=self.plugins)
        except BaseException as error:
            status, self._error = pytest.ExitCode.INTERNAL_ERROR, error
        is_error = self._error and not isinstance(self._error, EarlyExit)
        if self._has_sent_collected and self._error and is_error and self.reports_exit_errors():
            self.channel.send("progress", **describe_exception(self._error, "error"))
            sys.exit(1)
        self.on_pytest_exit(int(status))
        if not self._has_sent_collected:
            cause = self._error or RuntimeError("pytest ended before collection finished")
            self.send_collected(**describe_exception(cause, "error"))

    def fail_at_exit(self, message: str) -> NoReturn:
        self.channel.send("progress", state="error", message=message, log=self._terminal.text())
        sys.exit(1)

    def send_collected(self, **fields: Any) -> None:
        self._has_sent_collected = True
        self.channel.send("collected", **fields)

    def _record_error(self, outcome: Any) -> None:
        if outcome.excinfo and not self._error:
            self._error = outcome.excinfo[1]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        self._record_error((yield))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, parser: pytest.Parser, args: list[str]) -> None:
        outlast_streams.guard_input(parser, args)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Wrapper:
        self._record_error((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        self.plain_pytest_arguments = outlast_third_party.override_options(config)
        self.junit = take_junit(config)
        self.adjust_config(config)
        self._record_error((yield))

    def adjust_config(self, config: pytest.Config) -> None:
        """A subclass can override this to change what is collected."""

    def on_pytest_exit(self, status: int) -> None:
        """Called after pytest has ended, with its exit status."""

    def reports_exit_errors(self) -> bool:
        """Whether this process reports an error that occurs while pytest exits."""
        return True

    def needs_final_gc(self) -> bool:
        """Whether the garbage collections at exit could reveal a fault that is not yet recorded."""
        return False

    def skips_file(self, file: pytest.File) -> bool:
        """Whether to skip collecting a file that pytest has found."""
        raise NotImplementedError

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        # In pytest 7 a package is a kind of file, though it collects other files.
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            if self.skips_file(collector):
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        # Plugins need a terminal reporter, but its progress dots must not be in a test's output.
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            config.pluginmanager.unregister(reporter)
            quiet = type("TerminalReporter", (QuietReporter, type(reporter)), {})
            config.pluginmanager.register(quiet(config, self._terminal), "terminalreporter")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Wrapper:
        self._terminal.is_kept = True
        self.effects.watch(True)
        yield
        if not self.needs_final_gc():
            _skip_final_gc()

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = self._error or excinfo.value
        traceback.print_exception(excinfo.type, excinfo.value, excinfo.tb)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = self._error or excinfo.value
