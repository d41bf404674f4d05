"""The faults that ROCm and its users print, and the messages of all other failures."""

import pytest

KEEP = "restart = function() return false end, retry = false"
HIP_LOG = ":0:rocdevice.cpp            :2660: 100000000001 us: 11111: [tid:0x7f0000001700] "
QUEUE = "Callback: Queue 0x7f0000e00000 aborting with error : HSA_STATUS_ERROR_"

SPELLINGS = {
    "memory-fault": [
        "Memory access fault by GPU node-5 (Agent handle: 0x55aa00001000) on address (nil). "
        "Reason: Unknown.\nGPU coredump: execvp failed: No such file or directory",
        "....Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2.",
        "[host: h, GPU index: 0, faulting addr: 0x7f00, kernel: k]",
        QUEUE + "MEMORY_FAULT: Agent attempted to access an inaccessible address. code: 0x2b",
        "RuntimeError: HIP error: an illegal memory access was encountered",
        "torch.AcceleratorError: CUDA error: an illegal memory access was encountered",
        "INTERNAL: Failed to synchronize: ROCM_ERROR_ILLEGAL_ADDRESS",
        "INTERNAL: Failed to synchronize: HIP_ERROR_IllegalAddress",
        "Triton Error [HIP]:  Code: 700, Messsage: an illegal memory access was encountered",
        "amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:0 vmid:8 pasid:32770)",
    ],
    "gpu-hang": ["HW Exception by GPU node-1 (Agent handle: 0x55aa00003000) reason :GPU Hang"],
    "ecc-error": [
        "HW Exception by GPU node-1 (Agent handle: 0x55aa00003000) reason :ECC",
        "Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2(may not be exact "
        "address). Reason: DRAM ECC failure.",
    ],
    "queue-abort-aperture": [
        HIP_LOG + "Device::callbackQueue aborting with error : "
        "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The agent attempted to access memory beyond "
        "the largest legal address. code: 0x29",
        "Device::callbackQueue aborting with status: 0x29",
    ],
    "queue-abort-invalid-isa": [
        QUEUE + "INVALID_ISA: The instruction set architecture is invalid. code: 0x100f"
    ],
    "queue-abort-illegal-instruction": [
        "Queue at 0x7f000003a000 inactivated due to async error:\n"
        "\tHSA_STATUS_ERROR_ILLEGAL_INSTRUCTION:  The agent attempted to execute an illegal shader "
        "instruction."
    ],
    "queue-abort": [
        QUEUE + "EXCEPTION: An HSAIL operation resulted in a hardware exception. code: 0x1016",
        "Device::callbackQueue aborting with status: 0x1009",
        "Queue at 0x7f000003a000 inactivated due to async error:\n\tHSA_STATUS_ERROR: generic",
    ],
    "mes-failure": [
        "[drm:mes_v11_0_submit_pkt [amdgpu]] *ERROR* MES failed to response msg=3",
        "amdgpu 0000:01:00.0: MES(0, 0) failed to respond to msg=REMOVE_QUEUE",
        "amdgpu: MES(1) failed to respond to msg=REMOVE_QUEUE",
        "amdgpu 0000:0b:00.0: amdgpu: MES might be in unrecoverable state, issue a GPU reset",
    ],
    "queue-reset": ["amdgpu 0000:0c:00.0: amdgpu: queue id 0x2 at pasid 32770 is reset"],
    "memory-critical-error": [
        "Memory critical error by agent node-0 (Agent handle: 0x55aa00003000) on address 0x7f00. "
        "Reason: Memory in use."
    ],
    "device-lost": ["amdgpu 0000:0c:00.0: device lost from bus!"],
    "kfd-unusable": ["Unable to open /dev/kfd read-write: Invalid argument"],
    "no-gpu": ["RuntimeError: No HIP GPUs are available"],
    "launch-failure": [
        "torch.AcceleratorError: HIP error: unspecified launch failure",
        "Search for `hipErrorLaunchFailure' in the documentation",
        "RuntimeError: HIP error: hipErrorLaunchFailure",
        "terminate called after throwing an instance of 'c10::AcceleratorError'\n"
        "  what():  CUDA error: unspecified launch failure",
    ],
    "invalid-device-function": [
        "RuntimeError: HIP error: invalid device function",
        "torch.AcceleratorError: CUDA error: invalid device function",
        "INTERNAL: Failed to launch: hipError_t(98)",
        "Triton Error [HIP]: Code: 98, Message: invalid device function",
        "NCCL WARN Cuda failure 'invalid device function'",
    ],
    "no-kernel-image": [
        "hipErrorNoBinaryForGpu: Unable to find code object for all current devices!",
        "Cannot find Symbol with name: _Z6kernelv",
        "torch.AcceleratorError: CUDA error: device kernel image is invalid",
        "hipModuleLoad failed: /lib/TensileLibrary_F8_gfx942.co\n error: file not found",
        "rocBLAS error: Cannot read /opt/my rocm/TensileLibrary.dat: No such file or directory for "
        "GPU arch : gfx1250",
    ],
    "device-assert": ["RuntimeError: HIP error: device-side assert triggered"],
    "out-of-memory": [
        "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 MiB. 1.05 GiB allowed;",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 MiB.",
        "Callback: Queue 0x7f00 Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: The "
        "runtime failed to allocate. Code: 0x1008 Available Free mem : 12 MB",
        "Insufficient device memory to allocate (16 GB) as the available device memory is (11 GB)",
        "error: out of memory (2) at /src/init_device.cpp:54",
        "ValueError: Free memory on device (3.22/4.0 GiB) on startup is less than desired",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.",
    ],
    "lds-limit-triton": [
        "OutOfResources: out of resource: shared memory, Required: 165888, Hardware limit: 163840."
    ],
    "lds-limit-xla": [
        "RESOURCE_EXHAUSTED: Shared memory size limit exceeded: requested 98304, available: 65536"
    ],
    "collective-timeout": [
        "Termination timeout for `all reduce` of 40 seconds exceeded.",
        "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1, OpType=ALLREDUCE) ran "
        "for 600000 milliseconds before timing out.",
    ],
    "rccl-error": [
        "NCCL WARN Cuda failure 'invalid argument'",
        "NCCL error: unhandled cuda error",
        "[FATAL ERROR]: HIP failure: 'invalid argument'",
    ],
    "hip-error": [
        "RuntimeError: HIP error: invalid argument",
        "Triton Error [HIP]:  Code: 1, Messsage: invalid argument",
        "INTERNAL: Failed: hipError_t(981)",
    ],
    "accelerator-error": ["terminate called after throwing an instance of 'c10::AcceleratorError'"],
    "heap-corruption": [
        "corrupted double-linked list",
        "corrupted size vs. prev_size",
        "double free or corruption (!prev)",
        "free(): invalid pointer",
        "malloc(): unaligned tcache chunk detected",
        "realloc(): invalid next size",
        "munmap_chunk(): invalid pointer",
        "malloc_consolidate(): invalid chunk size",
    ],
    "llvm-error": ["LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.wmma.f16.16x16x16.f16"],
    "triton-compile": [
        "note: Pipeline failed while executing [`TritonAMDGPUPipeline` on 'tt.func' operation]",
        "RuntimeError: PassManager::run failed",
    ],
    "blas-error": [
        "RuntimeError: CUDA error: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasSgemm`",
        "rocBLAS error: No Tensile solution found for { a_type: f16_r }",
        "rocblaslt error: Could not load TensileLibrary_lazy_gfx1250.dat",
    ],
    "miopen-error": ["RuntimeError: miopenStatusUnknownError"],
    "shm-full": [
        "NCCL WARN Error: failed to extend /dev/shm/nccl-Ab12Cd to 9637892 bytes, error: No space "
        "left on device (28)"
    ],
    "rank-timeout": ["RuntimeError: Process 0 terminated or timed out after 300.06 seconds"],
    "sanitizer": [
        "==979==ERROR: AddressSanitizer: heap-use-after-free on address 0x7500001e97a0",
        "==979==ERROR: LeakSanitizer: detected memory leaks",
    ],
    "host-segfault": ["Fatal Python error: Segmentation fault"],
    None: ["2 new correctable hardware errors detected in umc block", "all is well"],
}


