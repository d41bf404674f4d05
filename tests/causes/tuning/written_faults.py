"""Faults for replay.py, modelled on what public reports show the tools to print."""

from replay import fault

PIPELINE = "error: Failures have been detected while processing an MLIR pass pipeline"


def rccl_error(r, summary, description, last):
    """Some releases of PyTorch repeat RCCL's last warning in the exception."""
    r.fail(
        "torch.distributed.DistBackendError",
        f"NCCL error in: <src>/torch/csrc/distributed/c10d/ProcessGroupNCCL.cpp:<line>, {summary},"
        f" NCCL version {r.pick('2.21.5', '2.26.6', '2.27.7')}\n{description}\nLast error:\n"
        + r.pick(last, last, ""),
        "ranks",
    )


def infiniband_error(r, status, vendor):
    warning = r.fill(
        f"NET/IB : Got completion from peer 192.0.2.<n><4<size>> with status={status} opcode=<line>"
        f" len=<bytes> vendor err {vendor} (Recv)"
    )
    for _ in range(r.pick(1, 2, 4)):
        r.say(
            f"<rccl>transport/net_ib.cc:<line> NCCL WARN {warning}",
            "<host>:<pid>:<pid> [<rank>] NCCL INFO transport/net.cc:<line> -> 6",
            "<host>:<pid>:<pid> [<rank>] NCCL INFO proxy.cc:<line> -> 6 [Progress Thread]",
        )
    summary = "remote process exited or there was a network error"
    rccl_error(r, summary, "ncclRemoteError: A call failed, possibly in the network.", warning)


def no_tensile_solution(r, inputs, outputs):
    r.say(
        "",
        f'rocBLAS error: No Tensile solution found for {{ a_type: "{inputs}", b_type: "{inputs}",'
        f" c_type: \"{outputs}\", d_type: \"{outputs}\", transA: 'N', transB: 'T', M: <size>,"
        " N: <size>, K: <size>, alpha: 1, col_stride_a: <size>, col_stride_b: <size>,"
        f" beta: {r.pick(0, 1)}, batch_count: <n>, atomics_mode: atomics_allowed }}",
    )
    r.fail(
        "RuntimeError",
        "<api> error: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasGemmEx( handle, opa, opb,"
        " m, n, k, alpha_ptr, a, a_type, lda, b, b_type, ldb, beta_ptr, c, c_type, ldc)`",
    )


@fault
def hip_invalid_device_function(r):
    r.hip_error("invalid device function", "hipErrorInvalidDeviceFunction")


@fault
def hip_launch_failure(r):
    r.hip_error("unspecified launch failure", "hipErrorLaunchFailure")


@fault
def memory_fault_in_indexing_kernel(r):
    r.say(
        ":0:rocdevice.cpp            <hip>Memory Fault Error [host: <host>, GPU index: <rank>,"
        " faulting addr: <address>, kernel: void at::native::indexSelectLargeIndex<float, long,"
        " unsigned int, 2, 2, -2, true>(at::cuda::detail::TensorInfo<float, unsigned int>, int)]"
    )
    r.hip_error("an illegal memory access was encountered", "hipErrorIllegalAddress")


@fault
def memory_fault_in_gemm_kernel(r):
    innocent = ("__amd_rocclr_fillBufferAligned", "__amd_rocclr_copyBuffer", "triton_poi_fused_<n>")
    for kernel in (r.pick(*innocent), "Cijk_Alik_Bljk_BBS_BH_MT128x128x64_MI16x16x1_SN_WG32_8_1"):
        r.say(
            ":3:hip_module.cpp           <hip>hipModuleLaunchKernel ( <address>, <n>, 1, 1 )",
            f":3:rocvirtual.cpp           <hip>ShaderName : {kernel}",
            ":3:hip_module.cpp           <hip>hipModuleLaunchKernel: Returned hipSuccess : ",
        )
    r.say(
        "Memory access fault by GPU node-<n> (Agent handle: <address>) on address <address>."
        " Reason: Page not present or supervisor privilege."
    )
    r.abort()


