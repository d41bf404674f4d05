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
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture
def way():
    """Of starting workers."""
    return "auto"


@pytest.fixture
def project(tmp_path, way):
    """An empty folder to write a suite in. No process started for it may outlive the test."""
    made = Project(tmp_path, way)
    made.share_agent()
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
