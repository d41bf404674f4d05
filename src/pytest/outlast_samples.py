"""Prints the index of each OpInfo sample as a test takes it. PyTorch names the sample only when a
test raises an exception, and not when it crashes or hangs. src/run/trace.c reads the lines."""

from __future__ import annotations

import os
import sys
from typing import Any


def trace_samples() -> None:
    """Call it after the test file has been imported."""
    utils = sys.modules.get("torch.testing._internal.common_utils")
    iterator: Any = getattr(utils, "TrackedInputIter", None)
    original: Any = getattr(iterator, "_set_tracked_input", None)
    if not original:
        return
    descriptor = os.dup(2)  # a test may capture its own output

    def set_tracked_input(self: Any, tracked: Any) -> Any:
        os.write(descriptor, f"outlast: OpInfo sample {tracked.index}\n".encode())
        return original(self, tracked)

    iterator._set_tracked_input = set_tracked_input
