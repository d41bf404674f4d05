"""Writes to descriptor 3 which libamdhip64 this interpreter's frameworks would load, if any.

This script is run with -c. It imports no framework: that is slow, and can hang on a faulty GPU.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator

RESULT_DESCRIPTOR = 3
HIP = "libamdhip64.so*"


def find_in_package(package: str, pattern: str) -> "list[Path]":
    spec = importlib.util.find_spec(package)
    folders = spec and spec.submodule_search_locations or []
    return [path for folder in folders for path in sorted(Path(folder).glob(pattern))]


def linked_by(libraries: "list[Path]") -> Iterator[Path]:
    """Asks the loader, since a build from source finds HIP by its RPATH or by LD_LIBRARY_PATH."""
    if libraries and shutil.which("ldd"):
        listing = subprocess.run(["ldd", libraries[0]], capture_output=True).stdout
        for path in re.findall(rb"libamdhip64\S* => (/.*) \(0x", listing):
            yield Path(os.fsdecode(path))


def candidates() -> Iterator[Path]:
    # A framework that was built for ROCm's wheels loads their libraries first, by path.
    yield from find_in_package("torch", "lib/" + HIP)
    yield from find_in_package("_rocm_sdk_core", "lib/" + HIP)
    yield from linked_by(find_in_package("torch", "lib/libc10_hip.so"))
    yield from linked_by(find_in_package("jax_plugins", "xla_rocm*/*.so"))
    if Path(sys.prefix, "conda-meta").is_dir():
        yield from sorted(Path(sys.prefix).glob("lib/" + HIP))


if __name__ == "__main__":
    os.write(RESULT_DESCRIPTOR, os.fsencode(next(candidates(), "")))
