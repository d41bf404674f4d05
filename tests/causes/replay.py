"""Replays a written fault: prints its lines between harmless ones, then raises, aborts or exits.

A fault is a function of a Replay. In its text, `<name>` stands for a value that varies.
"""

import ctypes
import os
import random
import re

FAULTS = {}

NOISE = (
    "/opt/amdgpu/share/libdrm/amdgpu.ids: No such file or directory",
    "MIOpen(HIP): Warning [IsEnoughWorkspace] [GetSolutionsFallback WTI] Solver <GemmFwdRest>,"
    " workspace required: <bytes>, provided ptr: 0 size: 0",
    "MIOpen(HIP): Warning [SQLiteBase] Missing system database file: <arch>_<n>.kdb"
    " Performance may degrade.",
    '<rccl>init.cc:<line> NCCL WARN Missing "iommu=pt" from kernel command line which can lead to'
    " system instablity or hang!",
    "<rccl>init.cc:<line> NCCL WARN NUMA auto balancing enabled which can lead to variability in"
    " the RCCL performance!",
    "<host>:<pid>:<pid> [<rank>] NCCL INFO NET/Plugin: Could not find: libnccl-net.so.",
    "<site>/torch/nn/modules/linear.py:<line>: UserWarning: Attempting to use hipBLASLt on an"
    " unsupported architecture! Overriding blas backend to hipblas",
    "[W<day> <time> Context.cpp:<line>] Warning: expandable_segments not supported on this"
    " platform (function operator())",
    "W<day> <time> <pid> torch/_inductor/utils.py:<line>] Not enough SMs to use max_autotune_gemm",
    "E<day> <time> <pid> plugin_registry.cc:<line>] Invalid plugin kind specified: DNN",
    "frames [('total', <n>), ('ok', <n>)]",
    "seed <pid>, input <shape>, max error <float> (ok)",
    "warning: xnack 'Off' was requested for a processor that does not support it!",
)

# Where an error that the GPU reports late can surface.
CALLERS = (
    ("torch/cuda/__init__.py", "synchronize"),
    ("torch/testing/_comparison.py", "_compare_regular_values_close"),
    ("torch/_ops.py", "__call__"),
    ("torch/testing/_internal/common_utils.py", "to_cpu"),
    ("torch/autograd/graph.py", "_engine_run_backward"),
    ("torch/nn/modules/module.py", "_call_impl"),
)

HIP_ADVICE = """
<api> kernel errors might be asynchronously reported at some other API call, so the stacktrace \
below might be incorrect.
For debugging consider passing AMD_SERIALIZE_KERNEL=3
Compile with `TORCH_USE_HIP_DSA` to enable device-side assertions.
"""
TO_REPRODUCE = """

To execute this test, run the following from the base repo dir:
    PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=<rank> PYTORCH_TEST_WITH_ROCM=1 python test/test_ops.py \
TestCommonCUDA.test_out_<op>_cuda_<dtype>

This message can be suppressed by setting PYTORCH_PRINT_REPRO_ON_FAILURE=0"""
COMPILER_ADVICE = """

Set TORCHDYNAMO_VERBOSE=1 for the internal stack trace (please do this especially if you're \
reporting a bug to PyTorch). For even more developer context, set TORCH_LOGS="+dynamo"
"""
WRAPPERS = dict(eager=("", "opinfo", "rank", "", "opinfo", "spawn"), none=("",))
WRAPPERS.update(compiler=("", "inductor", "dynamo", "inductor+opinfo", "subprocess", "dynamo+rank"))
WRAPPERS.update(ranks=("rank", "spawn", "", "rank"))


def fault(function):
    FAULTS[function.__name__] = function


def exception(name, message):
    module, _, name = name.rpartition(".")
    return type(name, (RuntimeError,), {"__module__": module or "builtins"})(message)


def described(error):
    return f"{type(error).__module__}.{type(error).__name__}: {error}".replace("builtins.", "", 1)


