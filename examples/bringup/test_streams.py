"""The last test fails after one of the other tests, and passes alone."""

import pytest

STREAM = {"capturing": False}


@pytest.mark.parametrize("size", range(8))
def test_capture(size):
    if size == 5:
        STREAM["capturing"] = True  # the capture is never ended


def test_synchronize():
    assert not STREAM["capturing"], "operation not permitted when stream is capturing"
