"""A pytest plugin that adds each test's state to $REPORT_LOG, from however many processes."""

import json
import os

LOG = os.environ["REPORT_LOG"]
SUFFIX = os.environ["REPORT_SUFFIX"]


def note(report, state):
    case = report.nodeid.partition("::")[2]
    with open(LOG, "a") as log:
        print(json.dumps([case and case + SUFFIX, state]), file=log)


def pytest_collectreport(report):
    if not report.passed:
        note(report, "error" if report.failed else "skipped")


def pytest_runtest_logreport(report):
    if report.failed:
        note(report, "failed" if report.when == "call" else "error")
    elif report.skipped:
        note(report, "xfailed" if hasattr(report, "wasxfail") else "skipped")
    elif report.when == "call":
        note(report, "passed")
