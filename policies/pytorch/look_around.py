"""Prints what the policy needs to know of the installed torch, of ROCm and of the checkout.

The arguments are the run's targets. torch is not imported: that is slow, and can hang on a sick
GPU.
"""

import ast
import importlib.util
import json
import os
import runpy
import shutil
import sys
from pathlib import Path
from typing import Iterator, Optional

SERIAL_LISTS = {"CI_SERIAL_LIST", "RUN_PARALLEL_BLOCKLIST"}


def folder_of(package: str) -> Optional[Path]:
    spec = importlib.util.find_spec(package)
    return next(map(Path, spec and spec.submodule_search_locations or []), None)


def torch_version() -> Optional[str]:
    folder = folder_of("torch")
    if not folder or not (folder / "version.py").is_file():
        return None
    return str(runpy.run_path(str(folder / "version.py"))["__version__"])


def rocm_homes() -> Iterator[object]:
    """ROCm from pip comes first: a torch that is installed beside it loads no other."""
    yield folder_of("_rocm_sdk_devel")
    yield os.environ.get("ROCM_HOME")
    yield folder_of("_rocm_sdk_core")  # all that there is until `rocm-sdk init` has been run
    yield os.environ.get("ROCM_PATH")
    compiler = shutil.which("hipcc")
    yield compiler and Path(compiler).resolve().parents[1]
    yield os.path.isdir("/opt/rocm") and "/opt/rocm"


def find_checkout(targets: "list[Path]") -> Optional[Path]:
    for place in *targets, Path.cwd():
        for folder in place, *place.parents:
            if (folder / "test/run_test.py").is_file():
                return folder
    return None


def names_in(value: ast.expr) -> Iterator[str]:
    if isinstance(value, ast.BinOp):
        yield from names_in(value.left)
        yield from names_in(value.right)
    elif isinstance(value, ast.Name) and value.id == "FSDP_TEST":
        yield "distributed/fsdp"
    elif isinstance(value, (ast.List, ast.Tuple)):
        yield from (f"{each.value}.py" for each in value.elts if isinstance(each, ast.Constant))


def serial_files(checkout: Path) -> Iterator[Path]:
    """run_test.py imports torch, and so is only parsed."""
    for statement in ast.parse((checkout / "test/run_test.py").read_bytes()).body:
        if isinstance(statement, ast.Assign):
            if SERIAL_LISTS & {getattr(target, "id", None) for target in statement.targets}:
                named = (checkout / "test" / name for name in names_in(statement.value))
                yield from filter(Path.exists, named)


def unregistered_files(checkout: Path, targets: "list[Path]") -> Iterator[Path]:
    """Most are run by way of another file, as test_jit.py runs jit/. A folder that has no other
    kind was asked for on purpose."""
    discovery = checkout / "tools/testing/discover_tests.py"
    folders = [target for target in targets if target.is_dir()]
    if not folders or not discovery.is_file():
        return
    sys.path.insert(0, str(checkout))
    names = runpy.run_path(str(discovery))["TESTS"]
    registered = {checkout / "test" / f"{name}.py" for name in names}
    for folder in folders:
        files = {*folder.rglob("test_*.py"), *folder.rglob("*_test.py")}
        if files & registered:
            yield from (file for file in files - registered if checkout in file.parents)


def main() -> None:
    targets = [Path(target) for target in sys.argv[1:]]
    checkout = find_checkout(targets)

    def as_set(files: Iterator[Path]) -> "dict[str, bool]":
        return {os.path.relpath(file, checkout): True for file in files}

    found = {
        "version": torch_version(),
        "rocm_home": next(map(str, filter(None, rocm_homes())), None),
        "serial": as_set(serial_files(checkout)) if checkout else {},
        "unregistered": as_set(unregistered_files(checkout, targets)) if checkout else {},
    }
    print(json.dumps({key: value for key, value in found.items() if value is not None}))


main()
