"""The agent's connection to the supervisor: one JSON object a line, each way."""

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

# An order usually comes within this time. To sleep and be woken would cost both sides more.
SPIN_SECONDS = 0.0002

# Tests patch anything, and we speak while their patches are in place.
_read, _write, _fstat, _getpid, _exit = os.read, os.write, os.fstat, os.getpid, os._exit
_now = time.monotonic
_encode, _decode = json.JSONEncoder(ensure_ascii=False).encode, json.JSONDecoder().decode


def identity(descriptor: int) -> tuple[int, int] | None:
    """What a descriptor leads to, or None if it is closed."""
    try:
        status = _fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _move_descriptor(descriptor: int) -> int:
    """Moves a descriptor above those that tests tend to close, and out of their children."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, min(limit, 1024) - 16)
    os.close(descriptor)
    return moved


class Channel:
    def __init__(self) -> None:
        self._phase_byte = mmap.mmap(PHASE_BYTE, 1)
        os.close(PHASE_BYTE)
        self._descriptor = _move_descriptor(CHANNEL)
        self._identity = identity(self._descriptor)
        self._pid = _getpid()
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        self._has_command = poller.poll
        # faulthandler works from C, so it answers even while native code holds the GIL.
        faulthandler.register(STACKS_SIGNAL, _move_descriptor(STACKS), all_threads=True)
        faulthandler.enable()

    def in_forked_child(self) -> bool:
        return _getpid() != self._pid

    def _check_descriptor(self) -> None:
        """The number may since have been closed, and given to one of the test's own files."""
        if identity(self._descriptor) != self._identity:
            self._exit_on_lost_channel()

    def set_phase(self, phase: str, inherited: bool = False) -> None:
        """Read only if we die. As a message it would wake the supervisor thrice for each test."""
        if self.in_forked_child():
            return
        if phase == "teardown":  # so that it is the test that answers for it
            self._check_descriptor()
        self._phase_byte[0] = PHASES[phase] + INHERITED * inherited

    def send(self, event: str, **fields: Any) -> None:
        if self.in_forked_child():
            return
        self._check_descriptor()
        data = (_encode({"event": event, **fields}) + "\n").encode("utf-8", "replace")
        while data:
            data = data[_write(self._descriptor, data) :]

    def receive(self) -> dict[str, int] | None:
        """The next order, or None when there are no more. Only one is ever on its way."""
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
