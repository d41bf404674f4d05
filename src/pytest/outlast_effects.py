"""Uses audit events to find side effects on other processes as a process starts and exits.

outlast keeps several processes of a suite alive at once. A process that removes a file or stops a
server as it exits can make a test in another process fail.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import re
import sys
from pathlib import Path
from types import FrameType
from typing import Any

REMOVALS = {"os.remove", "os.rmdir", "shutil.rmtree"}
CHANGES = REMOVALS | {"open", "os.rename", "os.truncate", "os.chmod", "os.link", "os.symlink"}
ACTIONS = {
    *("os.kill", "os.killpg", "os.system", "os.posix_spawn", "os.fork", "subprocess.Popen"),
    *("socket.bind", "socket.connect", "socket.sendto", "sqlite3.connect"),
    *("fcntl.flock", "fcntl.lockf", "ctypes.dlsym"),
}
WATCHED = CHANGES | ACTIONS | {"tempfile.mkdtemp", "tempfile.mkstemp"}

STANDARD_LIBRARY = os.path.dirname(os.__file__), "<frozen"
AGENT = os.path.dirname(__file__)
INSTALLED = re.compile(r"/(?:site|dist)-packages/")
PRIVATE_FILES = re.compile(r"importlib|/tempfile\.py|/multiprocessing/")


def _is_project_code(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is in the suite, not in a package."""
    while frame:
        name = frame.f_code.co_filename
        if INSTALLED.search(name) or name.startswith(AGENT):
            return name.endswith("/conftest.py")
        if not name.startswith(STANDARD_LIBRARY):
            return True
        if PRIVATE_FILES.search(name):
            return False
        frame = frame.f_back
    return True  # an exit handler, such as atexit.register(os.remove, path)


class SideEffects:
    """Creates the file `marker` at the first side effect of the suite's own code."""

    def __init__(self, marker: Path) -> None:
        self.removed: str | None = None  # a path with a fixed name that the suite's code removed
        self.overwritten: dict[str, bool] = {}  # by path: whether the suite's code overwrote it
        self._marker: Path | None = marker
        self._temporary: list[str] = []
        self._read: list[Any] = []
        self._unique = re.compile(rf"{os.getpid()}|[0-9a-f]{{8}}")
        self._hook: Any = functools.partial(self._audit)
        sys.addaudithook(self._hook)

    def watch(self, wanted: bool) -> None:
        """An audit hook cannot be removed. While tests run, the hook is a C function that does
        nothing, because a Python frame would slow the tests, and torch.compile would see it."""
        self._hook.__setstate__((self._audit if wanted else operator.is_, (), {}, None))

    def written_without_reading(self) -> set[str]:
        """The overwritten files that were never read, and so contain no data from earlier runs."""
        read = (
            os.path.abspath(os.fsdecode(path)) for path in self._read if not isinstance(path, int)
        )
        return set(self.overwritten) - set(read)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & os.O_TRUNC:
            self._read.append(arguments[0])
        elif event in WATCHED:
            with contextlib.suppress(Exception):  # Python may be shutting down
                self._record(event, arguments, sys._getframe().f_back)

    def _record(self, event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if event.startswith("tempfile."):
            self._temporary.append(os.path.abspath(os.fsdecode(arguments[0])))
            return
        is_suite_code = _is_project_code(caller)
        if event in CHANGES and not self._record_change(event, arguments, is_suite_code):
            return
        if is_suite_code and self._marker:
            marker, self._marker = self._marker, None
            marker.touch()

    def _record_change(self, event: str, arguments: tuple[Any, ...], is_suite_code: bool) -> bool:
        """Returns whether another process could know the path."""
        is_within_tree = event in ("os.remove", "os.rmdir") and arguments[1] not in (None, -1)
        if is_within_tree or isinstance(arguments[0], int):
            return False
        path = os.path.abspath(os.fsdecode(arguments[event == "os.rename"]))
        if path.startswith(("/dev/", *self._temporary)) or self._unique.search(Path(path).name):
            return False
        if event in REMOVALS and is_suite_code:
            self.removed = path
        elif event in ("open", "os.rename"):
            self.overwritten[path] = is_suite_code
        return True