@fault
def memory_fault_in_triton_kernel(r):
    innocent = ("__amd_rocclr_fillBufferAligned", "__amd_rocclr_copyBuffer", "MIOpenBatchNormFwd")
    for kernel in (r.pick(*innocent), "triton_red_fused_native_layer_norm_backward_<n>"):
        r.say(
            f":3:rocvirtual.cpp           <hip>ShaderName : {kernel}",
            ":3:hip_module.cpp           <hip>hipModuleLaunchKernel: Returned hipSuccess : ",
        )
    r.say(
        "Memory access fault by GPU node-<n> (Agent handle: <address>) on address <address>."
        " Reason: Page not present or supervisor privilege."
    )
    r.abort()


@fault
def queue_aperture_violation(r):
    queue = r.pick(
        "Callback: Queue <address>", "Device::callbackQueue", "Callback: Queue <address>"
    )
    r.say(
        f":0:rocdevice.cpp            <hip>{queue} aborting with error :"
        " HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The agent attempted to access memory beyond"
        " the largest legal address. code: 0x29"
    )
    r.abort()


@fault
def queue_illegal_instruction(r):
    status = (
        "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: The agent attempted to execute an illegal shader"
        " instruction."
    )
    r.say(
        r.pick("", "..", "running forward ... ")
        + ":0:rocdevice.cpp            <hip>Callback: Queue <address> aborting with error :"
        f" {status} code: 0x2a"
    )
    r.abort()


@fault
def gpu_hang(r):
    r.say("HW Exception by GPU node-<n> (Agent handle: <address>) reason :GPU Hang")
    r.say(*r.pick((), ("GPU core dump failed",), ("GPU coredump: execvp failed: No such file",)))
    r.abort()


@fault
def llvm_cannot_select_wmma(r):
    r.say("LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.wmma.f32.16x16x16.bf16")
    r.abort(("triton/backends/amd/compiler.py", "make_amdgcn"))


@fault
def llvm_cannot_select_dot(r):
    r.say("LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.fdot2.f32.bf16")
    r.abort(("triton/backends/amd/compiler.py", "make_amdgcn"))


@fault
def segfault_when_loading_a_binary(r):
    outer = r.pick(
        ("triton/runtime/jit.py", "run"),
        ("torch/_inductor/runtime/triton_heuristics.py", "make_launcher"),
    )
    r.segfault(outer, ("triton/compiler/compiler.py", "_init_handles"))


@fault
def xla_check_fails(r):
    r.say(
        "F<day> <time> <pid> stream_executor_util.cc:<line>] Could not create RepeatBufferKernel:"
        " INTERNAL: Failed call to hipGetFuncBySymbol: hipError_t(98)",
        "*** Check failure stack trace: ***",
        "    @     <address>  absl::log_internal::LogMessage::SendToLog()",
        "    @     <address>  xla::gpu::InitializeBuffer()",
    )
    r.abort(("jax/_src/compiler.py", "backend_compile_and_load"))


@fault
def triton_pointer_pass_fails(r):
    place = "/tmp/torchinductor_<temp>/<temp>/c<temp><temp>.py:<n>:0: "
    r.say(
        "python: <src>/llvm/include/llvm/Support/Casting.h:650: decltype(auto) llvm::dyn_cast(const"
        " From &) [To = mlir::OpResult, From = mlir::Value]: Assertion `detail::isPresent(Val) &&"
        ' "dyn_cast on a non-existent value"\' failed.',
        "module {",
        "    %<n> = tt.splat %arg<rank> : i32 -> tensor<<dims>xi32>",
        "}",
        place + "error: Failures have been detected while processing an MLIR pass pipeline",
        place + "note: Pipeline failed while executing [`TritonAMDGPUCanonicalizePointers` on"
        " 'tt.func' operation: @triton_poi_fused_cat_<rank>]: reproducer generated at `std::errs`",
    )
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_no_kernel_image(r):
    prefix = r.pick(" Code: 209, Messsage", "Code: 209, Message")
    text = "no kernel image is available for execution on the device"
    r.fail("RuntimeError", f"Triton Error [HIP]: {prefix}: {text}", "compiler")


