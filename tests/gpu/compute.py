"""Work for a GPU through the real HIP, for the suites under test."""

import ctypes
import functools
import os
import re
from pathlib import Path

KERNELS = Path(__file__).parent.parent.parent / "kernels" / "probe.hip"
FAULTY_KERNELS = b"""
extern "C" __global__ void wild_store(int *word) { *(volatile int *)0xbad000 = 1; }
extern "C" __global__ void trap(int *word) { __builtin_trap(); }
extern "C" __global__ void spin(int *word) { while (*(volatile int *)word != 0x600d) {} }
"""


@functools.lru_cache(None)
def hip():
    return ctypes.CDLL(os.environ["TESTED_HIP"])


@functools.lru_cache(None)
def hiprtc():
    inside = hasattr(hip(), "hiprtcCreateProgram")
    return hip() if inside else ctypes.CDLL(os.environ["TESTED_HIP"].replace("amdhip64", "hiprtc"))


def call(name, *arguments):
    status = getattr(hiprtc() if name.startswith("hiprtc") else hip(), name)(*arguments)
    if status == 100:
        raise RuntimeError("No HIP GPUs are available")
    assert status == 0, f"{name} gave {status}"


def visible():
    """The PCI addresses of the GPUs that HIP sees."""
    count, address = ctypes.c_int(), ctypes.create_string_buffer(32)
    hip().hipGetDeviceCount(ctypes.byref(count))
    return [
        call("hipDeviceGetPCIBusId", address, 32, device) or address.value.decode()
        for device in range(count.value)
    ]


def target():
    """The first GPU's gcnArchName, which every HIP has at this place of its oldest layout."""
    properties = ctypes.create_string_buffer(8192)
    call("hipGetDeviceProperties", properties, 0)
    return properties.raw[396:].partition(b"\0")[0]


def compile_kernels(source=None, architecture=None):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    source = source or KERNELS.read_bytes() + FAULTY_KERNELS
    call("hiprtcCreateProgram", ctypes.byref(program), source, b"k.hip", 0, None, None)
    option = ctypes.c_char_p(b"--offload-arch=" + (architecture or target()))
    call("hiprtcCompileProgram", program, 1, ctypes.byref(option))
    call("hiprtcGetCodeSize", program, ctypes.byref(size))
    code = ctypes.create_string_buffer(size.value)
    call("hiprtcGetCode", program, code)
    return code.raw


def code_object():
    """Compiling takes seconds, so the tests on mock GPUs share what one of them has compiled."""
    if "MOCK_GPU" not in os.environ:
        return compile_kernels()
    nodes = Path(os.environ["MOCK_GPU"]).glob("sys/class/kfd/kfd/topology/nodes/*/properties")
    targets = {*re.findall(r"gfx_target_version ([1-9]\d*)", "".join(map(Path.read_text, nodes)))}
    name = f"{Path(os.environ['TESTED_HIP']).name}-{'-'.join(targets)}.code"
    saved = Path(os.environ["XDG_CACHE_HOME"]) / name
    if len(targets) > 1:
        return compile_kernels()
    if not saved.exists():
        saved.parent.mkdir(parents=True, exist_ok=True)
        draft = saved.with_suffix(f".{os.getpid()}")
        draft.write_bytes(compile_kernels())
        draft.rename(saved)
    return saved.read_bytes()


@functools.lru_cache(None)
def kernel(name):
    call("hipGetDeviceCount", ctypes.byref(ctypes.c_int()))
    code = ctypes.create_string_buffer(code_object())
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    call("hipModuleLoadData", ctypes.byref(module), code)
    call("hipModuleGetFunction", ctypes.byref(function), module, name.encode())
    return function


def launch(behaviour="", wait=True, name="vector_add"):
    function, memory, count = kernel(name), ctypes.c_void_p(), ctypes.c_uint(16)
    call("hipMalloc", ctypes.byref(memory), ctypes.c_size_t(4096))
    if behaviour == "fault":
        memory = ctypes.c_void_p(0xBAD000)  # a real GPU needs a reason
    if behaviour:
        os.environ["MOCK_BEHAVIOUR"] = behaviour
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, (memory, memory, count)))
    call("hipModuleLaunchKernel", function, 1, 1, 1, 256, 1, 1, 0, None, arguments, None)
    if wait:
        call("hipDeviceSynchronize")