class Replay:
    def __init__(self, label, number):
        self.random = random.Random(f"{label} {number}")
        self.turn = number + random.Random(label).randrange(60)
        pick, between = self.random.choice, self.random.randrange
        # These are the same throughout one failure.
        self.values = dict(
            host=pick(("node<n>", "gpu-r<n>-<n>", "ci-runner-<hash>", "<hash>", "mi.lab.example")),
            site=pick(("/opt/venv", "/opt/conda/envs/py_3.10", "/home/kim/.venv", "/usr/local"))
            + pick(("/lib/python3.10/site-packages", "/lib/python3.12/site-packages")),
            rocm=pick(("/opt/rocm", "/opt/rocm-6.4.1", "/opt/rocm-7.0.2", "/srv/sdk/rocm")),
            src=pick(("/src", "/build/rocm-libraries/projects", "/var/lib/jenkins/w<n>")),
            api=pick(("HIP", "CUDA")),
            arch="gfx942",
            pid=between(300, 4000000),
            rank=between(8),
        )
        for name, value in self.values.items():
            self.values[name] = self.fill(str(value))
        rccl = ("<host>:<pid>:<pid> [<rank>] ", "[<date> <time>] <host>:<pid>:<pid> [<rank>] ")
        self.values["rccl"] = pick(rccl) + "<src>/rccl/hipify/src/"
        self.values["hip"] = ":<line>: <usec> us: " + pick(
            ("<pid>: [tid:<address>] ", "[pid:<pid> tid:<address>] ", " ")
        )

    def value(self, name):
        pick, between = self.random.choice, self.random.randrange
        sizes = [pick((1, 3, 5, 20, 64, 357, 1024)) for _ in range(between(1, 5))]
        fresh = dict(
            n=between(1, 200),
            line=between(20, 3000),
            size=pick((16, 48, 128, 500, 2048, 12288)),
            bytes=between(70000, 1 << 28),
            usec=between(10**9, 10**13),
            float=f"{self.random.uniform(0.1, 190):.2f}",
            address=hex(pick((0x7F << 40, 0x55 << 40, 0)) + between(1 << 24, 1 << 36) * 16),
            hash=f"{between(1 << 48):012x}",
            temp="".join(pick("abcdefghjkmnpqrstuvwxyz234567") for _ in range(8)),
            shape=", ".join(map(str, sizes)),
            dims="x".join(map(str, sizes)),
            op=pick(("addmm", "cumsum", "nn_functional_conv2d", "index_put", "var_mean")),
            dtype=pick(("float32", "float16", "bfloat16", "complex64")),
            date=f"2026-{between(1, 13):02}-{between(1, 29):02}",
            day=f"{between(1, 13):02}{between(1, 29):02}",
            time=f"{between(24):02}:{between(60):02}:{between(60):02}.{between(10**6):06}",
        )
        if name in self.values:
            return self.fill(str(self.values[name]))
        return fresh.get(name, f"<{name}>")

    def fill(self, text):
        return re.sub(r"<(\w+)>", lambda found: str(self.value(found[1])), text)

    def pick(self, *choices):
        """Each failure of a fault takes the next choice."""
        return choices[self.turn % len(choices)]

    def say(self, *lines):
        os.write(2, "".join(self.fill(line) + "\n" for line in lines).encode())

    def noise(self, most=4):
        self.say(*self.random.sample(NOISE, self.random.randrange(most + 1)))

    def call(self, action, *frames):
        """Calls the action below made-up frames, each a file and a function, outermost first."""
        for file, function in reversed(frames or [self.random.choice(CALLERS)]):
            source = "\n" * self.random.randrange(50, 900) + f"def {function}(): action()"
            scope = {"action": action}
            exec(compile(source, self.fill(f"<site>/{file}"), "exec"), scope)
            action = scope[function]
        action()

    def abort(self, *frames):
        self.call(os.abort, *frames)

    def segfault(self, *frames):
        self.call(ctypes.PYFUNCTYPE(None)(8), *frames)

    def exit(self, status):
        os._exit(status)

    def hip_error(self, text, name):
        """As old and new releases of PyTorch raise it."""
        if self.pick(True, False, False):
            self.values["api"] = "HIP"
            self.fail("RuntimeError", f"HIP error: {text}{HIP_ADVICE}")
        search = f"Search for `{name}' in https://rocm.docs.amd.com/ for more information."
        self.fail("torch.AcceleratorError", f"<api> error: {text}\n{search}{HIP_ADVICE}")

    def fail(self, name, message, wrappers="eager"):
        """Raises, inside the next of a set of wrappers."""
        self.noise(2)
        error = exception(name, self.fill(message))
        for wrapper in filter(None, self.pick(*WRAPPERS[wrappers]).split("+")):
            error = self.wrap(wrapper, error)
        self.call(lambda: self.throw(error))

    def throw(self, error):
        raise error

    def wrap(self, wrapper, error):
        trace = 'Traceback (most recent call last):\n  File "<site>/{}", line <line>, in {}\n'
        trace = trace.format(*self.random.choice(CALLERS)) + "    return run(*args)\n"
        inner = described(error)
        short = f"{type(error).__name__}: {error}"
        if wrapper == "rank":
            prefix = "[rank<rank>]:E<day> <time> <pid> common_distributed.py:<line>] "
            lines = (
                f"Caught exception: \n{trace}{inner}\n exiting process <rank> with exit code: 10"
            )
            prefix = self.fill(prefix)
            self.say(*(prefix + line for line in lines.split("\n")))
        name, message = dict(
            opinfo=(
                "Exception",
                self.pick("", f"{error}\n\n", "", "")
                + "Caused by sample input at index <rank>: SampleInput(input=Tensor[size=(<shape>),"
                ' device="cuda:0", dtype=torch.<dtype>], args=(), kwargs={},'
                f" broadcasts_input=False, name=''){TO_REPRODUCE}",
            ),
            rank=(
                "RuntimeError",
                f"Process <rank> exited with error code 10 and exception:\n{trace}{inner}\n\n",
            ),
            spawn=(
                "torch.multiprocessing.spawn.ProcessRaisedException",
                f"\n\n-- Process <rank> terminated with the following error:\n{trace}{inner}\n",
            ),
            dynamo=(
                "torch._dynamo.exc.BackendCompilerFailed",
                f"backend='inductor' raised:\n{short}{COMPILER_ADVICE}",
            ),
            inductor=("torch._inductor.exc.InductorError", f"{short}{COMPILER_ADVICE}"),
            subprocess=(
                "torch._inductor.exc.InductorError",
                f"SubprocException: An exception occurred in a subprocess:\n\n{trace}{inner}\n"
                + COMPILER_ADVICE,
            ),
        )[wrapper]
        outer = exception(name, self.fill(message))
        if wrapper == "opinfo":
            try:
                self.call(lambda: self.throw(error))
            except RuntimeError:
                outer.__cause__ = error
        return outer


def replay(label, number):
    this = Replay(label, number)
    this.noise()
    if "CAUSES_CLEAN" not in os.environ:
        FAULTS[label](this)
