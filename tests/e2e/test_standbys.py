"""Processes that start ahead of need: that they are used, and how many there are."""

import os

import pytest
from standbys import FILLERS, OMEN, needs_two_cores, prepare

pytestmark = [needs_two_cores, pytest.mark.slow]

SOON = "--per-test-timeout", "60"


@pytest.fixture(autouse=True)
def prepared(project):
    prepare(project)


@pytest.mark.agent
def test_the_process_that_collected_a_file_runs_it_and_a_calm_run_starts_no_other(project):
    for name in "abc":
        project.write_cases(f"test_{name}.py", "note('ran')", "pass")
    project.run(".")
    assert sorted(project.notes("ran")) == sorted(project.notes("collected"))
    assert project.report()["timesheet"]["processes"] == 1 + 3


def test_cold_starts_each_process_when_it_is_needed(project):
    alone = "note('ran'); assert not standbys()"
    project.write_cases("test_a.py", OMEN, "time.sleep(1);" + alone, *FILLERS)
    project.write_cases("test_b.py", alone)
    project.run(".", "--start", "cold", expect=1)
    assert project.states().count("failed") == 1
    assert not set(project.notes("ran")) & set(project.notes("collected")[:2])


def test_beyond_the_limit_each_file_starts_while_the_one_before_it_runs(project):
    for name in "abcd":
        body = "note('ran'); assert len(await_standbys(1)) == 1; note(str(standbys()[0]))"
        project.write_cases(f"test_{name}.py", body)
    project.write_cases("test_e.py", "note('ran')")
    project.run_once(".", *SOON, *project.policy("{ standby = 1 }"))
    ran = project.notes("ran")
    assert [project.notes(str(pid)) for pid in ran[1:]] == [[pid] for pid in ran[:-1]]
    events = [record["event"] for record in project.journal()]
    assert events[: events.index("start")].count("plan") == 5


@pytest.mark.agent
def test_retries_and_the_rest_of_the_file_go_to_processes_that_were_waiting(project):
    fails = "note('ran') > 1 or await_standbys(3); assert 0"
    project.write_cases("test_a.py", OMEN, fails, "note('ran')", *FILLERS)
    project.run("test_a.py", *SOON, expect=1)
    first, *later = project.notes("ran")
    assert len(set(later)) == 3 and set(later) <= set(project.notes("standbys"))


def test_a_retry_that_passes_carries_on_with_the_file(project):
    project.write_cases("test_a.py", "assert note('ran') > 1", "note('ran')")
    project.run("test_a.py")
    first, retry, rest = project.notes("ran")
    assert first != retry == rest


def test_a_long_file_is_ready_for_its_first_failure(project):
    fails = "note('ran') > 1 or await_standbys(1) and pytest.fail()"
    project.write_cases("test_a.py", fails, *["pass"] * 100)
    project.run("test_a.py", *SOON)
    assert project.notes("ran")[1] in project.notes("standbys")


@pytest.mark.parametrize("value, limit", [("false", 0), ("2", 2)])
def test_the_policy_limits_how_many_there_are(project, value, limit):
    count = f"await_standbys({limit}); time.sleep(1); assert len(standbys()) == {limit}"
    project.write_cases("test_a.py", OMEN, count, *FILLERS)
    project.run("test_a.py", *SOON, *project.policy(f"{{ standby = {value} }}"), expect=1)
    assert project.states()[1:] == ["passed"] * 7 and project.report()["flaky"] == []


def test_no_deadline_runs_while_one_waits(project):
    """The processes are not counted: where starts are cheap, a long test gets a spare standby."""
    project.write_cases("test_a.py", "time.sleep(2.5)")
    project.write_cases("test_b.py", "time.sleep(2.5)")
    project.write_cases("test_c.py", "note('ran')")
    project.run_once(".", "--startup-timeout", "4", "--per-file-timeout", "4")
    (waited,) = project.notes("ran")
    assert waited in project.notes("collected")[:3] and project.journal("mishap") == []


NONE_COMES = "time.sleep(2); assert not standbys()"


def test_none_starts_on_the_only_core(project):
    project.write_cases("test_a.py", "pass", OMEN, NONE_COMES, *FILLERS)
    one = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    project.run_once("test_a.py", prefix=one, expect=1)
    assert project.states().count("failed") == 1


