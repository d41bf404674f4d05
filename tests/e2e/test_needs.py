"""Skips for want of a GPU: how their reasons are read, and what a run on the CPU makes of them."""

import json

# Reasons from PyTorch's and JAX's tests, by the number of GPUs that they ask for at least.
REASONS = {
    0: [
        "",
        "test doesn't currently work on the ROCm stack",
        "Skipped! Op has not supported dtypes on this device.",
        "FP8 is only supported on H100+ and sm_89 and MI300+ devices",
        "Need at least two CPU devices, got: 1",
        "Insufficient GPU memory",
        "CUDA + ASAN does not work.",
        "Excluded from CUDA tests",
        "Nccl does not support CPU tensors",
        "test is slow; run with PYTORCH_TEST_WITH_SLOW to enable test",
    ],
    1: [
        "No HIP GPUs are available",
        "no cuda",
        "Triton is not available",
        "the file exits with status 0 at line 7, after SkipTest: requires triton",
        "requires GPU",
        "CUDA is not available.",
        "CUDA unavailable",
        "CUDA GPU is needed",
        "CUDA-only test",
        "Only runs on cuda",
        "Need at least 1 CUDA device",
        "Inductor+gpu needs triton and recent GPU arch",
        "the main block runs no tests: if HAS_GPU: run_tests()",
        "test_x not supported on device with tags {'cpu'}.",
    ],
    2: [
        "needs 2 GPUs",
        "Need at least 2 CUDA devices",
        "NCCL test requires 2+ GPUs",
        "At least 2 CUDA GPUS needed",
        "fewer than 2 devices detected",
        "multi-GPU not supported",
        "only one GPU detected",
        "found only 1 GPU",
        "found 1 GPU, need 2 GPUs",
        "Not enough CUDA devices",
        "Test needs multiple GPUs",
        "needs non-zero device",
        "Test requires >= 2 devices.",
        "Only >=2 devices are supported.",
        "test requires at least two devices",
        "Test requires more >1 device.",
        "if not torch.cuda.device_count() > 1: sys.exit(0)",
    ],
    4: ["Test requires 4+ GPUs", "Requires more than 4 devices.", "Test requires 4 local devices"],
    8: ["Need at least 8 CUDA devices", "Test requires 8 global devices and found 1."],
}


def test_real_reasons_are_read(project):
    (project.path / "reasons.json").write_text(json.dumps(list(REASONS.values())))
    done = project.script(
        """
        local launch = { policy = require("outlast.policy").load({}).policy }
        launch.settings = { machine = { gpus = {} } }
        local needs = require("outlast.engine.gpu_needs").new(launch)
        local json = require "outlast.core.json"
        for _, reasons in ipairs(json.decode(io.open("reasons.json"):read())) do
          for _, reason in ipairs(reasons) do print(needs:read(reason, 64), reason) end
        end
        """
    )
    expected = [f"{gpus}\t{reason}" for gpus in REASONS for reason in REASONS[gpus]]
    assert done.stdout.splitlines() == expected


def test_without_a_gpu_they_are_missed_unless_that_was_asked_for(project):
    skip = "pytest.skip({!r})".format
    project.write_cases(
        "test_a.py", skip("requires CUDA"), skip("needs 2 GPUs"), skip("slow"), "pass"
    )
    project.write("test_b.py", "pytest.skip('no GPU', allow_module_level=True)")
    said = project.run(".", expect=1).stderr
    assert project.states() == ["no-gpu", "no-gpu", "skipped", "passed", "no-gpu"]
    assert "needs a GPU (requires CUDA)" in said and "resume run --no-gpu" in said
    project.resume(expect=1)
    assert project.states() == ["no-gpu", "no-gpu", "skipped", "passed", "no-gpu"]
    project.resume("--no-gpu")
    assert project.states() == ["skipped"] * 3 + ["passed", "skipped"]


def test_a_retry_that_skips_so_leaves_the_failure(project):
    project.write_cases("test_a.py", "note('a') > 1 and pytest.skip('no GPU'); assert 0")
    project.run(".", expect=1)
    assert project.states() == ["failed"]
