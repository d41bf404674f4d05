"""`outlast bisect`: the tests that make a later one fail."""

import json
import shutil
import signal
import subprocess

import pytest
from harness import PYTHON, REPOSITORY

VICTIM = "test_a.py::test_victim"


def fail_in_a_run(project, count, victim, others="pass", *flags):
    """`victim` and `others` can use RAN, the numbers of the others that have run."""
    project.write(
        "test_a.py",
        f"""
        RAN = set()
        @pytest.mark.parametrize('n', range({count}), ids=lambda n: f"it's {{n}}")
        def test_other(n):
            RAN.add(n)
            {others}
        def test_victim():
            {victim}
        """,
    )
    flags = "--python", PYTHON, "--out", "first", "--retry-attempts", "0", *flags
    project.outlast("run", "test_a.py", *flags, expect=1)


def command(*flags):
    return "bisect", "first", "--node", VICTIM, "--out", "run", *flags


def others(*numbers):
    return [f"test_a.py::test_other[it's {n}]" for n in numbers]


@pytest.mark.slow
def test_the_culprit_is_printed_with_a_command_that_reproduces_it(project):
    victim = "assert 11 not in RAN or os.environ['K'] != 'a b' or 'GONE' in os.environ"
    project.env["GONE"] = "1"
    fail_in_a_run(project, 32, victim, "pass", "--env", "K=a b", "--unset", "GONE")
    done = project.outlast(*command())
    assert done.stdout.splitlines() == others(11)
    line = project.findings("bisect")["command"]
    assert line in done.stderr
    again = subprocess.run(line, shell=True, env=project.env, capture_output=True, text=True)
    assert again.returncode == 1 and "1 failed, 1 passed" in again.stdout
    assert project.status()["totals"]["total"] <= 25
    assert project.resume().stdout == done.stdout and len(project.journal("launch")) == 2


@pytest.mark.slow
def test_other_targets_stay_out_of_the_command_and_other_values_make_no_other_fault(project):
    project.write_cases("test_b.py", "pass")
    fail_in_a_run(project, 2, "assert not RAN, os.getpid()", "pass", "--", "test_b.py", "-q")
    assert "another fault" not in project.outlast(*command()).stderr
    assert " -m pytest -s -q 'test_a.py::" in project.findings("bisect")["command"]


@pytest.mark.slow
def test_it_says_when_the_test_fails_in_another_way(project):
    fail_in_a_run(project, 2, "assert note('ran') > 1; RAN and os.abort()")
    assert "may be another fault" in project.outlast(*command()).stderr


@pytest.mark.slow
def test_trials_that_were_interrupted_on_the_way_are_run_again(project):
    blocks = "n == 2 and note('reached') in (2, 3, 4, 5) and wait_for('never')"
    fail_in_a_run(project, 4, "assert 1 not in RAN", blocks)
    for count in range(2, 6):
        runner = project.start(*command("--resume"))
        project.await_note("reached", count)
        runner.send_signal(signal.SIGINT)
        assert runner.wait(60) == 130
    assert project.resume().stdout.splitlines() == others(1)


@pytest.mark.slow
def test_several_culprits_are_found_where_each_is_needed_and_the_test_crashes(project):
    fail_in_a_run(project, 40, "{3, 17, 38} <= RAN and os.abort()")
    assert project.outlast(*command("--jobs", "2")).stdout.splitlines() == others(3, 17, 38)


@pytest.mark.slow
def test_a_failure_that_is_random_is_tried_for_again(project):
    fail_in_a_run(project, 12, "assert 4 not in RAN or note('exposed') % 3 != 1")
    assert project.outlast(*command()).stdout.splitlines() == others(4)
    found = project.findings("bisect")
    assert found["after"]["trials"] > 12 and found["alone"]["trials"] > 15


@pytest.mark.slow
def test_a_test_that_is_flaky_by_itself_gets_no_culprit(project):
    fail_in_a_run(project, 8, "assert note('ran') % 5 != 1")
    done = project.outlast(*command(), expect=1)
    assert done.stdout == "" and project.findings("bisect")["verdict"] == "fails-alone"


