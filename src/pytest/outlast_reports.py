"""Converts pytest's reports and exceptions to message fields: state, message and traceback."""

from __future__ import annotations

import re
import traceback
from typing import Any

import pytest
from outlast_third_party import signal_of_forked

MESSAGE_LIMIT = 16_000
TRACEBACK_LIMIT = 64_000
DOCTEST_FAILURE = re.compile(r"^(?:Expected(?::| nothing)(?:\n.+)*|UNEXPECTED EXCEPTION.*)", re.M)


def _truncate(text: str, limit: int) -> str:
    text = text.replace("\0", "\\0")
    if len(text) <= limit:
        return text
    gap = f"\n[outlast: {len(text) - limit} characters dropped here]\n"
    return text[: limit // 2] + gap + text[-limit // 2 :]


def _fields(state: str, message: str, trace: str | None = None) -> dict[str, str]:
    fields = {"state": state, "message": _truncate(message, MESSAGE_LIMIT)}
    if trace:
        fields["traceback"] = _truncate(trace, TRACEBACK_LIMIT)
    return fields


def _exception_text(report: Any) -> str:
    """Returns the exception and then its causes, without source lines: a test's source may quote a
    fault that never happened."""
    representation = report.longrepr
    crashes = [getattr(representation, "reprcrash", None)]
    crashes += [link[1] for link in reversed(getattr(representation, "chain", [])[:-1])]
    if crashes[0]:
        return "\n".join(crash.message for crash in crashes if crash)
    if hasattr(representation, "errorstring"):  # a missing fixture
        return str(representation.errorstring)
    if doctest := DOCTEST_FAILURE.search(report.longreprtext):
        return "doctest: " + " ".join(doctest[0].split())
    lines = report.longreprtext.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E   ")]
    return "\n".join(marked[-1:] + marked[:-1] or lines)


def describe_failure(report: Any) -> dict[str, str]:
    state = "error" if report.when in ("collect", "setup", "teardown") else "failed"
    log = "".join(f"{title}:\n{text}\n" for title, text in report.sections)
    fields = _fields(state, _exception_text(report), report.longreprtext)
    if signal := signal_of_forked(report):
        fields.update(signal=signal, message=f"the process died of {signal}")
    return {**fields, "log": _truncate(log, TRACEBACK_LIMIT)}


def describe_skip(report: Any) -> dict[str, str]:
    if hasattr(report, "wasxfail"):
        state, reason = "xfailed", str(report.wasxfail).removeprefix("reason: ")
    else:
        location_and_reason = report.longrepr if isinstance(report.longrepr, tuple) else [""]
        state, reason = "skipped", str(location_and_reason[-1]).removeprefix("Skipped: ")
    return {"state": state, "message": _truncate(reason.partition("\n")[0], 300)}


def describe_exception(error: BaseException, state: str) -> dict[str, str]:
    """For errors that have no pytest report, such as KeyboardInterrupt or a broken conftest."""
    if isinstance(error, pytest.skip.Exception):
        return _fields("skipped", str(error))
    if isinstance(error, pytest.UsageError):
        lines = str(error).strip().splitlines() or [""]
        cause = next((line for line in lines if ": error: " in line), lines[0])
        return {**_fields(state, "pytest: " + cause.split(": error: ")[-1]), "reason": "usage"}
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    if isinstance(error, pytest.exit.Exception):
        return _fields(state, f"pytest.exit: {error.msg}", trace)
    if type(error).__name__ == "ConftestImportFailure":
        return _fields(state, str(error), trace)
    return _fields(state, f"{type(error).__name__}: {error}".removesuffix(": "), trace)