@fault
def triton_context_destroyed(r):
    prefix = r.pick(" Code: 709, Messsage", "Code: 709, Message")
    r.fail("RuntimeError", f"Triton Error [HIP]: {prefix}: context is destroyed", "compiler")


@fault
def miopen_kernel_does_not_build(r):
    r.say(
        "MIOpen(HIP): Error [Compile] 'hiprtcCompileProgram(prog.get(), c_options.size(),"
        " c_options.data())' MIOpenBatchNormFwdTrainSpatial.cpp: HIPRTC_ERROR_COMPILATION (6)",
        "MIOpen(HIP): Warning [BuildHip] /tmp/comgr-<hash>/input/MIOpenBatchNormFwdTrainSpatial.cpp"
        ":<line>:10: fatal error: 'type_traits' file not found",
        "MIOpen Error: <host>:<src>/miopen/src/hipoc/hipoc_program.cpp:<line>: Code object build"
        " failed. Source: MIOpenBatchNormFwdTrainSpatial.cpp",
    )
    r.fail("RuntimeError", "miopenStatusUnknownError")


@fault
def miopen_has_no_algorithm(r):
    host = r.pick("<host>:", "")
    r.say(
        f"MIOpen Error: {host}<src>/miopen/src/ocl/convolutionocl.cpp:<line>: No suitable algorithm"
        " was found to execute the required convolution"
    )
    r.fail("RuntimeError", "miopenStatusUnknownError")


@fault
def miopen_launch_fails(r):
    r.say(
        f"MIOpen Error: {r.pick('', '<host>:')}<src>/miopen/src/hipoc/hipoc_kernel.cpp:<line>:"
        " Failed to launch kernel: too many resources requested for launch"
    )
    r.fail("RuntimeError", "miopenStatusUnknownError")


@fault
def miopen_database_locked(r):
    r.say(
        f"MIOpen Error: {r.pick('<host>:', '')}<src>/miopen/src/sqlite_db.cpp:<line>: Internal"
        " error while accessing SQLite database: locking protocol"
    )
    r.fail("RuntimeError", "miopenStatusInternalError")


@fault
def rccl_peer_access_fails(r):
    code = r.pick("", "217 ")
    failure = f"Cuda failure {code}'peer access is not supported between these two devices'"
    r.say(f"<rccl>transport/p2p.cc:<line> NCCL WARN {failure}")
    r.fail(
        "torch.distributed.DistBackendError",
        "NCCL error in: <src>/torch/csrc/distributed/c10d/NCCLUtils.cpp:<line>, unhandled cuda"
        f" error (run with NCCL_DEBUG=INFO for details), NCCL version {r.pick('2.22.3', '2.27.7')}"
        f"\nncclUnhandledCudaError: Call to CUDA function failed.\nLast error:\n{failure}",
        "ranks",
    )


@fault
def collective_times_out(r):
    r.say(
        "[rank<rank>]:[E<day> <time> ProcessGroupNCCL.cpp:<line>] [Rank <rank>] Watchdog caught"
        " collective operation timeout: WorkNCCL(SeqNum=<n>, OpType=ALLREDUCE, NumelIn=<bytes>,"
        " NumelOut=<bytes>, Timeout(ms)=60000) ran for 60<size> milliseconds before timing out.",
        "[rank<rank>]:[E<day> <time> ProcessGroupNCCL.cpp:<line>] [Rank <rank>] To avoid data"
        " inconsistency, we are taking the entire process down.",
        "terminate called after throwing an instance of 'c10::DistBackendError'",
    )
    name = "torch.multiprocessing.spawn.ProcessExitedException"
    r.fail(name, "process <rank> terminated with signal SIGABRT", "none")


