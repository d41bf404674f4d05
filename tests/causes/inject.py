"""A pytest plugin that patches one library function during each labelled test.

CAUSES_PART is the folder of a part, and CAUSES_SOURCE is `pytorch` or `jax`. With CAUSES_CLEAN,
the same tests run with no fault.
"""

import contextlib
import ctypes
import json
import multiprocessing
import os
import pkgutil
import queue
import runpy
import zlib
from pathlib import Path
from unittest import mock

import pytest

LIBC = ctypes.CDLL(None)
SOURCE = os.environ["CAUSES_SOURCE"]
PART = Path(os.environ["CAUSES_PART"])
TESTS = json.loads((PART / "tests.json").read_text())[SOURCE]
LABELS = {node: label for label, nodes in TESTS.items() for node in nodes}
FAULTS = {}


def fault(target, one_rank=False):
    """Marks a function that takes what `target` names, and returns its faulty replacement.

    A target such as `aten::mm` is an operator's CPU kernel, and its function gets None.
    """

    def register(replace):
        FAULTS[replace.__name__] = (target, replace, one_rank)

    return register


def frameless(native):
    """A callable that takes any arguments, and leaves its caller at the top of the Python stack."""
    return type("Native", (), {"__call__": property(native)})()


def segfault():
    return frameless(ctypes.PYFUNCTYPE(None, ctypes.py_object)(8))


def abort():
    return frameless(ctypes.PYFUNCTYPE(None, ctypes.py_object)(("abort", LIBC)))


def hang():
    return frameless(queue.SimpleQueue().get)


def raising(kind, message):
    """A function that raises. `message` is called with the function's arguments."""

    def replacement(*arguments, **options):
        raise kind(message(*arguments, **options))

    return replacement


def fail_assertion(condition, file, line, function):
    LIBC.__assert_fail(condition.encode(), file.encode(), line, function.encode())


@contextlib.contextmanager
def patched(target, replace):
    if target.startswith("aten::"):
        import torch

        with torch.library._scoped_library("aten", "IMPL") as library:
            library.impl(target, replace(None), "CPU")
            yield
    else:
        owner, name = target.rsplit(".", 1)
        owner = pkgutil.resolve_name(owner)
        with mock.patch.object(owner, name, replace(getattr(owner, name))):
            yield


@contextlib.contextmanager
def forked_ranks(node, patch):
    """Forks the ranks, which saves importing torch in each. Only one of them gets the patch."""
    from torch.testing._internal import common_distributed

    def start(case):
        def process(target, args, kwargs, name):
            def run():
                faulty = args[0] == zlib.crc32(node.encode()) % case.world_size
                with patch if faulty else contextlib.nullcontext():
                    target(*args, **kwargs)

            return multiprocessing.get_context("fork").Process(target=run, name=name)

        case._start_processes(process)

    with mock.patch.object(common_distributed.MultiProcessTestCase, "_spawn_processes", start):
        with mock.patch.object(common_distributed, "TIMEOUT_DEFAULT", 4):
            yield


def collect_fewer_operators():
    """Most of the time to import an OpInfo file goes into tests that will not run."""
    from torch.testing._internal.common_device_type import ops

    real, wanted = ops.__init__, " ".join(LABELS)

    def init(self, operators, **options):
        operators = list(operators)
        kept = [each for each in operators if f"_{each.formatted_name}_cpu" in wanted]
        real(self, kept or operators[:1], **options)

    ops.__init__ = init


def pytest_configure():
    runpy.run_path(str(PART / f"{SOURCE}_faults.py"))
    if SOURCE == "pytorch":
        collect_fewer_operators()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    target, replace, one_rank = FAULTS[LABELS[item.nodeid]]
    clean = "CAUSES_CLEAN" in os.environ
    patch = contextlib.nullcontext() if clean else patched(target, replace)
    if SOURCE == "jax":
        pkgutil.resolve_name("jax.clear_caches")()
    with forked_ranks(item.nodeid, patch) if one_rank else patch:
        yield
