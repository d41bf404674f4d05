"""However a launch ends, the next one finishes the run."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from harness import extra, wait_until

pytestmark = pytest.mark.both_ways

BLOCKS = "note('blocked'); wait_for('go')"


def block_in_second_test(project, *flags, **options):
    project.write_cases("test_a.py", "note('first')", BLOCKS, "pass")
    runner = project.start_run("test_a.py", *flags, **options)
    project.await_note("blocked")
    return runner


def test_a_killed_attempt_runs_again_without_spending_a_retry(project):
    project.kill(block_in_second_test(project))
    assert project.status()["state"] == "killed"
    assert project.states() == ["passed", "pending", "pending"]
    project.release("go")
    project.resume()
    assert [(r["attempts"], r["flaky"]) for r in project.results().values()] == [(1, False)] * 3
    assert len(project.notes("first")) == 1


def test_retries_that_were_spent_stay_spent(project):
    project.write_cases("test_a.py", "note('ran') == 2 and wait_for('never'); os.abort()")
    runner = project.start_run("test_a.py")
    project.await_note("ran", 2)
    project.kill(runner)
    project.resume(expect=1)
    assert [attempt["number"] for attempt in project.journal("attempt")] == [1, 2, 3]
    assert project.results()["test_a.py::test_0"]["attempts"] == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_resumably(project, number):
    project.write(
        "conftest.py",
        """
        @pytest.fixture(scope="session", autouse=True)
        def device():
            yield
            note("released")
        """,
    )
    runner = block_in_second_test(project, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    runner.send_signal(number)
    assert runner.wait(60) == 128 + number
    assert project.status()["state"] == "interrupted"
    assert project.states() == ["passed", "pending", "pending"]
    assert len(project.notes("released")) == 1
    assert "outlast resume run" in (project.path / "stderr.log").read_text()
    project.reboot()  # it was journaled, so no test is suspected
    project.release("go")
    project.resume()


def test_a_second_ctrl_c_does_not_wait(project):
    project.write_cases("test_a.py", f"signal.signal(signal.SIGINT, signal.SIG_IGN); {BLOCKS}")
    runner = project.start_run("test_a.py", *project.policy("{ timeouts = { terminate = 600 } }"))
    project.await_note("blocked")
    runner.send_signal(signal.SIGINT)
    wait_until(lambda: project.journal("interrupt"), "the first to be journaled")
    assert runner.poll() is None
    runner.send_signal(signal.SIGINT)
    assert runner.wait(60) == 130
    assert project.states() == ["pending"]


def test_a_scheduler_that_terminates_the_worker_first_gets_no_test_blamed(project):
    runner = block_in_second_test(project, "--retry-attempts", "0")
    (worker,) = project.notes("blocked")
    os.kill(worker, signal.SIGTERM)
    wait_until(lambda: not os.path.exists(f"/proc/{worker}"), "the worker to die")
    runner.terminate()
    assert runner.wait(60) == 143
    assert project.states() == ["passed", "pending", "pending"]


def test_under_nohup_it_carries_on(project):
    runner = block_in_second_test(project, prefix=["nohup"])
    runner.send_signal(signal.SIGHUP)
    project.release("go")
    assert runner.wait(60) == 0


def test_a_test_that_took_the_host_down_is_not_run_again_unasked(project):
    project.write_cases("test_a.py", "pass", f"print('last words'); {BLOCKS}", "pass")
    runner = project.start_run("test_a.py", "--include-excluded")
    wait_until(lambda: list(project.run_folder.glob("output/*.log")), "its output to be saved")
    project.kill(runner)
    project.reboot()
    project.release("go")
    for _ in range(2):
        project.resume(expect=1)
        assert project.states() == ["passed", "host-lost", "passed"]
    assert "last words" in project.show("test_a.py::test_1")
    assert project.outlast("list", "run", "--only", "quarantined").stdout == "test_a.py::test_1\n"
    project.resume("--include-excluded")
    assert project.states() == ["passed"] * 3


def test_another_hosts_boot_says_nothing(project):
    project.kill(block_in_second_test(project))
    project.reboot(name="another-host")
    project.release("go")
    project.resume()


def kill_again(project, count):
    runner = project.start("resume", "run")
    project.await_note("blocked", count)
    project.kill(runner)


@pytest.mark.parametrize("host", ["this one", "another"])
def test_killing_the_runner_blames_no_test_however_often(project, host):
    project.kill(block_in_second_test(project))
    for count in 2, 3, 4:
        if host == "another":  # the keeper's note is then all that there is to go by
            records = project.journal()
            for record in records:
                record.get("host", {}).update(name="another-host")
            project.rewrite_journal(records)
            project.env["SLURM_JOB_ID"] = "1"
        kill_again(project, count)
    project.release("go")
    project.resume()
    assert not any(record.get("suspect") for record in project.journal("abandon"))


def test_a_test_whose_host_goes_silent_twice_is_quarantined(project):
    project.kill(block_in_second_test(project))
    project.reboot(name="first-node")
    kill_again(project, 2)
    project.reboot(name="second-node")
    assert "stopped responding" in project.resume(expect=1).stderr
    assert project.states() == ["passed", "host-lost", "passed"]


def test_of_several_suspects_each_first_runs_alone(project):
    project.write_cases("test_a.py", "note('bystander') == 1 and wait_for('never')", "pass")
    project.write_cases("test_b.py", "note('culprit'); wait_for('never')", "pass")
    runner = project.start_run(".", "--jobs", "2")
    project.await_note("bystander")
    project.await_note("culprit")
    project.kill(runner)
    project.reboot()

    runner = project.start("resume", "run")
    project.await_note("culprit", 2)
    project.kill(runner)
    assert project.states() == ["passed", "pending", "pending", "pending"]
    project.reboot()
    project.resume(expect=1)
    assert project.states() == ["passed", "passed", "host-lost", "passed"]


def test_a_changed_build_is_named_and_collected_again(project):
    project.write("test_broken.py", "raise ImportError")
    project.kill(block_in_second_test(project, "test_broken.py"))
    project.write("test_a.py", "def test_0(): assert False\ndef test_1(): pass\ndef test_9(): pass")
    project.write_cases("test_broken.py", "pass")
    project.write("site/torch-2.9.dist-info/METADATA", "Name: torch\nVersion: 2.9\n")
    done = project.resume("--env", "PYTHONPATH=site", "--env", "HSA_ENABLE_SDMA=0", expect=1)
    for change in "test_a.py changed", "torch: (none) -> 2.9", "HSA_ENABLE_SDMA: (none) -> 0":
        assert change in done.stderr
    assert project.verdicts() == {
        "test_a.py::test_0": "passed",
        "test_a.py::test_1": "passed",
        "test_a.py::test_2": "not-collected",
        "test_a.py::test_9": "passed",
        "test_broken.py::test_0": "passed",
    }


def test_an_unchanged_finished_run_imports_no_test_file(project):
    project.write("test_a.py", "note('import')\ndef test_0(): pass")
    project.run("test_a.py")
    imports = project.notes("import")
    assert "changed" not in project.resume().stderr
    assert project.notes("import") == imports


def test_settings_and_policies_are_frozen_and_the_folder_can_move(project):
    check = "assert (os.environ['A'], os.environ['B'], os.environ['C']) == ('1', '2', '3')"
    project.write_cases("test_a.py", check, "assert False")
    project.write("out.txt", "test_a.py::test_1")
    policy = project.policy("{ env = { A = '1' } }")
    project.run("test_a.py", *policy, "--env", "B=2", "--exclude", "out.txt", "--collect-only")
    project.resume("--env", "C=3", "--collect-only")
    project.policy("error('the original is never read again')")
    (project.path / "out.txt").unlink()
    shutil.move(project.run_folder, project.path / "moved")
    project.outlast("resume", project.path / "moved", cwd="/")
    assert list(project.verdicts("moved").values()) == ["passed", "excluded"]


def test_run_resume_starts_or_continues_but_only_the_same_tests(project):
    project.write_cases("test_a.py", "note('ran')")
    project.write_cases("test_b.py", "pass")
    for _ in range(2):
        project.run("test_a.py", "--resume")
    assert len(project.notes("ran")) == 1
    assert "other targets" in project.run("test_b.py", "--resume", expect=2).stderr
    assert "other --regex" in project.run("test_a.py", "--resume", "--regex=x", expect=2).stderr
    assert "cannot select other tests" in project.resume("--shard", "1/2", expect=2).stderr


CRASHING_SUITE = """
    import json
    def earlier_attempts(request):
        # From the journal, so that an attempt cut short by a kill does not count.
        lines = (HOME / os.environ["FOLDER"] / "journal.jsonl").read_text().split("\\n")[:-1]
        records = map(json.loads, lines)
        return sum(r["event"] == "attempt" and r["node"] == request.node.nodeid for r in records)

    @pytest.mark.parametrize("kind", {kinds!r})
    def test_it(kind, request):
        time.sleep(0.03)
        if kind == "abort" or kind == "flaky" and earlier_attempts(request) == 0: os.abort()
        if kind == "exit": os._exit(0)
        if kind == "skip": pytest.skip()
        if kind == "hang": time.sleep(600)
        assert kind != "fail"
