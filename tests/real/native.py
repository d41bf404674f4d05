"""Real GoogleTest and CTest suites, beside their own drivers, and ROCm's own programs on a mock
GPU. Run by `make test-native`."""

import os
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest
from gpu.rig import Rig

LIBTORCH = Path("/usr/lib/libtorch-test")
GOOGLETEST_BUILD = Path(os.environ["GOOGLETEST_BUILD"])
ROCM_TESTS = Path(os.environ["ROCM_TESTS"], "usr")
HOURS = 3600


def own_verdicts(program, folder):
    """By GoogleTest's XML. None if the program does not reach its end."""
    report = folder / f"{program.name}.xml"
    command = [program, f"--gtest_output=xml:{report}"]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=HOURS)
    if not report.exists():
        return None
    verdicts = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}".translate(str.maketrans("-:*", "???"))
        is_skipped = case.get("result") in ("skipped", "suppressed")
        state = (
            "failed" if case.find("failure") is not None else "skipped" if is_skipped else "passed"
        )
        verdicts[f"{program.name}::{name}"] = state
    return verdicts


def test_libtorch_gets_the_verdicts_of_its_own_programs(project):
    project.run_once("--adapter", "gtest", LIBTORCH, "--no-gpu", expect=None, timeout=HOURS)
    found, (survey,) = project.verdicts(), project.journal("survey")
    expected, unfinished = {}, []
    for suite in survey["suites"]:
        own = own_verdicts(LIBTORCH / suite, project.path)
        unfinished += [suite] * (own is None)
        expected.update(own or {})
    compared = {
        node: state for node, state in found.items() if node.split("::")[0] not in unfinished
    }
    print(f"\n{len(survey['suites'])} programs: {Counter(found.values())}")
    print(f"{len(compared)} compared; these programs do not reach their end alone: {unfinished}")
    assert compared == expected and len(expected) > 1000
    for suite in unfinished:
        assert {state for node, state in found.items() if node.split("::")[0] == suite} - {"passed"}


def test_the_project_of_googletest_gets_the_verdicts_of_ctest(project):
    command = [
        "ctest",
        "--test-dir",
        GOOGLETEST_BUILD,
        "--output-junit",
        project.path / "ctest.xml",
    ]
    subprocess.run(command, capture_output=True)
    expected = project.verdicts("ctest.xml")
    project.run_once("--adapter", "ctest", GOOGLETEST_BUILD, "--no-gpu", expect=None, timeout=HOURS)
    by_entry = {}
    for node, state in project.verdicts().items():
        by_entry.setdefault("::".join(node.split("::")[:2]), Counter())[state] += 1
    bad = {
        entry: states for entry, states in by_entry.items() if set(states) - {"passed", "skipped"}
    }
    print(f"\n{len(expected)} entries: {Counter(expected.values())}")
    print(f"as {len(project.verdicts())} tests; bad: {bad}")
    assert set(by_entry) == set(expected) and project.journal("incident") == []
    assert set(bad) == {
        entry for entry, state in expected.items() if state not in ("passed", "skipped")
    }


@pytest.mark.parametrize("name, least", [("rocfft-test", 300_000), ("rocblas-test", 1_250_000)])
def test_a_program_of_rocm_is_planned_whole_and_crashes_until_a_rule_fires(project, name, least):
    """The mock has none of their kernels, so each case that computes aborts."""
    (program,) = ROCM_TESTS.glob(f"libexec/rocm/*/{name}")
    rig = Rig(project.path / "machine").install("gfx942")
    del project.env["ROCR_VISIBLE_DEVICES"]
    project.wrapper = project.mounting(f"-t overlay overlay -o lowerdir={ROCM_TESTS}:/usr /usr")
    mock = os.environ["MOCK_DRIVER"]
    project.env.update(MOCK_GPU=str(rig.root), LD_PRELOAD=mock, HSA_DISABLE_IMAGE="1")
    installed = Path("/usr") / program.relative_to(ROCM_TESTS)
    said = project.run("--policy", "rocm-libraries", installed, expect=5, timeout=HOURS).stderr
    print("\n" + said[said.rindex(" tests: ") - 10 : said.rindex("Next:")])
    status = project.status()
    assert status["totals"]["total"] > least and status["totals"]["missed"] == status["pending"]
    assert status["stop"]["rule"] in ("aborts", "crashes")
    shutil.rmtree(project.run_folder)
