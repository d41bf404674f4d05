"""A plugin for plain pytest that writes each report down at once, in case pytest dies at exit."""

import json
import os

PATH = os.environ["RECORD"]


def write(report, when):
    state = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
    fields = dict(node=report.nodeid, when=when, state=state, text=str(report.longrepr))
    with open(PATH, "a") as record:
        print(json.dumps(fields), file=record)


def pytest_collectreport(report):
    if not report.passed:
        write(report, "collect")


def pytest_runtest_logreport(report):
    write(report, report.when)
