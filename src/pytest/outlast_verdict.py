"""One attempt's verdict, from the reports that pytest makes and logs."""

from __future__ import annotations

from typing import Any

from outlast_channel import Channel
from outlast_reports import describe_failure, describe_skip

# One test can fail or skip thousands of subtests.
TRACEBACKS_PER_TEST = SKIPS_PER_TEST = 10

OUTCOMES = "passed", "failed", "skipped"  # any other outcome is a plugin's name for a rerun


class Verdict:
    def __init__(self, channel: Channel) -> None:
        self.fields: dict[str, Any] = {"state": "error", "message": "pytest reported no outcome"}
        self.failures = 0
        self._channel = channel
        self._failures_before = 0  # in earlier items with the same ID
        self._unlogged: Any = None  # a failure's report, which a plugin may still hide
        self._is_sent = False  # whether `_unlogged` has been sent
        self._skips: set[str] = set()  # the reasons for skips
        self._before_rerun: dict[str, str] | None = None

    def begin_item(self) -> None:
        self._failures_before = self.failures

    def fail(self, failure: dict[str, str], is_sent: bool = False) -> None:
        """The first failure sets the verdict. It is sent at once, because teardown may crash."""
        self.failures += 1
        if self.failures == 1:
            self.fields = {"state": failure["state"], "message": failure["message"]}
        if not is_sent and self.failures <= TRACEBACKS_PER_TEST:
            self._channel.send("progress", **{**failure, **self.fields})

    def on_report_made(self, report: Any) -> None:
        if report.failed and not self._unlogged:
            self._unlogged, self._is_sent = report, False

    def on_teardown(self) -> None:
        """Plugins that rerun tests delay reports until after the teardown, which may crash."""
        if self._unlogged and not self._is_sent:
            self._channel.send("progress", **describe_failure(self._unlogged))
            self._is_sent = True

    def on_setup(self) -> None:
        """The plugin `flaky` reruns a test without logging its failure."""
        if self._unlogged:
            self._record_rerun(self._unlogged)

    def on_report_logged(self, report: Any) -> None:
        if report.outcome not in OUTCOMES:
            self._record_rerun(report)
        elif report.failed:
            self.fail(describe_failure(report), report is self._unlogged and self._is_sent)
        elif self.failures or report.when == "teardown":
            pass  # a method whose subtest failed is itself reported as passed
        elif report.skipped:
            self.fields = describe_skip(report)
            if len(self._skips) < SKIPS_PER_TEST:
                self._skips.add(self.fields["message"])
        elif report.when == "call":
            self.fields = {"state": "passed"}
            if self._skips:  # subtests may have been skipped because they need more GPUs
                self.fields["skipped_parts"] = "; ".join(sorted(self._skips))
        if report is self._unlogged or report.failed:
            self._unlogged = None

    def _record_rerun(self, report: Any) -> None:
        self.failures = self._failures_before  # subtests' failures were already logged
        self._before_rerun, self._unlogged = describe_failure(report), None
        self._channel.send("progress", reruns=1)

    def finish(self) -> None:
        """A failure before a rerun still counts if the rerun was skipped or xfailed."""
        if self._before_rerun and self.fields["state"] in ("skipped", "xfailed"):
            self.fail(self._before_rerun)