"""


@pytest.mark.parametrize("seed, jobs", [extra(1, 1), (2, 2), extra(3, 3)])
@pytest.mark.slow
@pytest.mark.long
def test_killed_at_random_it_resumes_to_the_same_verdicts(project, seed, jobs):
    project.way = "cold" if seed == 2 else project.way
    chance = random.Random(seed)
    for name in "ab":
        kinds = ["pass"] * 8 + ["fail", "abort", "flaky", "exit", "skip"]
        kinds += ["hang"] if name == "a" else []
        chance.shuffle(kinds)
        project.write(f"test_{name}.py", CRASHING_SUITE.format(kinds=kinds))
    project.write("test_c.py", "raise ImportError")
    flags = ["--jobs", jobs, "--retry-attempts", "1", "--per-test-timeout", "2", "--resume"]
    project.run(".", *flags, "--out", "calm", "--env", "FOLDER=calm", expect=1)
    command = project.run_command(".", *flags, "--env", "FOLDER=run")
    journal = project.run_folder / "journal.jsonl"

    def lines():
        return journal.read_bytes().count(b"\n") if journal.exists() else 0

    def launches_that_replayed():
        """A replay starts again from its first test, so further kills would all land there."""
        return len(project.journal("replays")) if journal.exists() else 0

    kills = 0
    while kills < 40 and launches_that_replayed() < 4:
        runner = project.start(*command)
        target = lines() + (chance.randrange(16) if kills else 0)
        wait_until(lambda: lines() >= target or runner.poll() is not None, "the next kill")
        time.sleep(chance.random() * 0.05)
        if runner.poll() is not None:
            break
        project.kill(runner)
        kills += 1
    project.outlast(*command, expect=1)

    def essence(folder):
        fields = "state", "attempts", "flaky", "signals", "message"
        return {node: [r.get(f) for f in fields] for node, r in project.results(folder).items()}

    assert kills >= 5
    assert essence("run") == essence("calm")
    settled = set()
    for record in project.journal():
        if record["event"] in ("start", "result") and "::" in record["node"]:
            assert record["node"] not in settled, "a test with a verdict ran again"
            settled.update([record["node"]] if record["event"] == "result" else [])


@pytest.mark.slow
@pytest.mark.long
def test_it_resumes_from_a_journal_cut_after_any_record(project):
    """The instants between two appends are too short for a random kill to find."""
    project.write_cases("test_a.py", "os.abort()", "pass")
    project.write("test_b.py", "raise ImportError")
    policy = project.policy("{ stop = { aborts = stop.adjacent(1, {}, { action = 'defer' }) } }")
    project.run(".", "--retry-attempts", "1", *policy, expect=1)
    whole = project.journal()
    for kept in range(2, len(whole)):
        project.rewrite_journal(whole[:kept])
        project.resume(expect=1)
        assert project.states() == ["failed", "deferred", "error"], whole[kept - 1]
        assert len(project.journal("attempt")) == 2
        assert len(project.journal("result")) == 3


def test_a_reader_that_stalls_or_leaves_does_not_hold_up_the_run(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(300))
        def test_n(n): pytest.fail("x" * 300, pytrace=False)
        """,
    )
    policy = project.policy("{ restart = function() return false end, retry = false }")
    runner = project.start_run("test_a.py", *policy, stderr=subprocess.PIPE)
    wait_until((project.run_folder / "journal.jsonl").exists, "the run to begin")
    wait_until(lambda: project.status()["state"] == "finished", "the folder to be unlocked")
    runner.stderr.close()
    assert runner.wait(60) == 1
    assert project.states() == ["failed"] * 300