def fail_with(project, texts, how, policy=""):
    source = f"@pytest.mark.parametrize('n', range({len(texts)}))\ndef test_n(n): {how}"
    project.write("test_a.py", f"TEXTS = {texts!r}\n{source}")
    project.run("test_a.py", *project.policy(f"{{ {KEEP}, {policy} }}"), expect=1)
    return list(project.results().values())


@pytest.mark.parametrize("how", ["print(TEXTS[n]); 1 / 0", "raise Exception(TEXTS[n])"])
def test_every_spelling_gets_its_signature(project, how):
    expected = {text: name for name, texts in SPELLINGS.items() for text in texts}
    results = fail_with(project, list(expected), how)
    assert dict(zip(expected, (r.get("signature") for r in results))) == expected


def test_other_failures_get_one_line_with_what_varies_taken_out(project):
    expected = {
        "<Tensor at 0x7f3a2c001b80> code 0x29": "<Tensor at 0x<address>> code 0x29",
        "bits 0x7fc00000 at 0x1a2b3c4": "bits 0x7fc00000 at 0x<address>",
        "child pid=4242 (process 77) died": "child pid=<pid> (process <pid>) died",
        "cannot open '/tmp/pytest-of-me/pytest-7/a.so': no": "cannot open '<tmp>': no",
        "in /scratch/torchinductor_me/ab/cab.py, line 3": "in <tmp>, line 3",
        "in /srv/data/tmp/table.csv": "in /srv/data/tmp/table.csv",
        "compiler said:\n\n  no such   type\nmore": "compiler said: no such type",
        "x" * 999: "x" * 290 + "…",
    }
    results = fail_with(project, list(expected), "raise OSError(TEXTS[n])")
    assert [r["message"] for r in results] == [f"OSError: {m}" for m in expected.values()]


