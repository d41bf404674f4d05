"""Telling a bad GPU from a sound one, and what becomes of the failures on it."""

import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.both_ways

SPOIL = "rig.behave(0, 'wrong vector_add')"
SUM = "assert GPU == 1 or not (rig.root / 'behaviour/41000').read_text(), 'not close'"
OUT_OF_MEMORY = "raise RuntimeError('HIP out of memory')"
ONE_AT_A_TIME = "--jobs", "1"  # so the second GPU takes work only when the first is gone


@pytest.mark.parametrize("sums, found_by", [(5, "failures"), (1, "end")])
def test_failures_on_a_bad_gpu_run_again_elsewhere(project, install, sums, found_by):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", SPOIL, *[SUM] * sums)
    said = project.run("test_a.py", "--retry-attempts", "1", *ONE_AT_A_TIME, expect=1).stderr
    assert {(r["state"], r["flaky"]) for r in project.results().values()} == {("passed", False)}
    assert [r["occasion"] for r in project.journal("health") if not r["healthy"]] == [found_by]
    assert len(project.journal("retest")[0]["nodes"]) == min(sums, 3)
    assert project.report()["quarantined"] == [] and "found faulty, and will run again" in said


def test_so_does_a_test_that_then_crashes_on_it(project, install):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", SPOIL, SUM, "GPU == 1 or os.abort()")
    project.run_once("test_a.py", *ONE_AT_A_TIME, expect=1)
    assert project.states() == ["passed"] * 3


def test_a_check_that_lacks_the_memory_of_a_kept_worker_says_nothing(project, install, brief):
    install("gfx90a")
    project.write_cases("test_a.py", *["note('a'); assert 0"] * 4)
    full = "! test -e a.notes || { echo HIP out of memory; exit 1; }"
    health = f"health = {{ checks = {{ full = {{ 'sh', '-c', '{full}' }} }} }}"
    project.run_once(
        ".", *brief, *project.policy(f"{{ restart = function() end, {health} }}"), expect=1
    )
    assert project.states() == ["failed"] * 4 and project.journal("lost") == []


def test_or_on_a_resume_but_not_those_before_its_last_good_check(project, install):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "note('crash'); os.abort()", SPOIL, SUM)
    project.run_once("test_a.py", expect=5)
    assert project.states() == ["failed", "passed", "pending"]
    rig.behave(0, "")
    project.resume(expect=1)
    assert project.states() == ["failed", "passed", "passed"] and len(project.notes("crash")) == 1


def test_after_one_test_has_lost_the_last_gpu_they_stand_until_then(project, install, brief):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "assert note('a') > 1", "rig.vanish(0); os.abort()")
    project.run_once("test_a.py", *brief, expect=5)
    assert project.states() == ["failed", "failed"]
    rig.reappear(0)
    project.resume(expect=1)
    assert project.states() == ["passed", "failed"]


def test_even_if_only_a_later_launch_finds_it_bad(project, install):
    rig = install("gfx90a")
    project.write_cases("test_a.py", SPOIL, SUM, "note('in') > 1 or time.sleep(600)")
    runner = project.start_run("test_a.py", "--retry-attempts", "0")
    project.await_note("in")
    runner.terminate()
    runner.wait()
    project.resume(expect=3)
    rig.behave(0, "")
    project.resume()


def test_a_test_that_spoils_each_gpu_runs_again_only_once(project, install):
    install("gfx90a", "gfx90a", "gfx90a")
    project.write_cases("test_a.py", "note('a'); rig.behave(GPU, 'wrong vector_add'); assert 0")
    project.run_once("test_a.py", *ONE_AT_A_TIME, expect=1)
    assert project.states() == ["failed"] and len(project.notes("a")) == 2


def test_ordinary_failures_call_for_ever_fewer_probes(project, install, brief):
    install("gfx90a")
    project.write_cases("test_a.py", "assert 0", "assert 0", "pass", *["assert 0"] * 12)
    keep = project.policy("{ restart = function() end }")
    project.run_once("test_a.py", *brief, *keep, expect=1)
    streaks = [r["cause"] for r in project.journal("health") if r["occasion"] == "failures"]
    assert streaks == ["test_a.py::test_5", "test_a.py::test_12"]


@pytest.mark.parametrize("sign", ["pass", "rig.log('MES ring buffer is full.', gpu=0)"])
def test_a_probe_that_only_hung_is_repeated(project, install, brief, sign):
    rig = install("gfx90a")
    hang = rig.path("/dev/kfd.hang")
    project.write_cases("test_a.py", f"open('{hang}', 'w'); {sign}; os.abort()", "pass")
    policy = project.policy("{ timeouts = { probe = 3 } }")
    runner = project.start_run("test_a.py", "--retry-attempts", "0", *brief, *policy)
    probes = set()
    while len(probes) < 2 and runner.poll() is None:
        probes.update(project.probes() if hang.exists() else ())
        time.sleep(0.05)
    hang.unlink()
    assert (runner.wait(), project.states()[1]) == (
        (1, "passed") if sign == "pass" else (5, "pending")
    )
    assert [r["healthy"] for r in project.journal("health") if r.get("repeated")] == [True] * (
        sign == "pass"
    )


def test_out_of_memory_leads_to_the_process_that_arrived_later(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write(
        "test_a.py",
        f"""
        def test_0():
            if GPU == 0: compute.launch(); note("in"); wait_for("go"); {OUT_OF_MEMORY}
        """,
    )
    runner = project.start_run("test_a.py", "--retry-attempts", "0", *brief)
    project.await_note("in")
    script = "import compute; compute.launch(); print(flush=True); input()"
    env = {**project.env, "ROCR_VISIBLE_DEVICES": "0"}
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as other:
        other.stdout.readline()
        project.release("go")
        status = runner.wait()
        other.communicate(b"\n")
    assert (status, project.states()) == (1, ["passed"])
    assert str(other.pid) in project.journal("lost")[0]["message"]


def test_but_never_to_our_own_workers(project, install, brief):
    install("gfx90a")
    project.write_cases("test_a.py", "compute.launch(); note('a'); wait_for('b.notes')")
    project.write(
        "test_b.py", f"def test_0(): wait_for('a.notes'); {OUT_OF_MEMORY}\ndef test_1(): note('b')"
    )
    project.run_once(".", "--jobs", "2", *brief, expect=1)
    assert project.states() == ["passed", "failed", "passed"] and project.journal("lost") == []
