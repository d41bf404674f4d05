"""Faults for replay.py, modelled on what public reports show the tools to print."""

from replay import fault

SYSTEM_ERROR = (
    "unhandled system error (run with NCCL_DEBUG=INFO for details)",
    "ncclSystemError: A system call or an external library failed.",
)
INTERNAL_ERROR = (
    "internal error - please report this issue to the NCCL developers",
    "ncclInternalError: Internal check failed.",
)


def rccl_warns_and_fails(r, file, warning, error):
    warning = r.fill(warning)
    r.say("", f"<rccl>{file}:<line> NCCL WARN {warning}")
    for caller in ("transport.cc", "init.cc", "group.cc")[: r.pick(0, 3, 2)]:
        r.say(f"<host>:<pid>:<pid> [<rank>] NCCL INFO <src>/rccl/hipify/src/{caller}:<line> -> 2")
    r.fail(
        "torch.distributed.DistBackendError",
        f"NCCL error in: <src>/torch/csrc/distributed/c10d/NCCLUtils.cpp:<line>, {error[0]}, NCCL"
        f" version {r.pick('2.25.1', '2.27.7')}\n{error[1]}\nLast error:\n"
        + r.pick(warning, warning, "", warning, warning),
        "ranks",
    )


def miopen_fails(r, file, text, status):
    r.say(f"MIOpen Error: {r.pick('<host>:', '', '<host>:')}<src>/miopen/src/{file}:<line>: {text}")
    r.fail("RuntimeError", f"miopenStatus{status}")


def xla_fails(r, text):
    text = r.fill(text)
    if r.pick(True, True, False):
        place = "E<day> <time>   <pid> pjrt_stream_executor_client.cc:<line>]"
        r.say(f"{place} Execution of replica 0 failed: {text}")
    r.fail(r.pick("jax.errors.JaxRuntimeError", "jaxlib._jax.XlaRuntimeError"), text, "none")


def engine_logs(r, file, function, error):
    """A process of vLLM logs an exception, which its parent does not get."""
    process = r.pick(
        "(EngineCore pid=<pid>)", "(Worker_TP<rank> pid=<pid>)", "(VllmWorker pid=<pid>)"
    )
    prefix = r.fill(f"{process} ERROR <date> <time> [multiproc_executor.py:<line>] ")
    lines = (
        "Traceback (most recent call last):",
        '  File "<site>/vllm/v1/executor/multiproc_executor.py", line <line>, in worker_busy_loop',
        "    output = func(*args, **kwargs)",
        f'  File "<site>/{file}", line <line>, in {function}',
        "    return self._op(*args, **kwargs)",
        error,
    )
    r.say("INFO <date> <time> [model_runner.py:<line>] Model loading took <float> GiB")
    r.say(*(prefix + line for line in lines))


def engine_does_not_start(r):
    processes = r.pick("{}", "{'EngineCore_DP0': 1}", "{}")
    text = "Engine core initialization failed. See root cause above. Failed core proc(s): "
    r.fail("RuntimeError", text + processes, "none")


def triton_does_not_compile(r, sources, error):
    text = f"at <n>:<rank>:\n{r.pick(*sources)}\n{' ' * r.pick(4, 11, 20)}^\n{error}"
    r.fail("triton.compiler.errors.CompilationError", text, "compiler")


@fault
def hip_uncorrectable_ecc(r):
    r.hip_error("uncorrectable ECC error encountered", "hipErrorECCNotCorrectable")


@fault
def hip_invalid_handle(r):
    r.hip_error("invalid resource handle", "hipErrorInvalidHandle")


@fault
def hip_kernel_image_invalid(r):
    r.hip_error("device kernel image is invalid", "hipErrorInvalidImage")


@fault
def no_gpu_is_visible(r):
    r.say(
        *r.pick((), ("<site>/torch/cuda/__init__.py:<line>: UserWarning: Can't initialize amdsmi",))
    )
    r.fail("RuntimeError", "No HIP GPUs are available")


@fault
def memory_fault_in_sparse_kernel(r):
    before = r.pick(
        "__amd_rocclr_fillBufferAligned", "void rocprim::detail::scan_kernel<int>(int*)"
    )
    kernel = (
        f"void rocsparse::csrmvn_general_kernel<256u, {r.pick(8, 32, 64)}u, int, int,"
        f" {r.pick('float', 'double')}>(bool, int, int const*)"
    )
    for name in (before, kernel):
        r.say(
            f":3:rocvirtual.cpp           <hip>ShaderName : {name}",
            ":3:hip_module.cpp           <hip>hipLaunchKernel: Returned hipSuccess : ",
        )
    r.say(
        "Memory access fault by GPU node-<n> (Agent handle: <address>) on address <address>."
        f" Reason: {r.pick('Unknown', 'Page not present or supervisor privilege', 'Unknown')}."
    )
    r.abort()


