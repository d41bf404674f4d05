"""Many cases in a process, on a GPU."""

import os
import signal

from harness import wait_until

GTEST = "--adapter", "gtest"


def many(project, cases, does=""):
    project.env.update(CASES=str(cases), DOES=does, NOTES="1")
    return *GTEST, project.program("many_test")


def test_quick_cases_share_a_sync_that_comes_before_they_start(project, install, brief):
    install("gfx90a")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=fdatasync", "-o", "syncs"]
    project.run(*many(project, 3000), *brief, prefix=trace)
    assert (project.path / "syncs").read_text().count("fdatasync(") < 600
    granted = set()
    for record in project.journal():
        granted.update(record["nodes"] if record["event"] == "grant" else [])
    assert len(granted) > 2900 and project.states() == ["passed"] * 3000


def test_a_fault_is_checked_and_the_other_gpu_keeps_its_cases(project, install, brief):
    install("gfx90a", "gfx90a")
    project.env["MICROSECONDS"] = "200"
    project.run_once(*many(project, 4000, "1000=abort"), *brief, expect=1)
    assert project.states().count("passed") == 3999
    assert sorted(project.notes("case")) == list(range(4000))
    assert {attempt["gpu"] for attempt in project.journal("attempt")} == {"0", "1"}
    assert "fault" in {check["occasion"] for check in project.journal("health")}


def test_the_case_that_loses_a_gpu_is_quarantined(project, install, brief):
    rig = install("gfx90a")
    runner = project.start_run(*many(project, 2000, "1500=hang"), *brief)
    project.await_note("hang")
    wait_until(lambda: project.journal("withdraw"), "the withdrawal")
    rig.vanish(0)
    os.kill(project.notes("hang")[0], signal.SIGABRT)
    assert runner.wait() == 5
    quarantined = [node for node, result in project.results().items() if result.get("quarantined")]
    assert quarantined == ["many_test::Suite0.Case1500"] and project.notes("case")[-1] == 1500
