"""The planted faults with their true answers, and the runs that have them."""

from dataclasses import dataclass, field

MEMORY_FAULT = "Memory access fault"
FIRST_GEMM = "./rocblas-bench -f gemm -r f32_r --transposeA N --transposeB N -m 64 -n 64 -k 64"
LAST_GEMM = (
    "./rocblas-bench -f gemm_ex --transposeA T --transposeB N -m 4097 -n 128 -k 768 --alpha 1"
    " --a_type bf16_r --lda 768 --b_type bf16_r --ldb 768 --beta 0 --compute_type f32_r"
)


@dataclass
class Fault:
    name: str
    kind: str
    # Python, with the names of library.py and `culprits_run`; or a body of planted_test.cc.
    body: str
    # What it prints, or the name of the signal if it prints nothing.
    text: str
    # Fields of the explanation. `kernel` is a key of library.KERNELS. `reproduces`, `culprits`,
    # `tests` and `node` follow from the rest of the fault, and `sample` from the seed.
    answer: dict = field(default_factory=dict)
    culprits: int = 0  # how many other tests must run before it
    tests: int = 1  # how many have it
    rate: float = 1  # how often it fails after its first time; the body makes the draws
    form: str = "plain"  # or "dtypes", "inductor" or "opinfo": see suites.py
    hangs: bool = False

    @property
    def always_fails_alone(self):
        return self.rate == 1 and not self.culprits


@dataclass
class Run:
    name: str
    faults: list
    suite: str = "pytest"  # or "gtest" or "pytorch"
    hip: int = 5
    gpus: int = 1
    probes: bool = False  # whether the health checks use HIP
    flags: tuple = ()
    settings: str = ""  # what the policy adds


def kernel_run(name, body, answer, text=MEMORY_FAULT, kind="kernel", fault=(), **run):
    """Memory faults that name no kernel are all one cause, so each has a run of its own."""
    return Run(name, [Fault(name, kind, body, text, answer, **dict(fault))], **run)


def raises(name, kind, condition, text, answer=(), **fault):
    body = f"if {condition}: raise RuntimeError({text!r})"
    return Fault(name, kind, body, text, dict(answer), **fault)


def relu_bug(name, text):
    answer = dict(backend="inductor", subsystem="lowerings")
    return Fault(f"relu_{name}", "inductor", name, text, answer, form="inductor")


KERNEL_RUNS = [
    kernel_run("hip5_tensile", "compute('gemm', 'fault')", dict(kernel="gemm", owner="Tensile")),
    kernel_run(
        "hip5_mangled", "compute('spmv', 'fault')", dict(kernel="spmv", owner="rocSPARSE"), gpus=2
    ),
    kernel_run(
        "hip6_triton",
        "compute('pointwise', 'fault')",
        dict(kernel="pointwise", owner="Inductor"),
        hip=6,
        probes=True,
    ),
    kernel_run(
        "hip6_mangled",
        "compute('xdl', 'fault')",
        dict(kernel="xdl", owner="Composable Kernel"),
        fault=dict(tests=3),
        hip=6,
    ),
    kernel_run(
        "hip7_demangled", "compute('index', 'fault')", dict(kernel="index", owner="ATen"), hip=7
    ),
    kernel_run(
        "hip7_cured",
        "compute('attention', 'pass' if has('HSA_NO_SCRATCH_RECLAIM', '1') else 'fault')",
        dict(kernel="attention", owner="AOTriton", helps=["no_scratch_reclaim"]),
        hip=7,
    ),
    kernel_run(
        "hang",
        "compute('collective', 'hang')",
        dict(kernel="collective", owner="RCCL"),
        text="timed out",
        fault=dict(hangs=True),
        hip=6,
        gpus=2,
        flags=("--per-test-timeout", "4", "--retry-attempts", "0"),
    ),
    kernel_run(
        "long_log",
        "[compute('gemm') for _ in range(800)]; compute('norm', 'fault')",
        dict(kernel="norm", owner="MIOpen"),
        hip=6,
    ),
    kernel_run(
        "failed_malloc",
        "compute('gemm'); compute('pointwise', 'pass' if allocate(1 << 46) else 'fault')",
        dict(failed_call="hipMalloc: Returned hipErrorOutOfMemory"),
        hip=6,
    ),
    kernel_run(
        "after_not_ready",
        "poll_a_busy_stream(); compute('norm', 'fault')",
        dict(kernel="norm", owner="MIOpen"),
        hip=6,
    ),
    kernel_run(
        "race",
        "compute('spmv', 'pass' if is_serialised() else 'fault')",
        dict(hidden_by_serialising=True),
    ),
    kernel_run(
        "rocblas_call",
        f"log_call({FIRST_GEMM!r}); compute('small_gemm'); "
        f"log_call({LAST_GEMM!r}); compute('gemm', 'fault')",
        dict(kernel="gemm", owner="Tensile", library_call=LAST_GEMM),
        hip=7,
    ),
    kernel_run(
        "random_kernel",
        "compute('index', 'fault' if chance('kernel', 0.5) else 'pass')",
        dict(kernel="index", owner="ATen"),
        fault=dict(rate=0.5),
    ),
    kernel_run(
        "host_crash",
        "compute('gemm'); ctypes.string_at(0)",
        {},
        text="SIGSEGV",
        kind="no cure",
        hip=6,
    ),
]