@fault
def memory_fault_in_expert_kernel(r):
    r.say(
        "[aiter] import [module_moe_sorting] under <site>/aiter/jit/module_moe_sorting.so",
        ":0:rocdevice.cpp            <hip>Memory Fault Error [host: <host>, GPU index: <rank>,"
        " faulting addr: <address>, kernel: fused_moe_kernel]",
    )
    r.hip_error("an illegal memory access was encountered", "hipErrorIllegalAddress")


@fault
def memory_fault_in_winograd_kernel(r):
    r.say(
        ":0:rocdevice.cpp            <hip>Memory Fault Error [host: <host>, GPU index: <rank>,"
        " faulting addr: <address>, kernel: miopenSp3AsmConv_v30_3_1_gfx9_fp32_f2x3_stride1]"
    )
    r.hip_error("an illegal memory access was encountered", "hipErrorIllegalAddress")


@fault
def queue_invalid_isa(r):
    r.say(
        r.pick("", "", "warming up: ")
        + ":0:rocdevice.cpp            <hip>Callback: Queue <address> aborting with error :"
        " HSA_STATUS_ERROR_INVALID_ISA: The instruction set architecture is invalid. code: 0x100f"
    )
    r.abort()


@fault
def queue_packet_malformed(r):
    r.say(
        ":0:rocdevice.cpp            <hip>Callback: Queue <address> aborting with error :"
        " HSA_STATUS_ERROR_INVALID_PACKET_FORMAT: The AQL packet is malformed. code: 0x1009"
    )
    r.abort()


@fault
def runtime_lacks_symbol(r):
    r.say(
        ":0:hip_global.cpp           <hip>Cannot find Symbol with name:"
        " _ZN2at6native22segmented_radix_sortIfEEvPKT_PS2_l"
    )
    r.abort(
        r.pick(
            ("torch/_tensor.py", "sort"),
            ("torch/_ops.py", "__call__"),
            ("torch/functional.py", "_unique_impl"),
        )
    )


@fault
def sampling_kernel_assertion(r):
    for _ in range(r.pick(1, 3, 1, 16)):
        r.say(
            "<src>/aten/src/ATen/native/hip/MultinomialKernel.hip:<line>: sampleMultinomialOnce:"
            " Device-side assertion `!at::_isnan(val)' failed."
        )
    r.hip_error("device-side assert triggered", "hipErrorAssert")


@fault
def host_heap_corrupted(r):
    r.say("corrupted double-linked list")
    r.abort()


@fault
def segfault_in_profiler(r):
    outer = r.pick(
        ("torch/profiler/profiler.py", "stop_trace"),
        ("torch/profiler/profiler.py", "step"),
        ("torch/_inductor/utils.py", "do_bench_using_profiling"),
    )
    r.segfault(outer, ("torch/autograd/profiler.py", "__exit__"))


@fault
def segfault_in_device_query(r):
    outer = r.pick(
        ("vllm/platforms/rocm.py", "get_device_name"),
        ("torch/cuda/__init__.py", "_raw_device_count_amdsmi"),
    )
    r.segfault(outer, ("amdsmi/amdsmi_interface.py", "amdsmi_init"))


@fault
def llvm_option_registered_twice(r):
    r.say(
        ": CommandLine Error: Option 'amdgpu-dump-hsa-metadata' registered more than once!",
        "LLVM ERROR: inconsistency in registered CommandLine options",
    )
    r.abort(
        r.pick(
            ("triton/backends/__init__.py", "_discover_backends"),
            ("torch/utils/_triton.py", "has_triton_package"),
        )
    )


@fault
def llvm_register_assertion(r):
    program = r.pick("python", "python3", "pt_main_thread")
    r.say(
        f"{program}: <src>/llvm/lib/CodeGen/VirtRegMap.cpp:646:"
        ' void VirtRegRewriter::rewrite(): Assertion `PhysReg.isValid() && "Invalid SubReg for'
        " physical register\"' failed."
    )
    r.abort(
        ("triton/compiler/compiler.py", "compile"),
        ("triton/backends/amd/compiler.py", "make_amdgcn"),
    )


@fault
def triton_link_has_no_target(r):
    r.fail(
        "RuntimeError",
        "LLD failed to link hsaco source /tmp/tmp<temp> into object file /tmp/tmp<temp> because"
        " ld.lld: error: target emulation unknown: -m or at least one .o file required",
        "compiler",
    )


@fault
def triton_link_lacks_device_function(r):
    r.fail(
        "RuntimeError",
        "LLD failed to link hsaco source /tmp/tmp<temp> into object file /tmp/tmp<temp> because"
        " ld.lld: error: undefined hidden symbol: __ocml_erfinv_f32\n>>> referenced by"
        f" /tmp/tmp<temp>:({r.pick('triton_poi_fused_erfinv_<rank>', 'truncated_normal_kernel')})",
        "compiler",
    )


