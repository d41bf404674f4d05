"""Where a run's time went, and what an earlier run's durations are good for."""

import re

import pytest
from harness import wait_until

pytestmark = pytest.mark.slow

PARTS = "testing", "starts", "retries", "health", "collecting", "exits", "other"
SLOW_CHECK = "{ health = { checks = { slow = { 'sleep', '0.4' } } } }"


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_parts_add_up_to_the_time_on_the_clock(project, jobs):
    project.write(
        "test_a.py",
        """
        import atexit
        time.sleep(0.6)
        def test_0():
            atexit.register(time.sleep, 0.25)
            time.sleep([0.6, 1.2][note("ran") - 1])
            assert 0
        """,
    )
    flags = "--jobs", jobs, "--retry-attempts", "1", *project.policy(SLOW_CHECK)
    said = project.run("test_a.py", *flags, expect=1).stderr
    report = project.report()
    sheet = report["timesheet"]
    first, retry = [attempt["duration"] for attempt in project.journal("attempt")]
    assert (sheet["testing"], sheet["retries"]) == pytest.approx((first, retry), abs=0.1)
    least = {"starts": 0.3, "health": 0.4, "collecting": 0.3, "exits": 0.5}
    assert all(sheet[part] >= seconds for part, seconds in least.items()), sheet
    assert sum(sheet[part] for part in PARTS) == pytest.approx(report["elapsed"], abs=0.01)

    (line,) = re.findall(r"Time: testing .*waiting for starts .*retries .*health checks .*", said)
    assert line.endswith("; 3 processes started")
    assert "Time: testing" in project.outlast("report", "run").stdout
    for form in "md", "html":
        page = project.outlast("report", "run", "--format", form).stdout
        assert "Where the time went" in page and "waiting for starts" in page


def test_a_job_that_waits_shows_although_another_is_testing(project):
    project.write_cases("test_a.py", "wait_for('done.notes')")
    project.write(
        "test_b.py",
        """
        note("import") > 1 and time.sleep(1)
        def test_0(): note("ran") > 1 or os.abort(); note("done")
        """,
    )
    project.run(".", "--jobs", "2")
    assert project.report()["timesheet"]["starts"] >= 0.5


def test_a_killed_launch_keeps_its_share_and_so_does_a_merge(project):
    project.write_cases("test_a.py", "note('ran') > 1 or time.sleep(600)")
    runner = project.start_run("test_a.py")
    project.await_note("ran")
    wait_until(lambda: any(sheet["testing"] for sheet in project.journal("timesheet")), "a record")
    runner.kill()
    runner.wait()
    before = project.report()["timesheet"]
    project.resume()
    after = project.report()["timesheet"]
    assert after["processes"] == before["processes"] + 2
    assert after["testing"] >= before["testing"] > 0
    project.outlast("merge", "run", "--out", "merged")
    assert project.report("merged")["timesheet"] == pytest.approx(after, abs=1e-5)


def earlier(project, **durations):
    results = [
        (f"test_{name[0]}.py::test_{name[1]}", "passed", 1, {"duration": seconds})
        for name, seconds in durations.items()
    ]
    return "--durations", project.write_results("earlier.jsonl", *results)


def files_in_turn(project):
    return "".join(dict.fromkeys(record["node"][5] for record in project.journal("start")))


@pytest.fixture
def four_files(project):
    for name in "abcd":
        project.write_cases(f"test_{name}.py", "pass", "pass")
    return project


@pytest.mark.both_ways
def test_long_files_go_first_and_a_new_test_counts_as_its_like(four_files):
    """b's second test is like its first, and d's are like the mean of all."""
    four_files.run(".", *earlier(four_files, a0=1, a1=1, b0=30, c0=20, c1=20))
    assert files_in_turn(four_files) == "bcda"
    assert [node[5] for node in four_files.results()] == list("aabbccdd")


def test_only_what_is_left_counts_and_a_resume_needs_no_source(four_files):
    four_files.write("held.txt", "test_c.py::test_0")
    durations = earlier(four_files, a0=1, a1=1, b0=5, b1=5, c0=90, c1=3, d0=9, d1=9)
    four_files.run(".", *durations, "--exclude", "held.txt", "--collect-only")
    (four_files.path / "earlier.jsonl").unlink()
    four_files.resume()
    assert files_in_turn(four_files) == "dbca"


def test_durations_from_under_another_root_are_pointed_out(four_files):
    four_files.write_results("other.jsonl", ("x/test_a.py::test_0", "passed", 1, {"duration": 1}))
    said = four_files.run("test_a.py", "--durations", "other.jsonl").stderr
    assert "--durations has none of the tests" in said and "\n  x/test_a.py::test_0" in said


def test_a_rerun_goes_by_its_runs_durations(project):
    project.write_cases("test_a.py", "assert 0")
    project.write_cases("test_b.py", "time.sleep(1); assert 0")
    project.run_once(".", "--out", "first", expect=1)
    project.outlast("rerun", "first", "--only", "bad", "--out", "run", expect=1)
    assert files_in_turn(project) == "ba"


def test_the_eta_knows_that_the_long_tests_are_still_to_come(project):
    project.write_cases("test_a.py", "pass", "wait_for('seen')", "pass")
    runner = project.start_run(".", *earlier(project, a0=0, a1=0, a2=7230))
    log = project.path / "stderr.log"
    wait_until(lambda: "running test_a.py::test_1" in log.read_text(), "a line of progress")
    project.release("seen")
    assert runner.wait(60) == 0 and re.search(r"1/3 .* ETA 2h0\dm", log.read_text())


@pytest.mark.parametrize(
    "source, cause",
    [("10", "--durations: .*10"), ("bare.jsonl", "no test in bare.jsonl has a duration")],
)
def test_a_source_with_no_durations_is_refused(four_files, source, cause):
    four_files.write_results("bare.jsonl", ("test_a.py::test_0", "passed", 1))
    assert re.search(cause, four_files.run(".", "--durations", source, expect=2).stderr)
    assert not four_files.run_folder.exists()
