"""`diff`, and what it counts as a regression."""

import json

import pytest
from harness import REPOSITORY

LOGS = REPOSITORY / "tests/data/sources"
PASSED, FAILED = ("passed", 1), ("failed", 1, {"message": "1 != 2"})
WEDGED = ("timedout", 1, {"signature": "wedge", "quarantined": True, "known": "a bug"})
FLAKY = ("passed", 1, {"flaky": True})


def missed(reason):
    return "missed", 1, {"reason": reason}


def changes(project, *arguments, expect=0):
    made = json.loads(project.outlast("diff", *arguments, "--format", "json", expect=expect).stdout)
    return {kind: [c["node"] for c in v] for kind, v in made.items() if isinstance(v, list) and v}


@pytest.mark.parametrize(
    "old, new, kind, regression",
    [
        (PASSED, FAILED, "newly_failing", True),
        (("xfailed", 1), ("timedout", 1), "newly_failing", True),
        (missed("pending"), FAILED, "newly_failing", True),
        (PASSED, ("failed", 1, {"known": "a bug"}), "newly_failing", False),
        (PASSED, missed("pending"), "newly_missed", True),
        (PASSED, missed("excluded"), "newly_missed", False),
        (FAILED, missed("quarantined"), "newly_missed", False),
        (missed("excluded"), missed("host-lost"), "newly_missed", True),
        (missed("pending"), missed("host-lost"), "newly_missed", False),
        (missed("pending"), missed("deferred"), None, False),
        (FLAKY, missed("pending"), "newly_missed", True),
        (FAILED, missed("host-lost"), "newly_missed", True),
        (FAILED, WEDGED, "failing_differently", True),
        (WEDGED, WEDGED, None, False),
        (FAILED, PASSED, "fixed", False),
        (FAILED, ("error", 1), "failing_differently", False),
        (FAILED, ("failed", 1, {"message": "out of memory"}), "failing_differently", False),
        (FAILED, ("failed", 1, {"signals": ["SIGSEGV"]}), "failing_differently", False),
        (FAILED, ("failed", 1, {"message": "3 != 4"}), None, False),
        (PASSED, FLAKY, "flaky", False),
        (FLAKY, FLAKY, None, False),
        (FLAKY, FAILED, "newly_failing", True),
        (PASSED, ("skipped", 1), "newly_skipped", True),
        (FAILED, ("skipped", 1), "newly_skipped", False),
        (missed("pending"), PASSED, "added", False),
        (("xfailed", 1), ("skipped", 1), "newly_skipped", True),
        (None, PASSED, "added", False),
        (None, FAILED, "added", True),
        (FAILED, None, "gone", False),
        (PASSED, None, "gone", True),
        (FLAKY, None, "gone", True),
    ],
)
def test_each_change_has_one_kind(project, old, new, kind, regression):
    for name, result in ("old.jsonl", old), ("new.jsonl", new):
        project.write_results(name, ("u.py::a", *PASSED), *[("t.py::t", *result)] if result else [])
    found = changes(project, "old.jsonl", "new.jsonl", expect=int(regression))
    assert found == ({kind: ["t.py::t"]} if kind else {})


def test_a_new_side_that_is_empty_or_cut_short_does_not_pass(project):
    whole = LOGS / "by-test.log"
    project.write("cut.log", whole.read_text().partition("[6/6]")[0])
    project.write("none.xml", "<testsuites/>")
    assert changes(project, whole, "cut.log", expect=1) == {
        "newly_missed": ["test/test_a.py::T::test_peer"]
    }
    assert len(changes(project, whole, "none.xml", expect=1)["newly_missed"]) == 6


def test_a_file_that_imports_again_is_fixed_and_strangers_get_a_warning(project):
    project.write_results("old.jsonl", ("t.py", "error", 1))
    project.write_results("new.jsonl", ("t.py::a", *PASSED))
    project.write_results("other.jsonl", ("test/t.py::a", *PASSED))
    assert changes(project, "old.jsonl", "new.jsonl") == {"fixed": ["t.py"], "added": ["t.py::a"]}
    assert "share no ID" in project.outlast("diff", "new.jsonl", "other.jsonl", expect=1).stderr


def test_failed_and_error_are_alike_for_a_log_even_once_it_is_merged(project):
    assert changes(project, LOGS / "by-test.log", LOGS / "by-file.log") == {}
    project.outlast("merge", LOGS / "by-file.log", "--out", "old")
    node = "test/test_a.py::T::test_"
    project.write_results("new.jsonl", (node + "add_dies", *FAILED), (node + "hangs", *FAILED))
    project.write("old.jsonl", project.outlast("list", "old", "--format", "jsonl").stdout)
    for old in "old", "old.jsonl":
        assert changes(project, old, "new.jsonl", expect=1)["failing_differently"] == [
            node + "hangs"
        ]


def test_a_policy_makes_another_tools_failure_known_and_sides_can_be_merges(project):
    node = "test/inductor/test_ops.py::TestOps::test_wrong"
    project.write_results("old.jsonl", (node, *PASSED))
    sides = "old.jsonl", LOGS / "pytorch.xml"
    text = project.outlast("diff", *sides, expect=1).stdout
    assert f"Newly failing (1):\n! {node}: passed -> failed\n      AssertionError: 1 != 2\n" in text
    assert "1 regression. In all: 1 newly failing, 4 added, 0 unchanged." in text
    known = project.policy("{ known = { ['test/inductor/test_ops.py'] = 'being mended' } }")
    assert "known issue: being mended" in project.outlast("diff", *sides, *known).stdout
    project.write_results("retry.jsonl", (node, "passed", 2e9))
    assert sorted(changes(project, *sides, "--new", "retry.jsonl")) == ["added", "flaky"]


def test_tests_that_are_gone_or_skipped_can_be_allowed(project):
    nodes = "t.py::gone", "t.py::skips", "u.py::in_a_skipped_file"
    project.write_results("old.jsonl", *[(node, *PASSED) for node in nodes])
    project.write_results("new.jsonl", (nodes[1], "skipped", 2), ("u.py", "skipped", 2))
    found = changes(project, "old.jsonl", "new.jsonl", "--allow", "gone", expect=1)
    assert (found["gone"], found["newly_skipped"]) == ([nodes[0]], list(nodes[1:]))
    changes(project, "old.jsonl", "new.jsonl", "--allow", "skipped", expect=1)
    changes(project, "old.jsonl", "new.jsonl", "--allow", "gone,skipped")
    assert (
        "gone" in project.outlast("diff", "old.jsonl", "new.jsonl", "--allow", "x", expect=2).stderr
    )


def test_a_new_incident_is_a_regression(project):
    project.write_cases(
        "test_a.py", "'NEW' in os.environ and __import__('atexit').register(os.abort)"
    )
    project.run(".", "--out", "old")
    project.run(".", "--out", "new", "--env", "NEW=1", expect=1)
    for format in "text", "md":
        assert (
            "SIGABRT" in project.outlast("diff", "old", "new", "--format", format, expect=1).stdout
        )
    project.outlast("diff", "new", "new")
    project.outlast("diff", "new", "old")