@fault
def port_in_use(r):
    r.fail(
        "torch.distributed.DistNetworkError",
        "The server socket has failed to listen on any local network address. port: 29<size>,"
        " useIpv6: false, code: -98, name: EADDRINUSE, message: address already in use",
        "ranks",
    )


@fault
def hipblaslt_library_missing(r):
    library = r.pick("<rocm>/lib/hipblaslt/library/", "", "<site>/torch/lib/hipblaslt/library/")
    r.say(
        f'rocblaslt error: Cannot read "{library}TensileLibrary_lazy_gfx1201.dat": No such file or'
        " directory",
        "",
        f'rocblaslt error: Could not load "{library}TensileLibrary_lazy_gfx1201.dat"',
    )
    r.fail(
        "RuntimeError",
        "<api> error: HIPBLAS_STATUS_INVALID_VALUE when calling `hipblasLtMatmulAlgoGetHeuristic("
        " ltHandle, computeDesc.descriptor(), Adesc.descriptor(), 1, &heuristicResult)`",
    )


@fault
def hipblaslt_internal_error(r):
    r.fail(
        "RuntimeError",
        "<api> error: HIPBLAS_STATUS_INTERNAL_ERROR when calling hipblasLtMatmul with"
        f" transpose_mat1 {r.pick(0, 1)} transpose_mat2 {r.pick(0, 0, 1)} m <size> n <size>"
        " k <size> mat1_ld <size> mat2_ld <size> result_ld <size> abcType 14 computeType 2",
    )


@fault
def fill_lacks_float8_e4m3(r):
    r.fail("NotImplementedError", "\"fill_cuda\" not implemented for 'Float8_e4m3fnuz'")


@fault
def xla_bitcode_missing(r):
    for _ in range(r.pick(1, 3, 6)):
        r.say(
            r.pick("<date> <time>: E external/xla/xla/service/gpu/", "E<day> <time> <pid> ")
            + "gpu_backend_lib.cc:<line>] bitcode module is required by this HLO module but was not"
            " found at ./opencl.bc"
        )
    name = r.pick("jaxlib.xla_extension.XlaRuntimeError", "jax.errors.JaxRuntimeError")
    r.fail(name, "INTERNAL: bitcode module not found at ./opencl.bc", "none")


@fault
def xla_graph_launch_fails(r):
    name = r.pick("jaxlib._jax.XlaRuntimeError", "jax.errors.JaxRuntimeError")
    r.fail(name, "INTERNAL: Failed to launch HIP graph: HIP_ERROR_IllegalState", "none")


@fault
def xla_shared_memory_limit(r):
    r.fail(
        "jax.errors.JaxRuntimeError",
        "RESOURCE_EXHAUSTED: Shared memory size limit exceeded: requested <bytes>,"
        " available: 65536",
        "none",
    )


@fault
def extension_symbol_missing(r):
    r.fail(
        "ImportError",
        "/tmp/torch_extensions/<temp>/ext_<hash>.so: undefined symbol:"
        " _ZN3c103hip19getCurrentHIPStreamEa",
        "compiler",
    )


@fault
def sanitizer_in_child(r):
    r.say(
        "=" * 65,
        "==<pid>==ERROR: AddressSanitizer: stack-buffer-overflow on address <address> at pc"
        " <address> bp <address> sp <address>",
        f"READ of size 8 at <address> thread T{r.pick(0, 3, 12)}",
        "    #0 <address> in rocfft_plan_description_t::init_defaults(unsigned long)"
        " <src>/rocfft/library/src/plan.cpp:212:9",
        "    #1 <address> in rocfft_plan_create <src>/rocfft/library/src/plan.cpp:3140:5",
        "SUMMARY: AddressSanitizer: stack-buffer-overflow <src>/rocfft/library/src/plan.cpp:212:9"
        " in rocfft_plan_description_t::init_defaults(unsigned long)",
        "==<pid>==ABORTING",
    )
    message = "Command '['<rocm>/bin/rocfft-bench', '--length', '<size>']' returned non-zero exit"
    r.fail("subprocess.CalledProcessError", message + " status 1.", "none")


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


