"""Waits for a test's work on the GPUs, so that its errors appear before the next test starts.

Kernels run after their launch has returned, and a sticky error makes every later call in the
process fail. An error's text does not show whether it is sticky. Only synchronising shows that.
"""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

NO_DEVICE = 100  # a test may hide the GPU from itself

# Tests can patch any function.
_listdir, _readlink, _open = os.listdir, os.readlink, open


def _has_opened_kfd() -> bool:
    for name in _listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if _readlink("/proc/self/fd/" + name) == "/dev/kfd":
                return True
    return False


def _size_of_libraries() -> bytes:
    with _open("/proc/self/status", "rb", buffering=0) as status:
        return status.read(8192).partition(b"VmLib:")[2].partition(b"\n")[0]


def _loaded(name: bytes, maps: list[bytes]) -> Any:
    import ctypes

    for line in maps:
        if name in line and not line.endswith(b"(deleted)\n"):
            return ctypes.CDLL(os.fsdecode(line[line.index(b"/") : -1]))
    return None


class Hip:
    """The HIP library that this process has loaded, if any."""

    def __init__(self) -> None:
        self._hip: Any = None
        self._hsa: Any = None
        self._size = b""

    def _find_libraries(self) -> None:
        """The list of mappings is long, so it is read only after a library has been loaded."""
        size = _size_of_libraries()
        if size and size == self._size:
            return
        self._size = size
        with _open("/proc/self/maps", "rb") as file:
            maps = file.readlines()
        self._hip, self._hsa = _loaded(b"/libamdhip64", maps), _loaded(b"/libhsa-runtime64", maps)

    def _is_initialised(self) -> bool:
        """Asks ROCr, because its descriptor is not /dev/kfd under an emulator or on WSL2."""
        if not (self._hip and self._hsa):
            self._find_libraries()
        if not self._hip:
            return False
        if not self._hsa:  # ROCr is linked into HIP
            return _has_opened_kfd()
        import ctypes

        return bool(self._hsa.hsa_system_get_info(0, ctypes.byref(ctypes.c_uint64())) == 0)

    def _check(self, status: int) -> None:
        import ctypes

        if status != 0:
            hip = self._hip
            hip.hipGetErrorName.restype = hip.hipGetErrorString.restype = ctypes.c_char_p
            text, name = hip.hipGetErrorString(status), hip.hipGetErrorName(status)
            raise RuntimeError(f"HIP error: {text.decode()} ({name.decode()})")

    def synchronise(self, skip_unused: bool) -> None:
        if not self._is_initialised():
            return
        from ctypes import byref, c_int

        hip, count, current, flags, is_used = self._hip, c_int(), c_int(), c_int(), c_int()
        status = hip.hipGetDeviceCount(byref(count))
        if status == NO_DEVICE:
            return
        if status != 0 or count.value <= 1 and not skip_unused:
            self._check(hip.hipDeviceSynchronize())
            return
        self._check(hip.hipGetDevice(byref(current)))
        for device in range(count.value):
            self._check(hip.hipDevicePrimaryCtxGetState(device, byref(flags), byref(is_used)))
            if is_used.value:
                self._check(hip.hipSetDevice(device))
                self._check(hip.hipDeviceSynchronize())
                self._check(hip.hipSetDevice(current))


class Torch:
    """PyTorch's functions, saved before a test can patch them."""

    def __init__(self, torch: Any) -> None:
        self.is_initialized, self._synchronize = torch.cuda.is_initialized, torch.cuda.synchronize
        native = getattr(torch, "_C", None)
        # The runtime's own count. An older torch.cuda.device_count counts hidden GPUs too.
        count = getattr(torch.cuda, "device_count", lambda: 1)
        self._count = getattr(native, "_cuda_getDeviceCount", count)
        self._is_used = getattr(native, "_cuda_hasPrimaryContext", None)

    @staticmethod
    def find() -> Torch | None:
        torch: Any = sys.modules.get("torch")
        cuda = getattr(torch, "cuda", None)
        has_both = hasattr(cuda, "is_initialized") and hasattr(cuda, "synchronize")
        return Torch(torch) if has_both else None

    def synchronise(self) -> None:
        self._synchronize()
        count = self._count()
        for device in range(count) if isinstance(count, int) and count > 1 else ():
            if not self._is_used or self._is_used(device):
                self._synchronize(device)


class Device:
    """Never initialises a GPU, because a test may need to fork, or may count its contexts."""

    def __init__(self, is_amd: bool) -> None:
        self._hip = Hip() if is_amd else None
        self._torch: Torch | None = None

    def prepare(self) -> None:
        """Called between tests."""
        self._torch = self._torch or Torch.find()

    def synchronise(self) -> None:
        """Waits for each device that has been used, and raises the first error."""
        torch = self._torch or Torch.find()
        if torch and torch.is_initialized() is True:  # a mock of PyTorch would return a mock
            torch.synchronise()
        elif self._hip:
            self._hip.synchronise(skip_unused=torch is not None)
