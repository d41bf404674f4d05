"""A worker for one file: collects it, reports its tests, and runs each test on command."""

from __future__ import annotations

import os
import resource
from pathlib import Path
from typing import Any

import outlast_coverage
import outlast_third_party
import pytest
from outlast_channel import Channel
from outlast_children import ChildLimits
from outlast_deadline import Deadlines
from outlast_device import Device
from outlast_ids import StableNames
from outlast_outputs import save_properties
from outlast_plugin import EarlyExit, Plugin, Wrapper, digest_of
from outlast_processes import ChildProcesses
from outlast_reports import describe_exception, describe_failure, describe_skip
from outlast_samples import trace_samples
from outlast_streams import StreamState
from outlast_verdict import Verdict


def _is_marked_to_skip(item: pytest.Item) -> bool:
    """Whether a condition that was evaluated at import skips the test. The cause may be a resource
    that another process held."""
    for mark in item.iter_markers():
        if mark.name == "skip" or mark.name == "skipif" and any(c is True for c in mark.args):
            return True
    owner = getattr(item.parent, "obj", None)
    function = getattr(owner, getattr(item, "originalname", ""), None)
    return any(getattr(each, "__unittest_skip__", None) is True for each in (owner, function))


def _has_mark(item: pytest.Item, name: str) -> bool:
    """`~word` matches as -k does, on those of a test's keywords that are not in its ID."""
    if not name.startswith("~"):
        return item.get_closest_marker(name) is not None
    attributes = getattr(getattr(item, "function", None), "__dict__", {})
    keywords = [
        *(mark.name for mark in item.iter_markers()),
        *item.listextrakeywords(),
        *attributes,
    ]
    return any(name[1:] in keyword.lower() for keyword in keywords)


def _is_wrapper(hook: Any) -> bool:
    return bool(hook.hookwrapper or getattr(hook, "wrapper", False))


