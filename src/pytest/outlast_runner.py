"""A worker for one file: collects it, says what it found, and runs each test that it is granted."""

from __future__ import annotations

import os
import resource
import sys
from pathlib import Path
from typing import Any

import pytest
from outlast_channel import Channel, identity
from outlast_device import Device
from outlast_plugin import Plugin, Wrapper
from outlast_reports import describe_exception, describe_failure, describe_skip

# One test can fail thousands of subtests.
TRACEBACKS_PER_TEST = 10


class Surroundings:
    """The streams and descriptors that every test relies on, and that one may have wrecked."""

    def __init__(self) -> None:
        opened = (int(name) for name in os.listdir("/proc/self/fd"))
        self._descriptors = {number: identity(number) for number in opened if identity(number)}
        self._streams = sys.stdin, sys.stdout, sys.stderr

    def adopt(self) -> None:
        """Takes what imports have made of them as the way that they should be."""
        self._descriptors = {
            number: identity(number)
            for number, was in self._descriptors.items()
            if number <= 2 or identity(number) == was
        }
        self._streams = sys.stdin, sys.stdout, sys.stderr

    def restore(self) -> bool:
        """Returns whether the process is fit for another test."""
        sys.stdin, sys.stdout, sys.stderr = self._streams
        try:
            closed = any(getattr(stream, "closed", False) for stream in self._streams)
            os.set_blocking(1, True)
        except (ValueError, OSError):  # detached, or closed
            return False
        return not closed and all(identity(n) == was for n, was in self._descriptors.items())


def _is_marked_to_skip(item: pytest.Item) -> bool:
    """By a condition that its import has settled, perhaps for want of what another process had."""
    for mark in item.iter_markers():
        if mark.name == "skip" or mark.name == "skipif" and any(c is True for c in mark.args):
            return True
    owner = getattr(item.parent, "obj", None)
    function = getattr(owner, getattr(item, "originalname", ""), None)
    return any(getattr(each, "__unittest_skip__", None) is True for each in (owner, function))