def test_it_says_when_the_test_fails_alone(project):
    fail_in_a_run(project, 4, "assert False")
    done = project.outlast(*command(), expect=1)
    assert done.stdout == "" and "It fails alone (1 of 1 trial)" in done.stderr


def test_it_says_when_the_test_does_not_fail_at_all(project):
    fail_in_a_run(project, 4, "assert note('ran') > 1")
    done = project.outlast(*command("--trials", "3"), expect=1)
    assert "not in 3 trials after 4 tests, nor in 3 alone" in done.stderr and done.stdout == ""
    sound = project.outlast("bisect", "first", "--node", *others(0), expect=1)
    assert "did not fail in first" in sound.stderr and not list(project.path.glob("outlast-*"))
    unknown = project.outlast("bisect", "first", "--node", "test_victim", expect=2)
    assert VICTIM in unknown.stderr


@pytest.mark.slow
def test_only_the_tests_of_its_own_process_are_tried_those_that_failed_too(project):
    keep = project.policy("{ restart = function(attempt) return attempt.signal end }")
    fail_in_a_run(project, 8, "assert 5 not in RAN", "n == 2 and os.abort(); assert n != 5", *keep)
    assert project.outlast(*command()).stdout.splitlines() == others(5)
    assert {r["node"] for r in project.journal("start")} == {*others(3, 4, 5, 6, 7), VICTIM}


@pytest.mark.slow
def test_a_trial_whose_process_dies_on_the_way_counts_for_nothing(project):
    crash = "n == 2 and note('reached') % 2 == 0 and os.abort()"
    fail_in_a_run(project, 4, "assert 1 not in RAN", crash)
    assert project.outlast(*command()).stdout.splitlines() == others(1)
    workers = {}
    for record in project.journal("start"):
        workers.setdefault((record["arm"], record["trial"]), set()).add(record["worker"])
    assert {len(each) for each in workers.values()} == {1}
    assert any(record.get("signal") == "SIGABRT" for record in project.journal("attempt"))


@pytest.mark.slow
def test_it_says_when_the_test_can_no_longer_be_reached(project):
    fail_in_a_run(project, 4, "assert not RAN", "n == 2 and note('reached') > 1 and os.abort()")
    done = project.outlast(*command(), expect=1)
    assert f"kept ending after {others(2)[0]}" in done.stderr


@pytest.mark.slow
def test_it_resumes_without_repeating_a_trial(project):
    fail_in_a_run(project, 16, "note('ran') == 8 and wait_for('never'); assert 9 not in RAN")
    runner = project.start(*command())
    project.await_note("ran", 8)
    project.kill(runner)
    assert "no answer yet" in project.outlast("report", "run").stdout
    assert project.resume().stdout.splitlines() == others(9)
    trials = [(r["arm"], r["trial"]) for r in project.journal("attempt") if r["node"] == VICTIM]
    assert len(trials) == len(set(trials)) == len(project.notes("ran")) - 2


def test_the_search_is_quick_and_never_returns_what_it_has_not_seen_fail(project):
    script = """
    local shrink, all = require("outlast.engine.trials.search").shrink, {}
    for n = 1, 5000 do all[n] = n end
    math.randomseed(1)
    for _, case in ipairs { { 1, 1 }, { 1, 4321 }, { 1, 7, 2500, 4999 }, { 0.9, 17, 3000 } } do
      local asked = 0
      local found = shrink(all, function(part)
        local has, set = true, require("outlast.util.tables").set(part)
        for index = 2, #case do has = has and set[case[index]] end
        asked = asked + 1
        return has and math.random() < case[1]
      end)
      print(asked, table.unpack(found))
    end
    """
    rows = [list(map(int, line.split())) for line in project.script(script).stdout.splitlines()]
    assert [row[1:] for row in rows] == [[1], [4321], [7, 2500, 4999], [17, 3000]]
    assert all(row[0] <= 2 * 13 * len(row[1:]) for row in rows[:3])


def test_the_frozen_sample_opens_whole(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1-bisect", project.run_folder)
    expected = project.findings("bisect")
    found = json.loads(project.outlast("report", "run", "--format", "json").stdout)
    assert {field: found[field] for field in expected} == expected and found["culprits"]
