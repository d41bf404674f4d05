"""A worker behaves as pytest does, and what makes pytest fail makes the run fail."""

import json
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.agent

DESTRUCTOR = """
class Stream:
    def __del__(self, abort=os.abort): abort()
def test_0():
    global KEPT
    KEPT = Stream(); KEPT.me = KEPT
"""
PASSES = "def test_0(): pass"


@pytest.mark.parametrize(
    "conftest, tests, said",
    [
        ("def pytest_sessionfinish(session): session.exitstatus = 1", PASSES, "status 1"),
        ("def pytest_sessionfinish(): pytest.exit('leak', returncode=3)", PASSES, "status 3"),
        ("def pytest_runtest_call(item): item.session.testsfailed += 1", PASSES, "status 1"),
        ("def pytest_runtest_call(item): item.session.shouldfail = 'a leak'", PASSES, "a leak"),
        ("", DESTRUCTOR, "SIGABRT"),
        (
            "",
            "import atexit\ndef test_0(): sys.stdout.close(); atexit.register(os.abort)",
            "SIGABRT",
        ),
    ],
    ids=["exitstatus", "exit", "testsfailed", "shouldfail", "destructor", "closed stream"],
)
def test_a_session_that_fails_is_an_incident_in_junit_too(project, conftest, tests, said):
    project.write("conftest.py", conftest)
    project.write("test_a.py", tests)
    project.run(".", "--", "--junitxml=out/j.xml", expect=1)
    (incident,) = project.journal("incident")
    assert project.states() == ["passed"] and said in incident["message"]
    (error,) = ElementTree.parse(project.path / "out/j.xml").iter("error")
    assert said in error.get("message")
    again = project.report("out/j.xml")
    assert (again["totals"]["total"], len(again["incidents"])) == (1, 1)


def test_a_failure_that_passes_on_retry_does_not_hide_what_came_before_it(project):
    project.write("test_a.py", DESTRUCTOR + "def test_1(): assert note('ran') > 1")
    project.run("test_a.py", expect=1)
    assert {record["signal"] for record in project.journal("incident")} == {"SIGABRT"}


def test_a_hook_can_fail_the_run_for_a_file_that_is_skipped_whole(project):
    skips = "session.config.pluginmanager.get_plugin('terminalreporter').stats.get('skipped')"
    project.write(
        "conftest.py", f"def pytest_sessionfinish(session):\n if {skips}: session.exitstatus = 1"
    )
    project.write("test_a.py", "pytest.importorskip('no_such_gpu')")
    project.write("test_b.py", PASSES)
    project.run(".", expect=1)


@pytest.mark.parametrize(
    "body, status",
    [
        ("pass", 0),
        ("pytest.exit('no device', returncode=3)", 1),
        ("session.config.hook.pytest_runtest_protocol(item=session.items[0], nextitem=None)", 2),
    ],
)
def test_a_loop_of_the_suites_own_is_called_but_runs_no_test(project, body, status):
    project.write("conftest.py", f"def pytest_runtestloop(session): {body}")
    project.write_cases("test_a.py", "note('ran')")
    said = project.run(".", expect=status).stderr
    assert len(project.notes("ran")) == (status == 0) and ("conftest.py" in said) == (status == 2)


def test_with_capture_off_standard_input_can_be_read(project):
    project.write_cases("test_a.py", "assert sys.stdin.read() == ''")
    project.run_once(".", "--", "-sv")


def test_a_suite_whose_files_all_skip_has_no_tests(project):
    project.write("test_a.py", "pytest.importorskip('no_such_gpu')")
    project.run(".", expect=4)


def test_tests_may_use_the_standard_streams_and_make_groups(project):
    project.write_cases(
        "test_a.py",
        "pytest.raises(OSError, input)",
        "os.fsync(sys.stdout.fileno()); os.fdatasync(sys.stderr)",
        "pytest.raises(OSError, os.fsync, os.pipe()[1])",
        "__import__('pickle').dumps(os.fsync)",
        "os.setpgrp()",
    )
    project.write_cases("test_b.py", "os.setsid()")
    project.run_once(".")


@pytest.mark.slow
def test_a_timeout_marker_sets_the_deadline(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture(scope="module")
        def model(): time.sleep(1.5)
        @pytest.mark.timeout(60)
        def test_longer(model): time.sleep(3)
        @pytest.mark.timeout(0.5)
        def test_shorter(): time.sleep(2)
        @pytest.mark.timeout(1)
        def test_does_not_pay_for_a_restart(model): pass
        @pytest.mark.timeout(0)
        def test_none(): time.sleep(4.5)
        def test_unmarked(): time.sleep(60)
        """,
    )
    project.run_once("test_a.py", "--per-test-timeout", "4", expect=1)
    assert project.states() == ["passed", "timedout", "passed", "passed", "timedout"]
    assert "timed out after 0.5 s" in project.show("test_a.py::test_shorter")


def test_junitxml_covers_the_whole_run(project):
    project.write("test_a.py", "def test_0(record_property): record_property('a', '<1>')")
    project.write_cases("test_b.py", "os.abort()", "pass")
    project.run_once(".", "--", "--junitxml=j.xml", "--junit-prefix=p", expect=1)
    cases = list(ElementTree.parse(project.path / "j.xml").iter("testcase"))
    assert [(case.get("classname"), case.find("failure") is not None) for case in cases] == [
        ("p.test_a", False),
        ("p.test_b", True),
        ("p.test_b", False),
    ]
    assert cases[0].find("properties/property").attrib == {"name": "a", "value": "<1>"}


def test_a_file_that_a_hook_adds_to_is_not_taken_for_a_report(project):
    project.write(
        "conftest.py",
        """
        def pytest_addoption(parser): parser.addoption("--history", default="history.txt")
        def pytest_sessionfinish(session):
            path = pathlib.Path(session.config.option.history)
            path.write_text(path.read_text() + "".join(item.name for item in session.items))
        """,
    )
    project.write("history.txt", "earlier ")
    project.write("test_a.py", PASSES)
    project.run(".")
    assert (project.path / "history.txt").read_text() == "earlier test_0"


def test_each_worker_keeps_its_own_report_files(project):
    project.write(
        "conftest.py",
        """
        import json
        def pytest_addoption(parser): parser.addoption("--ids", default="named.json")
        def pytest_sessionfinish(session):
            for path in session.config.option.ids, "fixed.json":
                pathlib.Path(path).write_text(json.dumps([item.nodeid for item in session.items]))
        """,
    )
    project.write_cases("test_a.py", "pass")
    project.write_cases("test_b.py", "pass")
    assert "run/reports" in project.run(".").stderr
    for name in "named.json", "fixed.json":
        saved = [
            json.loads(path.read_text()) for path in project.run_folder.glob(f"reports/*/{name}")
        ]
        assert sorted(saved) == [["test_a.py::test_0"], ["test_b.py::test_0"]]
    assert not (project.path / "named.json").exists()
