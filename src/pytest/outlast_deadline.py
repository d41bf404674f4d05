"""The `timeout` marker. The supervisor enforces the deadline, so native code cannot block it."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import Any, Generator

import pytest
from outlast_channel import Channel

# In a message, a deadline is a number of seconds from now, or one of these values.
POLICY_DEFAULT, NEVER = -1, 1e10

# When pytest-timeout handles a test, the deadline is this long after pytest-timeout's timer.
GRACE_SECONDS = 5

_now = time.monotonic  # tests can patch any function


def _read_marker(item: pytest.Item) -> tuple[float, bool] | None:
    """Returns the timeout in seconds, and whether it applies only to the test's body."""
    mark = item.get_closest_marker("timeout")
    if not mark:
        return None
    body_only = mark.kwargs.get("func_only")
    with contextlib.suppress(ValueError):  # pytest-timeout is not installed
        body_only = item.config.getini("timeout_func_only") if body_only is None else body_only
    with contextlib.suppress(TypeError, ValueError):
        seconds = float(mark.args[0] if mark.args else mark.kwargs.get("timeout"))  # type: ignore
        return seconds if seconds > 0 and math.isfinite(seconds) else NEVER, bool(body_only)
    return None


def _is_left_to_plugin(item: pytest.Item) -> bool:
    """`flaky` and `xfail` can handle pytest-timeout's exception. A deadline kills the process."""
    may_fail = item.get_closest_marker("flaky") or item.get_closest_marker("xfail")
    return bool(may_fail) and "pytest_timeout" in sys.modules


class Deadlines:
    """A pytest plugin, used for a file in which any test has the marker."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._item: pytest.Item | None = None
        self._end_time: float | None = None

    def _set(self, seconds: float | None) -> None:
        self._end_time = None if seconds is None else _now() + seconds
        deadline = POLICY_DEFAULT if seconds is None else max(seconds, 0.001)
        self._channel.send("progress", deadline=deadline)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._item, self._end_time, marker = item, None, _read_marker(item)
        if marker and not marker[1]:
            self._set(marker[0] + GRACE_SECONDS * _is_left_to_plugin(item))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        seconds, body_only = _read_marker(item) or (0, False)
        if body_only:
            self._set(seconds + GRACE_SECONDS * _is_left_to_plugin(item))
        yield
        if body_only:
            self._set(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, None]:
        """A new worker repeats fixture setup that an earlier test would have done under plain
        pytest. That time does not count toward this test's timeout."""
        end_time = self._end_time
        left = end_time - _now() if end_time and self._was_used_earlier(request) else None
        if left is not None:
            self._set(None)
        yield
        if left is not None:
            self._set(left)

    def _was_used_earlier(self, request: pytest.FixtureRequest) -> bool:
        for item in request.session.items if request.scope != "function" else []:
            is_user = request.fixturename in getattr(item, "fixturenames", [])
            if is_user and request.node in item.listchain():
                return item is not self._item
        return False

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> bool | None:
        """Keeps pytest-timeout from racing the supervisor."""
        return True if _read_marker(item) and not _is_left_to_plugin(item) else None
