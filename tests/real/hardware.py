"""What only an AMD GPU can show: `make test-hardware`. Some fault or hang it on purpose."""

import json
import os

import pytest
from harness import PYTHON, REPOSITORY


@pytest.fixture
def gpus(project):
    """The probe's word on each GPU. The project's tests can then `compute` on them."""
    del project.env["ROCR_VISIBLE_DEVICES"]
    project.env.update({name: os.environ[name] for name in os.environ if "VISIBLE_DEV" in name})
    if "MOCK_GPU" in os.environ:  # the tests on mock GPUs share their compiled kernels
        project.env["XDG_CACHE_HOME"] = os.environ["XDG_CACHE_HOME"]
    verdict = json.loads(project.outlast("probe", "--json", "--python", PYTHON).stdout)
    project.env.update(
        TESTED_HIP=verdict["hip"]["library"], PYTHONPATH=str(REPOSITORY / "tests/gpu")
    )
    project.prelude += "import compute\n"
    return verdict["gpus"]


def test_the_probe_passes_every_stage(gpus):
    print(json.dumps(gpus, indent=2))
    assert all(step["ok"] for gpu in gpus for step in gpu["stages"])


def test_each_worker_computes_on_the_gpu_that_it_is_said_to(project, gpus):
    project.write(
        "test_a.py",
        f"""
        @pytest.mark.parametrize("n", range({len(gpus)}))
        def test_computes(n):
            compute.launch()
            print("sees", *compute.visible())
        """,
    )
    project.run_once("test_a.py", "--batch-mode", "test")
    results = project.results()
    assert sorted(int(result["gpu"]) for result in results.values()) == [g["index"] for g in gpus]
    for node, result in results.items():
        card = gpus[int(result["gpu"])]["pci"].partition(".")[0]
        (seen,) = project.show(node).partition("sees ")[2].split()
        assert seen.lower().startswith(card)


def test_a_fault_costs_its_own_test_and_leaves_no_core(project, gpus):
    project.write_cases("test_a.py", "compute.launch('fault', wait=False)", "compute.launch()")
    project.run_once("test_a.py", "--num-gpus", "1", expect=1)
    faulted, after = project.results().values()
    assert (faulted["state"], after["state"]) == ("failed", "passed")
    assert faulted["signature"] in ("memory-fault", "queue-abort-aperture")
    checks = {record["occasion"]: record["healthy"] for record in project.journal("health")}
    assert checks["fault"] and checks["end"]
    assert list(project.path.glob("*core*")) == []


def test_a_kernel_that_goes_wrong_after_its_launch_is_blamed_on_its_own_test(project, gpus):
    bodies = ["compute.launch()"]
    for name in "wild_store", "trap":
        bodies += [f"compute.launch(name='{name}', wait=False)", "compute.launch()"]
    project.write_cases("test_a.py", *bodies)
    spins = "@pytest.mark.timeout(8)\ndef test_spins(): compute.launch(name='spin', wait=False)"
    project.write("test_b.py", spins + "\ndef test_after(): compute.launch()")
    project.run_once("test_a.py", "test_b.py", "--num-gpus", "1", expect=1)
    assert project.states() == ["passed", "failed"] * 2 + ["passed", "timedout", "passed"]


def test_so_is_one_on_a_gpu_that_is_not_the_current_one(project, gpus):
    if len(gpus) < 2:
        pytest.skip("needs 2 GPUs")
    fault = "compute.launch(name='wild_store', wait=False)"
    use = "compute.call('hipSetDevice', {})".format
    project.write_cases("test_a.py", f"{use(1)}; {fault}; {use(0)}", f"{use(1)}; compute.launch()")
    project.run_once(
        "test_a.py", *project.policy("{ multi_gpu = { ['test_a.py'] = 2 } }"), expect=1
    )
    assert project.states() == ["failed", "passed"]
