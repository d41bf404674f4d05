"""What the planted pytest suites import: a GPU library's kernels, launched through the real HIP,
and random draws that can be repeated. planted_test.cc has the same for GoogleTest."""

import ctypes
import fcntl
import functools
import os
import random
import threading
from pathlib import Path

from compute import call, compile_kernels, hip

NOT_READY = 600
KERNELS = {
    "fill": (
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEE"
        "NS_6detail5ArrayIPcLi1EEEEEviT0_T1_"
    ),
    "index": (
        "_ZN2at6native24index_elementwise_kernelILi128ELi4ENS0_12IndexFunctorIN3c108BFloat16E"
        "EEEEvlT1_"
    ),
    "gemm": (
        "Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT128x128x64_MI16x16x1_SN_LDSB1_AFC1_AFEM1"
        "_ASEM1_CLR1_CADS0_DTVA0_DTVB0_EPS0_FDSI0_GRPM1_GRVWA8_GRVWB8_GSUAMB_GLS0_ISA90a_IU1_K1"
        "_LBSPPA512_LBSPPB512_LPA16_LPB16_LRVW8_LWPMn1_MIAV0_MIWT4_4_MO40_NTn1_NLCA1_NLCB1_ONLL1"
        "_PGR2_PLR1_PKA1_SIA3_SS1_SPO0_SRVW0_SSO0_SVW4_TLDS1_USFGROn1_VWA4_VWB4_WS64_WG32_8_1"
    ),
    "small_gemm": "Cijk_Ailk_Bljk_SB_MT64x32x8_SN_1LDSB0_APM1_ISA90a_K1_WG16_16_1_WGM8",
    "pointwise": "triton_poi_fused_add_index_put_relu_3",
    "reduce": "triton_red_fused__softmax_sum_1",
    "spmv": "_ZN9rocsparse21csrmvn_general_kernelILj256ELj16EiifEEvT2_PKT1_PKT3_PS5_",
    "norm": "MIOpenBatchNormFwdTrainSpatial",
    "xdl": (
        "_ZN2ck27kernel_gemm_xdl_cshuffle_v3INS_28GridwiseGemm_xdl_cshuffle_v3IDF16_fLi256EEELb1E"
        "EEvNT_8ArgumentE"
    ),
    "attention": "attn_fwd",
    "collective": "_Z21ncclDevKernel_GenericP11ncclDevCommmP8ncclWork",
}


def folder():
    return Path(os.environ["PLANTED"])


def compile_to(path, architecture):
    """The mock never runs a kernel's code, so each is empty."""
    source = "".join(
        f'extern "C" __global__ void {name}(unsigned long order) {{}}\n'
        for name in KERNELS.values()
    )
    Path(path).write_bytes(compile_kernels(source.encode(), architecture.encode()))


@functools.lru_cache(None)
def module():
    loaded = ctypes.c_void_p()
    call("hipGetDeviceCount", ctypes.byref(ctypes.c_int()))
    call("hipModuleLoad", ctypes.byref(loaded), bytes(folder() / "kernels.code"))
    return loaded


@functools.lru_cache(None)
def function(kernel):
    found = ctypes.c_void_p()
    call("hipModuleGetFunction", ctypes.byref(found), module(), KERNELS[kernel].encode())
    return found


def launch(kernel, does="pass"):
    """Does not wait for it."""
    order = ctypes.create_string_buffer(f"do:{does}".encode(), 8)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(order))
    call("hipModuleLaunchKernel", function(kernel), 1, 1, 1, 256, 1, 1, 0, None, arguments, None)


def compute(kernel, does="pass"):
    """Launches the kernel between innocent ones, and only then waits."""
    for innocent in "fill", "small_gemm":
        launch(innocent)
    launch(kernel, does)
    for innocent in "reduce", "fill":
        launch(innocent)
    call("hipDeviceSynchronize")


def allocate(size):
    """None if HIP refuses."""
    memory = ctypes.c_void_p()
    hip().hipMalloc(ctypes.byref(memory), ctypes.c_size_t(size))
    return memory.value


def poll_a_busy_stream():
    """Gets hipErrorNotReady, which is no error, whether or not launches are serialised."""
    is_released = threading.Event()
    block = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(lambda *_: is_released.wait() and None)
    launch("fill")
    call("hipStreamAddCallback", None, block, None, 0)
    status = hip().hipStreamQuery(None)
    is_released.set()
    call("hipDeviceSynchronize")
    assert status == NOT_READY


def log_call(line):
    """As rocBLAS does."""
    if int(os.environ.get("ROCBLAS_LAYER", "0")) & 2:
        path = os.environ.get("ROCBLAS_LOG_BENCH_PATH") or os.environ.get("ROCBLAS_LOG_PATH")
        with open(path or os.dup(2), "a") as log:
            print(line, file=log)


def is_serialised():
    return has("AMD_SERIALIZE_KERNEL", "3") or has("HIP_LAUNCH_BLOCKING", "1")


def has(variable, value):
    return os.environ.get(variable) == value


def chance(name, rate):
    """All processes share the count of draws. The first is true, so that the run has the fault."""
    with open(folder() / f"{name}.draws", "ab") as draws:
        fcntl.flock(draws, fcntl.LOCK_EX)
        number = draws.seek(0, os.SEEK_END)
        draws.write(b".")
    seed = os.environ["PLANTED_SEED"]
    return number == 0 or random.Random(f"{seed} {name} {number}").random() < rate