@fault
def triton_target_unsupported(r):
    file = r.fill(
        r.pick(
            "<site>/vllm/attention/ops/prefix_prefill.py",
            "/tmp/torchinductor_<temp>/c<temp>.py",
            "<src>/kernels/<op>.py",
        )
    )
    place = r.pick(f'loc("{file}":<n>:0)', f"{file}:<n>:0")
    r.say(f"{place}: error: unsupported target: 'gfx906'")
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_pingpong_pass_fails(r):
    place = r.fill(
        r.pick("<site>/aiter/ops/triton/gemm.py", "/tmp/torchinductor_<temp>/c<temp>.py")
    )
    r.say(
        f"{place}:<n>:<rank>: error: operand #{r.pick(0, 1)} does not dominate this use",
        r.pick(
            "        acc += tl.dot(a, b)", "        acc = tl.dot(q, k, acc)", "    b = tl.load(B)"
        ),
        f"{place}:<n>:0: error: Failures have been detected while processing an MLIR pass pipeline",
        f"{place}:<n>:0: note: Pipeline failed while executing [`TritonAMDGPUBlockPingpong` on"
        " 'builtin.module' operation]: reproducer generated at `std::errs`",
    )
    r.fail("RuntimeError", "PassManager::run failed", "compiler")


@fault
def triton_lacks_library_function(r):
    sources = (
        "    tmp0 = tl.load(in_ptr0 + x0, xmask)\n    tmp<n> = libdevice.fast_tanhf(tmp0)",
        "    if SOFTCAP > 0:\n        qk = SOFTCAP * libdevice.fast_tanhf(qk / SOFTCAP)",
        "def gelu(x):\n    return 0.5 * x * (1 + libdevice.fast_tanhf(inner(x)))",
    )
    error = "module 'triton.language.extra.libdevice' has no attribute 'fast_tanhf'"
    triton_does_not_compile(r, sources, f'AttributeError("{error}")')


@fault
def triton_rejects_precision(r):
    sources = (
        '        acc += tl.dot(a, b, input_precision="tf32x3")',
        "    k = tl.load(k_ptrs)\n    qk = tl.dot(q, k, input_precision=PRECISION)",
    )
    triton_does_not_compile(r, sources, "input_precision must be one of ('ieee',). Got tf32x3")


@fault
def triton_cache_entry_truncated(r):
    column = r.value("line")
    text = f"Unterminated string starting at: line 1 column {column} (char {column - 1})"
    r.fail("json.decoder.JSONDecodeError", text, "compiler")


@fault
def miopen_has_no_invoker(r):
    direction = r.pick("forward", "backward", "forward")
    text = f"No invoker was registered for convolution {direction}. Was find executed?"
    miopen_fails(r, "ocl/convolutionocl.cpp", text, "UnknownError")


@fault
def miopen_workspace_not_allocated(r):
    text = "Memory not available to allocate buffer: <bytes>"
    miopen_fails(r, "hip/handlehip.cpp", text, "UnknownError")


@fault
def miopen_rejects_strides(r):
    miopen_fails(r, "tensor.cpp", "Strides must be > 0", "BadParm")


@fault
def miopen_cache_is_read_only(r):
    folder = r.pick("/home/ci<n>", "/scratch/job<pid>", "")
    r.say(
        "terminate called after throwing an instance of"
        " 'std::filesystem::__cxx11::filesystem_error'",
        "  what():  filesystem error: cannot create directories: Read-only file system"
        f" [{folder}/.cache/miopen/3.{r.pick(3, 4)}.0.<hash>]",
    )
    r.abort(
        r.pick(
            ("torch/nn/modules/conv.py", "_conv_forward"), ("torch/nn/functional.py", "batch_norm")
        )
    )


@fault
def rccl_cannot_register_memory(r):
    call = r.pick("ibv_reg_mr", "ibv_reg_mr_iova2")
    warning = f"Call to {call} failed with error Cannot allocate memory"
    rccl_warns_and_fails(r, "misc/ibvwrap.cc", warning, SYSTEM_ERROR)


@fault
def rccl_peer_unreachable(r):
    warning = "socketStartConnect: Connect to 198.51.100.<n><3<line>> failed : No route to host"
    rccl_warns_and_fails(r, "misc/socket.cc", warning, SYSTEM_ERROR)


@fault
def rccl_finds_no_interface(r):
    rccl_warns_and_fails(r, "bootstrap.cc", "Bootstrap : no socket interface found", INTERNAL_ERROR)