@fault
def hip_invalid_device_ordinal(r):
    r.hip_error("invalid device ordinal", "hipErrorInvalidDevice")


@fault
def hip_capture_invalidated(r):
    r.hip_error(
        "operation failed due to a previous error during capture",
        "hipErrorStreamCaptureInvalidated",
    )


@fault
def memory_fault_in_ck_kernel(r):
    before = r.pick("attn_fwd", "__amd_rocclr_copyBuffer", "Cijk_Ailk_Bljk_SB_MT64x64x16_SN")
    kernel = "void ck_tile::kentry<256, 2, ck_tile::FmhaBwdDQDKDVKernel<ck_tile::bf16_t>>(Kargs)"
    for name in (before, kernel):
        r.say(
            ":3:hip_module.cpp           <hip>\x1b[32m hipLaunchKernel ( <address>, {<n>,1,1},"
            " {256,1,1}, <address>, 0, stream:<address> ) \x1b[0m",
            f":3:rocvirtual.cpp           <hip>ShaderName : {name}",
            ":3:hip_module.cpp           <hip>hipLaunchKernel: Returned hipSuccess : ",
        )
    r.say(
        "Memory access fault by GPU node-<n> (Agent handle: <address>) on address <address>."
        " Reason: Write access to a read-only page."
    )
    r.say(*r.pick((), ("GPU core dump created: gpucore.<pid>",), ("GPU core dump failed",)))
    r.abort()


@fault
def memory_fault_in_index_add_kernel(r):
    r.say(
        ":0:rocdevice.cpp            <hip>Memory Fault Error [host: <host>, GPU index: <rank>,"
        " faulting addr: <address>, kernel: void at::native::indexFuncLargeIndex<float, long,"
        " unsigned int, 2, 2, -2, true>(at::cuda::detail::TensorInfo<float, unsigned int>, int)]"
    )
    r.hip_error("an illegal memory access was encountered", "hipErrorIllegalAddress")


@fault
def queue_out_of_resources(r):
    r.say(
        ":0:rocdevice.cpp            <hip>Callback: Queue <address> Aborting with error :"
        " HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime failed to allocate the necessary"
        f" resources. Code: 0x1008 Available Free mem : {r.pick(0, '<n>', '<line>')} MB"
    )
    r.abort()


@fault
def no_code_object(r):
    r.say(
        r.pick("", "<src>/clr/hipamd/src/hip_code_object.cpp:<line>: ")
        + '"hipErrorNoBinaryForGpu: Unable to find code object for all current devices!"'
    )
    r.abort()


@fault
def loss_kernel_assertion(r):
    for _ in range(r.pick(2, 1, 12)):
        r.say(
            "<src>/aten/src/ATen/native/hip/Loss.hip:<line>: nll_loss_forward_reduce_cuda_kernel_2d"
            ": Device-side assertion `t >= 0 && t < n_classes' failed."
        )
    r.hip_error("device-side assert triggered", "hipErrorAssert")