ORDER = [
    raises("after_one", "order", "culprits_run", "the default stream is capturing", culprits=1),
    raises("after_two", "order", "len(culprits_run) == 2", "the pool is corrupt", culprits=2),
    raises(
        "after_one_at_random",
        "order",
        "culprits_run and chance('order', 0.5)",
        "the workspace was freed",
        culprits=1,
        rate=0.5,
    ),
]

RANDOM = [
    raises("half", "random", "chance('half', 0.5)", "the atomic sum differs", rate=0.5),
    raises("quarter", "random", "chance('quarter', 0.25)", "the event is not recorded", rate=0.25),
    raises("once", "random", "chance('once', 0)", "the lock file was stale", rate=0),
    raises(
        "cured_at_random",
        "cure",
        "not has('HSA_DISABLE_FRAGMENT_ALLOCATOR', '1') and chance('cured', 0.5)",
        "a neighbouring block was overwritten",
        dict(helps=["no_fragment_allocator"]),
        rate=0.5,
    ),
]

SETTINGS = [
    raises(
        "cured_by_one",
        "cure",
        "not has('HSA_ENABLE_SDMA', '0')",
        "the copy is incomplete",
        dict(helps=["no_sdma"]),
        tests=4,
    ),
    raises(
        "cured_by_either",
        "cure",
        "not (has('PYTORCH_NO_HIP_MEMORY_CACHING', '1') or has('HIP_FORCE_DEV_KERNARG', '0'))",
        "the arguments are stale",
        dict(helps=["no_caching", "host_kernarg"]),
    ),
    raises(
        "cured_by_policy",
        "cure",
        "not has('MIOPEN_DEBUG_CONV_WINOGRAD', '0')",
        "the convolution is wrong at its border",
        dict(helps=["no_winograd"]),
    ),
    Fault(
        "setting_skips",
        "no cure",
        "if has('HSA_XNACK', '1'): pytest.skip('not with XNACK')\n"
        "raise RuntimeError('the page was not migrated')",
        "the page was not migrated",
    ),
    Fault(
        "setting_changes_it",
        "no cure",
        "if has('DISABLE_LLVM_OPT', '1'): raise MemoryError('out of registers')\n"
        "raise RuntimeError('the loop was unrolled wrongly')",
        "the loop was unrolled wrongly",
    ),
    Fault(
        "one_skips_one_cures",
        "cure",
        "if has('TRITON_HIP_USE_ASYNC_COPY', '0'): pytest.skip('needs asynchronous copies')\n"
        "if not has('AMDGCN_USE_BUFFER_OPS', '0'): raise RuntimeError('the offset overflowed')",
        "the offset overflowed",
        dict(helps=["no_buffer_ops"]),
    ),
    raises("nothing_cures", "no cure", "True", "the operator is not implemented"),
    raises(
        "only_bfloat16",
        "parameters",
        "True",
        "no conversion for this type",
        dict(parameters=["bfloat16"]),
        form="dtypes",
    ),
]

GTEST = [
    Fault("gtest_after_one", "order", "after_one", "the handle is in use", culprits=1),
    Fault("gtest_after_two", "order", "after_two", "the plan cache is full", culprits=2),
    Fault("gtest_half", "random", "random", "the sum is not deterministic", rate=0.5),
    Fault("gtest_cured", "cure", "cured", "events came out of order", dict(helps=["one_hw_queue"])),
    Fault("gtest_setting_skips", "no cure", "skips", "the prefetch was lost"),
    Fault("gtest_crash", "no cure", "crash", "SIGSEGV"),
    Fault(
        "gtest_bfloat16",
        "parameters",
        "bfloat16",
        "no solution was found",
        dict(parameters=["bfloat16"]),
        form="dtypes",
    ),
]

INDUCTOR = [
    relu_bug("accuracy", "Tensor-likes are not close"),
    relu_bug("runtime_error", "unhandled error"),
    relu_bug("compile_error", "C++ compile error"),
]

OPINFO = [
    Fault(
        "sample_raises",
        "opinfo",
        "raise RuntimeError('the stride is not supported')",
        "the stride is not supported",
        form="opinfo",
    ),
    Fault("sample_crashes", "opinfo", "ctypes.string_at(0)", "SIGSEGV", form="opinfo"),
]

RUNS = [
    *KERNEL_RUNS,
    Run("order", ORDER),  # two GPUs could divide a file, and separate a test from its culprits
    Run("random", RANDOM),
    Run(
        "settings", SETTINGS, gpus=2, settings='no_winograd = { MIOPEN_DEBUG_CONV_WINOGRAD = "0" }'
    ),
    Run("gtest", GTEST, suite="gtest"),
    kernel_run(
        "gtest_kernel", "kernel", dict(kernel="spmv", owner="rocSPARSE"), suite="gtest", hip=7
    ),
    kernel_run(
        "gtest_kernel_after_one",
        "kernel_after_one",
        dict(kernel="gemm", owner="Tensile"),
        fault=dict(culprits=1),
        suite="gtest",
        hip=6,
    ),
    Run("pytorch", INDUCTOR + OPINFO, suite="pytorch", gpus=0, flags=("--retry-attempts", "0")),
]