@fault
def rccl_ring_is_broken(r):
    warning = f"Error : ring {r.pick(0, 3, 12)} does not loop back to start (<n> != <rank>)"
    rccl_warns_and_fails(r, "graph/rings.cc", warning, INTERNAL_ERROR)


@fault
def store_misses_clients(r):
    joined = r.pick("1/2", "7/8", "3/4", "5/8")
    seconds = r.pick(301, 601, 61)
    text = f"Timed out after {seconds} seconds waiting for clients. {joined} clients joined."
    r.fail("torch.distributed.DistStoreError", text, "ranks")


@fault
def hipblas_handle_not_allocated(r):
    text = "<api> error: HIPBLAS_STATUS_ALLOC_FAILED when calling `hipblasCreate(handle)`"
    r.fail("RuntimeError", text)


@fault
def hipsolver_eigenvalues_fail(r):
    letter = r.pick("S", "D", "S")
    r.fail(
        "RuntimeError",
        f"hipsolver error: HIPSOLVER_STATUS_INTERNAL_ERROR, when calling `hipsolverDn{letter}syevd("
        " handle, jobz, uplo, n, A, lda, W, work, lwork, info)`",
    )


@fault
def tensile_code_object_unloadable(r):
    kinds = r.pick("HH_HH_HA_Bias", "BB_BB_HA_Bias", "SS_SS_HA_Bias")
    r.say(
        f"hipModuleLoad failed: <rocm>/lib/hipblaslt/library/TensileLibrary_{kinds}_<arch>.co",
        " error: file not found",
    )
    r.fail(
        "RuntimeError",
        "<api> error: HIPBLAS_STATUS_EXECUTION_FAILED when calling hipblasLtMatmul with"
        f" transpose_mat1 {r.pick(1, 0)} transpose_mat2 0 m <size> n <size> k <size>",
    )


@fault
def attention_head_too_large(r):
    r.fail(
        "RuntimeError",
        f"CK only supports head dimension at most 256, got {r.pick(288, 512, 576, 320)} for a query"
        " of shape [<shape>]",
    )


@fault
def xla_sparse_product_unsupported(r):
    xla_fails(
        r,
        "INTERNAL: jaxlib/gpu/sparse_kernels.cc:<line>: operation gpusparseSpMV(handle, op, &alpha,"
        " matrix, x, &beta, y, type, algorithm, buffer) failed: hipSparse not supported error.",
    )


@fault
def xla_dnn_does_not_start(r):
    for _ in range(r.pick(1, 2, 5)):
        r.say(
            "E<day> <time> <pid> rocm_dnn.cc:<line>] could not create miopen handle:"
            " miopenStatusNotInitialized"
        )
    text = "FAILED_PRECONDITION: DNN library initialization failed. Look at the errors above."
    r.fail("jax.errors.JaxRuntimeError", text, "none")


@fault
def xla_autotuner_has_no_candidate(r):
    kind = r.pick("bf16", "f16", "f32")
    operands = r.pick("%p0, %p1", "%bitcast.<n>, %Arg_1.<rank>", "%transpose.<n>, %param.<n>")
    xla_fails(
        r,
        f"INTERNAL: Autotuning failed for HLO: %gemm_fusion_dot.<n> = {kind}[<size>,<size>]{{1,0}}"
        f" fusion({operands}),"
        " kind=kCustom with error: NOT_FOUND: No valid config found!",
    )


@fault
def engine_child_has_no_gemm_instance(r):
    error = "RuntimeError: this instance of device_gemm does not support this GEMM problem"
    engine_logs(r, "aiter/fused_moe.py", "fused_moe_2stages", error)
    engine_does_not_start(r)


@fault
def engine_child_cannot_build_module(r):
    error = "ModuleNotFoundError: No module named 'aiter.jit.module_rmsnorm'"
    r.say("[aiter] start build [module_rmsnorm] under <site>/aiter/jit/build/module_rmsnorm")
    engine_logs(r, "aiter/jit/core.py", "get_module", error)
    engine_does_not_start(r)


@fault
def engine_dies_on_block_size(r):
    error = f"RuntimeError: Unsupported block size: {r.pick(8, 64, 128, 544)}"
    engine_logs(r, "vllm/_custom_ops.py", "paged_attention_rocm", error)
    text = "EngineCore encountered an issue. See stack trace (above) for the root cause."
    r.fail("vllm.v1.engine.exceptions.EngineDeadError", text, "none")


@fault
def benchmark_lacks_shared_library(r):
    r.say(
        "<rocm>/bin/hipblaslt-bench: error while loading shared libraries: libomp.so: cannot open"
        " shared object file: No such file or directory"
    )
    text = "Command '['<rocm>/bin/hipblaslt-bench', '-m', '<size>', '-k', '<size>']' returned"
    r.fail("subprocess.CalledProcessError", f"{text} non-zero exit status 127.", "none")