class Runner(Plugin):
    def __init__(self, channel: Channel, request: dict[str, Any]) -> None:
        super().__init__(channel, request)
        self._path = Path(request["path"])
        self._collection: dict[str, str] = {}
        self._names = StableNames(request["ids"])
        self._suffix = f"[{request['variant']}]" if "variant" in request else ""
        self.script_descriptors: set[int] = set()  # opened by the file before pytest started
        self._stream_state = StreamState()
        self._device = Device(request["gpu"])
        if "core_bytes" in request:
            hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
            resource.setrlimit(resource.RLIMIT_CORE, (request["core_bytes"], hard_limit))
        elif request["is_fault_by_core_limit"]:
            ChildLimits().install()
        self.children = ChildProcesses(channel.note)
        self.children.install()
        if request["coverage"]:
            outlast_coverage.use_own_data_file(self.shared_folder / "coverage")
        self._last_collected: dict[str, Any] = {}
        self._has_deselected = False
        self._has_device_error = False
        self._are_streams_intact = True  # no test has closed or replaced pytest's descriptors
        self._has_failed = False  # in any attempt
        self._stop_reason: str | None = None
        self._ran: set[pytest.Item] = set()

        # The state of the current attempt, or else of the last attempt.
        self._item: pytest.Item | None = None
        self._phase = ""
        self.verdict = Verdict(channel)
        self._missed: dict[str, str] = {}
        self._in_shared_teardown = False

    def adjust_config(self, config: pytest.Config) -> None:
        # The paths among the arguments were used in the survey. pytest accepts no path that
        # contains a bracket, so such a file is collected through a parent folder.
        path = os.path.relpath(self._path)
        while "[" in path:
            path = os.path.dirname(path)
        config.args = [os.path.join(".", path)]
        config.option.pyargs = False
        config.pluginmanager.register(self._names)
        self.outputs.redirect(config, self.request["report_files"])

    def skips_file(self, file: pytest.File) -> bool:
        # pytest looks for tests in any file given by name, even if only its doctests are wanted.
        return file.path != self._path or type(file).__name__ not in self.request["collectors"]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # Saved again, to include pytest's descriptors.
        self._stream_state = StreamState(self.script_descriptors)
        outlast_coverage.turn_reports_off(session.config)
        outlast_third_party.watch_dependencies(self._on_unknown_dependency)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if self._collection.get("state") == "error":
            return
        if report.failed:
            self._collection = describe_failure(report)
        elif report.skipped:
            self._collection = describe_skip(report)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._has_deselected = self._has_deselected or any(i.path == self._path for i in items)

    def _nodes(self, session: pytest.Session) -> dict[str, list[pytest.Item]]:
        """Items by ID. Items that share an ID are one node, which passes only if they all pass."""
        self._names.assign_names(digest_of(self._path))
        nodes: dict[str, list[pytest.Item]] = {}
        for item in session.items:
            if item.path == self._path:
                nodes.setdefault(self._id_of(self._names.name_of(item)), []).append(item)
        return nodes

    def _id_of(self, name: str) -> str:
        return f"{self.request['suite']}::{name}{self._suffix}"

    def send_collected(self, **fields: Any) -> None:
        if "changed" not in fields:
            sources = self.request["sources"].items()
            fields["changed"] = any(digest_of(Path(path)) != was for path, was in sources)
        if self._has_deselected:
            fields["deselected"] = True
        self._last_collected = fields
        super().send_collected(**fields)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        """Another plugin's pytest_runtestloop runs first. It may do checks, but not run tests."""
        if not self._item:
            loops = item.config.hook.pytest_runtestloop.get_hookimpls()
            name = os.path.basename([h for h in loops if not _is_wrapper(h)][-1].plugin_name)
            message = f"the pytest_runtestloop of {name} would run tests without outlast"
            self.send_collected(state="error", reason="refused", message=message)
            raise EarlyExit(message)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        # The list is not final earlier: hooks can replace it until collection ends.
        nodes = self._nodes(session)
        refusal = self.request["several_files"] and outlast_third_party.unsupported_order_message(
            session.items
        )
        if refusal:
            self._collection = {"state": "error", "reason": "refused", "message": refusal}
        if self._collection.get("state") == "error" or not nodes:
            self.send_collected(**self._collection)
            return True
        # If two collections differ, the plan follows the first collection.
        only_second = set(map(self._id_of, self._names.only_second))
        listed = [node for node in nodes if node not in only_second]
        listed += map(self._id_of, self._names.only_first)
        self.send_collected(
            nodes=listed,
            skips=sum(map(_is_marked_to_skip, session.items)),
            spent=self._names.needs_second_collection,
            linked=outlast_third_party.are_linked(session.items),
            marked={
                mark: [node for node, items in nodes.items() if _has_mark(items[0], mark)]
                for mark in self.request["marks"]
            },
        )
        if any(item.get_closest_marker("timeout") for item in session.items):
            session.config.pluginmanager.register(Deadlines(self.channel))
        if self.request["traced"]:
            trace_samples()
        self._stream_state.update_baseline()
        self.effects.watch(False)
        self._serve([(node, nodes.get(node, [])) for node in listed], self._last_collected)
        return True

    def _serve(self, nodes: list[tuple[str, list[pytest.Item]]], found: dict[str, Any]) -> None:
        while (command := self.channel.receive()) is not None:
            if "wake" in command:
                self._wake(found)
            else:
                following = nodes[command["next"]][1] if "next" in command else []
                self._attempt(*nodes[command["run"]], following[0] if following else None)

    def _wake(self, found: dict[str, Any]) -> None:
        """A device error that occurred while this worker was a standby must not fail a test."""
        try:
            self._device.synchronise()
        except Exception as error:
            self.send_collected(**describe_exception(error, "error"))
        else:
            self.send_collected(**found)

    def _attempt(self, node: str, items: list[pytest.Item], successor: pytest.Item | None) -> None:
        if not items:
            message = "an earlier collection found this test, but this collection did not"
            self.channel.send("finished", state="missed", reason="not-collected", message=message)
            return
        item, self.verdict, self._missed = items[0], Verdict(self.channel), {}
        if item in self._names.unidentified:
            self._missed = {"reason": "not-collected", "message": self._names.unidentified[item]}
            item.add_marker(pytest.mark.skip)
        self.children.begin_test()
        is_reusable = self.run_items(node, items, successor)
        self.verdict.finish()
        if self.verdict.failures:
            self.children.note_unnoticed()
        self._has_failed = self._has_failed or self.verdict.failures > 0
        stop_reason = item.session.shouldfail or item.session.shouldstop
        if stop_reason and not self.verdict.failures:
            self._stop_reason = f"a hook stopped pytest's session: {stop_reason}"
        if self.request["junit"] and item.user_properties:
            save_properties(self.shared_folder, node, item.user_properties)
        if self.request["coverage"]:
            outlast_coverage.save(item.config)
        fields = self.verdict.fields
        if self._missed and not self.verdict.failures:
            fields = {"state": "missed", **self._missed}
        self._are_streams_intact = self._stream_state.restore()
        self.channel.send(
            "finished",
            spent=not (self._are_streams_intact and is_reusable) or bool(stop_reason),
            inherited=item in self._names.changed or outlast_third_party.has_dependency_mark(item),
            **fields,
        )

    def run_items(self, node: str, items: list[pytest.Item], successor: pytest.Item | None) -> bool:
        """Returns whether the process can run another test."""
        self._device.prepare()
        try:
            for item, following in zip(items, [*items[1:], successor]):
                self._item = item
                self.verdict.begin_item()
                self.enter_phase("setup")
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                self._ran.add(item)
            self._synchronise()
        except BaseException as error:  # KeyboardInterrupt, pytest.exit, a broken plugin
            self._exit_if_forked(failed=True)
            state = "failed" if self._phase == "call" else "error"
            self.verdict.fail({**describe_exception(error, state), "state": state})
            return False  # its fixtures were not torn down
        finally:
            self._item = None
        return not self._has_device_error

    def _on_unknown_dependency(self, item: pytest.Item, name: str, scope: str) -> None:
        """The skip is a valid verdict only if this process ran every test that pytest would."""
        earlier = item.session.items[: item.session.items.index(item)]
        spans_files = scope in ("session", "package") and self.request["several_files"]
        if spans_files or not self._ran.issuperset(earlier):
            message = (
                f"pytest-dependency: the test needs {name}, which did not run in the same process"
            )
            self._missed = {"reason": "no-worker", "message": message}

    def _synchronise(self) -> None:
        """Attributes any device error to the phase that is ending."""
        if self._has_device_error or self.channel.in_forked_child():
            return
        try:
            self._device.synchronise()
        except Exception as error:
            self._has_device_error = True
            failure = describe_exception(error, "failed" if self._phase == "call" else "error")
            log = f"outlast: synchronising the device after the test gave {failure['message']}\n"
            self.verdict.fail(
                {"state": failure["state"], "message": failure["message"], "log": log}
            )

    def enter_phase(self, phase: str) -> None:
        self._phase, self._in_shared_teardown = phase, False
        self.channel.set_phase(phase)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if self._phase != "setup":  # a plugin runs the test again
            self.verdict.on_setup()
            self.enter_phase("setup")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self.enter_phase("call")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self.verdict.on_teardown()
        self._synchronise()
        self.enter_phase("teardown")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        outcome = yield
        if not outcome.excinfo:
            self.verdict.on_report_made(outcome.get_result())
            if self._in_shared_teardown and outcome.get_result().failed:
                self.channel.send("progress", inherited=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Wrapper:
        """pytest attributes a fixture's teardown to the last test in its scope. A retry of that
        test would tear down a fixture that the earlier tests had never used."""
        first_user = self._item

        def before_teardown() -> None:
            if self._item not in (None, first_user):
                self._in_shared_teardown = True
                self.channel.set_phase(self._phase, inherited=True)

        yield
        if request.scope != "function":
            request.addfinalizer(before_teardown)

    def _exit_if_forked(self, failed: bool) -> None:
        """A test's forked child that returns into pytest must not continue as the worker."""
        if self.channel.in_forked_child():
            os._exit(int(failed))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._exit_if_forked(report.failed)
        if self._item:
            self.verdict.on_report_logged(report)

    def reports_exit_errors(self) -> bool:
        """False if this worker only listed its tests: the worker that runs them will exit in the
        same way, with no concurrent collector. Also false if a test closed pytest's descriptors."""
        return self._are_streams_intact and not self._has_only_listed()

    def _has_only_listed(self) -> bool:
        return not self._phase and "nodes" in self._last_collected

    def needs_final_gc(self) -> bool:
        return self.verdict.failures == 0 and not self._has_only_listed()

    def on_pytest_exit(self, status: int) -> None:
        """A failed test explains exit status 1. Any other failure comes from a hook or a plugin."""
        if self._phase:
            self.outputs.keep_copies(path for path, own in self.effects.overwritten.items() if own)
        else:
            self.outputs.discard()
            # If the whole file is skipped, no other worker will run it.
            is_skipped = self._last_collected.get("state") == "skipped"
            if not is_skipped or status == pytest.ExitCode.NO_TESTS_COLLECTED:
                return
        is_explained = status == pytest.ExitCode.TESTS_FAILED and self._has_failed
        is_explained |= status == pytest.ExitCode.INTERNAL_ERROR and not self._are_streams_intact
        if self._stop_reason:
            self.fail_at_exit(self._stop_reason)
        elif status != 0 and not is_explained:
            self.fail_at_exit(f"a hook or a plugin made pytest exit with status {status}")
