"""No verdict may depend on there being standbys."""

import pytest
from standbys import FILLERS, OMEN, needs_two_cores, prepare

pytestmark = [needs_two_cores, pytest.mark.slow]

SOON = "--per-test-timeout", "60"
FAULT = "os.write(2, b'Memory access fault by GPU node-1'); os.abort()"
HANG = "os.write(2, b'HW Exception by GPU node-1 reason :GPU Hang'); os.abort()"

# As PyTorch does after a sticky error, in the processes that are listed.
TORCH = """
    class cuda:
        def is_initialized(): return True
        def synchronize():
            if os.getpid() in pids("poisoned"): raise RuntimeError("HIP error: poisoned")
"""


@pytest.fixture(autouse=True)
def prepared(project):
    prepare(project)


def outcomes(project):
    return [(result["state"], result["attempts"]) for result in project.results().values()]


@pytest.mark.agent
@pytest.mark.parametrize(
    "harm, message",
    [
        ("os.kill(await_standbys(1)[0], signal.SIGKILL)", "died of SIGKILL"),
        ("os.kill(await_standbys(1)[0], signal.SIGSTOP)", "timed out"),
        ("await_standbys(1, 'poisoned')", "HIP error: poisoned"),
    ],
    ids=["killed", "frozen", "poisoned"],
)
def test_one_that_came_to_harm_while_waiting_is_replaced_and_blames_no_test(project, harm, message):
    project.write("torch.py", TORCH)
    project.write_cases("test_a.py", harm)
    project.write("test_b.py", "import torch\ndef test_0(): pass")
    said = project.run(".", *SOON, "--startup-timeout", "5").stderr
    assert outcomes(project) == [("passed", 1)] * 2 and project.journal("abandon") == []
    (mishap,) = project.journal("mishap")
    assert message in mishap["message"] and "REPLACED a standby for test_b.py" in said


def test_those_that_die_together_are_replaced_before_they_are_needed(project):
    kill = "[os.kill(pid, signal.SIGKILL) for pid in await_standbys(3)]; await_gone()"
    project.write_cases("test_a.py", OMEN, kill + "; await_standbys(3)", *FILLERS)
    project.run("test_a.py", *SOON, *project.policy("{ standby = 3 }"), expect=1)
    assert outcomes(project)[1] == ("passed", 1) and project.journal("incident") == []


def test_all_are_discarded_after_a_hang(project):
    project.write_cases("test_a.py", f"note('ran') > 1 or await_standbys(1) and exec({HANG!r})")
    project.write_cases("test_b.py", "note('ran')")
    project.run(".", *SOON)
    assert not set(project.notes("ran")) & set(project.notes("standbys"))


def test_and_after_a_stop_before_the_tests_in_progress_end(project):
    project.write_cases("test_a.py", "wait_for('standbys.notes'); assert 0")
    project.write_cases("test_b.py", "await_standbys(2); await_gone()")
    project.write_cases("test_c.py", "pass")
    project.run_once(".", *SOON, "--jobs", "2", "--stop-on-failure", expect=5)
    assert project.states() == ["failed", "passed", "pending"]


@pytest.mark.parametrize(
    "rules, fresh",
    [
        ("{}", [False, True]),
        ("{ limit = retry.upto(1) }", [True]),
        ("{ limit = retry.upto(9), mine = function(a) return a.number < 3 end }", [True, True]),
        ("{ limit = retry.upto(9), own = retry.by_signature { ['memory-fault'] = 1 } }", [True]),
    ],
    ids=["default", "one retry", "a function", "by signature"],
)
def test_after_a_fault_the_last_retry_is_in_a_process_that_started_later(project, rules, fresh):
    faults = f"await_standbys(1, f'before-{{note(\"ran\")}}'); {FAULT}"
    project.write_cases("test_a.py", OMEN, faults, *FILLERS)
    policy = project.policy(f"{{ retry = {rules} }}")
    project.run("test_a.py", *SOON, *policy, expect=1)
    retries = enumerate(project.notes("ran")[1:], 1)
    assert [pid not in project.notes(f"before-{n}") for n, pid in retries] == fresh


@pytest.mark.parametrize("retries", [0, 1])
def test_running_out_of_gpu_memory_counts_only_with_none_beside_it(project, retries):
    starved = "note('ran') > 1 or await_standbys(1); assert not standbys(), 'HIP out of memory'"
    project.write_cases("test_a.py", starved, "assert 0, 'HIP out of memory'")
    project.write_cases("test_b.py", "pass")
    project.run(".", *SOON, "--retry-attempts", retries, expect=1)
    assert outcomes(project) == [("passed", 1), ("failed", 1 + retries), ("passed", 1)]
    assert project.report()["bystanders"] in (1, 2)


def test_a_worker_that_always_dies_before_its_first_test_is_given_up_on(project):
    project.write(
        "test_a.py",
        """
        class Lazy:
            cuda = property(lambda _: os.abort())
        def pytest_generate_tests(): sys.modules["torch"] = Lazy()
        def test_0(): pass
        """,
    )
    project.write_cases("test_b.py", "pass")
    project.run(".", expect=1)
    assert project.states() == ["no-worker", "passed"]


