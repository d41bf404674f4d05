"""Generated suites get plain pytest's verdicts and exit status, with default settings. Run by
`make test-differential`. docs/commands.md lists the differences that are made on purpose."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from grammar import READS_STATE, SHARED_TEARDOWN, Suite

FIRST = int(os.environ["FIRST"])
SEEDS = range(FIRST, FIRST + int(os.environ["SUITES"]))
PYTHONS = {Path(python).parent.parent.name: python for python in os.environ["PYTHONS"].split()}
BAD = "failed", "error"

# Any other status is 1 for outlast.
STATUSES = {pytest.ExitCode.OK: 0, pytest.ExitCode.NO_TESTS_COLLECTED: 4}


def run_plain(project, python):
    """Returns the exit status, and the reports by node."""
    record = project.path / "record.jsonl"
    record.touch()
    env = dict(RECORD=str(record), PYTHONPATH=str(Path(__file__).parent), PYTHONHASHSEED="0")
    command = [python, "-m", "pytest", "-p", "recorder", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=project.path, env=project.env | env, capture_output=True)
    reports = {}
    for report in map(json.loads, record.read_text().splitlines()):
        reports.setdefault(report["node"], []).append(report)
    return done.returncode, reports


def verdict_of(reports):
    """The first failure decides. One that a plugin has rerun stands unless the test then passes."""
    verdict = hidden = None
    for report in reports:
        failure = "failed" if report["when"] == "call" else "error"
        if report["state"] == "rerun":
            verdict, hidden = None, failure
        elif verdict in BAD:
            continue
        elif report["state"] == "failed":
            verdict = failure
        elif (
            report["when"] == "call" or report["when"] != "teardown" and report["state"] != "passed"
        ):
            verdict = report["state"]
    return hidden if hidden and verdict in ("skipped", "xfailed") else verdict


def may_differ(node, plain, results):
    """The tests after a failure get a new process, and so does each file."""
    suite = node.partition("::")[0]
    before = list(plain)[: list(plain).index(node)]
    is_after_failure = any(n.startswith(suite) and verdict_of(plain[n]) in BAD for n in before)
    texts = [results[node].get("message", ""), *(report["text"] for report in plain[node])]
    if any(SHARED_TEARDOWN in text for text in texts):
        return is_after_failure or not all(other.startswith(suite) for other in plain)
    # For a session fixture with parameters, pytest sorts the tests of all files together.
    own = [[other for other in each if other.startswith(suite)] for each in (plain, results)]
    is_sorted_with_others = own[0] != own[1][: len(own[0])] and len(own[0]) < len(plain)
    return (is_after_failure or is_sorted_with_others) and READS_STATE in node


@pytest.mark.parametrize("version", PYTHONS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_suite(project, seed, version):
    suite = Suite(seed)
    for name, text in suite.files.items():
        (project.path / name).write_text(text)
    status, plain = run_plain(project, PYTHONS[version])
    project.run(".", "--python", PYTHONS[version], expect=STATUSES.get(status, 1))
    results = project.results()

    # outlast goes on after a hook has stopped pytest.
    was_stopped = any("shouldfail" in text for text in suite.files.values())
    assert set(plain) <= set(results) if was_stopped else set(plain) == set(results)
    compared = [node for node in plain if not may_differ(node, plain, results)]
    expected = {node: verdict_of(plain[node]) for node in compared}
    assert {node: results[node]["state"] for node in compared} == expected
    reran = {node for node in plain if any(report["state"] == "rerun" for report in plain[node])}
    assert {node for node in compared if results[node]["flaky"]} <= reran
