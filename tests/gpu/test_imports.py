"""A file that finds no GPU as it is imported says nothing of it, and one may cost a GPU."""

import pytest

pytestmark = pytest.mark.both_ways

BRIEF_RESET = """
    if note("imported") == {}:
        rig.log("GPU reset begin!", gpu=7)
        rig.refuse("/dev/kfd", 22)
        compute.visible()
        rig.refuse("/dev/kfd", 0)
"""
ONE_NEEDS_A_GPU = """
    def test_cpu(): pass
    if compute.visible():
        def test_gpu(): assert 0
"""


def test_a_collection_during_a_reset_of_any_gpu_is_made_again(project, install, brief):
    install("gfx90a")
    project.write("test_a.py", BRIEF_RESET.format(1) + ONE_NEEDS_A_GPU)
    project.run_once("test_a.py", *brief, expect=1)
    assert project.states() == ["passed", "failed"]


def test_a_worker_that_started_during_a_reset_does_not_get_to_skip(project, install, brief):
    install("gfx90a")
    skips = """
    @pytest.mark.skipif(not compute.visible(), reason="no GPU")
    def test_gpu(): assert 0
    """
    project.write("test_a.py", BRIEF_RESET.format(2) + skips)
    project.run_once("test_a.py", *brief, expect=1)
    assert project.states() == ["failed"]


def test_nor_does_one_that_first_looked_for_its_gpu_during_one(project, install, brief):
    install("gfx90a")
    skips = "    compute.visible() or pytest.skip()"
    project.write("test_a.py", "def test_0():" + BRIEF_RESET.format(1) + skips)
    project.run_once("test_a.py", *brief)
    assert project.states() == ["passed"]


def test_endless_resets_elsewhere_do_not_keep_a_file_from_running(project, install, brief):
    install("gfx90a")
    project.write("test_a.py", "rig.log('GPU reset begin!', gpu=7)\ndef test_0(): pytest.skip()")
    project.run("test_a.py", *brief)
    assert project.states() == ["skipped"]


@pytest.mark.parametrize("failing", ["rig.vanish(0)", "rig.refuse('/dev/kfd', 5)"])
def test_what_was_collected_as_the_gpu_failed_is_not_believed(project, install, brief, failing):
    rig = install("gfx90a")
    project.write("test_a.py", f"    if note('imported') == 1: {failing}" + ONE_NEEDS_A_GPU)
    project.run_once("test_a.py", *brief, expect=5)
    rig.reappear(0)
    rig.refuse("/dev/kfd", 0)
    project.resume(expect=1)
    assert project.states() == ["passed", "failed"]


def test_a_file_with_no_tests_is_believed_the_second_time(project, install, brief):
    install("gfx90a")
    project.write("test_empty.py", "note('imported')")
    project.run("test_empty.py", *brief, expect=4)
    assert len(project.notes("imported")) == 2


def test_a_gpu_that_went_while_a_worker_started_is_no_tests_doing(project, install, brief):
    install("gfx90a")
    project.write("test_a.py", "note('imported') == 2 and rig.vanish(0)\ndef test_0(): assert 0")
    project.run("test_a.py", *brief, expect=5)
    assert project.states() == ["pending"]


def test_a_file_waits_for_the_check_of_its_gpu_before_it_is_imported_on_another(project, install):
    install("gfx90a", "gfx90a")
    project.write("test_empty.py", "note(f'on-{GPU}')")
    project.run("test_empty.py", expect=4)
    assert (len(project.notes("on-0")), project.notes("on-1")) == (2, [])


@pytest.mark.parametrize("how", ["wedge", "vanish"])
def test_a_file_whose_import_costs_two_gpus_is_deferred(project, install, brief, wedge, how):
    install("gfx90a", "gfx90a", "gfx90a")
    vanish = "rig.vanish(int(compute.visible()[0][5:7], 16) - 0x83)"
    project.write("test_a.py", wedge.code if how == "wedge" else vanish)
    project.write_cases("test_b.py", "pass")
    project.run("test_a.py", "test_b.py", *brief, *wedge.policy, expect=1)
    assert project.verdicts() == {"test_a.py": "deferred", "test_b.py::test_0": "passed"}
    assert len(project.journal("lost")) == 2
