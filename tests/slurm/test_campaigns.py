"""`outlast submit` on a real Slurm."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from bundles import pack
from harness import PYTHON, wait_until

sys.path.append(str(Path(__file__).parent.parent / "gpu"))

from rig import Rig  # noqa: E402

NODE = "os.environ['SLURMD_NODENAME']"
PAUSE = "note('paused'); wait_for('go')"


def submit(project, *arguments, shards=1, gpu=False, out="run", **options):
    flags = "--out", out, "--python", PYTHON, "--shards", shards, *(() if gpu else ["--no-gpu"])
    return project.outlast("submit", *flags, *arguments, **options).stdout.split()


def endings(project, shard=1):
    status = project.status()
    return [
        job["ending"]
        for job in (status["shards"][shard - 1] if shard else status["plan"])["history"]
    ]


def merged(project):
    return list(project.verdicts("run/merged").values())


@pytest.fixture
def rigs(project):
    """Mock GPUs, by node."""
    home = project.path / "nodes"
    project.env.update(
        MOCK_GPUS=str(home),
        MOCK_GPU=str(home / "login"),
        LD_PRELOAD=os.environ["MOCK_DRIVER"],
        HSA_DISABLE_IMAGE="1",
    )
    return {node: Rig(home / node).install("gfx90a", "gfx90a") for node in ("n1", "n2")}


def test_a_scripts_campaign_is_watched_reported_and_run_again(project, slurm):
    project.write_cases("test_a.py", "assert os.environ.get('FIX')", PAUSE, "pass")
    options = "targets = 'test_a.py', python = python, no_gpu = true, shards = 1, out = 'run'"
    project.script(f"outlast.submit {{ {options}, env = {{ MODE = 'a' }}, retry_attempts = 0 }}")
    project.await_note("paused")
    status = project.status()
    assert (status["bad"], status["pending"]) == (1, 2) and status["eta"] > 0
    said = project.outlast("report", "run").stdout
    assert "Still running: 1 of 3 tests done in run, ETA " in said
    project.release("go")
    slurm.await_quiet()
    report = (project.run_folder / "report.md").read_text()
    assert report.count("\noutlast run test_a.py ") == 1 and " --env MODE=a\n" in report
    assert len(list(project.run_folder.glob("merged/frozen/script-*.lua"))) == 1
    project.outlast("rerun", "run", "--only", "bad", "--env", "FIX=1", "--out", "again")
    assert set(project.verdicts("run", "again").values()) == {"passed"}


def test_a_campaign_plans_runs_and_merges(project, slurm):
    for name in "abc":
        project.write_cases(f"suite/test_{name}.py", *["note('ran')"] * 6, "os.abort()")
    project.write("suite/test_broken.py", "import nothing_of_the_kind")
    project.write("skip.txt", "suite/test_a.py::test_0")
    secret = "--env", "HUB_TOKEN=hunter2-hunter2"
    project.write_cases("suite/test_secret.py", "assert len(os.environ['HUB_TOKEN']) == 15")
    out = "50% of it's"
    jobs = submit(project, "suite", "--exclude", "skip.txt", *secret, shards=3, out=out)
    assert len(jobs) == 3
    watched = project.outlast("status", out, "--watch").stdout
    assert f"{out}: finished\n23 of 23 tests done: 18 passed, 3 failed, 1 error" in watched

    campaign = project.path / out
    assert len(project.notes("ran")) == 17
    assert project.verdicts(out) == project.verdicts(campaign / "merged")
    assert project.verdicts(campaign / "junit.xml") == project.verdicts(out)
    assert "SIGABRT" in (campaign / "report.md").read_text()
    for index in 1, 2, 3:
        for node in project.verdicts(campaign / f"shards/{index}"):
            assert int(hashlib.sha256(node.encode()).hexdigest()[:8], 16) % 3 + 1 == index
        assert "finished" in (campaign / f"logs/shard-{index}.log").read_text()
    files = (path for path in campaign.rglob("*") if path.is_file())
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    bundle = pack(project, "--only", "SIGABRT", source=campaign / "merged")
    assert "FAILED AGAIN: SIGABRT" in bundle.repro("--step", "1", expect=134)
    assert "export HUB_TOKEN" in project.outlast("resume", out, expect=2).stderr


def test_durations_balance_the_shards_and_keep_files_together(project, slurm):
    seconds = {"long": [100], "wide": [1] * 200, "short": [1] * 8, "brief": [2] * 4}
    earlier = []
    for name, times in seconds.items():
        project.write_cases(f"test_{name}.py", *["pass"] * len(times))
        for number, time in enumerate(times):
            earlier.append((f"test_{name}.py::test_{number}", "passed", 1, {"duration": time}))
    submit(project, ".", "--durations", project.write_results("old.jsonl", *earlier), shards=3)
    slurm.await_quiet()
    taken = {node: fields["duration"] for node, _, _, fields in earlier}
    parts = [list(project.verdicts(f"run/shards/{index}")) for index in (1, 2, 3)]
    assert sorted(sum(parts, [])) == sorted(taken)
    loads = [sum(taken[node] for node in part) for part in parts]
    assert max(loads) - min(loads) <= sum(loads) / 3 / 8
    assert sum(any("short" in node for node in part) for part in parts) == 1


def test_a_requeued_task_goes_on_at_its_test(project, slurm):
    project.write_cases("test_a.py", "note('first')", PAUSE, "pass")
    array = submit(project, "test_a.py")[1]
    project.await_note("paused")
    shard = project.status()["shards"][0]
    assert (shard["state"], shard["completed"], shard["planned"]) == ("running", 1, 3)
    assert f"job {array}_1 on {shard['host']}" in project.outlast("status", "run").stdout
    slurm.ask("scontrol", "requeuehold", f"{array}_1")
    wait_until(lambda: project.status()["shards"][0]["state"] == "queued", "the requeue")
    project.release("go")
    slurm.ask("scontrol", "release", f"{array}_1")
    # Slurm would wait 120 s. A job that starts in the second of its requeue is killed, with
    # "Job credential revoked".
    slurm.ask("scontrol", "update", f"job={array}_1", "StartTime=now+3")
    slurm.await_quiet(240)
    assert merged(project) == ["passed"] * 3 and len(project.notes("first")) == 1
    assert endings(project) == ["requeued", "finished"]


def test_a_test_that_takes_its_node_down_is_stopped_by_its_second_time(project, slurm):
    """Nothing of the job is left to say what happened, as when a node loses its power."""
    project.write(
        "test_a.py",
        """
        def parent_of(pid):
            return int(pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        def test_0(): pass
        def test_1():
            note("fatal")
            keeper = os.getppid()
            runner = parent_of(keeper)
            for number in signal.SIGSTOP, signal.SIGKILL:
                os.kill(runner, number), os.kill(keeper, number)
            os._exit(1)
        def test_2(): pass
        """,
    )
    submit(project, "test_a.py", "--sbatch=--nodelist=n1")
    slurm.await_quiet()
    for node in "n2", "n1":
        submit(project, "test_a.py", f"--sbatch=--nodelist={node}", "--resume")
        slurm.await_quiet()
    assert merged(project) == ["passed", "host-lost", "passed"] and len(project.notes("fatal")) == 2


def test_a_secret_among_pytests_arguments_reaches_the_shards_and_no_file(project, slurm):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--hub-token')")
    given = "pytestconfig.getoption('--hub-token')"
    project.write("test_a.py", f"def test_0(pytestconfig): assert '*' in {given}, {given}")
    submit(project, "test_a.py", "--retry-attempts", "0", "--", "--hub-token", "made-up-words")
    slurm.await_quiet()
    assert merged(project) == ["failed"]
    files = [path for path in project.run_folder.rglob("*") if path.is_file()]
    assert {path.name for path in files if b"made-up" in path.read_bytes()} == {"private.json"}


def test_whichever_write_fails_nothing_is_submitted(project, slurm):
    project.write_cases("test_a.py", "pass")
    flags = "--out", "run", "--python", PYTHON, "--shards", "1", "--no-gpu", "--sbatch=--hold"

    def clean_up():
        slurm.clear()
        shutil.rmtree(project.run_folder, ignore_errors=True)

    def check():
        assert project.status()["state"] == "queued"
        assert len(list(project.run_folder.glob("scripts/*.sh"))) == 3

    for _ in project.fail_each_write(["submit", "test_a.py", *flags], clean_up, check):
        assert not slurm.jobs() and not project.run_folder.exists()


def test_a_cancelled_task_is_missed_tests_until_a_resume(project, slurm):
    project.write_cases("test_a.py", "note('first')", PAUSE, "pass")
    array = submit(project, "test_a.py")[1]
    project.await_note("paused")
    slurm.ask("scancel", f"{array}_1")
    slurm.await_quiet()
    assert merged(project) == ["passed", "pending", "pending"]
    status = project.status()
    assert (status["state"], status["shards"][0]["state"]) == ("unfinished", "lost")
    assert endings(project) == ["cancelled"]

    project.release("go")
    project.resume()
    slurm.await_quiet()
    assert merged(project) == ["passed"] * 3 and len(project.notes("first")) == 1
    assert project.status()["state"] == "finished"
    assert "nothing is left" in project.resume().stderr


def test_a_merge_that_was_cancelled_leaves_no_stale_one_and_is_made_by_a_resume(project, slurm):
    project.write_cases("test_a.py", "assert False", PAUSE)
    submit(project, "test_a.py", "--stop-on-failure", "--retry-attempts", "0")
    slurm.await_quiet()
    assert merged(project) == ["failed", "pending"]
    project.resume()
    slurm.ask("scancel", *(job["id"] for job in slurm.jobs() if "merge" in job["name"]))
    project.release("go")
    slurm.await_quiet()
    assert "merged" not in project.status() and not (project.run_folder / "report.md").exists()
    project.resume()
    slurm.await_quiet()
    assert merged(project) == ["failed", "passed"]


def test_a_resume_can_mend_the_plan_and_a_file_that_was_not_collected(project, slurm):
    project.write("test_a.py", "import helper\ndef test_0(): pass\ndef test_1(): pass")
    submit(project, "test_a.py", "--python", "/no/such/python", shards=2)
    slurm.await_quiet()
    project.resume("--python", "/nor/this")
    slurm.await_quiet()
    assert "will ignore" in project.resume("--python", PYTHON).stderr
    slurm.await_quiet()
    assert merged(project) == ["error"]
    project.write("lib/helper.py", "")
    project.resume("--env", f"PYTHONPATH={project.path / 'lib'}")
    slurm.await_quiet()
    assert merged(project) == ["passed", "passed"]


def test_a_shard_that_is_gone_or_damaged_makes_no_total_smaller(project, slurm):
    project.write_cases("test_a.py", *["pass"] * 12)
    submit(project, "test_a.py", shards=3)
    slurm.await_quiet()
    kept = len(project.verdicts("run/shards/3"))
    shutil.rmtree(project.run_folder / "shards/1")
    assert project.report()["totals"]["total"] == 12
    journal = project.run_folder / "shards/2/journal.jsonl"
    journal.write_text("damage\n" + journal.read_text())
    assert project.status()["totals"]["missed"] == 12 - kept
    project.env["SLURM_JOB_ID"] = "0"
    project.outlast("submit", "--out", "run", "--as-job", "merge", expect=1)
    assert sorted(merged(project)) == ["passed"] * kept + ["pending"] * (12 - kept)


def test_a_task_goes_on_after_its_time_limit_and_after_preemption(project, slurm):
    project.write_cases("test_a.py", "note('first')", PAUSE, "pass")
    array = submit(project, "test_a.py", "--time", "10")[1]
    project.await_note("paused")
    slurm.ask("scontrol", "update", f"job={array}_1", "EndTime=now+1")
    wait_until(lambda: len(project.notes("paused")) == 2, "Slurm's look at the limits", 120)
    node = project.status()["shards"][0]["job"]["node"]
    urgent = "--partition=urgent", f"--nodelist={node}", "--exclusive", "--output=/dev/null"
    slurm.ask("sbatch", *urgent, "--wrap=true")
    project.await_note("paused", 3)
    assert not (project.run_folder / "merged").exists()
    project.release("go")
    slurm.await_quiet()
    assert merged(project) == ["passed"] * 3 and len(project.notes("first")) == 1
    after = "resubmitted after its "
    assert endings(project) == [after + "time limit", after + "preemption", "finished"]


def test_a_stop_rule_ends_a_shard_and_a_resume_takes_flags(project, slurm):
    project.write_cases("test_a.py", *["os.abort()"] * 11, "pass")
    submit(project, "test_a.py", "--retry-attempts", "0")
    slurm.await_quiet()
    assert merged(project).count("pending") == 7 and "stopped (aborts)" in endings(project)[0]
    project.resume("--no-stop", "aborts")
    slurm.await_quiet()
    assert merged(project) == ["failed"] * 11 + ["passed"]


def test_a_wedge_hands_the_rest_to_another_node_with_the_quarantine(project, slurm, rigs, wedge):
    where = f"note({NODE})"
    project.write_cases("test_a.py", where, f"note('wedged'); {wedge.code}", where, where)
    submit(project, "test_a.py", *wedge.policy, gpu=True)
    wait_until(lambda: project.status()["completed"] == 4, "another node to finish", 120, 0.2)
    wedge.release()
    slurm.await_quiet()
    results = list(project.results("run/merged").values())
    assert [result["state"] for result in results] == ["passed", "timedout", "passed", "passed"]
    assert results[1]["quarantined"] and len(project.notes("wedged")) == 1
    (sick,) = project.status()["sick_nodes"]
    assert [len(project.notes(node)) for node in sorted(rigs, key=sick.__ne__)] == [1, 2]
    assert endings(project)[0].startswith("handed over")


def test_a_node_that_fails_its_probe_runs_nothing(project, slurm, rigs):
    for gpu in 0, 1:
        rigs["n1"].behave(gpu, "fault")
    project.write_cases("test_a.py", *[f"note({NODE})"] * 8)
    submit(project, "test_a.py", shards=2, gpu=True)
    slurm.await_quiet()
    assert merged(project) == ["passed"] * 8 and len(project.notes("n2")) == 8
    assert list(project.status()["sick_nodes"]) == ["n1"]
    assert endings(project, None)[0].startswith("handed over")
    assert project.report()["provenance"][0]["architecture"] == "gfx90a"


def test_with_no_healthy_node_left_the_tests_are_missed(project, slurm, rigs):
    lose = "[path.unlink() for path in list(HOME.glob('nodes/*/dev/dri/renderD*'))]"
    project.write_cases("test_a.py", f"{lose}; os.abort()", "pass")
    submit(project, "test_a.py", gpu=True)
    slurm.await_quiet()
    assert merged(project) == ["failed", "pending"]
    assert [ending.split()[0] for ending in endings(project)] == ["handed", "no"]
    assert project.status()["state"] == "unfinished"


def test_what_slurm_refuses_leaves_nothing_behind(project, slurm):
    project.write_cases("test_a.py", "pass")
    flags = "--out", "run", "--shards"
    done = project.outlast("submit", "test_a.py", *flags, "2", "--partition", "none", expect=2)
    assert "nvalid partition" in done.stderr
    done = project.outlast("submit", "test_a.py", *flags, "5000", expect=2)
    assert "nvalid job array" in done.stderr
    assert not project.run_folder.exists()
    slurm.await_quiet(20)


def test_a_plan_that_fails_says_why_and_runs_no_shard(project, slurm):
    (project.path / "nowhere").mkdir()
    submit(project, "nowhere", shards=2)
    slurm.await_quiet()
    status = project.outlast("status", "run").stdout
    assert "run: unfinished" in status and "no tests were selected" in status
    project.write_cases("nowhere/test_a.py", "pass")
    submit(project, "nowhere", "--resume", shards=2)
    slurm.await_quiet()
    assert merged(project) == ["passed"]


def exit_code(slurm, jobs):
    """Of the merge."""
    slurm.await_quiet()
    return slurm.ask("scontrol", "show", "job", jobs[-1]).split(" ExitCode=")[1].split(":")[0]


def test_a_campaign_can_allow_known_failures_and_a_resume_judges_them_again(project, slurm):
    project.write_cases("test_a.py", "raise KeyError(1)", "pass")
    project.write("test_b.py", "import absent")
    policy = project.policy("{ known = { ['test_a.py::test_0'] = 'x', ['test_b.py'] = 'y' } }")
    flags = "--retry-attempts", "0", *policy, "--allow-known"
    assert exit_code(slurm, submit(project, "test_a.py", "test_b.py", *flags)) == "0"
    assert merged(project) == ["failed", "passed", "error"]

    assert exit_code(slurm, submit(project, "test_a.py", *flags[:2], out="plain")) == "1"
    said = project.outlast("resume", "plain", *policy, "--allow-known").stderr
    assert exit_code(slurm, re.findall(r"(\d+) \(merge\)", said)) == "0"


def test_a_cancelled_shard_allows_no_failure(project, slurm):
    replayed = "n = note('run'); n > 2 and note('paused') and wait_for('go'); assert n > 1"
    project.write_cases("test_a.py", "raise KeyError(1)")
    project.write_cases("test_b.py", "pass", replayed)
    policy = project.policy("{ known = { ['test_a.py'] = 'x' } }")
    jobs = submit(project, "test_a.py", "test_b.py", *policy, "--allow-known")
    project.await_note("paused")
    slurm.ask("scancel", jobs[1])
    assert exit_code(slurm, jobs) == "1"
    assert merged(project) == ["failed", "passed", "passed"]
