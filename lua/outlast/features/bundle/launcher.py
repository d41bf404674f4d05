"""Runs one step, in the run's environment and under a deadline, and exits with its verdict.

Bash cannot set a core limit of one byte. With a limit of zero, HIP 7 would neither print a fault
nor abort, and a piped core_pattern would still dump core.
"""

import contextlib
import fnmatch
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

HUNG, NO_VERDICT = 124, 125
SKIP_ABORT = "HIP_SKIP_ABORT_ON_GPU_ERROR"

INTERCEPT_RUNNER = """
if "OUTLAST_STEP" in __import__("os").environ:
    __import__("outlast_driver")
"""


def environment(changes: "list[str]") -> "dict[str, str]":
    """-GLOB unsets, =NAME=VALUE sets, and +NAME keeps the value that the shell exported."""
    variables = dict(os.environ)
    for change in changes:
        action, (name, _, value) = change[0], change[1:].partition("=")
        for each in fnmatch.filter(list(variables), name) if action == "-" else [name]:
            variables.pop(each, None)
        if action == "=" or action == "+" and name in os.environ:
            variables[name] = value if action == "=" else os.environ[name]
    return variables


def turn_cores_off(variables: "dict[str, str]") -> None:
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    may_abort = variables.get(SKIP_ABORT) != "1"
    resource.setrlimit(resource.RLIMIT_CORE, (1 if hard and may_abort else 0, hard))
    variables["HSA_DISABLE_COREDUMP_ON_EXCEPTION"] = "1"
    if may_abort and not hard:
        variables[SKIP_ABORT] = "0"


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


def take_list(arguments: "list[str]") -> "list[str]":
    """Removes a count and then that many arguments from the front, and returns those arguments."""
    return [arguments.pop(0) for _ in range(int(arguments.pop(0)))]


def may_have_main_block(path: str) -> bool:
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        code = compile(Path(path).read_bytes(), path, "exec")
        return "__name__" in code.co_names and "__main__" in code.co_consts
    return False


def main(driver: str, startup: str, seconds: str, *given: str) -> int:
    rest, nodes = list(given), os.fsdecode(sys.stdin.buffer.read()).split("\0")[:-1]
    variables, script, root = environment(take_list(rest)), take_list(rest), rest.pop(0)
    turn_cores_off(variables)
    path = os.path.abspath(os.path.join(root, nodes[-1].partition("::")[0]))
    is_script = bool(script) and may_have_main_block(path)
    has_gpu = any(variables[name] for name in fnmatch.filter(variables, "*_VISIBLE_DEVICES"))
    with tempfile.TemporaryDirectory() as folder:
        notes, job = Path(folder, "notes"), Path(folder, "order")
        notes.write_text("began ended " if is_script and "::" not in nodes[-1] else "")
        fields = dict(notes=str(notes), root=root, nodes=nodes, options=rest, has_gpu=has_gpu)
        job.write_text(json.dumps({**fields, "script": is_script and path}))
        command = [sys.executable, "-u", "-c", driver, str(job)]
        if is_script:
            Path(folder, "outlast_driver.py").write_text(driver, "utf-8")
            variables.update(OUTLAST_STEP=str(job))
            command[2:], startup = [path, *script[1:]], startup + INTERCEPT_RUNNER
            os.chdir(script[0])
        if startup:
            Path(folder, "sitecustomize.py").write_text(startup, "utf-8")
            variables["PYTHONPATH"] = ":".join(filter(None, [folder, variables.get("PYTHONPATH")]))
        status = run(command, variables, int(seconds))
        events = notes.read_text().split()
    if "began" not in events:
        return status if status >= HUNG else NO_VERDICT
    if status or "failed" in events or "ended" not in events:
        return status or 1
    return NO_VERDICT if "skipped" in events else 0


sys.exit(main(*sys.argv[1:]))
