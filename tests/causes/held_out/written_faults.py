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
