"""Prints what the policy needs to know about the installed torch, ROCm and the checkout.

The arguments are options and the run's targets. torch is not imported: that is slow, and can hang
on a faulty GPU.
"""

import argparse
import ast
import builtins
import contextlib
import importlib.util
import json
import os
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Iterable, Iterator, Optional

LAZY_ANNOTATIONS = importlib.import_module("__future__").annotations.compiler_flag
DEFINITIONS = ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If, ast.FunctionDef

# The variables that name PyTorch's lists of tests, each with its flag and the file that CI uses.
LISTS = {
    "SLOW_TESTS_FILE": ("--import-slow-tests", ".pytorch-slow-tests.json"),
    "DISABLED_TESTS_FILE": ("--import-disabled-tests", ".pytorch-disabled-tests.json"),
}


def folder_of(package: str) -> Optional[Path]:
    spec = importlib.util.find_spec(package)
    return next(map(Path, spec and spec.submodule_search_locations or []), None)


def torch_build() -> "dict[str, Any]":
    folder = folder_of("torch")
    if not folder or not (folder / "version.py").is_file():
        return {}
    return runpy.run_path(str(folder / "version.py"))


def rocm_homes() -> Iterator[object]:
    """ROCm from pip comes first: a torch that is installed with it loads no other ROCm."""
    yield folder_of("_rocm_sdk_devel")
    yield os.environ.get("ROCM_HOME")
    yield folder_of("_rocm_sdk_core")  # the only package until `rocm-sdk init` has been run
    yield os.environ.get("ROCM_PATH")
    compiler = shutil.which("hipcc")
    yield compiler and Path(compiler).resolve().parents[1]
    yield os.path.isdir("/opt/rocm") and "/opt/rocm"


def find_checkout(targets: "list[Path]") -> Optional[Path]:
    for start in *targets, Path.cwd():
        for folder in start, *start.parents:
            if (folder / "test/run_test.py").is_file():
                return folder
    return None


class Stub:
    """Replaces run_test.py's imports and options. A stub is false and empty."""

    def __init__(self, name: str = "", **known: Any) -> None:
        self.__name__ = name
        vars(self).update(known)

    def __getattr__(self, name: str) -> "Stub":
        return Stub(name)

    def __call__(self, *arguments: Any, **options: Any) -> "Stub":
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __bool__(self) -> bool:
        return False


