"""Simulates repeated aborts caused by kernel arguments in the wrong memory. Needs no GPU."""

import os
import random

import pytest


@pytest.mark.parametrize("heads", [1, 2, 4, 8, 16, 32])
def test_decode(heads):
    if os.environ.get("HIP_FORCE_DEV_KERNARG") != "1" and random.random() < 0.9:
        os.write(2, b"Memory access fault by GPU node-2 on address 0x7f2e41a04000.\n")
        os.abort()


def test_prefill():
    pass
