"""Waiting for a test's work on the GPU, so that its errors come to light before the next test.

Kernels run after their launch has returned, and one error makes every later call in the process
fail. Message text cannot tell such a sticky error from a harmless one. Only a synchronise can.
"""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

NO_DEVICE = 100  # a test may hide the GPU from itself

# Tests patch anything.
_listdir, _readlink, _open = os.listdir, os.readlink, open


def _has_opened_kfd() -> bool:
    for name in _listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if _readlink("/proc/self/fd/" + name) == "/dev/kfd":
                return True
    return False


def _loaded_hip() -> Any:
    """The copy of HIP that this process has loaded, or None if that is none or sees no GPU."""
    import ctypes

    with _open("/proc/self/maps", "rb") as maps:
        for line in maps:
            if b"/libamdhip64.so" in line and not line.endswith(b"(deleted)\n"):
                hip = ctypes.CDLL(os.fsdecode(line[line.index(b"/") : -1]))
                hip.hipGetErrorName.restype = hip.hipGetErrorString.restype = ctypes.c_char_p
                status = hip.hipGetDeviceCount(ctypes.byref(ctypes.c_int()))
                return None if status == NO_DEVICE else hip
    return None


def _torch_functions() -> tuple[Any, Any] | None:
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    has_both = hasattr(cuda, "is_initialized") and hasattr(cuda, "synchronize")
    return (cuda.is_initialized, cuda.synchronize) if has_both else None


class Device:
    """Never initialises one: a test may rely on being able to fork."""

    def __init__(self, is_amd: bool) -> None:
        self._is_amd = is_amd
        self._torch: tuple[Any, Any] | None = None
        self._hip: Any = None

    def prepare(self) -> None:
        """Between tests: takes hold of PyTorch's functions before a test can patch them."""
        self._torch = self._torch or _torch_functions()

    def synchronise(self) -> None:
        """Raises the device's error, if it has one."""
        is_initialized, synchronize = self._torch or _torch_functions() or (bool, None)
        if synchronize and is_initialized() is True:  # and not a mock, in PyTorch's place
            synchronize()
        elif self._is_amd and not getattr(sys.modules.get("torch.version"), "hip", None):
            self._synchronise_hip()

    def _synchronise_hip(self) -> None:
        if not self._hip and _has_opened_kfd():
            self._hip = _loaded_hip()
        status = self._hip.hipDeviceSynchronize() if self._hip else 0
        if status != 0:
            text, name = self._hip.hipGetErrorString(status), self._hip.hipGetErrorName(status)
            raise RuntimeError(f"HIP error: {text.decode()} ({name.decode()})")
