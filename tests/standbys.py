"""Suites in which tests can wait for standbys, and tell which processes those are."""

import os

import pytest

needs_two_cores = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2, reason="with one core no standby starts beside a test"
)

CONFTEST = """
def pytest_collection_finish(session):
    if session.items:
        note("collected")
"""

HELPERS = '''
def pids(name):
    path = HOME / (name + ".notes")
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []

def standbys():
    """The other live processes that have collected."""
    return [p for p in pids("collected") if p != os.getpid() and os.path.exists(f"/proc/{p}")]

def await_standbys(count, name="standbys"):
    """Notes them under that name."""
    while len(standbys()) < count:
        time.sleep(0.01)
    time.sleep(0.2)  # for their word to reach outlast
    (HOME / (name + ".notes")).write_text("".join(f"{pid}\\n" for pid in standbys()))
    return pids(name)

def await_gone(name="standbys"):
    while set(pids(name)) & set(standbys()):
        time.sleep(0.01)
'''

# A failure, which costs three processes, leads outlast to expect more.
OMEN = "assert 0"
FILLERS = ["pass"] * 6


def prepare(project):
    project.write("conftest.py", CONFTEST)
    project.prelude += HELPERS
    return project
