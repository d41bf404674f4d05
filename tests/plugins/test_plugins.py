"""Real plugins work, or are refused by name. `make test-plugins` installs them."""

import json
import subprocess

import pytest
from harness import PYTHON


@pytest.fixture
def using(project):
    def load(*modules):
        project.env["PYTEST_ADDOPTS"] = " ".join(f"-p {module}" for module in modules)

    return load


@pytest.mark.parametrize("limit, status", [(80, 0), (95, 1)])
def test_coverage_is_of_the_whole_run(project, using, limit, status):
    using("pytest_cov.plugin", "xdist.plugin")
    (project.path / "lib.py").write_text("".join(f"def {n}():\n    return 1\n" for n in "abcd"))
    project.write("test_a.py", "import lib\ndef test_0(): lib.a()\ndef test_1(): lib.b()")
    project.write("test_b.py", "import lib\ndef test_0(): lib.c()")
    flags = (
        "--cov=lib",
        "--cov-report=json",
        "--cov-report=term",
        f"--cov-fail-under={limit}",
        "-n2",
    )
    assert "88%" in project.run(".", "--", *flags, expect=status).stderr
    totals = json.loads((project.path / "coverage.json").read_text())["totals"]
    assert totals["percent_covered"] == 87.5 and (project.path / ".coverage").exists()
    assert [record["reason"] for record in project.journal("incident")] == ["coverage"] * status


def test_a_crash_loses_no_earlier_tests_coverage(project, using):
    using("pytest_cov.plugin")
    (project.path / "lib.py").write_text("def a():\n    return 1\n")
    project.write("test_a.py", "import lib\ndef test_0(): lib.a()\ndef test_1(): os.abort()")
    assert "100%" in project.run_once(".", "--", "--cov=lib", expect=1).stderr


def test_split_is_refused(project, using):
    using("pytest_split.plugin")
    project.write_cases("test_a.py", "pass", "pass")
    said = project.run(".", "--", "--splits", "2", "--group", "1", expect=2).stderr
    assert "pytest-split" in said and "--shard" in said


def test_order_works_within_a_file_and_is_refused_across_files(project, using):
    using("pytest_order.plugin")
    project.write(
        "test_a.py",
        """
        MADE = []
        @pytest.mark.order(3)
        def test_use(): assert MADE
        @pytest.mark.order(2)
        def test_unrelated(): assert 0
        @pytest.mark.order(1)
        def test_make(): MADE.append(1)
        """,
    )
    project.write_cases("test_b.py", "pass")
    assert "pytest-order" in project.run(".", expect=2).stderr
    project.run_once(".", "--jobs", "2", "--", "--order-scope=module", expect=1)
    assert project.states() == ["passed", "failed", "passed", "passed"]


@pytest.mark.parametrize(
    "unrelated, states",
    [("assert 0", ["failed", "passed", "skipped"]), ("os.abort()", ["no-worker"] * 3)],
)
def test_dependency_gives_pytests_verdicts_or_says_why_not(project, using, unrelated, states):
    using("pytest_dependency")
    project.write(
        "test_a.py",
        f"""
        @pytest.mark.dependency()
        def test_build(): pass
        def test_unrelated(): {unrelated}
        @pytest.mark.dependency(depends=["test_build"])
        def test_use(): assert 1 == 2
        @pytest.mark.dependency(depends=["test_build"])
        def test_use_well(): pass
        @pytest.mark.dependency(depends=["test_use"])
        def test_last(): pass
        """,
    )
    project.run(".", "--jobs", "2", expect=1)
    verdicts = project.states()
    assert verdicts[:4] == ["passed", "failed", *states[:2]] and verdicts[4] in (
        states[2],
        "skipped",
    )


def test_randomly_has_one_seed_for_the_run(project, using):
    using("pytest_randomly")
    marks = "import random\n@pytest.mark.parametrize('n', random.sample(range(99), 4))\n"
    project.write("test_a.py", marks + "def test_0(n, request): print(n, file=open('ran', 'a'))")
    project.run(".", "--batch-mode", "test")
    ran = [f"test_a.py::test_0[{n}]" for n in (project.path / "ran").read_text().split()]
    assert ran == list(project.results())


def test_forked_gives_the_signal(project, using):
    using("pytest_forked")
    project.write_cases("test_a.py", "pass", *["os.abort()"] * 6)
    project.run_once(".", "--", "--forked", expect=5)
    assert project.states() == ["passed", *["failed"] * 5, "pending"]
    assert project.results()["test_a.py::test_1"]["signals"] == ["SIGABRT"]


