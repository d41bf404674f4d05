"""Notes what becomes of a test's child processes. The supervisor keeps the notes only if the test
fails, so a test that expects a child to die is not marked. src/cause/children.h reads them."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import os
import re
import signal
import subprocess
import sys
from typing import Any, Callable

# A launcher ends the other ranks with SIGTERM or SIGINT. SIGKILL may be from the kernel, for lack
# of memory.
FATAL = "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGKILL", "SIGSEGV", "SIGSYS", "SIGTRAP"
FATAL_BY_NUMBER = {int(getattr(signal, name)): name for name in FATAL}

RANK_IN_NAME = re.compile(r"(?:process|rank)[ _-]?(\d+)")  # PyTorch's tests name them so
NOTES_PER_TEST = 400

_waitid = os.waitid  # tests can patch any function


class EnableFaultHandler:
    """Enables faulthandler in the process that unpickles it, so that a crash prints its stack."""

    def __reduce__(self) -> tuple[Callable[..., None], tuple[int]]:
        return faulthandler.enable, (2,)


def _observe(owner: Any, name: str, observe: Callable[..., None], is_early: bool = False) -> None:
    """Calls `observe` with the result and the arguments of each call of a function or, if it
    `is_early`, before the call. An error in `observe` must not change a test, which may use mocks.
    """
    original = getattr(owner, name)

    @functools.wraps(original)
    def observed(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        result = None if is_early else original(*arguments, **options)
        with contextlib.suppress(Exception):
            observe(result, *arguments)
        return original(*arguments, **options) if is_early else result

    if owner is os:
        observed.__module__ = "os"  # so that pickle can find the function
    setattr(owner, name, observed)


class ChildProcesses:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._write = note
        self._ranks: dict[int, int] = {}  # by pid
        self._others: dict[int, int] = {}  # the children that are not ranks, numbered from 0
        self._sent: set[tuple[int, int]] = set()  # a pid, or 0 for a group, and a signal
        self._ended: set[int] = set()
        self._notes = 0
        self._watches_multiprocessing = False

    def install(self) -> None:
        _observe(subprocess.Popen, "_execute_child", self._on_subprocess)
        _observe(
            subprocess.Popen, "_handle_exitstatus", lambda _, it, end: self._on_end(it.pid, end)
        )
        _observe(os, "waitpid", lambda ended, *_: self._on_end(*ended))
        # These are early, since another thread may reap the child at once.
        _observe(os, "kill", lambda _, pid, number: self._sent.add((max(pid, 0), number)), True)
        _observe(os, "killpg", lambda _, group, number: self._sent.add((0, number)), True)

    def begin_test(self) -> None:
        if self._notes or self._others:
            self._ranks, self._others, self._ended, self._notes = {}, {}, set(), 0
        self._sent.discard((0, signal.SIGKILL))
        # Importing multiprocessing here would bind it to the wrong main module.
        if not self._watches_multiprocessing and "multiprocessing.process" in sys.modules:
            self._watches_multiprocessing = True
            process: Any = sys.modules["multiprocessing.process"]
            _observe(process.BaseProcess, "start", self._on_multiprocessing)
            _observe(
                importlib.import_module("multiprocessing.spawn"),
                "get_preparation_data",
                lambda data, *_: data.update(outlast=EnableFaultHandler()),
            )

    def note_unnoticed(self) -> None:
        """Notes the children that have died, and that the test has not waited for."""
        for pid in [*self._ranks, *self._others]:
            with contextlib.suppress(OSError):
                ended = _waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if ended:
                    self._on_end(pid, ended.si_status << 8 * (ended.si_code == os.CLD_EXITED))

    def note_failed_rank(self, pid: int, rank: int) -> None:
        self._note(f"process {pid} is rank {rank}\nprocess {pid} raised the exception")

    def _note(self, text: str) -> None:
        self._notes += 1
        if self._notes <= NOTES_PER_TEST:
            self._write(text + "\n")

    def _add_rank(self, pid: int, rank: int, name: str) -> None:
        self._ranks[pid] = rank
        self._note(f"process {pid} is rank {rank}" + f", named {name[:100]!r}" * bool(name))

    def _on_multiprocessing(self, _: None, process: Any) -> None:
        named = RANK_IN_NAME.fullmatch(process.name)
        if not process.name.startswith("SyncManager"):
            self._add_rank(process.pid, int(named[1]) if named else len(self._ranks), process.name)

    def _on_subprocess(self, _: None, process: Any, *arguments: Any) -> None:
        variables = arguments[6] or {}  # as _execute_child takes them
        if variables.get("RANK", "").isdigit():
            self._add_rank(process.pid, int(variables["RANK"]), "")
        else:
            self._others[process.pid] = len(self._others)

    def _on_end(self, pid: int, status: int) -> None:
        number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
        is_own_doing = (pid, number) in self._sent or (0, number) in self._sent
        if pid in self._ended:
            return
        if number in FATAL_BY_NUMBER and not is_own_doing:
            self._ended.add(pid)
            if pid not in self._ranks:
                self._note(f"process {pid} is child {self._others.get(pid, 0)}")
            self._note(f"process {pid} died of {FATAL_BY_NUMBER[number]}")
        elif pid in self._ranks and os.WIFEXITED(status) and os.WEXITSTATUS(status):
            self._ended.add(pid)
            self._note(f"process {pid} exited with status {os.WEXITSTATUS(status)}")
