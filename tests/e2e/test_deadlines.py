"""The supervisor owns every deadline, and blames a test only for its own time."""

import signal
import time

import pytest

pytestmark = [pytest.mark.both_ways, pytest.mark.slow]

QUICK = "{ timeouts = { terminate = 0.3 } }"


@pytest.mark.agent
@pytest.mark.parametrize(
    "hang",
    [
        "time.sleep(600)",
        "import ctypes; ctypes.PyDLL(None).sleep(600)",  # holds the GIL
        "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)",
        "os.kill(os.getpid(), signal.SIGSTOP)",
        "os.kill(os.getppid(), signal.SIGSTOP); time.sleep(600)",
        "[print('x' * 999) for _ in iter(int, 1)]",
    ],
)
def test_a_hang_times_out_with_its_stacks(project, hang):
    project.write_cases("test_a.py", hang, "pass")
    project.run_once("test_a.py", "--per-test-timeout", "1.5", *project.policy(QUICK), expect=1)
    hung, after = project.results().values()
    assert (hung["state"], hung["signals"], after["state"]) == ("timedout", [], "passed")
    assert hung["message"] == "timed out after 1.5 s"
    stacks = project.show("test_a.py::test_0").partition("stacks at the deadline")[2]
    assert "in test_0" in stacks


def test_a_hang_with_every_signal_blocked_is_killed(project):
    block = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())"
    project.write_cases("test_a.py", f"{block}; time.sleep(600)")
    project.run_once("test_a.py", "--per-test-timeout", "1", *project.policy(QUICK), expect=1)
    assert project.states() == ["timedout"]
    assert "the process blocks signals" in project.show("test_a.py::test_0")


def test_a_hung_test_is_terminated_before_it_is_killed(project):
    handler = "signal.signal(signal.SIGTERM, lambda *_: print('terminated politely'))"
    project.write_cases("test_a.py", f"{handler}; time.sleep(600)")
    project.run_once("test_a.py", "--per-test-timeout", "1", expect=1)
    assert "terminated politely" in project.show("test_a.py::test_0")


def test_the_file_deadline_requeues_the_rest_and_blames_nobody(project):
    project.write_cases(
        "test_a.py", "note('ran')", "note('ran') == 2 and time.sleep(600)", "note('ran')"
    )
    project.run_once("test_a.py", "--per-file-timeout", "2")
    assert [r["attempts"] for r in project.results().values()] == [1, 1, 1]
    assert [r["reason"] for r in project.journal("abandon")] == ["file-timeout"]
    first, cut_short, again, last = project.notes("ran")
    assert first == cut_short != again == last


def test_a_test_that_uses_up_the_file_deadline_alone_times_out(project):
    project.write_cases("test_a.py", "time.sleep(600)", "pass")
    project.run_once("test_a.py", "--per-file-timeout", "1", expect=1)
    assert project.states() == ["timedout", "passed"]


@pytest.mark.parametrize("fault", ["os.abort()", "time.sleep(600)", "raise OSError('busy')"])
def test_a_failed_start_is_an_incident_and_the_worker_is_replaced(project, fault):
    project.write("test_a.py", f"if note('import') == 2: {fault}\ndef test_0(): pass")
    project.run("test_a.py", "--collect-only")
    project.resume("--startup-timeout", "4", expect=1)
    (result,) = project.results().values()
    assert (result["state"], result["attempts"], result["flaky"]) == ("passed", 1, False)
    assert [incident["reason"] for incident in project.journal("incident")] == ["start"]
    project.resume(expect=1)  # the incident still counts


def test_workers_that_never_start_are_given_up_on_until_a_resume(project):
    project.write(
        "test_a.py",
        """
        if note("import") > 1 and not (HOME / "mended").exists(): os.abort()
        def test_0(): pass
        def test_1(): pass
        """,
    )
    project.write_cases("test_b.py", "pass")
    project.run(".", "--collect-only")
    project.resume("--batch-mode", "test", expect=1)
    assert project.states() == ["no-worker", "no-worker", "passed"]
    assert len(project.notes("import")) == 1 + 3
    project.release("mended")
    project.resume(expect=1)
    assert project.states() == ["passed"] * 3


def test_tests_wait_for_the_one_worker_that_can_start(project):
    project.write(
        "test_a.py",
        """
        import fcntl
        device = open(HOME / "device", "w")
        try:
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if note("refused") == 3: (HOME / "given-up").touch()
            raise
        def test_0(): wait_for("given-up")
        def test_1(): wait_for("given-up")
        """,
    )
    project.run("test_a.py", "--jobs", "2", expect=1)
    assert project.states() == ["passed", "passed"]


@pytest.mark.agent
@pytest.mark.parametrize(
    "fault, message",
    [
        ("import atexit; atexit.register(os.abort)", "the process died of SIGABRT"),
        ("import atexit; atexit.register(time.sleep, 600)", "timed out after 3 s"),
    ],
)
def test_a_bad_exit_is_an_incident_and_the_verdicts_stand(project, fault, message):
    project.write_cases("test_a.py", fault)
    project.run("test_a.py", *project.policy("{ timeouts = { exit = 3 } }"), expect=1)
    assert project.states() == ["passed"]
    assert [(i["reason"], i["message"]) for i in project.report()["incidents"]] == [
        ("exit", message)
    ]


def test_time_that_the_runner_spends_suspended_is_not_held_against_a_test(project):
    project.write_cases("test_a.py", "note('began'); wait_for('go'); print('x' * 5_000_000)")
    runner = project.start_run("test_a.py", "--per-test-timeout", "3", "--retry-attempts", "0")
    project.await_note("began")
    runner.send_signal(signal.SIGSTOP)
    project.release("go")
    time.sleep(3.5)  # the suspension is what is being tested
    runner.send_signal(signal.SIGCONT)
    assert runner.wait(60) == 0


def test_a_timeout_names_the_phase_that_hung_although_the_test_then_moves_on(project):
    project.write_cases("test_a.py", "signal.signal(15, lambda *_: 1 / 0); time.sleep(600)")
    project.run_once("test_a.py", "--per-test-timeout", "1", expect=1)
    assert [(r["state"], r["phase"]) for r in project.journal("attempt")] == [("timedout", "call")]
