"""Lets a test's child processes see a GPU fault as they would under `ulimit -c 0`.

On HIP 7 the core limit decides what a fault does. A worker has a limit of one byte, so that a fault
in the worker prints a message and aborts. A child may cause a fault on purpose and expect to catch
the error, which needs a limit of zero. A bundle's repro.sh has a copy of this file, so this file
imports no other agent module.
"""

import _posixsubprocess
import contextlib
import functools
import os
import resource
import subprocess
import threading
from typing import Any, Callable

SKIP_ABORT = "HIP_SKIP_ABORT_ON_GPU_ERROR"

# The position of the environment among the arguments of fork_exec and posix_spawn.
FORK_EXEC_ENVIRONMENT, SPAWN_ENVIRONMENT = 5, 2

_get_limit = functools.partial(resource.getrlimit, resource.RLIMIT_CORE)
_set_limit = functools.partial(resource.setrlimit, resource.RLIMIT_CORE)


def _lower_limit() -> bool:
    """Returns whether the limit was lowered. A limit that a test has set is not changed."""
    soft, hard = _get_limit()
    if soft == 1:
        _set_limit((0, hard))
    return soft == 1


def _without_abort(variables: Any) -> Any:
    """Removes the variable that makes the worker abort when the hard limit is zero."""
    if variables is None:
        variables = [b"=".join(pair) for pair in os.environb.items()]
    if isinstance(variables, list):
        return [each for each in variables if each != f"{SKIP_ABORT}=0".encode()]
    return {name: value for name, value in variables.items() if (name, value) != (SKIP_ABORT, "0")}


class ChildLimits:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._has_variable = _get_limit()[1] == 0 and os.environ.get(SKIP_ABORT) == "0"

    def install(self) -> None:
        if os.environ.get(SKIP_ABORT) == "1":
            return
        if _get_limit()[1] != 0:
            _set_limit((1, _get_limit()[1]))  # a rank inherits zero, and must restore the limit
        # Linux ignores a limit of zero when core_pattern is a pipe, so leave memory out of dumps.
        with contextlib.suppress(OSError), open("/proc/self/coredump_filter", "w") as kinds:
            kinds.write("0")
        fork_exec = self._wrap(_posixsubprocess.fork_exec, FORK_EXEC_ENVIRONMENT)
        setattr(_posixsubprocess, "fork_exec", fork_exec)
        setattr(subprocess, "_fork_exec", fork_exec)
        for name in "posix_spawn", "posix_spawnp":
            setattr(os, name, self._wrap(getattr(os, name), SPAWN_ENVIRONMENT))
        setattr(os, "system", self._wrap_system(os.system))
        os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        _lower_limit()
        if self._has_variable:
            os.environ.pop(SKIP_ABORT, None)

    def _wrap(self, start: Callable[..., int], position: int) -> Callable[..., int]:
        @functools.wraps(start)
        def start_child(*given: Any, **options: Any) -> int:
            arguments = list(given)
            if self._has_variable and len(given) > position:
                is_implied = position == SPAWN_ENVIRONMENT and given[position] is None
                arguments[position] = _without_abort(os.environ if is_implied else given[position])
            with self._lock:
                is_lowered = _lower_limit()
                try:
                    return start(*arguments, **options)
                finally:
                    if is_lowered:
                        _set_limit((1, _get_limit()[1]))

        return start_child

    def _wrap_system(self, system: Callable[[Any], int]) -> Callable[[Any], int]:
        """os.system waits for its command, and the worker must keep its own limit meanwhile."""

        @functools.wraps(system)
        def run_command(command: Any) -> int:
            prefix = "ulimit -S -c 0; " if _get_limit()[0] == 1 else ""
            prefix += f"unset {SKIP_ABORT}; " if self._has_variable else ""
            return system(prefix + os.fsdecode(command))

        run_command.__module__ = "os"  # so that pickle can find the function
        return run_command
