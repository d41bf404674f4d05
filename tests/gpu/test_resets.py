"""Resets as the driver reports them: in hives, for ECC errors, and to some processes never."""

import pytest

pytestmark = pytest.mark.both_ways

BYSTANDER = "compute.launch(); note('a') > 1 or time.sleep(600)"


def excused(project):
    return [r["node"] for r in project.journal("abandon") if r["reason"] == "bystander"]


def test_in_a_hive_only_the_gpu_that_began_the_reset_is_its_origin(project, install, brief):
    install("gfx90a", "gfx90a", hip=6)
    log = "rig.log('GPU reset begin!', gpu=GPU); "
    log += "[rig.log('VRAM is lost due to GPU reset!', gpu=n) for n in (0, 1)]"
    project.write_cases("test_a.py", BYSTANDER)
    project.write_cases(
        "test_b.py",
        f"compute.launch(); wait_for('a.notes'); note('reset'); {log}; rig.reset(); "
        "time.sleep(600)",
    )
    project.run_once(".", *brief, expect=1)
    assert project.states() == ["passed", "failed"]
    assert excused(project) == ["test_a.py::test_0"] and len(project.notes("reset")) == 1


@pytest.mark.parametrize(
    "line",
    [
        "{1} Uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
        "poison is consumed by source 181, kick off gpu reset flow",
    ],
)
def test_an_ecc_reset_has_bystanders_too(project, install, brief, line):
    install("gfx90a", "gfx90a", hip=6)
    project.write_cases("test_a.py", BYSTANDER)
    project.write_cases(
        "test_b.py",
        f"compute.launch(); wait_for('a.notes'); rig.log({line!r}, gpu=GPU); "
        "rig.reset(is_ecc=True); time.sleep(600)",
    )
    project.run_once(".", *brief, expect=1)
    bystander, victim = project.results().values()
    assert (bystander["state"], bystander["flaky"]) == ("passed", False)
    assert (victim["state"], victim["signature"]) == ("failed", "ecc-error")
    assert excused(project) == ["test_a.py::test_0"]


def test_so_has_one_that_prints_as_a_memory_fault(project, install, brief):
    install("gfx90a")
    fault = "Memory access fault by GPU node-1 on address 0x1000. Reason: DRAM ECC failure."
    log = "rig.log('GPU reset begin!', gpu=5)"
    project.write_cases("test_a.py", f"note('a') > 1 or [{log}, print({fault!r}), os.abort()]")
    project.run_once("test_a.py", *brief)
    assert [r["signature"] for r in project.journal("abandon")] == ["ecc-error"]


def test_a_process_that_froze_at_another_users_reset_runs_again(project, install, brief):
    install("gfx90a")
    freeze = "rig.log('GPU reset begin!', gpu=5); time.sleep(600)"
    project.write(
        "test_a.py", f"@pytest.mark.timeout(2)\ndef test_0():\n if note('a') == 1: {freeze}"
    )
    project.run_once("test_a.py", *brief)
    assert excused(project) == ["test_a.py::test_0"]


def test_and_no_later_test_is_given_to_one_that_may_freeze(project, install, brief):
    install("gfx90a")
    project.write_cases("test_a.py", "note('a'); rig.log('GPU reset begin!', gpu=5)", "note('a')")
    project.run_once("test_a.py", *brief)
    assert len(set(project.notes("a"))) == 2
