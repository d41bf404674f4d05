import pytest

pytest.register_assert_rewrite("harness")

from harness import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty folder to write a suite in. No process started for it may outlive the test."""
    made = Project(tmp_path)
    yield made
    assert made.end_processes() == []
