"""GPUs that fall sick, vanish or are reset in the middle of a run."""

import os
import re

import pytest

pytestmark = pytest.mark.both_ways

OFTEN = "{ health = { interval = 0.3 } }"
RECOVER = """{{ health = {{ recoveries = {}, recover = function(gpu)
    return {{ 'sh', '-c', 'echo $$ >> recovered.notes; {}', 'sh', gpu.render }}
end }} }}"""
REAPPEAR = 'touch "$MOCK_GPU$1"'


def excused(project):
    return [r["node"] for r in project.journal("abandon") if r["reason"] == "bystander"]


def test_a_test_that_loses_the_only_gpu_is_quarantined_and_stops_the_run(project, install):
    rig = install("gfx90a")
    lose = "note('lost'); rig.log('device lost from bus!', gpu=0); rig.vanish(0); os.abort()"
    project.write_cases("test_a.py", "pass", lose, "pass")
    project.run("test_a.py", expect=5)
    assert project.states() == ["passed", "failed", "pending"]
    result = project.results()["test_a.py::test_1"]
    assert (result["quarantined"], result["attempts"], result["signature"]) == (
        True,
        1,
        "device-lost",
    )
    stop = project.stop()
    assert (stop["rule"], stop["node"], stop["healthy"]) == ("no-gpu-left", result["node"], False)
    assert [incident["reason"] for incident in project.journal("incident")] == ["health"]
    evidence = project.run_folder / project.journal("lost")[0]["evidence"]
    assert "device lost from bus!" in (evidence / "kernel.log").read_text()

    project.resume(expect=3)
    rig.reappear(0)
    project.resume(expect=1)
    assert project.states() == ["passed", "failed", "passed"] and len(project.notes("lost")) == 1


def test_a_report_tells_of_the_loss_and_a_rerun_leaves_its_cause_alone(project, install):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "note('lost'); rig.vanish(0); os.abort()", "pass")
    project.run("test_a.py", expect=5)
    again = "rerun", "run", "--only", "bad", "--until-settled", "--out", "again"
    project.outlast(*again, expect=3)
    rig.reappear(0)
    project.outlast(*again, expect=1)
    assert list(project.verdicts("again").values()) == ["quarantined", "passed"]
    assert len(project.notes("lost")) == 1

    text = project.outlast("report", "run", "again", "--format", "md").stdout
    assert re.search(r"\| `gfx90a` \| `5\.2\.\d+` \| none \| 2 \|", text)
    assert (
        "`run` stopped early. `Stopped by no-gpu-left" in text
        and "`the check of GPU 0 failed at " in text
    )
    assert "Health after the last test: `GPU 0 was healthy`" in text
    page = project.outlast("report", "run", "--format", "html").stdout
    assert "<span>GPU 0</span>" in page and '<a class="mark lost"' in page


def test_the_evidence_has_the_devcoredump_and_the_holders(project, install):
    rig = install("gfx90a", "gfx90a")
    dump = rig.path("/sys/class/drm/renderD128/device/devcoredump/data")
    dump.parent.mkdir(parents=True)
    dump.write_text("**** AMDGPU Device Coredump ****")
    project.write_cases("test_a.py", "wait_for('holder.notes'); rig.behave(0, 'fault'); os.abort()")
    project.write_cases(
        "test_b.py", "compute.launch(); note('holder'); wait_for('run/evidence/1.1/holders.txt')"
    )
    project.run("test_a.py", "test_b.py", expect=1)
    evidence = project.run_folder / "evidence/1.1"
    assert (evidence / "devcoredump-renderD128.txt").read_text() == dump.read_text()
    holders = (evidence / "holders.txt").read_text().splitlines()
    assert [
        line
        for line in holders
        if "/dev/kfd" in line and f"pid {project.notes('holder')[0]})" in line
    ]


def test_a_gpu_that_vanishes_under_a_hung_test_is_noticed_before_the_deadline(
    project, install, brief
):
    install("gfx90a")
    project.write_cases("test_a.py", "rig.vanish(0); time.sleep(600)", "pass")
    project.run("test_a.py", *brief, *project.policy(OFTEN), expect=5)
    result = project.results()["test_a.py::test_0"]
    assert (result["state"], result["quarantined"]) == ("timedout", True)
    assert result["message"] == "cut short: its GPU was lost"
    assert project.journal("health")[-1]["occasion"] == "visibility"


def test_tests_that_would_skip_for_want_of_a_gpu_do_not_get_to(project, install, brief):
    rig = install("gfx90a")
    skip = "compute.visible() or pytest.skip('no GPU')"
    project.write_cases("test_a.py", "rig.vanish(0)", skip, skip)
    project.run("test_a.py", *brief, expect=5)
    assert project.states() == ["passed", "pending", "pending"]
    assert [result["node"] for result in project.report()["quarantined"]] == ["test_a.py::test_0"]
    rig.reappear(0)
    project.resume(expect=1)
    assert project.states() == ["passed"] * 3