def test_a_serial_file_is_not_left_imported_while_other_tests_run(project):
    alone = "time.sleep(1); assert pids('b') and not set(pids('b')) & set(standbys())"
    project.write_cases("test_a.py", alone)
    project.write("test_b.py", "note('b')\ndef test_0(): pass")
    project.run_once(".", *project.policy("{ serial = { 'test_b.py' } }"))


def test_a_process_is_gone_before_the_next_begins_a_test(project):
    project.write(
        "test_a.py",
        """
        import atexit
        def test_omen(): assert 0
        def test_leaks():
            if note("ran") == 1:
                await_standbys(1)
                atexit.register(time.sleep, 1)
            assert not os.path.exists(f"/proc/{pids('ran')[0]}")
        def test_2(): pass
        def test_3(): pass
        """,
    )
    project.run("test_a.py", *SOON, expect=1)
    assert outcomes(project)[1] == ("passed", 2)


TAKES_DEVICE = """
    import fcntl
    device = open(HOME / "device", "w")
    try:
        fcntl.flock(device, fcntl.LOCK_EX | {flags})
    except BlockingIOError:
        {refused}
    def test_0(): time.sleep(0.5); assert 0
    def test_1(): pass
"""


@pytest.mark.parametrize(
    "flags, refused",
    [
        ("fcntl.LOCK_NB", "raise"),
        ("fcntl.LOCK_NB", "os.abort()"),
        ("fcntl.LOCK_NB", "pytest.skip(allow_module_level=True)"),
        ("0", "pass"),
    ],
    ids=["raises", "aborts", "skips", "waits"],
)
def test_files_that_cannot_be_imported_twice_at_once_get_their_verdicts(project, flags, refused):
    for name in "ab":
        project.write(f"test_{name}.py", TAKES_DEVICE.format(flags=flags, refused=refused))
    project.run(".", *project.policy("{ collect_jobs = 1 }"), expect=1)
    assert outcomes(project) == [("failed", 3), ("passed", 1)] * 2
    # A worker that was needed and died is an incident. All else that went wrong is a mishap.
    incidents = [(r["reason"], r.get("signal")) for r in project.journal("incident")]
    assert set(incidents) == ({("start", "SIGABRT")} if "abort" in refused else set())
    mishaps = {r.get("signal") for r in project.journal("mishap")}
    assert mishaps <= {"SIGABRT"} if "abort" in refused else mishaps == {None}


@pytest.mark.agent
@pytest.mark.parametrize(
    "skip", ["pytest.mark.skipif(busy, reason='')", "unittest.skipIf(busy, '')"]
)
def test_one_that_would_skip_tests_for_want_of_something_is_not_used(project, skip):
    project.write(
        "test_a.py",
        f"""
        import unittest
        busy = bool(pids("holding")) and not pids("released")
        def test_omen(): assert 0
        def test_holds():
            note("holding")
            [os.kill(pid, signal.SIGKILL) for pid in await_standbys(1)]
            await_gone(); await_standbys(1)
            note("released")
            assert 0
        class Case(unittest.TestCase):
            @{skip}
            def test_needs(self): assert 0
        """,
    )
    project.run_once("test_a.py", *SOON, *project.policy("{ standby = 1 }"), expect=1)
    assert project.states() == ["failed"] * 3


@pytest.mark.agent
@pytest.mark.parametrize(
    "folder, cold",
    [("'scratch'", True), ("tempfile.mkdtemp(dir=HOME)", False), ("f'in{os.getpid()}'", False)],
)
def test_a_conftest_that_removes_a_shared_folder_makes_the_run_start_cold(project, folder, cold):
    project.write(
        "conftest.py",
        f"""
        import shutil, tempfile
        os.environ["SCRATCH"] = {folder}
        def pytest_sessionstart(): os.makedirs(os.environ["SCRATCH"], exist_ok=True)
        def pytest_unconfigure(): shutil.rmtree(os.environ["SCRATCH"], ignore_errors=True)
        """,
    )
    for name in "ab":
        project.write_cases(f"test_{name}.py", "assert os.path.isdir(os.environ['SCRATCH'])")
    assert ("starting cold" in project.run_once(".").stderr) == cold
    assert project.report()["timesheet"]["processes"] == (5 if cold else 3)


def test_a_file_whose_standbys_keep_failing_gets_no_more(project):
    project.write(
        "test_a.py",
        """
        assert not pids("began")
        def test_omen(): assert 0
        def test_waits():
            (first,) = await_standbys(1)
            note("began")
            os.kill(first, signal.SIGKILL)
            while (HOME / "run/journal.jsonl").read_text().count('"mishap"') < 3:
                time.sleep(0.01)
            time.sleep(2)
        def test_2(): pass
        """,
    )
    project.run_once("test_a.py", *SOON, *project.policy("{ standby = 1 }"), expect=1)
    assert project.states() == ["failed", "passed", "passed"]
    assert len(project.journal("mishap")) == 3


def test_one_that_wedges_is_no_tests_doing(project, wedge):
    project.write("test_a.py", "def test_0(): wait_for('run/evidence')")
    thread = f"threading.Thread(target=lambda: {wedge.code}, daemon=True).start()"
    project.write("test_b.py", f"import threading; {thread}\ndef test_0(): pass")
    project.run(".", *SOON, *wedge.policy, expect=5)
    assert project.states() == ["passed", "pending"] and project.report()["quarantined"] == []
    assert [(r["reason"], r["suite"]) for r in project.journal("incident")] == [
        ("wedge", "test_b.py")
    ]