def test_the_message_of_a_signature_is_the_faults_own_line(project):
    text = SPELLINGS["queue-abort-aperture"][0]
    (result,) = fail_with(project, [f"before\n{text}\nafter"], "print(TEXTS[n]); 1 / 0")
    assert result["message"] == text.removeprefix(HIP_LOG)


@pytest.mark.agent
def test_only_real_faults_of_bad_attempts_count(project):
    project.write(
        "test_a.py",
        """
        def test_faults_on_purpose(): print("Memory access fault by GPU node-1")
        def test_quotes_a_fault():
            expected = "HIP error: invalid device function"
            raise KeyError(len(expected))
        def test_logs_a_fault():
            import logging
            logging.getLogger("gpu").error("HIP error: unspecified launch failure")
            assert False
        def test_wraps_a_fault():
            try:
                raise RuntimeError("HIP out of memory")
            except RuntimeError as error:
                raise ValueError("compile failed") from error
        """,
    )
    project.run_once("test_a.py", expect=1)
    signatures = [r.get("signature") for r in project.results().values()]
    assert signatures == [None, None, "launch-failure", "out-of-memory"]


def test_a_sites_signature_beats_a_built_in_one(project):
    texts = ["HIP error: invalid argument in rng", "HIP error: invalid argument"]
    results = fail_with(
        project, texts, "raise OSError(TEXTS[n])", "signatures = { rng = 'in rng' }"
    )
    assert [r["signature"] for r in results] == ["rng", "hip-error"]


def test_a_pattern_that_backtracks_without_end_stops_the_run_and_is_named(project):
    project.write_cases("test_a.py", "print('a' * 60 + '!b'); 1 / 0", "pass")
    project.run("test_a.py", *project.policy("{ signatures = { slow = '(a+)+b' } }"), expect=5)
    assert project.stop()["reason"].startswith("the signature slow: ")
    assert project.journal("attempt")[0]["state"] == "failed"
