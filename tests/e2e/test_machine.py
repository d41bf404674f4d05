"""A slow disk, low limits and a clock that jumps are no test's fault."""

import os
import re
import resource
import subprocess

import pytest

CHATTY = """
    def test_chatty():
        for _ in range(20):
            sys.stdout.write(("x" * 99 + "\\n") * 1000)
            time.sleep(0.05)
"""


def limited(kind, soft, hard):
    return dict(preexec_fn=lambda: resource.setrlimit(kind, (soft, hard)))


@pytest.mark.slow
@pytest.mark.long
def test_chatty_tests_pass_on_a_slow_disk(project):
    for number in range(8):
        project.write(f"test_{number}.py", CHATTY)
    files = [path.name for path in project.path.glob("test_*.py")]
    flags = "--jobs", "8", "--per-test-timeout", "15"
    project.run_once(*files, *flags, prefix=project.troubled(delay=0.2))
    assert project.states() == ["passed"] * 8
    assert all("x" * 99 in path.read_text() for path in project.run_folder.glob("output/*"))


def test_the_loop_makes_no_call_on_a_disk_while_tests_run(project, checkout):
    trace = project.path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode != 0:
        pytest.skip("processes cannot be traced here")
    chatty = "print('x' * 100_000); time.sleep(1.2)"
    checkout.write_cases("test_a.py", "pass", chatty, "assert 0", "os.abort()", "pass", "assert 0")
    policy = """{
        quarantine = "quarantine.txt", progress_interval = 1, replay = false,
        on_progress = function() return { "true" } end,
    }"""
    strace = ["strace", "-y", "-o", trace, "-e", "%file,%desc,%statfs,sendto"]
    checkout.run("-i", "test_a.py", *project.policy(policy), prefix=strace, expect=1)
    calls = trace.read_text().split("\n")
    grants = [number for number, call in enumerate(calls) if r"{\"run\":" in call]
    on_disk = re.compile(rf'(?<!AT_FDCWD)[<"]({project.path.parent}/|/proc/self/fd/\d)')
    assert len(grants) > 6 and any(map(on_disk.search, calls[: grants[0]]))
    assert list(filter(on_disk.search, calls[grants[0] : grants[-1]])) == []


def test_a_slow_hook_uses_up_no_tests_deadline(project):
    """A test that fills its pipe can only wait while outlast does not read."""
    project.write_cases("test_a.py", "note('a'); wait_for('hook'); print('x' * 3_000_000)")
    project.write_cases("test_b.py", "wait_for('a.notes')")
    policy = """{ timeouts = { hook = 30 }, progress_interval = 1, on_progress = function(run)
        if run.completed == 1 and not io.open "hook" then
            io.open("hook", "w"):close()
            os.execute "sleep 4"
        end
    end }"""
    project.run_once(".", "--jobs", "2", "--per-test-timeout", "3", *project.policy(policy))
    assert (project.path / "hook").exists()


def test_the_soft_limit_is_raised_for_outlast_and_not_for_the_tests(project):
    check = "import resource; assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 24"
    for number in range(6):
        meet = "note('here'); [time.sleep(0.05) for _ in iter(lambda: COUNT() < 6, False)]"
        project.write_cases(f"test_{number}.py", f"{check}; {meet}")
    project.write(
        "conftest.py",
        "import builtins; builtins.COUNT = lambda: len((HOME / 'here.notes').read_text().split())",
    )
    project.run_once(".", "--jobs", "6", **limited(resource.RLIMIT_NOFILE, 24, 4096))


def test_fewer_run_at_once_under_a_low_hard_limit(project):
    for number in range(40):
        project.write(f"t{number}.sh", "#!/bin/sh\nsleep 0.1\n").chmod(0o755)
    flags = "--adapter", "command", "--jobs", "40", *(f"t{number}.sh" for number in range(40))
    done = project.run_once(*flags, **limited(resource.RLIMIT_NOFILE, 64, 64))
    assert "running at most" in done.stderr and project.states() == ["passed"] * 40
    assert project.journal("mishap") == []


def test_a_clock_that_is_set_spends_no_budget_and_no_deadline(project):
    clock = project.path / "clock"
    jump = "(HOME / 'clock').write_bytes(bytes(7200)); time.sleep(1)"
    project.write_cases("test_a.py", jump, "note('second') == 1 and wait_for('never')", "pass")
    flags = (
        "--per-test-timeout",
        "60",
        *project.policy("{ stop = { time = stop.time_budget(3600) } }"),
    )
    runner = project.start_run("test_a.py", *flags, prefix=project.troubled(clock=clock))
    project.await_note("second")
    project.kill(runner)
    project.resume(prefix=project.troubled(clock=clock))
    assert project.states() == ["passed"] * 3 and project.report()["elapsed"] < 600
    assert [round(record["jump"]) for record in project.journal("clock")] == [7200]


def test_the_caches_of_the_builds_used_least_recently_go_first(project):
    builds = project.cache / "builds"
    for age, name in enumerate(["recent", "older", "oldest"], 1):
        (builds / name).mkdir(parents=True)
        (builds / name / "kernel").write_bytes(os.urandom(400_000))
        os.utime(builds / name, (0, 1e9 - age))
    fill = "pathlib.Path(os.environ['MY_CACHE'], 'kernel').write_bytes(os.urandom(400_000))"
    project.write_cases("test_a.py", f"{fill}; note('filled'); wait_for('go')")
    policy = "{{ caches = {{ 'MY_CACHE' }}, cache_budget = '{}' }}"
    runner = project.start_run("test_a.py", *project.policy(policy.format("1M")))
    project.await_note("filled")
    assert not (builds / "oldest").exists() and (builds / "older").exists()
    project.release("go")
    assert runner.wait(60) == 0
    (own,) = {path.name for path in builds.iterdir()} - {"recent"}
    assert (builds / own / "MY_CACHE/kernel").exists() and (builds / "recent").exists()


def test_the_cache_of_a_launch_that_was_killed_counts_too(project):
    fill = "pathlib.Path(os.environ['MY_CACHE'], 'kernel').write_bytes(os.urandom(2_000_000))"
    project.write_cases("test_a.py", f"{fill}; note('filled'); wait_for('never')")
    project.write("a.sh", "#!/bin/sh\n").chmod(0o755)
    policy = project.policy("{ caches = { 'MY_CACHE' }, cache_budget = '1M' }")
    runner = project.start_run("test_a.py", *policy)
    project.await_note("filled")
    project.kill(runner)
    project.run("--adapter", "command", "a.sh", *policy, "--out", "another-build")
    assert list(project.cache.rglob("kernel")) == []


def test_a_cache_that_is_in_use_is_never_removed(project):
    keep = "kernel = pathlib.Path(os.environ['MY_CACHE'], 'kernel'); kernel.write_text('x' * 9000)"
    project.write_cases("test_a.py", f"{keep}; note('kept'); wait_for('go'); kernel.read_text()")
    project.write_cases("test_b.py", "pass")
    policy = project.policy("{ caches = { 'MY_CACHE' }, cache_budget = '1K' }")
    runner = project.start_run("test_a.py", *policy)
    project.await_note("kept")
    project.run("test_b.py", *policy, "--out", "other")
    project.release("go")
    assert runner.wait(60) == 0
    builds = project.cache / "builds"
    assert list(builds.iterdir()) == []
