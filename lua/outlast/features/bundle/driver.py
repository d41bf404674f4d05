"""Runs a step's tests in order under pytest, and records the outcome of the last test.

pytest's exit status is not enough: an earlier test can fail, and the last test can skip, or exit
with status 0.
"""

import hashlib
import json
import os
import re
import sys
from typing import Any, NoReturn

import pytest

# In repro.sh, each of these lines is replaced by the module's source.
from outlast_children import ChildLimits
from outlast_script import MainModule, RunnerInterceptor
from outlast_sets import SetOrder

Found = dict[tuple[str, str], list[pytest.Item]]


def _digits_of(node: str) -> str:
    return hashlib.sha256(node.encode(errors="replace")).hexdigest()[:8]


class Step:
    def __init__(self, events_path: str, root: str, nodes: "list[str]") -> None:
        parts = [node.partition("::") for node in nodes]
        self.cases = [(os.path.normpath(os.path.join(root, file)), case) for file, _, case in parts]
        self.is_file = not parts[-1][2]
        self.events_path = events_path
        self.last: "set[str]" = set()
        self.has_failed = False

    def record(self, event: str, when: object = True) -> None:
        if when:
            self.has_failed |= event == "failed"
            with open(self.events_path, "a") as file:
                print(event, file=file)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        for option in "lf", "failedfirst", "stepwise", "stepwise_skip", "stepwise_reset":
            setattr(config.option, option, False)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.record(report.outcome, self.is_file)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        found: Found = {}
        for item in session.items:
            key = str(item.path), item.nodeid.partition("::")[2] or item.name
            found.setdefault(key, []).append(item)
        session.items = []
        for path, case in self.cases:
            items = found.get((path, case), [])
            if not items and "*" in case:
                items = self._look_up(found, path, case)
            session.items += items
            self.last = {item.nodeid for item in items}
        self.record("ended", self.is_file)

    @staticmethod
    def _look_up(found: Found, path: str, case: str) -> "list[pytest.Item]":
        """Asterisks replace a masked secret, or a number such as a pid."""
        ordinal = re.search(r"#(\d+)\]$", case)
        pieces = re.split(r"\*+", re.sub(r"~\w{8}$|#\d+(?=\]$)", "", case))
        matches = re.compile(".+".join(map(re.escape, pieces))).fullmatch
        items = [item for key in found if key[0] == path and matches(key[1]) for item in found[key]]
        exact = [item for item in items if case.endswith("~" + _digits_of(item.nodeid))]
        if exact:
            return exact
        return items[int(ordinal[1]) - 1 : int(ordinal[1])] if ordinal else items

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.record("began", nodeid in self.last)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid in self.last:
            self.record("failed", report.outcome in ("failed", "rerun"))
            is_whole = not hasattr(report, "context")  # not a subtest
            self.record("skipped", report.skipped and is_whole and not hasattr(report, "wasxfail"))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.record("ended", nodeid in self.last)


def run(job: "dict[str, Any]", *plugins: object) -> Step:
    step = Step(job["notes"], job["root"], job["nodes"])
    step.record("began", step.is_file)
    arguments = [*job["options"], *dict.fromkeys(path for path, _ in step.cases)]
    if not plugins:
        sys.argv[1:] = arguments
        sys.path[:] = [entry or os.getcwd() for entry in sys.path]  # as under python -m pytest
    if job["has_gpu"]:
        ChildLimits().install()
    pytest.main(arguments, plugins=[step, SetOrder(), *plugins])
    return step


def intercept_runner(job: "dict[str, Any]") -> None:
    """For a file that is run as a script. Called in its process, and in any ranks it starts."""

    def replace_runner() -> NoReturn:
        del os.environ["OUTLAST_STEP"]
        sys.exit(int(run(job, MainModule(job["script"])).has_failed))

    RunnerInterceptor(job["script"], replace_runner)


def main(path: str) -> None:
    with open(path) as file:
        job = json.load(file)
    if job["script"]:
        intercept_runner(job)
    else:
        run(job)


main(os.environ["OUTLAST_STEP"] if __name__ != "__main__" else sys.argv[1])