@pytest.mark.parametrize("loss", ["rig.behave(0, 'wrong vector_add')", "rig.vanish(0)"])
def test_the_other_gpu_takes_the_work_of_a_sick_one(project, install, loss):
    """When the first GPU vanishes, ROCr gives its number to the second."""
    rig = install("gfx90a", "gfx90a")
    on_second = f"assert compute.visible() == [{rig.pci(1)!r}]"
    project.write_cases(
        "test_a.py", f"wait_for('b.notes'); {loss}; os.abort()", on_second, on_second
    )
    project.write_cases("test_b.py", "note('b'); wait_for('run/evidence')", on_second)
    project.run("test_a.py", "test_b.py", expect=1)
    results = list(project.results().values())
    assert [r["state"] for r in results] == ["failed"] + ["passed"] * 4
    assert [r["gpu"] for r in results] == ["0"] + ["1"] * 4
    assert [r["attempts"] for r in results] == [1] * 5 and results[0]["quarantined"]
    assert f"GPU 0 at {rig.pci(0)} was taken out of use" in project.outlast("status", "run").stdout


def test_of_two_tests_on_a_lost_gpu_only_the_one_that_does_it_alone_is_blamed(
    project, install, brief
):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "note('a') > 1 or time.sleep(600)")
    project.write_cases("test_b.py", "wait_for('a.notes'); rig.vanish(0); os.abort()")
    policy = project.policy(RECOVER.format(3, REAPPEAR))
    project.run("test_a.py", "test_b.py", "--jobs", "2", *brief, *policy, expect=1)
    assert sorted(excused(project)) == ["test_a.py::test_0", "test_b.py::test_0"]
    assert project.states() == ["passed", "failed"]
    assert [r["node"] for r in project.report()["quarantined"]] == ["test_b.py::test_0"]
    assert rig.path(rig.render(0)).exists()


@pytest.mark.parametrize("logged", [True, False])
def test_the_bystander_of_a_reset_runs_again_with_no_retry_spent(project, install, logged):
    """The kernel log says whose GPU hung. Without it, each has to show what it does alone."""
    install("gfx90a", "gfx90a", hip=6)
    log = "rig.log('GPU reset begin!', gpu=GPU)" if logged else "pass"
    project.write_cases("test_a.py", "compute.launch(); note('a') > 1 or time.sleep(600)")
    project.write_cases(
        "test_b.py", f"compute.launch(); wait_for('a.notes'); {log}; rig.reset(); time.sleep(600)"
    )
    project.run_once("test_a.py", "test_b.py", expect=1)
    bystander, culprit = project.results().values()
    assert (bystander["state"], bystander["attempts"], bystander["flaky"]) == ("passed", 1, False)
    assert (culprit["state"], culprit["signature"]) == ("failed", "gpu-hang")
    assert not culprit.get("quarantined") and project.journal("lost") == []
    assert len(excused(project)) == project.report()["bystanders"] == (1 if logged else 2)
    assert "HW Exception by GPU" in project.show(bystander["node"])


def test_a_hang_that_hurt_nobody_else_is_the_tests_own(project, install, brief):
    install("gfx90a", "gfx90a")
    hang = "os.write(2, b'HW Exception by GPU node-1 reason :GPU Hang'); os.abort()"
    project.write_cases("test_a.py", f"wait_for('b.notes'); {hang}", "note('a')")
    project.write_cases("test_b.py", "note('b'); wait_for('a.notes')")
    project.run_once("test_a.py", "test_b.py", *brief, expect=1)
    assert project.states() == ["failed", "passed", "passed"] and excused(project) == []


