import ctypes
import os
import tempfile
from pathlib import Path

import pytest


def test_segfaults_once():
    # Every worker of one run has the same grandparent: outlast itself.
    runner = Path(f"/proc/{os.getppid()}/stat").read_text().split()[3]
    marker = Path(tempfile.gettempdir(), f"outlast-demo-{runner}")
    if not marker.exists():
        marker.touch()
        ctypes.string_at(0)
    marker.unlink()


@pytest.mark.skip(reason="needs two GPUs")
def test_peer_copy():
    pass


@pytest.mark.xfail(reason="no FP8 on this architecture")
def test_fp8():
    raise NotImplementedError