@fault
def triton_pipeline_pass_fails(r):
    file = r.fill(r.pick("<site>/attention/int8_blocks.py", "/tmp/torchinductor_<temp>/c<temp>.py"))
    r.say(
        f"{file}:<n>:26: error: 'tt.load' op operation destroyed but still has uses",
        f"        {r.pick('scale = tl.load(scale_ptr)', 'tmp<n> = tl.load(in_ptr0 + x0)')}",
        "                ^",
        f"{file}:<n>:55: note: called from",
        f"{file}:<n>:0: {PIPELINE}",
        f"{file}:<n>:0: note: Pipeline failed while executing [`TritonAMDGPUPipeline` on"
        " 'builtin.module' operation]: reproducer generated at `std::errs`",
    )
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_matmul_pass_fails(r):
    r.say("#blocked = #ttg.blocked<{sizePerThread = [1, 8], order = [1, 0]}>", "module {")
    for _ in range(r.pick(3, 150, 40)):
        r.say("    %<n> = arith.addi %<n>, %<n> : tensor<<dims>xi32, #blocked>")
    r.say(
        "}",
        '{-# external_resources: { mlir_reproducer: { pipeline: "builtin.module(tritongpu-coalesce,'
        ' tritongpu-remove-layout-conversions, tritonamdgpu-accelerate-matmul)" } } #-}',
        f"<site>/kernels/<op>.py:<n>:0: {PIPELINE}",
        "<site>/kernels/<op>.py:<n>:0: note: Pipeline failed while executing"
        " [`TritonAMDGPUAccelerateMatmul` on 'builtin.module' operation]: reproducer generated at"
        " `std::errs`",
    )
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_lacks_float8_type(r):
    source = r.pick(
        "    xmask = xindex < xnumel\n    tmp<n> = tmp0.to(tl.float8e4b15)",
        "    y = tl.clamp(x / scale, low, high)\n    tl.store(out + offsets, y.to(OUT_TYPE))",
        "    acc = tl.dot(a.to(tl.float8e4b15), b, acc)",
    )
    r.fail(
        "triton.compiler.errors.CompilationError",
        f'at <n>:<rank>:\n{source}\n           ^\nValueError("type fp8e4b15 not supported in this'
        " architecture. The supported fp8 dtypes are ('fp8e4b8', 'fp8e5', 'fp8e5b16')\")",
        "compiler",
    )


@fault
def llvm_cannot_select_node(r):
    r.say(
        "LLVM ERROR: Cannot select: <address>: v2bf16 = fcanonicalize <address>, c<temp>.py:<n>:12",
        "  <address>: v2bf16,ch = CopyFromReg <address>, Register:v2bf16 %<n>",
        "In function: triton_poi_fused_clamp_<rank>",
    )
    r.abort(("triton/backends/amd/compiler.py", "make_amdgcn"))


@fault
def miopen_assembly_does_not_build(r):
    for _ in range(r.pick(2, 4, 1)):
        r.say(
            "<inline asm>:<n>:20: error: not a valid operand.",
            "v_add_f32 v<n> v<n> v<n> row_bcast:15 row_mask:0xa",
            "                   ^",
        )
    r.say(
        "MIOpen(HIP): Error [BuildOcl] comgr status = ERROR (1)",
        "MIOpen(HIP): Warning [BuildOcl] error: cannot compile inline asm",
        f"{r.pick(2, 4, 1)} errors generated.",
        f"MIOpen Error: {r.pick('<host>:', '')}<src>/miopen/src/hipoc/hipoc_program.cpp:<line>:"
        " Code object build failed. Source: MIOpenBatchNormBwdSpatial.cl",
    )
    r.fail("RuntimeError", "miopenStatusUnknownError")


@fault
def miopen_cannot_load_module(r):
    r.say(
        f"MIOpen Error: {r.pick('', '<host>:')}<src>/miopen/src/hipoc/hipoc_program.cpp:<line>:"
        " Failed creating module from file /tmp/miopen-interim-hsaco-<hash>/file shared object"
        " initialization failed"
    )
    r.fail("RuntimeError", "miopenStatusUnknownError")


@fault
def rccl_retries_exceeded(r):
    infiniband_error(r, 12, 129)


@fault
def rccl_protection_error(r):
    infiniband_error(r, 4, 81)


@fault
def rccl_duplicate_gpu(r):
    bus = r.pick("c000", "2f000", "85000", "e5000", "1b000")
    other = (int(r.values["rank"]) + 1) % 8
    warning = f"Duplicate GPU detected : rank <rank> and rank {other} both on CUDA device {bus}"
    r.say(f"<rccl>init.cc:<line> NCCL WARN {warning}")
    summary = "invalid usage (run with NCCL_DEBUG=WARN for details)"
    rccl_error(r, summary, "ncclInvalidUsage: This usually reflects invalid usage.", warning)


@fault
def rocblas_lacks_float16_solution(r):
    no_tensile_solution(r, "f16_r", "f16_r")


