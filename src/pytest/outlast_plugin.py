"""What both kinds of worker do to pytest: quiet it, tame it, and say why it did not collect."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import sys
import traceback
from typing import Any, Generator

import pytest
from outlast_channel import Channel
from outlast_reports import describe_exception

Wrapper = Generator[None, Any, None]

# Options, from addopts or the command line, that would do the supervisor's job behind its back.
OVERRIDES = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "looponfail": False,
    "force_reruns": None,
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "usepdb": False,
    "trace": False,
    "color": "no",
}


class Enough(pytest.exit.Exception):  # type: ignore[name-defined,misc]
    """Ends pytest early, when it has done all that was wanted."""


class Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


class Terse:
    """For pytest's terminal reporter: keeps its tallies, and lays out no line for each test."""

    config: pytest.Config
    stats: dict[str, list[pytest.TestReport]]

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not isinstance(excinfo.value, Enough):  # its traceback takes a tenth of a second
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


def _has_ini(config: pytest.Config, name: str) -> bool:
    with contextlib.suppress(ValueError):  # no plugin knows it
        return bool(config.getini(name))
    return False


def _spare_the_last_collections() -> None:
    """pytest and Python each search the whole heap for garbage as they end, which with PyTorch
    loaded is nine tenths of an exit that the next process waits for. Exit handlers and native
    destructors still run. A file that only a cycle holds would not be closed, so it is flushed."""
    buffered = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [each for each in gc.get_objects() if type(each) in buffered]:
        with contextlib.suppress(Exception):
            if file.seekable():  # a pipe could block
                file.flush()
    gc.freeze()


class Plugin:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.by_hand: list[str] = []  # what undoes, for plain pytest, the options overridden here
        self._answered = False
        self._trouble: BaseException | None = None

    def run(self, arguments: list[str]) -> None:
        """Runs pytest. Its exit status is no verdict, so only an exception makes ours non-zero."""
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")  # as under capture
        try:
            pytest.main(arguments, plugins=[self])
        except BaseException as error:
            self._trouble = error
        if not self._answered:
            trouble = self._trouble or RuntimeError("pytest ended before it had collected")
            self.answer(**describe_exception(trouble, "error"))
        elif self._trouble and not isinstance(self._trouble, Enough):
            self.channel.send("progress", **describe_exception(self._trouble, "error"))
            sys.exit(1)

    def answer(self, **fields: Any) -> None:
        self._answered = True
        self.channel.send("collected", **fields)

    def _note_trouble(self, outcome: Any) -> None:
        if outcome.excinfo and not self._trouble:
            self._trouble = outcome.excinfo[1]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        self._note_trouble((yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Wrapper:
        self._note_trouble((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        if getattr(config.option, "numprocesses", None):
            self.by_hand.append("--numprocesses=0")
        for option, value in OVERRIDES.items():
            if hasattr(config.option, option):
                setattr(config.option, option, value)
        # Only if it is set: even at 0, pytest-rerunfailures takes every test over and slows it.
        if getattr(config.option, "reruns", None) or _has_ini(config, "reruns"):
            config.option.reruns = 0
            self.by_hand.append("--reruns=0")
        # pytest empties this folder when it starts, under any other worker's feet.
        if getattr(config.option, "basetemp", None):
            os.makedirs(config.option.basetemp, exist_ok=True)
            config.option.basetemp = os.path.join(config.option.basetemp, str(os.getpid()))
        self.adjust(config)
        self._note_trouble((yield))

    def adjust(self, config: pytest.Config) -> None:
        """A subclass's chance to change what is collected."""

    def wind_up(self, config: pytest.Config) -> None:
        """And to change what plugins do at the end."""

    def passes_over(self, file: pytest.File) -> bool:
        """Whether a file that pytest has come to is left unread."""
        raise NotImplementedError

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        # In pytest 7 a package is a kind of file, though it collects other files.
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            if self.passes_over(collector):
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        # Plugins rely on there being a terminal reporter, but its dots are not a test's output.
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            config.pluginmanager.unregister(reporter)
            terse = type("TerminalReporter", (Terse, type(reporter)), {})
            config.pluginmanager.register(terse(config, Discard()), "terminalreporter")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        self.wind_up(session.config)
        yield
        _spare_the_last_collections()

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._trouble = self._trouble or excinfo.value
        traceback.print_exception(excinfo.type, excinfo.value, excinfo.tb)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._trouble = self._trouble or excinfo.value