class StubNamespace(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return getattr(builtins, name, Stub(name))


class RunTest:
    """test/run_test.py, whose lists and functions define how each file is run.

    run_test.py imports torch and CI's tools. So its other statements are run one by one, with stubs
    for the imports. A statement that fails with the stubs is skipped.
    """

    def __init__(self, checkout: Path, tests: "list[str]", gpus: int, build: "dict[str, Any]"):
        self.tests = tests
        has_nccl, is_rocm = gpus > 0 or build.get("cuda"), os.getenv("PYTORCH_TEST_WITH_ROCM")
        self.names = StubNamespace(
            __name__="run_test",
            TESTS=tests,
            TEST_WITH_ROCM=is_rocm == "1",
            TEST_CUDA=gpus > 0,
            NUM_PROCS=2,
            ShardedTest=Stub,
            parse_test_module=lambda name: name.split(".")[0],
            os=Stub(getenv=os.getenv, environ=dict(os.environ)),
            sys=Stub(platform=sys.platform, version_info=sys.version_info, stderr=sys.stderr),
            dist=Stub(
                is_available=lambda: True,
                is_gloo_available=lambda: True,
                is_nccl_available=lambda: has_nccl,
            ),
            torch=Stub(
                version=SimpleNamespace(cuda=build.get("cuda"), hip=build.get("hip")),
                # run_test.py takes the rank count from this, and gloo ranks need no GPUs.
                cuda=Stub(device_count=lambda: max(gpus, 2), is_available=lambda: gpus > 0),
                _C=Stub(has_lapack=True),
            ),
        )
        self.sources: "dict[str, str]" = {}
        for statement in ast.parse((checkout / "test/run_test.py").read_bytes()).body:
            if isinstance(statement, ast.FunctionDef):
                self.sources[statement.name] = ast.unparse(statement)
            if isinstance(statement, DEFINITIONS):
                module, flags = ast.Module([statement], []), LAZY_ANNOTATIONS
                with contextlib.suppress(Exception):
                    exec(compile(module, "run_test.py", "exec", flags), self.names)

    def handled_by(self, handler: str, source_text: str) -> "list[str]":
        """The tests whose handler has that name, or has `source_text` in its source."""
        names = {
            test: each.__name__ for test, each in dict(self.names["CUSTOM_HANDLERS"] or {}).items()
        }
        return [
            t
            for t, name in names.items()
            if name == handler or source_text in self.sources.get(name, "")
        ]

    def serial(self) -> "set[str]":
        lists = "CI_SERIAL_LIST", "RUN_PARALLEL_BLOCKLIST", "CUSTOM_HANDLERS"
        tests = {test for name in lists for test in self.names[name]}
        with contextlib.suppress(Exception):
            tests.update(filter(self.names["must_serial"], self.tests))
        return tests

    def excluded(self) -> "dict[str, str]":
        """The excluded tests, with the reason for each."""
        reasons = {}
        with contextlib.suppress(Exception):
            options = Stub(include=list(self.tests), exclude=[])
            selected = set(self.names["get_selected_tests"](options)) or set(self.tests)
            reasons = dict.fromkeys(set(self.tests) - selected, "run_test.py leaves it out")
        blocked = tuple(self.names["ROCM_BLOCKLIST"] if self.names["TEST_WITH_ROCM"] else ())
        for test in [*blocked, *(test for test in self.tests if test.startswith(blocked))]:
            reasons[test] = "run_test.py leaves it out on ROCm"
        for test in self.handled_by("run_ci_sanity_check", "sanity_check_fail"):
            reasons[test] = "it is meant to fail, as a check of PyTorch's CI"
        return reasons

    def backends(self) -> "dict[str, dict[str, str]]":
        """temp_dir.py fills in the empty TEMP_DIR. MPI is excluded because it needs a launcher."""
        config = dict(self.names["DISTRIBUTED_TESTS_CONFIG"] or {})
        return {
            backend: {**{k: str(v) for k, v in env.items()}, "BACKEND": backend, "TEMP_DIR": ""}
            for backend, env in config.items()
            if backend != "mpi"
        }


def registered_tests(checkout: Path) -> "list[str]":
    discovery = checkout / "tools/testing/discover_tests.py"
    if not discovery.is_file():
        return [
            str(file.relative_to(checkout / "test"))[:-3] for file in files_in(checkout / "test")
        ]
    sys.path.insert(0, str(checkout))
    return list(runpy.run_path(str(discovery))["TESTS"])


def files_in(target: Path) -> "set[Path]":
    return {*target.rglob("test_*.py"), *target.rglob("*_test.py")} if target.is_dir() else {target}


def unwanted_files(targets: "list[Path]", wanted: "set[Path]") -> "set[Path]":
    """The targets' files that are not in `wanted`. A target with no wanted file was named on
    purpose, so its files are not returned."""
    unwanted, named = set[Path](), set[Path]()
    for files in map(files_in, targets):
        (unwanted if files & wanted else named).update(files - wanted)
    return unwanted - named


def list_arguments(checkout: Optional[Path]) -> Iterator[str]:
    """Checks each list first, because PyTorch only warns about a missing list."""
    for variable, (flag, ci_file) in LISTS.items():
        path = os.getenv(variable)
        if not path and os.getenv("CI") and checkout and (checkout / "test" / ci_file).is_file():
            path = str(checkout / "test" / ci_file)
        if path:
            try:
                json.loads(Path(path).read_text())
            except (OSError, ValueError) as error:
                sys.exit(f"{variable}: PyTorch cannot read {path} as JSON: {error}")
            yield f"{flag}={os.path.abspath(path)}"


def describe(
    checkout: Path, given: argparse.Namespace, build: "dict[str, Any]"
) -> "dict[str, Any]":
    def files(tests: Iterable[str]) -> "set[Path]":
        return set(filter(Path.is_file, (checkout / "test" / f"{test}.py" for test in tests)))

    def table(paths: Iterable[Path], value: Any = True) -> "dict[str, Any]":
        return {
            str(path.relative_to(checkout)): value for path in paths if checkout in path.parents
        }

    run_test = RunTest(checkout, registered_tests(checkout), given.gpus, build)
    registered, distributed = files(run_test.tests), checkout / "test/distributed"
    serial = {file for file in files(run_test.serial()) if distributed not in file.parents}
    per_backend = files(run_test.handled_by("test_distributed", "DISTRIBUTED_TESTS_CONFIG"))
    isolated = files(run_test.handled_by("run_test_with_subprocess", "'--subprocess'"))
    has_backends = run_test.backends() and not os.getenv("BACKEND")

    reasons = {} if given.keep_all else run_test.excluded()
    excluded = unwanted_files(given.targets, registered - files(reasons)) & files(reasons)
    return {
        "directory": str(checkout / "test"),
        # Most of these files are run through another file. For example, test_jit.py runs jit/.
        "unregistered": table(unwanted_files(given.targets, registered)),
        "modules": table({file for t in given.targets for file in files_in(t)} - registered),
        "include": table(registered - files_in(checkout / "test")),
        "left_out": {name: reasons[name[len("test/") : -len(".py")]] for name in table(excluded)},
        "serial": table(serial | set(filter(Path.is_dir, [distributed]))),
        "isolated": table(isolated | per_backend),
        "variants": table(per_backend if has_backends else (), run_test.backends()),
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--gpus", type=int, default=0, help="GPUs for distributed tests")
    parser.add_argument("--keep-all", action="store_true", help="exclude no registered file")
    parser.add_argument("targets", nargs="*", type=Path)
    given = parser.parse_args()
    checkout, build = find_checkout(given.targets), torch_build()
    found = {
        "version": build.get("__version__"),
        "rocm_home": next(map(str, filter(None, rocm_homes())), None),
        "arguments": list(list_arguments(checkout)),
        **(describe(checkout, given, build) if checkout else {}),
    }
    print(json.dumps({key: value for key, value in found.items() if value is not None}))


main()
