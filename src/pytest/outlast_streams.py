"""Makes the standard streams behave as they do under pytest's capture."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import sys
from typing import Any, Callable, Iterable

import pytest
from _pytest.capture import DontReadFromInput
from outlast_channel import identity


def _ignoring_pipe(
    sync: Callable[[Any], None], pipe: tuple[int, int] | None
) -> Callable[[Any], None]:
    """Under capture, standard output is a file. In a worker it is a pipe, so fsync would fail."""

    @functools.wraps(sync)
    def sync_unless_pipe(fd: Any) -> None:
        number = fd.fileno() if hasattr(fd, "fileno") else fd
        if not isinstance(number, int) or identity(number) != pipe:
            sync(fd)

    sync_unless_pipe.__module__ = "os"  # so that pickle can find the function
    return sync_unless_pipe


def imitate_capture() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    for name in "fsync", "fdatasync":
        setattr(os, name, _ignoring_pipe(getattr(os, name), identity(1)))


def guard_input(parser: pytest.Parser, arguments: list[str]) -> None:
    """Makes reading standard input an error, unless the user has also turned capture off."""
    user_arguments = list(arguments)
    # The last --capture=no comes from outlast.
    del user_arguments[len(arguments) - 1 - arguments[::-1].index("--capture=no")]
    if parser.parse_known_args(user_arguments).capture in ("fd", "sys"):
        setattr(sys, "stdin", DontReadFromInput())


def open_descriptors() -> set[int]:
    return {number for number in map(int, os.listdir("/proc/self/fd")) if identity(number)}


class StreamState:
    """The streams and descriptors that every test needs, and that a test may break."""

    def __init__(self, ignored: Iterable[int] = ()) -> None:
        opened = open_descriptors().difference(ignored)
        self._descriptors = {number: identity(number) for number in opened}
        self._streams = sys.stdin, sys.stdout, sys.stderr

    def update_baseline(self) -> None:
        """Accepts any changes that imports have made as the expected state."""
        self._descriptors = {
            number: identity(number)
            for number, was in self._descriptors.items()
            if number <= 2 or identity(number) == was
        }
        self._streams = sys.stdin, sys.stdout, sys.stderr

    def restore(self) -> bool:
        """Returns whether the process can run another test."""
        sys.stdin, sys.stdout, sys.stderr = self._streams
        with contextlib.suppress(ValueError, OSError):  # detached, or closed
            os.set_blocking(1, True)
            if not any(getattr(stream, "closed", False) for stream in self._streams):
                if all(identity(number) == was for number, was in self._descriptors.items()):
                    return True
        # pytest and Python flush these streams at exit, which would fail on a broken stream.
        sys.stdout = sys.stderr = io.StringIO()
        return False
