import pytest

pytest.register_assert_rewrite("harness")

from harness import Project  # noqa: E402
from wedge import Wedge  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty folder to write a suite in. No process started for it may outlive the test."""
    made = Project(tmp_path)
    yield made
    assert made.end_processes() == []


@pytest.fixture
def wedge(project):
    """A FIFO that wedges whatever runs `wedge.code`, until the test ends or releases it."""
    made = Wedge(project)
    try:
        made.arm()
        yield made
    finally:
        made.release()
