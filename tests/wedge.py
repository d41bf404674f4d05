"""A real wedge, with no privilege: whoever opens a FIFO waits, in state D and past SIGKILL, while a
splice from that FIFO is asleep on a full socket."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import wait_until

HOLDER = """
import contextlib, os, signal, socket, sys
signal.alarm(int(sys.argv[2]))
fifo = os.open(sys.argv[1], os.O_RDWR)
os.write(fifo, b"x")
ours, theirs = socket.socketpair()
with contextlib.suppress(BlockingIOError):
    while True:
        ours.send(bytes(4096), socket.MSG_DONTWAIT)
print(flush=True)
os.splice(fifo, ours.fileno(), 1)
"""


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Wedge:
    code = "os.open(HOME / 'fifo', os.O_RDWR)"

    def __init__(self, project):
        self.fifo = project.path / "fifo"
        os.mkfifo(self.fifo)
        timeouts = "{ timeouts = { stuck = 1.5, terminate = 0.2, kill = 0.5, exit = 100 } }"
        self.policy = project.policy(timeouts, "wedge.lua")
        self._started = []

    def _start(self, script, *arguments, **options):
        command = [sys.executable, "-c", script, self.fifo, *arguments]
        self._started.append(subprocess.Popen(command, **options))
        return self._started[-1]

    def arm(self, seconds=200):
        """It lets go by itself after that time, whatever becomes of the test."""
        holder = self._start(HOLDER, str(seconds), stdout=subprocess.PIPE)
        holder.stdout.readline()
        wait_until(lambda: state_of(holder.pid) == "S", "the splice to sleep")
        witness = self._start("import os, sys; os.open(sys.argv[1], os.O_RDWR)")
        wait_until(lambda: witness.poll() is not None or self._is_in_open(witness), "a witness")
        if witness.poll() is not None:
            pytest.skip("this kernel does not wedge that way")

    @staticmethod
    def _is_in_open(witness):
        """Loading Python can put it in state D too, but not for long."""
        return all(state_of(witness.pid) == "D" and not time.sleep(0.02) for _ in range(5))

    def release(self):
        for process in self._started:
            process.kill()
            with contextlib.suppress(ValueError):
                process.communicate()
