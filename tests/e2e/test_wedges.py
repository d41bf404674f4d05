"""Processes that outlive SIGKILL, and the quarantine of the tests that made them."""

import signal

import pytest
from harness import wait_until
from wedge import Wedge, state_of

pytestmark = [pytest.mark.both_ways, pytest.mark.slow]

FORMS = {
    "process": Wedge.code,
    "thread": f"import threading; threading.Thread(target=lambda: {Wedge.code}).start()",
    "compile worker": f"os.fork() or {Wedge.code}",
    "daemon": f"os.fork() or (os.setsid(), os.fork() and os._exit(0), {Wedge.code})",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_wedge_is_found_before_the_deadline_and_put_on_record(project, wedge, form):
    project.write_cases("test_a.py", "pass", FORMS[form] + "; time.sleep(600)", "pass")
    project.run("test_a.py", *wedge.policy, expect=5)
    assert project.states() == ["passed", "timedout", "pending"]
    result = project.results()["test_a.py::test_1"]
    assert (result["signature"], result["quarantined"], result["attempts"]) == ("wedge", True, 1)
    assert "outlived SIGKILL" in result["message"] and "in state D" in result["message"]
    assert (project.stop()["rule"], project.stop()["node"]) == ("wedge", result["node"])

    evidence = project.run_folder / project.journal("lost")[0]["evidence"]
    assert {file.name for file in evidence.iterdir()} >= {
        "threads.txt",
        "holders.txt",
        "kernel.log",
    }
    survivors = (evidence / "threads.txt").read_text().partition("Every thread")[0]
    assert "in state D" in survivors and ("in state Z" in survivors) is (form == "thread")


def test_a_process_that_wedges_while_it_exits(project):
    """Closing the FIFO takes the same lock as opening it."""
    wedge = Wedge(project)
    try:
        project.write_cases("test_a.py", f"{wedge.code}; note('open'); wait_for('go'); os._exit(0)")
        runner = project.start_run("test_a.py", *wedge.policy)
        project.await_note("open")
        wedge.arm()
        project.release("go")
        assert runner.wait(120) == 5
    finally:
        wedge.release()
    assert project.results()["test_a.py::test_0"]["signature"] == "wedge"


def test_a_wedge_that_an_earlier_test_left_is_not_blamed_on_a_later_one(project, wedge):
    project.write_cases(
        "test_a.py",
        f"os.fork() or {wedge.code}; time.sleep(0.8)",
        "note('later') > 1 or time.sleep(600)",
    )
    slower = project.policy("{ timeouts = { stuck = 3 } }")
    project.run("test_a.py", *wedge.policy, *slower, expect=5)
    assert project.states() == ["passed", "pending"]
    assert [incident["reason"] for incident in project.journal("incident")] == ["wedge"]


def test_a_wedge_on_import_stops_the_run_and_the_second_defers_the_file(project, wedge):
    project.write("test_a.py", wedge.code)
    project.run("test_a.py", *wedge.policy, expect=5)
    assert project.stop()["rule"] == "wedge" and project.states() == ["pending"]
    project.resume(expect=5)
    project.resume(expect=1)
    assert project.states() == ["deferred"]


def test_an_interruption_does_not_excuse_a_wedge(project, wedge):
    project.write_cases("test_a.py", f"note('in'); {wedge.code}")
    patient = project.policy("{ timeouts = { stuck = false } }")
    runner = project.start_run("test_a.py", *wedge.policy, *patient)
    project.await_note("in")
    wait_until(lambda: state_of(project.notes("in")[0]) == "D", "the wedge")
    runner.send_signal(signal.SIGTERM)
    assert runner.wait(120) == 143
    assert project.results()["test_a.py::test_0"]["quarantined"]
    assert (project.run_folder / "evidence/1.1/threads.txt").exists()


def test_a_health_check_that_wedges_is_a_diagnosis(project, wedge):
    project.write_cases("test_a.py", "pass")
    policy = project.policy(
        "{ timeouts = { check = 0.5 }, health = { checks = { mine = { 'cat', 'fifo' } } } }"
    )
    assert "outlived SIGKILL" in project.run("test_a.py", *wedge.policy, *policy, expect=3).stderr


# The parent of a vfork waits in state D, until its child execs or it is killed.
BLOCKED_OPEN = "[(os.POSIX_SPAWN_OPEN, 9, 'pipe', os.O_RDONLY, 0)]"
SPAWN = f"os.posix_spawn('/bin/true', ['true'], {{}}, file_actions={BLOCKED_OPEN})"
KILLABLE = f"os.mkfifo('pipe') or {SPAWN}"


def test_state_d_that_an_earlier_test_left_costs_only_the_worker(project):
    later = "note('later') > 1 or time.sleep(600)"
    project.write_cases("test_a.py", f"os.fork() or {KILLABLE}; time.sleep(1)", later)
    project.run_once("test_a.py", *project.policy("{ timeouts = { stuck = 3 } }"), expect=1)
    assert project.states() == ["passed", "passed"]
    assert [incident["reason"] for incident in project.journal("incident")] == ["stuck"]


def test_state_d_that_a_kill_does_end_is_only_a_timeout(project):
    project.write_cases("test_a.py", KILLABLE, "pass")
    project.run_once("test_a.py", *project.policy("{ timeouts = { stuck = 1 } }"), expect=1)
    stuck, after = project.results().values()
    assert (stuck["state"], after["state"]) == ("timedout", "passed")
    assert stuck["message"].startswith("stuck in the kernel for 1 s: ")
    assert "signature" not in stuck and "quarantined" not in stuck


def test_a_quarantine_holds_until_it_is_lifted_and_is_shared(project, wedge):
    project.write_cases("test_a.py", f"note('ran'); {wedge.code}", "pass")
    shared = project.write("site/held.txt", "# Kept by hand too.\ntest_other.py::test_x")
    policy = project.policy("{ quarantine = 'held.txt' }", "site/policy.lua")
    project.run("test_a.py", *wedge.policy, *policy, expect=5)
    wedge.release()
    assert shared.read_text().splitlines()[2].startswith("test_a.py::test_0  # ")

    project.resume(expect=1)
    assert project.states() == ["timedout", "passed"]
    assert "deliberately unresolved (1)" in project.outlast("report", "run").stdout
    for word in "quarantined", "wedge":
        assert project.outlast("list", "run", "--only", word).stdout == "test_a.py::test_0\n"

    project.run("test_a.py", *policy, "--out", "other", expect=1)
    held, _ = project.results("other").values()
    assert held["reason"] == "quarantined" and "it wedged" in held["message"]
    assert len(project.notes("ran")) == 1
    listed = project.run("test_a.py", *policy, "--out", "listed", "--collect-only").stdout
    assert listed == "test_a.py::test_1\n"
    assert project.show("test_a.py::test_0").count("=== attempt") == 1

    project.resume("--include-excluded", expect=1)
    assert project.states() == ["passed", "passed"] and project.report()["quarantined"] == []


@pytest.mark.parametrize("text", ["test_name\ntest_a.py::test_0\n".encode(), "x".encode("utf-16")])
def test_a_quarantine_file_that_lines_cannot_be_added_to_is_refused(project, text):
    project.write_cases("test_a.py", "pass")
    (project.path / "held.txt").write_bytes(text)
    said = project.run("test_a.py", *project.policy("{ quarantine = 'held.txt' }"), expect=2).stderr
    assert "policy.lua:1" in said and "outlast adds to it" in said


def test_one_that_cannot_be_written_is_pointed_out_at_the_start(project):
    project.write_cases("test_a.py", "pass")
    project.env["HOME"] = str(project.path / "test_a.py")
    said = project.run("test_a.py", *project.policy("{ quarantine = '~/held.txt' }")).stderr
    assert f"{project.path}/test_a.py/held.txt cannot be written" in said
