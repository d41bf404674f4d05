"""Which GPUs a run takes, and which of them each test sees."""

import json

import pytest
from rig import Rig

pytestmark = pytest.mark.both_ways

FOUR = ["gfx90a"] * 4
UUIDS = f"{Rig.uuid(3)},{Rig.uuid(1)[:8].upper()}"


def spans(project):
    """For each attempt, its node and the nodes that were in progress at some time beside it."""
    running, company = set(), {}
    for record in project.journal():
        if record["event"] == "start":
            company[record["node"]] = set(running)
            for other in running:
                company[other].add(record["node"])
            running.add(record["node"])
        elif record["event"] == "attempt":
            running.remove(record["node"])
    return company


@pytest.mark.parametrize(
    "inherited, flags, expected",
    [
        ({}, "", [0, 1, 2, 3]),
        ({}, "--num-gpus 2", [0, 1]),
        ({}, "--gpus 3,1", [3, 1]),
        ({}, f"--gpus {Rig.uuid(2)}", [2]),
        ({}, "--env ROCR_VISIBLE_DEVICES=2", [2]),
        ({"ROCR_VISIBLE_DEVICES": "2,3"}, "--gpus 1", [3]),
        ({"ROCR_VISIBLE_DEVICES": UUIDS}, "", [3, 1]),
        ({"ROCR_VISIBLE_DEVICES": "1,9,2"}, "", [1]),
        ({"HIP_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "1"}, "", [2]),
        ({"ROCR_VISIBLE_DEVICES": "1,2,3", "CUDA_VISIBLE_DEVICES": "2,0"}, "", [3, 1]),
        (
            dict.fromkeys(
                ["ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"], "2,3"
            ),
            "",
            [2, 3],
        ),
    ],
)
def test_each_worker_sees_one_gpu_of_those_inherited(
    project, install, brief, inherited, flags, expected
):
    rig = install(*FOUR)
    project.env.update(inherited)
    for number in range(len(expected)):
        project.write(
            f"test_{number}.py",
            f"""
            def test_sees_one():
                note("in")
                while len((HOME / "in.notes").read_text().split()) < {len(expected)}:
                    time.sleep(0.01)
                assert compute.visible() == [{rig.pci(expected[number])!r}]
                assert [n for n in os.environ if "VISIBLE_DEV" in n] == ["ROCR_VISIBLE_DEVICES"]
                assert "GPU_DEVICE_ORDINAL" not in os.environ
            """,
        )
    project.run_once(".", *brief, *flags.split())
    assert [gpu["pci"] for gpu in project.report()["gpus"]] == [rig.pci(n) for n in expected]


@pytest.mark.parametrize(
    "pin, expected",
    [
        ("'HIP_VISIBLE_DEVICES'", {"HIP": "3,1"}),
        ("'CUDA_VISIBLE_DEVICES'", {"CUDA": "3,1"}),
        ("{ 'HIP_VISIBLE_DEVICES', 'ROCR_VISIBLE_DEVICES' }", {"ROCR": "3,1", "HIP": "0,1"}),
    ],
)
def test_a_policy_chooses_the_variables_that_pin(project, install, brief, pin, expected):
    rig = install(*FOUR)
    project.env["ROCR_VISIBLE_DEVICES"] = "3,1"
    seen = "{n.split('_')[0]: v for n, v in os.environ.items() if 'VISIBLE_DEV' in n}"
    project.write_cases(
        "test_a.py", f"assert ({seen}, compute.visible()) == {(expected, [rig.pci(3), rig.pci(1)])}"
    )
    policy = project.policy(f"{{ pin = {pin}, multi_gpu = {{ ['test_a.py'] = 2 }} }}")
    project.run_once("test_a.py", *brief, *policy)


def test_gpus_that_a_container_was_not_given_are_not_counted(project, install, brief):
    rig = install(*FOUR)
    rig.vanish(0), rig.vanish(2)
    project.write_cases("test_a.py", f"assert compute.visible() == [{rig.pci(3)!r}]")
    project.run("test_a.py", "--gpus", "1", *brief)


@pytest.mark.parametrize(
    "flags, status, words",
    [
        ("--gpus 2", 3, "there is no GPU 2"),
        ("--num-gpus 3", 3, "there are not 3 GPUs"),
        (
            "--env ROCR_VISIBLE_DEVICES=1 --env HIP_VISIBLE_DEVICES=1",
            3,
            "leaves none of the 2 GPUs",
        ),
        ("--env HIP_VISIBLE_DEVICES= --gpus 0", 3, "hides every GPU"),
        ("--env HIP_VISIBLE_DEVICES=", 0, "hides every GPU: running on the CPU"),
        ("--gpus 0,0", 2, "each once"),
        ("--gpus 0 --no-gpu", 2, "only one of"),
    ],
)
def test_a_choice_that_cannot_be_met_says_why(project, install, brief, flags, status, words):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", "assert not compute.visible()")
    assert words in project.run("test_a.py", *brief, *flags.split(), expect=status).stderr


def test_a_choice_by_index_does_not_drift_to_another_card_on_resume(project, install, brief):
    rig = install(*FOUR)
    project.write_cases("test_a.py", f"assert compute.visible() == [{rig.pci(1)!r}]")
    project.run("test_a.py", "--gpus", "1", "--collect-only", *brief)
    rig.vanish(0)
    for _ in range(2):
        assert f"no longer means the GPU at {rig.pci(1)}" in project.resume(expect=3).stderr
    project.resume("--gpus", "0")


def test_a_run_keeps_to_one_architecture(project, install, brief):
    install("gfx1100", "gfx1036")
    project.write_cases("test_a.py", "pass")
    assert "more than one architecture" in project.run(".", "--gpus", "0,1", expect=3).stderr
    assert "leaving out 1 GPU of another architecture" in project.run(".", *brief).stderr


def test_jobs_are_spread_evenly(project, install, brief):
    install("gfx90a", "gfx90a")
    everybody = (
        "note('in')\n    while len((HOME / 'in.notes').read_text().split()) < 4: time.sleep(0.01)"
    )
    for number in range(4):
        project.write(f"test_{number}.py", f"def test_0():\n    {everybody}\n")
    project.run(".", "--jobs", "4", *brief)
    assert sorted(result["gpu"] for result in project.results().values()) == ["0", "0", "1", "1"]


def test_streaks_are_counted_on_each_gpu(project, install, brief):
    """The two GPUs take turns: one fails every time, and the other passes."""
    install("gfx90a", "gfx90a")
    turns = """
        @pytest.mark.parametrize("turn", {})
        def test_takes(turn):
            while (HOME / "run/journal.jsonl").read_text().count('"event":"result"') < turn:
                time.sleep(0.01)
            assert turn % 2
    """
    project.write("test_a.py", turns.format([0, 2, 4]))
    project.write("test_b.py", turns.format([1, 3]))
    policy = project.policy("{ stop = { three = stop.adjacent(3) } }")
    project.run_once("test_a.py", "test_b.py", *brief, *policy, expect=5)
    assert [r["gpu"] for r in project.journal("result")] == ["0", "1", "0", "1", "0"]
    assert project.stop()["reason"].endswith("on GPU 0")
    replay = json.loads(project.outlast("policy", "replay", "run", *policy, "--json").stdout)
    assert replay["stop"]["node"] == "test_a.py::test_takes[4]"


def test_serial_files_have_the_machine_and_others_the_gpus_that_they_need(project, install, brief):
    install("gfx90a", "gfx90a", "gfx90a")
    sees = "assert len(compute.visible()) == {}; time.sleep(0.2)".format
    project.write_cases("test_a_serial.py", sees(1), sees(1), sees(1))
    project.write_cases("test_b.py", sees(1), sees(2), sees(1), sees(4))
    project.write(
        "many/test_c.py", "@pytest.mark.parametrize('n', compute.visible())\ndef test_0(n): pass"
    )
    policy = project.policy(
        """{ serial = { 'test_a_serial.py' },
             multi_gpu = { ['test_b.py::test_1'] = 2, ['test_b.py::test_3'] = 4, many = 'all' } }"""
    )
    project.run(".", *brief, *policy, expect=1)
    results = project.results()
    refused = results.pop("test_b.py::test_3")
    assert (refused["reason"], refused["message"]) == (
        "no-worker",
        "it needs 4 GPUs, and the run has 3",
    )
    assert [result["state"] for result in results.values()] == ["passed"] * 9
    assert results["test_b.py::test_1"]["gpu"] == "0,1"
    company = spans(project)
    assert not any(company[node] for node in results if not node.startswith("test_b.py"))