@pytest.mark.parametrize(
    "module, mark",
    [
        ("pytest_retry.retry_plugin", "pytest.mark.flaky(retries=1)"),
        ("pytest_rerunfailures", "pytest.mark.flaky(reruns=1)"),
        ("flaky.flaky_pytest_plugin", "__import__('flaky').flaky(max_runs=2)"),
    ],
)
def test_a_plugins_retry_is_flaky_and_only_a_pass_recovers(project, using, module, mark):
    using(module)
    bodies = "assert note('0') > 1", "assert 0", "note('2') > 1 and pytest.skip(); assert 0", "pass"
    project.write(
        "test_a.py", "".join(f"@{mark}\ndef test_{n}(): {b}\n" for n, b in enumerate(bodies))
    )
    project.run_once(".", expect=1)
    assert project.states() == ["passed", "failed", "failed", "passed"]
    assert [result["flaky"] for result in project.results().values()] == [True, False, False, False]


def test_the_timeout_marker_is_outlasts_with_pytest_timeout_too(project, using):
    using("pytest_timeout")
    project.write("test_a.py", "@pytest.mark.timeout(0.3)\ndef test_0(): time.sleep(60)")
    project.run_once(".", expect=1)
    assert project.states() == ["timedout"]


def test_but_a_rerun_marker_can_excuse_the_plugins_timeout(project, using):
    using("pytest_timeout", "pytest_rerunfailures")
    marks = "@pytest.mark.timeout(1)\n@pytest.mark.flaky(reruns=1)\n"
    project.write("test_a.py", marks + "def test_0(): note('ran') > 1 or time.sleep(60)")
    project.run_once(".")


def test_a_retry_that_lacks_its_dependency_leaves_the_failure(project, using):
    using("pytest_dependency")
    first = "from pytest_dependency import depends\n@pytest.mark.dependency()\ndef test_0(): pass\n"
    project.write(
        "test_a.py", first + "def test_1(request): depends(request, ['test_0']); assert 0"
    )
    project.run(".", expect=1)
    assert project.states() == ["passed", "failed"]


def test_a_report_log_is_kept_for_each_worker(project, using):
    using("pytest_reportlog.plugin")
    for name in "ab":
        project.write_cases(f"test_{name}.py", "pass")
    project.run(".", "--", "--report-log=log.jsonl")
    texts = "".join(path.read_text() for path in project.run_folder.glob("reports/*/log.jsonl"))
    assert texts.count('"when": "call"') == 2


def test_the_xml_of_unittest_xml_reporting_has_the_states_of_a_run(project):
    project.write(
        "test_a.py",
        """
        import unittest
        class A(unittest.TestCase):
            def test_passes(self): pass
            def test_raises(self): raise ValueError
            @unittest.expectedFailure
            def test_known(self): self.fail()
            @unittest.expectedFailure
            def test_fixed(self): pass
            @unittest.skip("why")
            def test_skips(self): pass
        class B(unittest.TestCase):
            def test_subtests(self):
                for n in range(4):
                    with self.subTest("a [b]", n=n):
                        self.assertLess(n, 2)
        """,
    )
    command = [PYTHON, "-m", "xmlrunner", "--output-file", "u.xml", "test_a"]
    subprocess.run(command, cwd=project.path, capture_output=True)
    project.run_once(".", expect=1)
    assert project.verdicts("u.xml") == project.verdicts()
    assert not any(result["flaky"] for result in project.results("u.xml").values())


@pytest.mark.parametrize("flags", [[], ["-n", "2"], ["-k", "not test_0"]], ids=str)
def test_a_json_report_has_the_verdicts_of_a_run(project, using, flags):
    bodies = "pass", "assert 0", "pytest.skip('no')", "pytest.xfail('bug')"
    project.write_cases("test_a.py", *bodies)
    project.write("test_b.py", "def test_setup(missing): pass")
    project.run_once(".", "--", *(flags if "-k" in flags else []), expect=1)
    using("pytest_jsonreport.plugin", "xdist.plugin")
    command = [PYTHON, "-m", "pytest", "--json-report", *flags]
    subprocess.run(command, cwd=project.path, env=project.env, capture_output=True)
    assert project.verdicts(".report.json") == project.verdicts()
    assert "cut_short" not in project.report(".report.json")["sources"][0]
