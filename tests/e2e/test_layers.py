"""The checks of `make lint` that keep the layers in order."""

import subprocess
import sys

import pytest
from harness import REPOSITORY


def check(script, *arguments):
    command = [sys.executable, REPOSITORY / "tests" / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    return done.stderr


@pytest.mark.parametrize(
    "module, code, problem",
    [
        ("engine/a", 'require "outlast.store.b"; require "outlast.stop"', ""),
        ("engine/a", '-- require "outlast.cli"\nlocal s = "require x"', ""),
        ("features/init", 'require "outlast.features.cores"', ""),
        ("cli/a", 'require("outlast.cli." .. name)', ""),
        ("engine/a", 'local b = require "outlast.features.b"', "a.lua:1: engine requires"),
        ("util/a", "function f()\n  return require('outlast.model.b').c\nend", "a.lua:2: util"),
        ("store/a", 'require "outlast"', "later layer api"),
        ("stop", 'require "outlast.gpu.b"', "policy requires"),
        ("features/cores/a", 'require "outlast.features.bundle.b"', "the feature cores"),
        ("store/a", "require(name)", "must begin with a string"),
        ("store/a", 'pcall(require, "outlast.cli")', "must begin with a string"),
        ("store/a", 'require("outlast." .. name)', "must begin with a string"),
        ("loose", "", "in no layer"),
    ],
)
def test_lua(tmp_path, module, code, problem):
    path = tmp_path / f"{module}.lua"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(code)
    (tmp_path / "init.lua").touch()
    said = check("check_lua_layers.py", tmp_path)
    assert problem in said and bool(said) == bool(problem)


@pytest.mark.parametrize(
    "calls, problem",
    [
        ({"run/a": "b", "run/b": "c", "base/c": "sync"}, ""),
        ({"run/a": "b", "run/b": "c", "run/c": "a"}, "run/a -> run/b (b) -> run/c (c) -> run/a"),
        ({"run/a": "sync", "base/b": "a"}, "uses a higher folder: base/b -> run/a"),
    ],
)
def test_c(tmp_path, calls, problem):
    for name, called in calls.items():
        path = tmp_path / f"{name}.o"
        path.parent.mkdir(exist_ok=True)
        code = f"void {called}(void); void {path.stem}(void) {{ {called}(); }}"
        subprocess.run(["cc", "-c", "-xc", "-o", path, "-"], input=code, text=True, check=True)
    said = check("check_c_cycles.py", *tmp_path.glob("*/*.o"))
    assert problem in said and bool(said) == bool(problem)
