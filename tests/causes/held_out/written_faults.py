"""Faults for replay.py, modelled on what public reports show the tools to print."""

from replay import fault


@fault
def hip_invalid_configuration(r):
    r.hip_error("invalid configuration argument", "hipErrorInvalidConfiguration")


@fault
def hip_capture_unsupported(r):
    r.hip_error(
        "operation not permitted when stream is capturing", "hipErrorStreamCaptureUnsupported"
    )


@fault
def hip_invalid_argument(r):
    r.hip_error("invalid argument", "hipErrorInvalidValue")


@fault
def out_of_memory(r):
    unit = r.pick("MiB", "GiB", "MiB")
    free = r.pick("0 bytes", "<float> MiB", "<float> GiB", "<float> MiB")
    r.fail(
        r.pick("torch.OutOfMemoryError", "torch.OutOfMemoryError", "torch.cuda.OutOfMemoryError"),
        f"<api> out of memory. Tried to allocate <float> {unit}. GPU <rank> has a total capacity"
        f" of 191.98 GiB of which {free} is free. Of the allocated memory <float> GiB is allocated"
        f" by PyTorch, and <float> {unit} is reserved by PyTorch but unallocated.",
    )


@fault
def memory_fault_in_attention_kernel(r):
    r.say(
        ":0:rocdevice.cpp            <hip>Memory Fault Error [host: <host>, GPU index: <rank>,"
        " faulting addr: <address>, kernel: attn_fwd]"
    )
    r.hip_error("an illegal memory access was encountered", "hipErrorIllegalAddress")


@fault
def rocblas_library_missing(r):
    r.say(
        "",
        "rocBLAS error: Cannot read <rocm>/lib/rocblas/library/TensileLibrary.dat: No such file or"
        " directory for GPU arch : gfx1151",
        " List of available TensileLibrary Files : ",
        '"<rocm>/lib/rocblas/library/TensileLibrary_lazy_gfx90a.dat"',
    )
    r.abort(r.pick(("torch/nn/modules/linear.py", "forward"), ("torch/functional.py", "einsum")))


@fault
def triton_lowering_pass_fails(r):
    place = "<site>/kernels/<op>.py:<n>:0: "
    r.say(
        'module attributes {ttg.target = "hip:<arch>"} {',
        "    %<n> = tt.load %<n> : tensor<<dims>x!tt.ptr<f32>>",
        "}",
        place + "error: Failures have been detected while processing an MLIR pass pipeline",
        place + "note: Pipeline failed while executing [`ConvertTritonAMDGPUToLLVM` on"
        " 'builtin.module' operation]: reproducer generated at `std::errs`",
    )
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_layout_pass_fails(r):
    place = "/tmp/torchinductor_<temp>/<temp>/c<temp><temp>.py:<n>:0: "
    r.say(
        place + "error: Failures have been detected while processing an MLIR pass pipeline",
        place + "note: Pipeline failed while executing [`TritonGPURemoveLayoutConversions` on"
        " 'builtin.module' operation]: reproducer generated at `std::errs`",
    )
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_shared_memory_limit(r):
    r.fail(
        "triton.runtime.errors.OutOfResources",
        "out of resource: shared memory, Required: <bytes>, Hardware limit:"
        f" {r.pick(65536, 163840)}. Reducing block sizes or `num_stages` may help.",
        "compiler",
    )


@fault
def rccl_ipc_handle_fails(r):
    r.say(
        "<rccl>transport/p2p.cc:<line> NCCL WARN hipIpcGetMemHandle failed : invalid argument",
        "<host>:<pid>:<pid> [<rank>] NCCL INFO <src>/rccl/hipify/src/transport.cc:<line> -> 1",
    )
    r.fail(
        "torch.distributed.DistBackendError",
        "NCCL error in: <src>/torch/csrc/distributed/c10d/NCCLUtils.cpp:<line>, unhandled cuda"
        f" error (run with NCCL_DEBUG=INFO for details), NCCL version {r.pick('2.22.3', '2.27.7')}"
        "\nncclUnhandledCudaError: Call to CUDA function failed.",
        "ranks",
    )


@fault
def rccl_shared_memory_full(r):
    segment = r.fill("/dev/shm/nccl-<temp>")
    full = "error: No space left on device (28)"
    last = f"Error while creating shared memory segment {segment} (size <bytes>), {full}"
    r.say(
        f"<rccl>misc/shmutils.cc:<line> NCCL WARN Error: failed to extend {segment} to <bytes>"
        f" bytes, {full}",
        f"<rccl>misc/shmutils.cc:<line> NCCL WARN {last}",
    )
    r.fail(
        "torch.distributed.DistBackendError",
        "NCCL error in: <src>/torch/csrc/distributed/c10d/ProcessGroupNCCL.cpp:<line>, unhandled"
        " system error (run with NCCL_DEBUG=INFO for details), NCCL version 2.26.6\n"
        f"ncclSystemError: System call (e.g. socket, malloc) failed.\nLast error:\n{last}",
        "ranks",
    )


@fault
def hipblaslt_not_supported(r):
    r.fail(
        "RuntimeError",
        "<api> error: HIPBLAS_STATUS_NOT_SUPPORTED when calling hipblasLtMatmul with"
        f" transpose_mat1 {r.pick(0, 1)} transpose_mat2 {r.pick(0, 0, 1)} m <size> n <size>"
        " k <size> mat1_ld <size> mat2_ld <size> result_ld <size> abcType 14 computeType 2",
    )


@fault
def fill_lacks_float8_e5m2(r):
    r.fail("NotImplementedError", "\"fill_cuda\" not implemented for 'Float8_e5m2fnuz'")


@fault
def device_side_assertion(r):
    for _ in range(r.pick(1, 5, 32)):
        r.say(
            "<src>/aten/src/ATen/native/hip/ScatterGatherKernel.hip:<line>: operator(): Device-side"
            ' assertion `idx_dim >= 0 && idx_dim < index_size && "index out of bounds"\' failed.'
        )
    r.hip_error("device-side assert triggered", "hipErrorAssert")


@fault
def xla_rendezvous_times_out(r):
    r.say(
        "E<day> <time> <pid> rendezvous.cc:<line>] Termination timeout for `first call to"
        " collective operation <n>; run_id=<usec>` of 40 seconds exceeded. Exiting to ensure a"
        " consistent program state. Expected 8 threads to join the rendezvous, but only"
        f" {r.pick(3, 7, 5)} of them arrived on time."
    )
    r.exit(42)
