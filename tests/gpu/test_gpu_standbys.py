"""Standbys that have the real HIP initialised, on GPUs that go wrong."""

import pytest
from standbys import FILLERS, OMEN, needs_two_cores, prepare

pytestmark = needs_two_cores

SOON = "--per-test-timeout", "60"
ON_THE_GPU = "compute.launch()\ndef test_0(): note('ran'); compute.launch()"
RECOVER = """{ health = { recover = { 'sh', '-c', [[
    for pid in $(cat standbys.notes); do test -e /proc/$pid && echo $pid >> alive.notes; done
    touch $MOCK_GPU/dev/dri/renderD128 ]] } } }"""


def test_one_that_holds_the_gpu_is_no_other_user_and_outlasts_a_crash(project, install):
    """Had it counted as company, the loss could have been either's doing."""
    install("gfx90a")
    prepare(project).write_cases("test_a.py", "await_standbys(2); os.abort()")
    project.write("test_b.py", ON_THE_GPU)
    project.write_cases("test_c.py", "rig.vanish(0); os.abort()")
    project.write("test_d.py", ON_THE_GPU)
    project.run_once(".", *SOON, expect=5)
    assert project.states() == ["failed", "passed", "failed", "pending"]
    assert project.notes("ran")[0] in project.notes("standbys")
    assert project.results()["test_c.py::test_0"]["quarantined"]


@pytest.mark.parametrize(
    "trouble, flags",
    [
        ("rig.log('GPU reset begin!', gpu=0); await_gone()", SOON),
        ("rig.log('GPU reset begin!', gpu=7); await_gone()", SOON),
        ("compute.launch('hang')", ("--per-test-timeout", "5")),
    ],
    ids=["reset", "another GPU's reset", "hang"],
)
def test_they_are_discarded_after_a_hang_or_a_reset(project, install, brief, trouble, flags):
    install("gfx90a")
    prepare(project).write_cases("test_a.py", "await_standbys(1); " + trouble)
    project.write("test_b.py", ON_THE_GPU)
    hangs = "hang" in trouble
    project.run_once(".", *brief, *flags, expect=int(hangs))
    assert project.states() == ["timedout" if hangs else "passed", "passed"]
    assert project.notes("ran")[0] not in project.notes("standbys")


def test_and_on_every_gpu_after_one_fails_its_check(project, install):
    install("gfx90a", "gfx90a")
    sickens = "await_standbys(3); rig.behave(GPU, 'wrong vector_add'); os.abort()"
    prepare(project).write_cases("test_a.py", sickens)
    project.write_cases("test_b.py", "wait_for('run/evidence')")
    for name in "cd":
        project.write("test_" + name + ".py", ON_THE_GPU)
    project.run_once(".", *SOON, expect=1)
    assert project.states() == ["failed"] + ["passed"] * 3
    assert not set(project.notes("ran")) & set(project.notes("standbys"))


def test_none_is_alive_during_a_recovery(project, install, brief):
    install("gfx90a")
    prepare(project).write_cases("test_a.py", "await_standbys(1); rig.vanish(0); os.abort()")
    project.write("test_b.py", "import atexit; atexit.register(time.sleep, 1)\n" + ON_THE_GPU)
    project.run_once(".", *SOON, *brief, *project.policy(RECOVER), expect=1)
    assert project.states() == ["failed", "passed"] and project.notes("alive") == []
    assert [record["healthy"] for record in project.journal("recovery")] == [True]


def test_one_that_a_silent_reset_kills_is_replaced(project, install, brief):
    install("gfx90a", hip=6)
    prepare(project).write_cases("test_a.py", "await_standbys(1); rig.reset(); await_gone()")
    project.write("test_b.py", ON_THE_GPU)
    project.run_once(".", *SOON, *brief)
    assert [record["signature"] for record in project.journal("mishap")] == ["gpu-hang"]
    assert "fault" in [record["occasion"] for record in project.journal("health")]


def test_after_a_real_fault_only_the_last_retry_waits_for_a_new_process(project, install, brief):
    install("gfx90a")
    faults = "await_standbys(1, f'before-{note(\"ran\")}'); compute.launch('fault')"
    prepare(project).write_cases("test_a.py", OMEN, faults, *FILLERS)
    project.run("test_a.py", *SOON, *brief, expect=1)
    _, retry, last = project.notes("ran")
    assert retry in project.notes("before-1") and last not in project.notes("before-2")
    assert project.results()["test_a.py::test_1"]["signature"] == "memory-fault"


def test_each_runs_its_tests_on_the_gpu_that_it_started_on(project, install, brief):
    rig = install("gfx90a", "gfx90a")
    for number in range(6):
        body = f"assert seen == [{rig.pci(0)!r}, {rig.pci(1)!r}][GPU:][:1]; pytest.xfail(str(GPU))"
        head = "seen = compute.visible()\n"
        project.write(f"test_{number}.py", f"{head}def test_0(): time.sleep(0.3); {body}")
    project.run_once(".", *brief)
    results = project.results().values()
    assert all(result["gpu"] == result["message"] for result in results)
    assert {result["gpu"] for result in results} == {"0", "1"}


def test_one_whose_import_loses_the_gpu_gets_no_test_quarantined(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", "note('a') > 1 or time.sleep(600)")
    project.write(
        "test_b.py",
        """
        if (HOME / "a.notes").exists() and note("b") == 1: rig.vanish(GPU); os.abort()
        def test_0(): pass
        """,
    )
    project.run(".", "--collect-only", *brief)
    project.resume("--jobs", "1", "--retry-attempts", "0", *SOON, expect=1)
    assert project.states() == ["passed", "passed"] and project.report()["quarantined"] == []


def test_collectors_do_not_pile_up_on_one_gpu(project, install, brief):
    install("gfx90a", "gfx90a")
    prepare(project).write(
        "test_a.py",
        """
        while len(pids("collected")) < 3: time.sleep(0.01)
        while len(standbys()) > 2: time.sleep(0.01)
        def test_0(): pass
        """,
    )
    for name in "bcd":
        project.write_cases(f"test_{name}.py", "pass")
    policy = project.policy("{ standby = 1, collect_jobs = 2, start_attempts = 1 }")
    project.run(".", *brief, *policy, "--startup-timeout", "30")
    assert project.journal("mishap") == []
