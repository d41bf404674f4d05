"""Notes what becomes of a test's child processes. The supervisor keeps the notes only if the test
fails, so a test that expects a child to die is not marked. src/cause/children.h reads them."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
import signal
import subprocess
import sys
from typing import Any, Callable

from outlast_channel import move_descriptor

# A launcher ends the other ranks with SIGTERM or SIGINT. SIGKILL may be from the kernel, for lack
# of memory.
FATAL = "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGKILL", "SIGSEGV", "SIGSYS", "SIGTRAP"
FATAL_BY_NUMBER = {int(getattr(signal, name)): name for name in FATAL}

RANK_IN_NAME = re.compile(r"(?:process|rank)[ _-]?(\d+)")  # PyTorch's tests name them so
PLAIN_NAME = re.compile(r"[\w :.-]{1,100}")  # if a name were cut or escaped, no mask would match
NOTES_PER_TEST = 400

ENABLE_FAULT_HANDLER = """
import contextlib, faulthandler, os
with contextlib.suppress(OSError):
    faulthandler.enable(os.open(path, os.O_WRONLY | os.O_APPEND))
"""

_waitid = os.waitid  # tests can patch any function


class EnableFaultHandler:
    """Makes the process that unpickles it print its stack if it crashes. The stack goes to the
    worker's output, as that of a forked child does, and not to a test that reads stderr."""

    def __init__(self) -> None:
        self._path = f"/proc/{os.getpid()}/fd/{move_descriptor(os.dup(2))}"

    def __reduce__(self) -> tuple[Callable[..., None], tuple[str, dict[str, str]]]:
        return exec, (ENABLE_FAULT_HANDLER, {"path": self._path})


class Builtin:
    """Like a function that is written in C, it does not become a method if a class holds it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function, self.__module__ = function, "os"

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        return self._function(*arguments, **options)

    def __reduce__(self) -> str:
        return self._function.__name__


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

    setattr(owner, name, Builtin(observed) if owner is os else observed)


def _status_of(pid: int) -> int | None:
    """The wait status of a child that has ended, which stays unreaped."""
    ended = _waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    return ended.si_status << 8 * (ended.si_code == os.CLD_EXITED) if ended else None


def _rank_in_name(process: Any) -> int | None:
    named = RANK_IN_NAME.fullmatch(process.name)
    return int(named[1]) if named else None


class ChildProcesses:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._write = note
        self._ranks: dict[int, int] = {}  # by pid
        self._others: dict[int, int] = {}  # the children that are not ranks, numbered from 0
        self._unjoined: set[int] = set()  # when the last is joined, ranks begin at 0 again
        self._next_rank = self._next_other = self._notes = 0
        self._sent: set[tuple[int, int]] = set()  # a pid, or 0 for a group, and a signal
        self._ended: set[int] = set()
        self._watches_multiprocessing = False

    def install(self) -> None:
        self._fault_handler = EnableFaultHandler()
        _observe(subprocess.Popen, "_execute_child", self._on_subprocess)
        _observe(
            subprocess.Popen, "_handle_exitstatus", lambda _, it, end: self._on_end(it.pid, end)
        )
        _observe(os, "waitpid", lambda ended, *_: self._on_end(*ended))
        # These are early, since another thread may reap the child at once.
        _observe(os, "kill", lambda _, pid, number: self._sent.add((max(pid, 0), number)), True)
        _observe(os, "killpg", lambda _, group, number: self._sent.add((0, number)), True)

    def begin_test(self) -> None:
        if self._notes or self._ranks or self._others or self._sent:
            self._keep_running_children()
        # Importing multiprocessing here would bind it to the wrong main module.
        if not self._watches_multiprocessing and "multiprocessing.process" in sys.modules:
            self._watches_multiprocessing = True
            process: Any = sys.modules["multiprocessing.process"].BaseProcess
            _observe(process, "start", self._on_start)
            _observe(process, "join", self._on_join)
            _observe(
                importlib.import_module("multiprocessing.spawn"),
                "get_preparation_data",
                lambda data, *_: data.update(outlast=self._fault_handler),
            )

    def _keep_running_children(self) -> None:
        """A class may keep its ranks for all of its tests. A child that died in an earlier test
        says nothing about this one, even if this one reaps it."""
        unreaped: dict[int, int | None] = {}
        for pid in [*self._ranks, *self._others]:
            with contextlib.suppress(OSError):
                unreaped[pid] = _status_of(pid)
        self._ended = {pid for pid, status in unreaped.items() if status is not None}
        self._sent = {sent for sent in self._sent if sent[0] in unreaped}
        self._others = {pid: n for pid, n in self._others.items() if pid in unreaped}
        self._ranks = {pid: n for pid, n in self._ranks.items() if pid in unreaped}
        self._unjoined, self._next_rank, self._next_other, self._notes = set(), 0, 0, 0
        for pid in self._ranks.keys() - self._ended:
            self.add_rank(pid, self._ranks[pid])

    def note_unnoticed(self) -> None:
        """Notes the children that have died, and that the test has not waited for."""
        for pid in [*self._ranks, *self._others]:
            with contextlib.suppress(OSError):
                status = _status_of(pid)
                if status is not None:
                    self._on_end(pid, status)

    def note(self, text: str) -> None:
        self._notes += 1
        if self._notes <= NOTES_PER_TEST:
            self._write(text + "\n")

    def add_rank(self, pid: int, rank: int, name: str = "") -> None:
        self._ranks[pid] = rank
        named = f", named '{name}'" if PLAIN_NAME.fullmatch(name) else ""
        self.note(f"process {pid} is rank {rank}{named}")

    def _on_start(self, _: None, process: Any) -> None:
        if not process.name.startswith("SyncManager"):
            rank = _rank_in_name(process)
            self.add_rank(process.pid, self._next_rank if rank is None else rank, process.name)
            self._unjoined.add(process.pid)
            self._next_rank += 1

    def _on_join(self, _: None, process: Any, *timeout: float) -> None:
        if process._popen.returncode is not None:
            self._unjoined.discard(process.pid)
        if not self._unjoined:
            self._next_rank = 0

    def _on_subprocess(self, _: None, process: Any, *arguments: Any) -> None:
        variables = arguments[6] or {}  # as _execute_child takes them
        if variables.get("RANK", "").isdigit():
            self.add_rank(process.pid, int(variables["RANK"]))
        else:
            self._others[process.pid] = self._next_other
            self._next_other += 1

    def _introduce(self, pid: int) -> None:
        """Says who a child is, if it is not known as a rank. It may still be one, if the test
        itself has imported multiprocessing."""
        if pid in self._others:
            self.note(f"process {pid} is child {self._others[pid]}")
        for process in list(getattr(sys.modules.get("multiprocessing.process"), "_children", ())):
            if process.pid == pid and (rank := _rank_in_name(process)) is not None:
                self.add_rank(pid, rank)

    def _on_end(self, pid: int, status: int) -> None:
        number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
        is_own_doing = (pid, number) in self._sent or (0, number) in self._sent
        if pid in self._ended:
            return
        if number in FATAL_BY_NUMBER and not is_own_doing:
            self._ended.add(pid)
            if pid not in self._ranks:
                self._introduce(pid)
            self.note(f"process {pid} died of {FATAL_BY_NUMBER[number]}")
        elif pid in self._ranks and os.WIFEXITED(status) and os.WEXITSTATUS(status):
            self._ended.add(pid)
            self.note(f"process {pid} exited with status {os.WEXITSTATUS(status)}")
