"""Tests that need several GPUs."""

import pytest

pytestmark = pytest.mark.both_ways

NEEDS = """
    def needs(count, reason):
        given = os.environ["ROCR_VISIBLE_DEVICES"].split(",")
        return pytest.mark.skipif(len(given) < count, reason=reason)
"""


def gpus_of(project):
    """By test: its verdict, and how many GPUs that came from."""
    return {
        node.split("::")[-1]: (r.get("reason", r["state"]), len(r.get("gpu", "").split(",")))
        for node, r in project.results().items()
    }


def test_a_test_that_skips_for_want_of_gpus_runs_again_with_them(project, install, brief):
    install(*["gfx90a"] * 4)
    project.write(
        "test_a.py",
        NEEDS
        + """
    def test_one(): pass
    @needs(2, "Need at least 2 CUDA devices")
    def test_two(): assert len(compute.visible()) != 2
    @needs(3, "Not enough CUDA devices")
    def test_vague(): pass
    @needs(8, "Test requires 8 devices")
    def test_too_many(): pass
    @needs(9, "multi-GPU not supported")
    def test_never(): pass
    @needs(3, "wants a trio")
    def test_own_words(): pass
    """,
    )
    policy = project.policy("{ needs_gpus = { mine = { 'a trio', gpus = 3 } } }")
    project.run_once("test_a.py", *brief, *policy, expect=1)
    assert gpus_of(project) == {
        "test_one": ("passed", 1),
        "test_two": ("failed", 2),
        "test_vague": ("passed", 4),
        "test_too_many": ("skipped", 1),
        "test_never": ("skipped", 4),
        "test_own_words": ("passed", 3),
    }
    assert {(r["attempts"], r["flaky"]) for r in project.results().values()} == {(1, False)}
    assert "attempt with no verdict: needs-gpus" in project.show("test_a.py::test_two")


def test_so_does_a_file_and_it_keeps_them_on_a_resume(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write(
        "test_a.py",
        """
        if len(compute.visible()) < 2: pytest.skip("needs 2 GPUs", allow_module_level=True)
        def test_0(): pass
        """,
    )
    project.run("test_a.py", "--collect-only", *brief)
    project.resume()
    assert gpus_of(project) == {"test_0": ("passed", 2)}


def test_so_does_a_test_that_passes_with_a_subtest_skipped(project, install, brief):
    """pytest 9 reports subtests so. An earlier one skips the whole test."""
    install("gfx90a", "gfx90a")
    project.write(
        "conftest.py",
        """
        def pytest_runtest_call(item):
            if "," not in os.environ["ROCR_VISIBLE_DEVICES"]:
                skip = pytest.CallInfo.from_call(lambda: pytest.skip("needs 2 GPUs"), "call")
                report = pytest.TestReport.from_item_and_call(item, skip)
                item.ihook.pytest_runtest_logreport(report=report)
        """,
    )
    project.write_cases("test_a.py", "assert len(compute.visible()) == 1")
    project.run_once("test_a.py", *brief, expect=1)
    assert gpus_of(project) == {"test_0": ("failed", 2)}


def test_tests_that_need_each_other_get_them_together(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write("conftest.py", "sys.modules['pytest_dependency'] = sys")
    project.write("pytest.ini", "[pytest]\nmarkers = dependency\n")
    first = "    @needs(2, 'needs 2 GPUs')\n    def test_0(): note('a')\n"
    second = "    @pytest.mark.dependency\n    def test_1(): note('a')"
    project.write("test_a.py", NEEDS + first + second)
    project.run_once("test_a.py", *brief)
    assert project.states() == ["passed"] * 2 and len(set(project.notes("a"))) == 1


def test_so_does_a_trial(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write("test_a.py", NEEDS + "    @needs(2, 'needs 2 GPUs')\n    def test_0(): assert 0")
    project.experiment("test_a.py", "--vary", "A=0,1", "--trials", "2", *brief, expect=None)
    assert [arm["failures"] for arm in project.findings()["arms"]][-2:] == [2, 2]


def test_one_whose_gpus_were_lost_is_missed(project, install, brief):
    install("gfx90a", "gfx90a")
    lose = "    def test_lose(): rig.vanish(GPU); os.abort()\n"
    project.write(
        "test_a.py", NEEDS + lose + "    @needs(2, 'needs 2 GPUs')\n    def test_0(): pass"
    )
    project.run("test_a.py", *brief, expect=1)
    assert project.states() == ["failed", "no-worker"]


@pytest.mark.parametrize("by_policy", [True, False])
def test_four_that_need_two_of_eight_run_at_once_each_on_its_own(
    project, install, brief, by_policy
):
    install(*["gfx90a"] * 8)
    project.write(
        "test_a.py",
        NEEDS
        + """
    @needs(2, "needs 2 GPUs")
    @pytest.mark.parametrize("n", range(4))
    def test_meet(n):
        note(f"in{n}")
        for other in range(4): wait_for(f"in{other}.notes")
    """,
    )
    policy = project.policy("{ multi_gpu = { ['test_a.py'] = 2 } }") if by_policy else ()
    project.run_once("test_a.py", "--jobs", "16", "--per-test-timeout", "60", *brief, *policy)
    used = ",".join(result["gpu"] for result in project.results().values())
    assert sorted(used.split(",")) == list("01234567")


def test_nothing_else_runs_on_their_gpus(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", "time.sleep(1); note('a')")
    project.write_cases("test_b.py", "assert (HOME / 'a.notes').exists()")
    policy = project.policy("{ multi_gpu = { ['test_b.py'] = 2 } }")
    project.run_once(".", "--jobs", "4", *brief, *policy)


def test_pytorch_is_asked_to_wait_for_each_gpu_that_it_has_used(project, install, brief):
    install("gfx90a", "gfx90a", "gfx90a")
    project.write(
        "torch.py",
        """
        class _C:
            _cuda_hasPrimaryContext, _cuda_getDeviceCount = [1, 0, 1].__getitem__, lambda: 3
        class cuda:
            broken = None
            is_initialized, device_count = lambda: True, lambda: 8
            def synchronize(device=0):
                assert device != 1, "it was not in use"
                if device == cuda.broken: raise RuntimeError("CUDA error: device-side assert")
        """,
    )
    project.write_cases("test_a.py", "import torch", "import torch; torch.cuda.broken = 2", "pass")
    policy = project.policy("{ multi_gpu = { ['test_a.py'] = 'all' } }")
    project.run_once("test_a.py", *brief, *policy, expect=1)
    assert project.states() == ["passed", "failed", "passed"]