@fault
def rocblas_lacks_int8_solution(r):
    no_tensile_solution(r, "i8_r", "i32_r")


@fault
def xla_triangular_solve_fails(r):
    prefix = r.pick("E<day> <time>   <pid> ", "<date> <time>: E external/xla/xla/stream_executor/")
    text = "INTERNAL: Unable to launch triangular solve"
    r.say(
        f"{prefix}rocm_blas.cc:<line>] rocblas_strsm failed with: rocblas_status_memory_error",
        f"{prefix}pjrt_stream_executor_client.cc:<line>] Execution of replica <rank> failed:"
        f" {text}",
    )
    r.fail(r.pick("jax.errors.JaxRuntimeError", "jaxlib._jax.XlaRuntimeError"), text, "none")


@fault
def xla_graph_launch_invalid_value(r):
    r.fail(
        r.pick("jaxlib.xla_extension.XlaRuntimeError", "jax.errors.JaxRuntimeError"),
        "INTERNAL: Failed to launch HIP graph: HIP_ERROR_InvalidValue"
        + r.pick(
            "",
            "",
            ": while running replica <rank> and partition 0 of a replicated"
            " computation (other replicas may have failed as well).",
        ),
        "none",
    )


@fault
def extension_header_missing(r):
    name = r.fill("ext_<hash>")
    r.fail(
        "RuntimeError",
        f"Error building extension '{name}': [1/{r.pick(2, 3)}] <rocm>/bin/hipcc -DWITH_HIP"
        f" -DTORCH_EXTENSION_NAME={name} -isystem <site>/torch/include -c hip.hip -o hip.cuda.o\n"
        "FAILED: hip.cuda.o\nIn file included from /tmp/torch_extensions/<temp>/hip.hip:<n>:\n"
        "<site>/torch/include/ATen/hip/HIPContextLight.h:7:10: fatal error:"
        " 'hipsparse/hipsparse.h' file not found\n    7 | #include <hipsparse/hipsparse.h>\n"
        "1 error generated when compiling for <arch>.\nninja: build stopped: subcommand failed.\n",
    )


@fault
def engine_child_lacks_memory(r):
    prefix = r.fill(r.pick("(EngineCore_DP<rank> pid=<pid>) ", "ERROR <day> <time> [core.py:<n>] "))
    lines = (
        "EngineCore failed to start.",
        "Traceback (most recent call last):",
        '  File "<site>/vllm/v1/worker/gpu_worker.py", line <line>, in init_device',
        "    raise ValueError(",
        "ValueError: Free memory on device (<float>/191.98 GiB) on startup is less than desired GPU"
        f" memory utilization ({r.pick('0.9, 172.78', '0.95, 182.38')} GiB).",
    )
    r.say(*(prefix + line for line in lines))
    text = "Engine core initialization failed. See root cause above. Failed core proc(s): {}"
    r.fail("RuntimeError", text, "none")


@fault
def engine_child_lacks_operator(r):
    prefix = r.fill(r.pick("(EngineCore_DP<rank> pid=<pid>) ", "ERROR <day> <time> [core.py:<n>] "))
    lines = (
        "EngineCore failed to start.",
        "Traceback (most recent call last):",
        '  File "<site>/torch/_ops.py", line <line>, in __getattr__',
        "    raise AttributeError(",
        "AttributeError: '_OpNamespace' '_rocm_C' object has no attribute 'paged_attention'",
    )
    r.say(*(prefix + line for line in lines))
    text = "Engine core initialization failed. See root cause above. Failed core proc(s): {}"
    r.fail("RuntimeError", text, "none")


@fault
def segfault_in_graph_replay(r):
    outer = r.pick(
        ("torch/_inductor/cudagraph_trees.py", "run_graph"),
        ("torch/cuda/graphs.py", "forward"),
        ("vllm/compilation/cuda_graph.py", "__call__"),
    )
    r.segfault(outer, ("torch/cuda/graphs.py", "replay"))
