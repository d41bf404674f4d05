"""Takes one step, in the run's environment and under a deadline, and exits with its verdict.

Bash can set no core limit of one byte. With a limit of zero, HIP 7 would neither print a fault nor
abort, and a piped core_pattern would dump all the same.
"""

import contextlib
import fnmatch
import os
import resource
import signal
import subprocess
import sys
import tempfile

HUNG, NO_VERDICT = 124, 125


def environment(changes: "list[str]") -> "dict[str, str]":
    """-GLOB unsets, =NAME=VALUE sets, and +NAME is as it was exported."""
    variables = dict(os.environ)
    for change in changes:
        order, (name, _, value) = change[0], change[1:].partition("=")
        for each in fnmatch.filter(list(variables), name) if order == "-" else [name]:
            variables.pop(each, None)
        if order == "=" or order == "+" and name in os.environ:
            variables[name] = value if order == "=" else os.environ[name]
    return variables


def turn_cores_off(variables: "dict[str, str]") -> None:
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (1 if hard else 0, hard))
    variables["HSA_DISABLE_COREDUMP_ON_EXCEPTION"] = "1"
    if not hard:
        variables["HIP_SKIP_ABORT_ON_GPU_ERROR"] = "0"


def run(command: "list[str]", variables: "dict[str, str]", seconds: int) -> int:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    child = subprocess.Popen(command, env=variables, start_new_session=True)
    try:
        status = child.wait(seconds)
    except subprocess.TimeoutExpired:
        status = HUNG
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    return status if status >= 0 else 128 - status


def main(driver: str, startup: str, seconds: str, count: str, *rest: str) -> int:
    variables = environment(list(rest[: int(count)]))
    turn_cores_off(variables)
    with tempfile.NamedTemporaryFile("r") as notes, tempfile.TemporaryDirectory() as folder:
        if startup:
            with open(os.path.join(folder, "sitecustomize.py"), "w", encoding="utf-8") as module:
                module.write(startup)
            variables["PYTHONPATH"] = ":".join(filter(None, [folder, variables.get("PYTHONPATH")]))
        command = [sys.executable, "-u", "-c", driver, notes.name, *rest[int(count) :]]
        status = run(command, variables, int(seconds))
        noted = notes.read().split()
    if "began" not in noted:
        return status if status >= HUNG else NO_VERDICT
    if status or "failed" in noted or "ended" not in noted:
        return status or 1
    return NO_VERDICT if "skipped" in noted else 0


sys.exit(main(*sys.argv[1:]))
