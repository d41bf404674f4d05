"""The agent's connection to the supervisor: one JSON object per line, in both directions."""

from __future__ import annotations

import contextlib
import faulthandler
import fcntl
import json
import mmap
import os
import resource
import select
import signal
import time
from typing import Any, NoReturn

CHANNEL, STACKS, PHASE_BYTE = 3, 4, 5
PHASES = {"setup": 1, "call": 2, "teardown": 3}
INHERITED = 4  # added to a phase: a fixture that earlier tests used is being torn down
STACKS_SIGNAL = signal.SIGRTMAX - 1
LOST_CHANNEL = 70

# A command usually arrives within this time. Sleeping and waking would cost both sides more.
SPIN_SECONDS = 0.0002

# Tests can patch any function, and the agent sends messages while the patches are active.
_read, _write, _fstat, _getpid, _exit = os.read, os.write, os.fstat, os.getpid, os._exit
_now = time.monotonic
_encode, _decode = json.JSONEncoder(ensure_ascii=False).encode, json.JSONDecoder().decode


def identity(descriptor: int) -> tuple[int, int] | None:
    """Returns the device and inode of a descriptor's file, or None if the descriptor is closed."""
    try:
        status = _fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def move_descriptor(descriptor: int) -> int:
    """Moves a descriptor above the range that tests often close. Children do not inherit it."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, min(limit, 1024) - 16)
    os.close(descriptor)
    return moved


class Channel:
    def __init__(self) -> None:
        self._phase_byte = mmap.mmap(PHASE_BYTE, 1)
        os.close(PHASE_BYTE)
        self._descriptor = move_descriptor(CHANNEL)
        self._identity = identity(self._descriptor)
        self._stacks = move_descriptor(STACKS)
        self._stacks_identity = identity(self._stacks)
        self._pid = _getpid()
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        self._has_command = poller.poll
        # faulthandler is written in C, so it works even while native code holds the GIL.
        faulthandler.register(STACKS_SIGNAL, self._stacks, all_threads=True)
        faulthandler.enable()

    def in_forked_child(self) -> bool:
        return _getpid() != self._pid

    def _check_descriptor(self) -> None:
        """A test may have closed the descriptor, and its number may now belong to another file."""
        if identity(self._descriptor) != self._identity:
            self._exit_on_lost_channel()

    def set_phase(self, phase: str, inherited: bool = False) -> None:
        """The supervisor reads the phase only if the worker dies. Sending it as a message would
        wake the supervisor three times per test."""
        if self.in_forked_child():
            return
        if phase == "teardown":  # so that the test that closed the descriptor is blamed
            self._check_descriptor()
        self._phase_byte[0] = PHASES[phase] + INHERITED * inherited

    def send(self, event: str, **fields: Any) -> None:
        if self.in_forked_child():
            return
        self._check_descriptor()
        data = (_encode({"event": event, **fields}) + "\n").encode("utf-8", "replace")
        while data:
            data = data[_write(self._descriptor, data) :]

    def note(self, text: str) -> None:
        """Any thread or forked child can write a short text to the pipe for stacks."""
        if identity(self._stacks) == self._stacks_identity:
            _write(self._stacks, text.encode())

    def receive(self) -> dict[str, int] | None:
        """Returns the next command, or None if there are no more. At most one is ever pending."""
        line = b""
        until = _now() + SPIN_SECONDS
        while not self._has_command(0) and _now() < until:
            pass
        while not line.endswith(b"\n"):
            more = _read(self._descriptor, 256)
            if not more:
                return None
            line += more
        command: dict[str, int] = _decode(line.decode())
        return command

    def _exit_on_lost_channel(self) -> NoReturn:
        with contextlib.suppress(OSError):
            _write(2, b"outlast: the test closed the descriptor that reports its result\n")
        _exit(LOST_CHANNEL)
