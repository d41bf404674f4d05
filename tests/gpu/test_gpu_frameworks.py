"""What the frameworks' policies do where there are GPUs."""

import json

import pytest
from checkout import JAX
from harness import PYTHON


def test_pytorch_gets_its_settings_and_one_gpu_unless_told(project, checkout, install, brief):
    install("gfx90a", "gfx90a")
    project.env["PYTHONPATH"] += f":{project.path / 'site'}"
    wanted = {
        "PYTORCH_TEST_WITH_ROCM": "1",
        "HSA_FORCE_FINE_GRAIN_PCIE": "1",
        "HSA_TOOLS_DISABLE_REGISTER": "1",
        "PYTORCH_TESTING_DEVICE_ONLY_FOR": "cuda",
    }
    assert wanted.items() <= checkout.variables(*brief).items()
    assert len(project.journal("launch")[0]["gpus"]) == 1
    checkout.variables(*brief, "--num-gpus", "2")
    assert len(project.journal("launch")[0]["gpus"]) == 2
    assert not wanted.keys() & checkout.variables("--no-gpu").keys()


def test_the_general_policy_leaves_the_profiler_on_and_pins_as_torch_needs(
    project, checkout, install
):
    install("gfx90a")
    project.env["PYTHONPATH"] += f":{project.path / 'site'}"

    def shown():
        return project.outlast("policy", "show", "pytorch", "--python", PYTHON).stdout

    assert "PYTORCH_TEST_WITH_ROCM" in (text := shown())
    assert "HSA_TOOLS_DISABLE_REGISTER" not in text and "HIP_VISIBLE_DEVICES" not in text
    checkout.install("site", "2.5.1")
    assert "HIP_VISIBLE_DEVICES" in shown()


def test_distributed_files_see_every_gpu_and_rocms_block_list_holds(
    project, checkout, install, brief
):
    install(*["gfx90a"] * 3)
    project.env["PYTHONPATH"] += f":{project.path / 'site'}"
    checkout.write_cases("distributed/test_a.py", "assert len(compute.visible()) == 3")
    checkout.write_cases("distributed/test_spawn.py", "assert os.environ['WORLD_SIZE'] == '3'")
    checkout.write_cases("distributed/rpc/test_not_on_rocm.py", "assert 0")
    checkout.run_policy("test/distributed", *brief)
    assert checkout.verdicts("run") == {
        "test_not_on_rocm.py::test_0": "excluded",
        "test_a.py::test_0": "passed",
        "test_spawn.py::test_0[gloo]": "passed",
        "test_spawn.py::test_0[nccl]": "passed",
    }
    assert project.report()["excluded"][0]["message"] == "run_test.py leaves it out on ROCm"


@pytest.mark.parametrize(
    "names, allocator", [("'cuda_async'", "platform"), ("'address'", "address")]
)
def test_jax_gives_its_marked_tests_every_gpu(project, install, brief, names, allocator):
    install("gfx90a", "gfx90a")
    project.write("jax.py", JAX)
    project.write("jaxlib/xla_client.py", f"ALLOCATORS = 'cuda_async', {names}")
    project.write("pytest.ini", "[pytest]\nmarkers = multiaccelerator\n")
    project.write(
        "tests/a_test.py",
        f"""
        @pytest.mark.multiaccelerator
        def test_several(): assert os.environ["HIP_VISIBLE_DEVICES"] == "0,1"
        def test_one():
            assert os.environ["HIP_VISIBLE_DEVICES"] == "0"
            assert os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] == "{allocator}"
            assert os.environ["XLA_FLAGS"].endswith("--xla_gpu_enable_command_buffer= --mine")
            assert "JAX_ENABLE_ROCM_XDIST" not in os.environ
        """,
    )
    deselected = "class MultiDeviceTest(__import__('unittest').TestCase):\n"
    deselected += " def test_computation_follows_data(self): assert False"
    project.write("tests/multi_device_test.py", deselected)
    project.env.update(XLA_FLAGS="--mine", JAX_ENABLE_ROCM_XDIST="2")
    project.run("tests", "--policy", "jax", *brief)
    assert project.states() == ["passed", "passed", "excluded"]
    assert [start["gpu"] for start in project.journal("start")][1:] == ["0,1"]


def test_a_jax_that_would_use_the_cpu_fails_the_health_check(project, install, brief):
    install("gfx90a")
    project.write("jax.py", JAX)
    flags = "--python", PYTHON, "--policy", "jax", "--env", "BACKEND=cpu", *brief
    verdict = json.loads(project.outlast("probe", "--json", *flags, expect=3).stdout)
    assert verdict["stage"] == "checks.array_add" and "on the CPU" in verdict["message"]


def test_a_plain_command_is_pinned_and_its_fault_is_checked(project, install):
    install("gfx90a", "gfx90a")
    fault = "Memory access fault by GPU node-2 (Agent handle: 0x1) on address (nil)."
    script = f'#!/bin/sh\necho "on $ROCR_VISIBLE_DEVICES: {fault}"; kill -ABRT $$\n'
    project.write("repro.sh", script).chmod(0o755)
    project.run_once("--adapter", "command", "repro.sh", "--gpus", "1", expect=1)
    result = project.results()["repro.sh::main"]
    assert (result["signature"], result["gpu"]) == ("memory-fault", "1")
    assert "on 1: " in project.show("repro.sh::main")
    assert "fault" in [health["occasion"] for health in project.journal("health")]
