import os

import pytest

pytest.register_assert_rewrite("harness", "bundles")

from checkout import Checkout  # noqa: E402
from harness import Project  # noqa: E402
from wedge import Wedge  # noqa: E402


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_ways") and "way" in metafunc.fixturenames:
        cold = pytest.param("cold", marks=[pytest.mark.slow, pytest.mark.cold])
        metafunc.parametrize("way", ["auto", cold])


def pytest_collection_modifyitems(items):
    """A worker that finds no standby starts cold, so the first run of each test takes that path too.
    Unless ALL_COLD is set, a test is repeated cold for only the first of its parameters, and a long
    one not at all."""
    seen, kept = set(), []
    for item in items:
        function = item.nodeid.partition("[")[0]
        is_cold = item.get_closest_marker("cold") and not os.environ.get("ALL_COLD")
        if not (is_cold and (function in seen or item.get_closest_marker("long"))):
            kept.append(item)
        if is_cold:
            seen.add(function)
    items[:] = sorted(kept, key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture
def way():
    """Of starting workers."""
    return "auto"


@pytest.fixture
def project(tmp_path, way):
    """An empty folder to write a suite in. No process started for it may outlive the test."""
    made = Project(tmp_path, way)
    yield made
    assert made.end_processes() == []


@pytest.fixture
def checkout(project):
    return Checkout(project)


@pytest.fixture
def wedge(project):
    """A FIFO that wedges whatever runs `wedge.code`, until the test ends or releases it."""
    made = Wedge(project)
    try:
        made.arm()
        yield made
    finally:
        made.release()
