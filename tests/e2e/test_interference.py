"""A start or an exit beside a test changes no verdict."""

import pytest
from standbys import needs_two_cores

pytestmark = [needs_two_cores, pytest.mark.slow]

SERVICE = """
    def pytest_sessionstart(): os.system("touch service")
    def pytest_sessionfinish(): os.system("rm -f service")
"""


def outcomes(project):
    return {(r["state"], r["flaky"], r["attempts"]) for r in project.results().values()}


@pytest.mark.parametrize(
    "body, retries",
    [("assert os.path.exists('service')", 0), ("assert os.path.exists('service')", 2)]
    + [("os.path.exists('service') or pytest.skip('no service')", 2)],
    ids=["fails", "is flaky", "skips"],
)
def test_an_exit_that_stops_a_service_is_found_out(project, body, retries):
    project.write("conftest.py", SERVICE)
    for name in "abc":
        project.write_cases(f"test_{name}.py", body)
    said = project.run(".", "--retry-attempts", retries).stderr
    assert outcomes(project) == {("passed", False, 1)} and "standbys are now off" in said
    assert "whenever another worker" in project.report()["interference"][0]


@pytest.mark.extra
def test_so_is_a_start_while_a_test_runs(project):
    project.write("conftest.py", "def pytest_sessionstart(): open('scratch', 'w').close()")
    body = """
        def test_0():
            pathlib.Path("scratch").write_text("data")
            for _ in range(300):
                time.sleep(0.01)
                assert pathlib.Path("scratch").read_text() == "data"
    """
    project.write("test_a.py", body)
    for name in "bc":
        project.write_cases(f"test_{name}.py", "pass")
    project.run_once(".", *project.policy("{ standby = 1 }"), "--batch-mode", "test")
    assert outcomes(project) == {("passed", False, 1)}


def test_a_test_that_is_flaky_or_fails_by_itself_is_not_excused(project):
    project.write("conftest.py", "def pytest_sessionstart(): os.system('true')")
    project.write_cases("test_a.py", "assert note('a') > 1")
    project.write_cases("test_b.py", "assert note('b') % 2 == 0", "assert 0")
    project.run_once(".", expect=1)
    assert project.states() == ["failed"] * 3
    (record,) = project.journal("interference")
    assert record["checked"] > 0 and "message" not in record