LIMITS = {
    "memory, v2": "echo 100000000 > memory.max; echo 50000000 > memory.current",
    "memory, v1": "mkdir memory; echo 50000000 > memory/memory.limit_in_bytes",
    "cpu, v2": "echo 50000 100000 > cpu.max",
    "cpu, v1": "mkdir cpu; echo 50000 > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us",
}
PAGE_CACHE = (
    "echo max 100000 > cpu.max; echo 9000000000 | tee memory.max > memory.current;"
    "printf 'anon 1\\ninactive_file 8000000000\\n' > memory.stat"
)


def in_container(project, files):
    """A prefix under which the cgroup's files are what these commands write."""
    script = f'(cd /sys/fs/cgroup; {files}) && exec "$@"'
    return project.mounting("-t tmpfs tmpfs /sys/fs/cgroup", script)


@pytest.mark.parametrize("limit", LIMITS)
def test_nor_in_a_container_that_has_nothing_to_spare(project, limit):
    project.write_cases("test_a.py", OMEN, NONE_COMES, *FILLERS)
    project.run_once("test_a.py", prefix=in_container(project, LIMITS[limit]), expect=1)
    assert project.states().count("failed") == 1


def test_they_count_the_page_cache_as_free_and_go_when_memory_runs_out(project):
    fill = "pathlib.Path('/sys/fs/cgroup/memory.stat').write_text('')"
    project.write_cases("test_a.py", OMEN, f"await_standbys(1); {fill}; await_gone()", *FILLERS)
    project.run_once("test_a.py", *SOON, prefix=in_container(project, PAGE_CACHE), expect=1)
    assert project.states().count("failed") == 1


def test_a_serial_test_has_none_beside_it(project):
    project.write_cases("test_a.py", OMEN, "await_standbys(1)", NONE_COMES, *FILLERS)
    policy = project.policy("{ serial = { 'test_a.py::test_2' } }")
    project.run_once("test_a.py", *SOON, *policy, expect=1)
    assert project.states().count("failed") == 1


def test_they_die_with_the_runner(project):
    project.write_cases("test_a.py", OMEN, "await_standbys(2); time.sleep(600)", *FILLERS)
    runner = project.start_run("test_a.py")
    project.await_note("standbys", 2)
    runner.kill()
    runner.wait()
    project.await_no_processes()


@pytest.mark.agent
@pytest.mark.parametrize("importing", [False, True])
def test_one_that_was_not_needed_clears_up_and_writes_no_report(project, importing):
    project.write(
        "plugin.py",
        """
        def pytest_sessionstart(): note("began")
        def pytest_sessionfinish(session):
            if not hasattr(session, "ran") and pids("standbys"):
                while os.path.exists(f"/proc/{pids('ran')[0]}"):
                    time.sleep(0.01)
        def pytest_runtest_call(item): item.session.ran = True
        def pytest_unconfigure(): note("ended")
        """,
    )
    project.prelude += (
        f"if {importing} and note('import') == 3: note('collected'); time.sleep(600)\n"
    )
    project.write_cases("test_a.py", OMEN, "note('ran'); await_standbys(1)", *FILLERS)
    limit = project.policy("{ standby = 1, timeouts = { terminate = 60 } }")
    project.run_once("test_a.py", *limit, "--", "-p", "plugin", "--junitxml=j.xml", expect=1)
    assert sorted(project.notes("began")) == sorted(project.notes("ended"))
    assert project.verdicts("j.xml") == project.verdicts()


def test_a_resume_starts_nothing_for_a_finished_file(project):
    project.write("test_a.py", "note('a')\ndef test_0(): pass")
    project.write_cases("test_b.py", OMEN, "pass")
    project.run_once(".", "--stop-on-failure", expect=5)
    project.resume(expect=1)
    assert len(project.notes("a")) == 1 and project.states() == ["passed", "failed", "passed"]
    assert project.journal("timesheet")[-1]["processes"] == 1 + 1


def test_a_process_that_waited_in_the_kernel_as_it_started_is_still_used(project):
    """posix_spawn keeps its caller in state D until the child has opened the FIFO. That lasts for
    one of the scans for stuck threads, which are 2 s apart."""
    os.mkfifo(project.path / "fifo")
    body = """
        os.system("(sleep 2.2; : > fifo) &")
        opening = os.POSIX_SPAWN_OPEN, 0, "fifo", os.O_RDONLY, 0
        os.wait4(os.posix_spawn("/bin/true", ["true"], {}, file_actions=[opening]), 0)
        def test_0(): note("ran")
    """
    project.write("test_a.py", body)
    project.run(".", *project.policy("{ timeouts = { stuck = 24 } }"))
    assert project.report()["timesheet"]["processes"] == 1 + 1