def test_a_recovered_gpu_rejoins_and_the_reset_waits_for_other_tests(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write_cases(
        "test_a.py", "wait_for('b.notes'); rig.behave(0, 'sick'); os.abort()", "pass"
    )
    project.write_cases(
        "test_b.py",
        "note('b'); wait_for('run/evidence/1.1/holders.txt'); time.sleep(1);"
        "assert not (HOME / 'recovered.notes').exists()",
        "assert (HOME / 'recovered.notes').exists()",
    )
    check = """{ health = { checks = { mine = function(gpu)
        return { 'sh', '-c', '! test -e $MOCK_GPU/behaviour/4100' .. gpu.index } end } },
      signatures = { abort = { signal = 'SIGABRT', gpu = 'fault' } } }"""
    policies = project.policy(RECOVER.format(3, "rm $MOCK_GPU/behaviour/*")) + project.policy(
        check, "c.lua"
    )
    project.run("test_a.py", "test_b.py", *brief, *policies, expect=1)
    assert project.states() == ["failed", "passed", "passed", "passed"]
    results = list(project.results().values())
    assert sorted([results[1]["gpu"], results[3]["gpu"]]) == ["0", "1"]
    assert [(r["gpu"], r["healthy"]) for r in project.journal("recovery")] == [("0", True)]


@pytest.mark.parametrize(
    "command, states, recoveries",
    [("exit 7", ["failed", "pending", "pending"], 1), (REAPPEAR, ["failed"] * 2 + ["pending"], 1)],
)
def test_recovery_can_fail_and_can_run_out(project, install, brief, command, states, recoveries):
    install("gfx90a")
    project.write_cases("test_a.py", *["rig.vanish(0); os.abort()"] * 3)
    project.run("test_a.py", *brief, *project.policy(RECOVER.format(1, command)), expect=5)
    assert project.states() == states and len(project.notes("recovered")) == recoveries
    assert project.stop()["rule"] == "no-gpu-left"


def test_a_wedge_takes_its_gpu_out_of_use_and_the_run_goes_on(project, install, brief, wedge):
    install("gfx90a", "gfx90a")
    thread = f"import threading; threading.Thread(target=lambda: {wedge.code}).start()"
    project.write_cases("test_a.py", f"compute.visible(); {thread}; time.sleep(600)", "pass")
    project.write_cases("test_b.py", "wait_for('run/evidence')")
    project.run("test_a.py", "test_b.py", *brief, *wedge.policy, expect=1)
    wedged, after, other = project.results().values()
    assert (wedged["state"], wedged["signature"], wedged["gpu"]) == ("timedout", "wedge", "0")
    assert (after["state"], after["gpu"], other["state"]) == ("passed", "1", "passed")
    holders = (project.run_folder / "evidence/1.1/holders.txt").read_text()
    assert re.search(r"/dev/kfd: .*, thread \d+\) in state D", holders)
    status = project.status()
    assert [(event["gpu"], event["reason"]) for event in status["gpu_events"]] == [("0", "wedge")]


def test_a_wedge_that_takes_the_whole_driver_down_blames_one_test(project, install, brief, wedge):
    install("gfx90a", "gfx90a")
    project.write_cases(
        "test_a.py", f"wait_for('b.notes'); rig.refuse('/dev/kfd', 5); {wedge.code}"
    )
    project.write_cases("test_b.py", "note('b'); time.sleep(600)")
    project.run("test_a.py", "test_b.py", *brief, *wedge.policy, expect=5)
    assert project.states() == ["timedout", "pending"]


def test_of_two_tests_that_stick_on_one_gpu_neither_is_blamed_yet(project, install, brief, wedge):
    install("gfx90a")
    for name, other in "ab", "ba":
        project.write_cases(
            f"test_{name}.py", f"note('{name}'); wait_for('{other}.notes'); {wedge.code}"
        )
    project.run("test_a.py", "test_b.py", "--jobs", "2", *brief, *wedge.policy, expect=5)
    assert project.states() == ["pending", "pending"]
    assert [record["suspect"] for record in project.journal("abandon")] == [True, True]


def test_a_test_is_not_blamed_for_a_neighbour_that_has_since_passed(project, install, brief):
    install("gfx90a")
    project.write_cases("test_a.py", "wait_for('b.notes'); rig.vanish(0)")
    project.write_cases("test_b.py", "note('b'); time.sleep(600)")
    project.run("test_a.py", "test_b.py", "--jobs", "2", *brief, expect=5)
    assert project.states() == ["passed", "pending"] and project.report()["quarantined"] == []


def test_nor_for_a_probe_that_cannot_be_made(project, install):
    install("gfx90a")
    (project.path / "hip.so").symlink_to(os.environ["HIP6"] + "/lib/libamdhip64.so.6")
    project.write_cases("test_a.py", "os.unlink('hip.so'); os.abort()")
    waived = project.policy("{ health = { waive = { init = 'to save time' } } }")
    libraries = "--env", f"LD_LIBRARY_PATH={os.environ['HIP6']}/lib"
    project.run("test_a.py", "--hip-library", "./hip.so", *libraries, *waived, expect=5)
    assert project.states() == ["pending"] and "at stage 'library'" in project.stop()["reason"]


def test_a_misspelt_field_cannot_cut_a_recovery_command_short(project, install, brief):
    install("gfx90a")
    policy = project.policy(
        "{ health = { recover = function(gpu) return { 'reset', gpu.bdf } end } }"
    )
    assert "no field 'bdf'" in project.outlast("policy", "check", *brief, *policy, expect=2).stderr