class Runner(Plugin):
    def __init__(self, channel: Channel, request: dict[str, Any]) -> None:
        super().__init__(channel)
        self._suite = request["suite"]
        self._path = Path(request["path"])
        self._collectors: list[str] = request["collectors"]
        self._marks: list[str] = request["marks"]
        self._collection: dict[str, str] = {}
        self._surroundings = Surroundings()
        self._device = Device(request["gpu"])
        if "core_bytes" in request:
            hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
            resource.setrlimit(resource.RLIMIT_CORE, (request["core_bytes"], hard_limit))
        self._poisoned = False
        self._item: pytest.Item | None = None
        self._phase = ""
        self._outcome: dict[str, str] = {}
        self._failures = self._failures_before = 0  # the second, in earlier items with its ID
        self._unlogged: pytest.TestReport | None = None  # a failure that pytest has only made
        self._told: pytest.TestReport | None = None  # one that was sent before it was logged

    def adjust(self, config: pytest.Config) -> None:
        # Paths among the arguments have had their say in the survey. pytest takes no path with a
        # bracket, so such a file is reached from a folder above it.
        path = os.path.relpath(self._path)
        while "[" in path:
            path = os.path.dirname(path)
        config.args = [os.path.join(".", path)]
        config.option.pyargs = False

    def passes_over(self, file: pytest.File) -> bool:
        # Naming a file makes pytest look for tests in it, even if it was only to have doctests.
        return file.path != self._path or type(file).__name__ not in self._collectors

    def pytest_sessionstart(self) -> None:
        self._surroundings = Surroundings()  # now with pytest's own descriptors

    def wind_up(self, config: pytest.Config) -> None:
        # A standby that was never needed would write over the JUnit file of a worker that was.
        for plugin in config.pluginmanager.get_plugins():
            if not self._phase and type(plugin).__name__ == "LogXML":
                plugin.logfile = os.devnull

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if self._collection.get("state") == "error":
            return
        if report.failed:
            self._collection = describe_failure(report)
        elif report.skipped:
            self._collection = describe_skip(report)

    def _nodes(self, session: pytest.Session) -> dict[str, list[pytest.Item]]:
        """Items by ID. Those that share an ID are one node, which passes only if they all do."""
        nodes: dict[str, list[pytest.Item]] = {}
        for item in session.items:
            if item.path == self._path:
                case = item.nodeid.partition("::")[2] or item.name
                node = f"{self._suite}::{case}".replace("\0", "\\x00")
                node = node.encode("utf-8", "backslashreplace").decode()
                nodes.setdefault(node, []).append(item)
        return nodes

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        # Only now is the list final: hooks can replace it up to the end of collection.
        nodes = self._nodes(session)
        if self._collection.get("state") == "error" or not nodes:
            self.answer(**self._collection)
            return True
        found = {
            "nodes": list(nodes),
            "skips": sum(map(_is_marked_to_skip, session.items)),
            "marked": {
                mark: [node for node, items in nodes.items() if items[0].get_closest_marker(mark)]
                for mark in self._marks
            },
        }
        self.answer(**found)
        self._surroundings.adopt()
        items = list(nodes.values())
        while (order := self.channel.receive()) is not None:
            if "wake" in order:
                self._wake(found)
            else:
                successor = items[order["next"]][0] if "next" in order else None
                self._run(items[order["run"]], successor)
        return True

    def _wake(self, found: dict[str, Any]) -> None:
        """An error that the device has had while we stood by must not be charged to a test."""
        try:
            self._device.synchronise()
        except Exception as error:
            self.answer(**describe_exception(error, "error"))
        else:
            self.answer(**found)

    def _run(self, items: list[pytest.Item], successor: pytest.Item | None) -> None:
        self._outcome = {"state": "error", "message": "pytest reported no outcome"}
        self._failures = 0
        self._device.prepare()
        spent = False
        try:
            for item, following in zip(items, [*items[1:], successor]):
                self._item, self._failures_before = item, self._failures
                self._enter("setup")
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            self._synchronise()
        except BaseException as error:  # KeyboardInterrupt, pytest.exit, a broken plugin
            self._leave_if_forked(failed=True)
            state = "failed" if self._phase == "call" else "error"
            self._fail({**describe_exception(error, state), "state": state})
            spent = True  # its fixtures were not torn down
        self._item = self._unlogged = self._told = None
        spent = not self._surroundings.restore() or spent or self._poisoned
        self.channel.send("finished", spent=spent, **self._outcome)

    def _synchronise(self) -> None:
        """Charges a device error to the phase that is ending."""
        if self._poisoned or self.channel.in_forked_child():
            return
        try:
            self._device.synchronise()
        except Exception as error:
            self._poisoned = True
            failure = describe_exception(error, "failed" if self._phase == "call" else "error")
            log = f"outlast: synchronising the device after the test gave {failure['message']}\n"
            self._fail({"state": failure["state"], "message": failure["message"], "log": log})

    def _enter(self, phase: str) -> None:
        self._phase = phase
        self.channel.mark(phase)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._enter("call")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        # pytest-rerunfailures holds reports back until after the teardown, which may crash.
        if self._unlogged:
            self.channel.send("progress", **describe_failure(self._unlogged))
            self._told, self._unlogged = self._unlogged, None
        self._synchronise()
        self._enter("teardown")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        outcome = yield
        if not outcome.excinfo and outcome.get_result().failed:
            self._unlogged = outcome.get_result()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Wrapper:
        """pytest charges a fixture's teardown to whichever test comes last in its scope."""
        user = self._item

        def before_teardown() -> None:
            uses = getattr(self._item, "fixturenames", [])
            sound = not self._failures and not self._told
            if sound and self._item not in (None, user) and request.fixturename not in uses:
                self.channel.send("progress", inherited=True)

        yield
        if request.scope != "function":
            request.addfinalizer(before_teardown)

    def _leave_if_forked(self, failed: bool) -> None:
        """A test's forked child that returns into pytest must not go on to act as the worker."""
        if self.channel.in_forked_child():
            os._exit(int(failed))

    def _fail(self, failure: dict[str, str], told: bool = False) -> None:
        """The first failure decides, and is sent at once: teardown may yet crash."""
        self._failures += 1
        if self._failures == 1:
            self._outcome = {"state": failure["state"], "message": failure["message"]}
        if not told and self._failures <= TRACEBACKS_PER_TEST:
            self.channel.send("progress", **{**failure, **self._outcome})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._leave_if_forked(report.failed)
        self._unlogged = None
        if report.outcome == "rerun":
            self._failures = self._failures_before  # those of subtests have been logged already
            self.channel.send("progress", reruns=1)
        elif report.failed:
            self._fail(describe_failure(report), told=report is self._told)
        elif self._failures or report.when == "teardown":
            pass  # a method whose subtest failed is itself reported as passed
        elif report.skipped:
            self._outcome = describe_skip(report)
        elif report.when == "call":
            self._outcome = {"state": "passed"}
