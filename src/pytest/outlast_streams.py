"""The standard streams, as tests would find them under pytest's capture."""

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
    """Under capture, standard output is a file. Ours is a pipe, which cannot be synced."""

    @functools.wraps(sync)
    def sync_unless_pipe(fd: Any) -> None:
        number = fd.fileno() if hasattr(fd, "fileno") else fd
        if not isinstance(number, int) or identity(number) != pipe:
            sync(fd)

    sync_unless_pipe.__module__ = "os"  # where pickle will find it
    return sync_unless_pipe


def imitate_capture() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    for name in "fsync", "fdatasync":
        setattr(os, name, _ignoring_pipe(getattr(os, name), identity(1)))


def guard_input(parser: pytest.Parser, arguments: list[str]) -> None:
    """Reading standard input is an error, unless the user has turned capture off as well."""
    user_arguments = list(arguments)
    del user_arguments[
        len(user_arguments) - 1 - user_arguments[::-1].index("--capture=no")
    ]  # outlast's is the last
    if parser.parse_known_args(user_arguments).capture in ("fd", "sys"):
        setattr(sys, "stdin", DontReadFromInput())


def open_descriptors() -> set[int]:
    return {number for number in map(int, os.listdir("/proc/self/fd")) if identity(number)}


class StreamState:
    """The streams and descriptors that every test relies on, and that one may have broken."""

    def __init__(self, ignored: Iterable[int] = ()) -> None:
        opened = open_descriptors().difference(ignored)
        self._descriptors = {number: identity(number) for number in opened}
        self._streams = sys.stdin, sys.stdout, sys.stderr

    def update_baseline(self) -> None:
        """Takes what imports have made of them as the way that they should be."""
        self._descriptors = {
            number: identity(number)
            for number, was in self._descriptors.items()
            if number <= 2 or identity(number) == was
        }
        self._streams = sys.stdin, sys.stdout, sys.stderr

    def restore(self) -> bool:
        """Returns whether the process is fit for another test."""
        sys.stdin, sys.stdout, sys.stderr = self._streams
        with contextlib.suppress(ValueError, OSError):  # detached, or closed
            os.set_blocking(1, True)
            if not any(getattr(stream, "closed", False) for stream in self._streams):
                if all(identity(number) == was for number, was in self._descriptors.items()):
                    return True
        # pytest and Python flush them at exit, which must not fail for that.
        sys.stdout = sys.stderr = io.StringIO()
        return False
