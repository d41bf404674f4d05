"""A flaky class that fails in several ways."""

import ctypes
import os
import random


class TestGenerator:
    def test_seed(self):
        luck = random.random()
        if luck < 0.25:
            ctypes.string_at(0)
        if luck < 0.5:
            os.write(2, b"corrupted size vs. prev_size\n")
            os.abort()

    def test_state(self):
        assert random.random() > 0.3, "RNG state did not change"

    def test_offset(self):
        pass
