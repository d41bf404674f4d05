"""Simulates the failures that are typical of a new GPU. Needs no GPU."""

import os
import time

import pytest


@pytest.mark.parametrize("size", [1, 64, 4096])
def test_add(size):
    assert sum([1] * size) == size


def test_matmul_precision():
    assert 0.1 + 0.2 == 0.3


def test_attention_faults():
    # What ROCm prints on a bad access, just before it aborts the process.
    os.write(
        2,
        b"Memory access fault by GPU node-2 (Agent handle: 0x55d0c4a31000)"
        b" on address 0x7f2e41a04000. Reason: Page not present or supervisor privilege.\n",
    )
    os.abort()


def test_reduction_hangs():
    time.sleep(3600)


def test_still_runs_after_all_that():
    pass
