"""Which process runs which test."""

import resource

import pytest

pytestmark = pytest.mark.both_ways

PASS, FAIL = "note('ran')", "note('ran'); assert False"


def processes(project):
    """The attempts in order, each as the number of the process that made it."""
    pids = project.notes("ran")
    return [list(dict.fromkeys(pids)).index(pid) for pid in pids]


def test_a_failure_replaces_the_worker_and_each_retry_is_fresh(project):
    project.write_cases("test_a.py", PASS, FAIL, PASS, PASS)
    project.run("test_a.py", expect=1)
    assert processes(project) == [0, 0, 1, 2, 3, 3]
    assert [r["attempts"] for r in project.results().values()] == [1, 3, 1, 1]


def test_a_test_that_passes_on_a_retry_is_flaky_and_not_bad(project):
    project.write_cases("test_a.py", "note('ran') > 1 or os.abort()", PASS)
    project.run("test_a.py")
    result = project.results()["test_a.py::test_0"]
    assert (result["state"], result["flaky"], result["attempts"]) == ("passed", True, 2)
    assert result["signals"] == ["SIGABRT"]


def test_a_restart_hook_keeps_the_worker_but_retries_stay_fresh(project):
    project.write_cases("test_a.py", FAIL, PASS, "note('ran'); raise MemoryError", PASS)
    policy = project.policy("{ restart = function(a) return a.message == 'MemoryError' end }")
    project.run("test_a.py", "--retry-attempts", "1", *policy, expect=1)
    started = [record["node"][-1] for record in project.journal("start")]
    assert list(zip(started, processes(project))) == [
        ("0", 0),
        ("0", 1),
        ("1", 0),
        ("2", 0),
        ("2", 2),
        ("3", 3),
    ]


def test_a_kept_worker_goes_on_if_no_retry_can_start_beside_it(project):
    project.write(
        "test_a.py",
        """
        import fcntl
        device = open(HOME / "device", "w")
        fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        def test_0(): assert note("ran") > 1
        def test_1(): pass
        """,
    )
    project.run("test_a.py", *project.policy("{ restart = function() end }"), expect=1)
    assert project.states() == ["passed", "passed"]


@pytest.mark.slow
def test_workers_wait_for_descriptors_that_others_hold(project):
    for name in "abcdef":
        project.write_cases(f"test_{name}.py", "pass")
    few = (resource.RLIMIT_NOFILE, (28, 28))
    project.run(".", "--jobs", "6", preexec_fn=lambda: resource.setrlimit(*few))
    assert project.states() == ["passed"] * 6


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--batch-mode", "file"], [0, 0, 0, 0, 0]),
        (["--batch-mode", "shard", "--shard-size", "2"], [0, 0, 1, 1, 2]),
        (["--batch-mode", "test", "--start", "cold"], [0, 1, 2, 3, 4]),
    ],
)
def test_batch_modes(project, flags, expected):
    project.write_cases("test_a.py", *[PASS] * 5)
    project.run("test_a.py", *flags)
    assert processes(project) == expected


def test_one_file_is_split_among_idle_workers(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(12))
        def test_needs_three_at_once(n):
            note("ran")
            while len(set((HOME / "ran.notes").read_text().split())) < 3:
                time.sleep(0.01)
        """,
    )
    project.run_once("test_a.py", "--jobs", "3", "--per-test-timeout", "30")
    assert len(project.notes("ran")) == 12


def test_a_worker_that_falls_idle_takes_work_from_a_busy_one(project):
    project.write_cases("test_a.py", "wait_for('last.notes')", "pass", "pass", "note('last')")
    project.write_cases("test_b.py", "pass")
    project.run_once(".", "--jobs", "2", "--per-test-timeout", "30")
    assert project.states() == ["passed"] * 5


def test_no_more_than_jobs_tests_run_at_once(project):
    for name in "abcd":
        project.write_cases(f"test_{name}.py", *["time.sleep(0.05)"] * 4)
    project.run(".", "--jobs", "2")
    running = 0
    for record in project.journal():
        running += {"start": 1, "attempt": -1}.get(record["event"], 0)
        assert running <= 2
    assert project.states() == ["passed"] * 16


def test_workers_do_not_empty_each_others_base_temporary_folder(project):
    project.write(
        "test_a.py",
        """
        def test_first(tmp_path):
            note("first")
            wait_for("second.notes")
            assert tmp_path.exists()
        def test_second(tmp_path_factory):
            wait_for("first.notes")
            tmp_path_factory.mktemp("late")
            note("second")
        """,
    )
    project.run_once("test_a.py", "--jobs", "2", "--", "--basetemp=temporary")
