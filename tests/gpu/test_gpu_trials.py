"""Experiments and bisections on several GPUs, some of which fault or vanish."""

from collections import Counter

import pytest

pytestmark = pytest.mark.both_ways


def test_every_gpu_runs_as_many_trials_of_each_arm_though_one_is_slower(project, install, brief):
    install("gfx90a", "gfx90a", "gfx90a")
    body = "note(os.environ['K'] + str(GPU)); GPU == 0 and time.sleep(0.5)"
    project.write_cases("test_a.py", body, body)
    project.experiment("test_a.py", "--vary", "K=a,b", "--trials", "3", *brief)
    assert [len(project.notes(f"{arm}{gpu}")) for arm in "ab" for gpu in range(3)] == [2] * 6
    shares = Counter((r["node"], r["arm"], r["gpu"]) for r in project.journal("attempt"))
    assert len(shares) == 12


def test_a_test_that_loses_a_gpu_is_quarantined_and_the_other_takes_over(project, install):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", "note('lost'); rig.vanish(GPU); os.abort()", "pass")
    project.experiment("test_a.py", "--vary", "K=a,b", "--trials", "4", "--jobs", "1")
    found = project.findings()
    assert found["quarantined"] == ["test_a.py::test_0"] and len(project.notes("lost")) == 1
    assert [found["totals"][state] for state in ("passed", "failed", "missed")] == [8, 1, 7]


def test_the_gpu_is_checked_after_each_fault_and_no_later_trial_was_on_it(project, install):
    install("gfx90a")
    project.write(
        "test_a.py",
        """
        FAULTS = (HOME / 'faults.notes').read_text()
        def test_a():
            time.sleep(1)
            assert FAULTS == (HOME / 'faults.notes').read_text()
            os.environ['K'] == 'a' and note('faults') and compute.launch('fault')
        """,
    )
    project.write("faults.notes", "")
    project.experiment("test_a.py", "--vary", "K=a,b", "--trials", "3")
    assert [arm["signatures"] for arm in project.findings()["arms"]] == [{"memory-fault": 3}, {}]
    assert [r["occasion"] for r in project.journal("health")].count("fault") == 3


def test_a_sick_gpu_keeps_an_experiment_from_starting(project, install):
    install("gfx90a").behave(0, "fault")
    project.write_cases("test_a.py", "note('ran')")
    project.experiment("test_a.py", expect=3)
    assert project.notes("ran") == [] and not project.run_folder.exists()


@pytest.mark.extra
def test_a_fault_that_an_earlier_test_prepares_is_traced_to_it(project, install):
    install("gfx90a")
    faults = "hasattr(sys, 'freed') and compute.launch('fault')"
    project.write_cases("test_a.py", "pass", "sys.freed = True", "pass", faults)
    project.run("test_a.py", "--out", "first", expect=1)
    assert project.results("first")["test_a.py::test_3"]["order_dependent"]
    done = project.outlast("bisect", "first", "--node", "test_a.py::test_3", "--out", "run")
    assert done.stdout == "test_a.py::test_1\n"


def test_an_audit_tries_a_test_on_each_gpu_and_a_lost_gpu_is_its_verdict(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write_cases(
        "test_a.py", "note(f'on{GPU}')", "note('lost'); rig.vanish(GPU); os.abort()"
    )
    project.write("list.txt", "test_a.py::test_0\ntest_a.py::test_1  # loses its GPU")
    flags = "--exclude", "list.txt", "--trials", "2", "--include-wedges", *brief
    project.outlast("audit", *project.run_command("test_a.py", *flags)[1:])
    assert [entry["verdict"] for entry in project.findings("audit")["entries"]] == [
        "passes",
        "fails",
    ]
    assert [len(project.notes(name)) for name in ("on0", "on1", "lost")] == [1, 1, 1]
