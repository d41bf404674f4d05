"""JUnit XML as a source, and as a format."""

import subprocess
from xml.etree import ElementTree

import pytest
from harness import PYTHON, REPOSITORY

PYTORCH = REPOSITORY / "tests/data/sources/pytorch.xml"

AWKWARD = """
import unittest

@pytest.mark.parametrize("p", ["a.b", "x::y", "<class 'float'>", "[1] é/\\n"])
def test_parameters(p): pass

class TestOuter:
    class TestInner:
        def test_nested(self): assert False

class lower_case(unittest.TestCase):
    def test_skips(self): self.skipTest("no")

@pytest.fixture
def spoilt():
    yield
    raise RuntimeError

def test_fails_twice(spoilt): assert False
def test_teardown(spoilt): pass
@pytest.mark.xfail
def test_xfails(): assert False
"""


def plain_pytest(project, *arguments):
    command = [PYTHON, "-m", "pytest", "--continue-on-collection-errors", *arguments]
    subprocess.run(command, cwd=project.path, env=project.env, capture_output=True)


@pytest.mark.agent
def test_pytests_cases_get_the_ids_and_states_of_a_run(project):
    project.write("v1.2/Kernels/test_a.py", AWKWARD)
    project.write("v1.2/base.py", "class Base:\n    def test_inherited(self): pass")
    project.write("v1.2/test_b.py", "from base import Base\nclass TestB(Base): pass")
    project.write("test_broken.py", "raise ImportError('no such kernel')")
    project.write("test_skipped.py", "pytest.skip('no', allow_module_level=True)")
    project.run_once(".", *project.policy("{ restart = function() return false end }"), expect=1)
    expected = project.verdicts()
    assert len(expected) == 12
    elsewhere = project.path / "reports"
    for family in "xunit2", "xunit1":
        plain_pytest(project, f"--junitxml=reports/{family}.xml", "-o", f"junit_family={family}")
        assert project.verdicts(f"reports/{family}.xml") == expected
    broken = project.results("reports/xunit2.xml")["test_broken.py"]
    assert broken["message"] == "ImportError: no such kernel"

    # Away from the checkout, the run says which files the dotted names mean.
    listed = project.outlast("list", "xunit2.xml", "../run", cwd=elsewhere)
    assert sorted(listed.stdout.splitlines()) == sorted(expected)
    for sides in ("xunit2.xml", "../run"), ("../run", "xunit2.xml"):
        changes = project.outlast("diff", *sides, cwd=elsewhere).stdout
        assert "No regressions. In all: 12 unchanged." in changes


@pytest.mark.parametrize(
    "attributes, node",
    [
        ('classname="a.b.test_c.TestD.TestE"', "a/b/test_c.py::TestD::TestE::t"),
        ('classname="tests.lax_test"', "tests/lax_test.py::t"),
        ('classname="test_dir.test_c._Base"', "test_dir/test_c.py::_Base::t"),
        ('classname="test_c.lower"', "test_c.py::lower::t"),
        ('classname="v1.2.c.d" file="v1.2/c.py"', "v1.2/c.py::d::t"),
        ('classname="test_c" file="helpers.py" line="3"', "test_c.py::t"),
        # As PyTorch rewrites them.
        ('classname="TestD" file="inductor/test_c.py"', "test/inductor/test_c.py::TestD::t"),
        ('classname="test_c" file="inductor.py"', "test/inductor/test_c.py::t"),
    ],
)
def test_with_nothing_to_ask_names_go_by_convention(project, attributes, node):
    project.write("a.xml", f'<testsuite><testcase {attributes} name="t"/></testsuite>')
    assert list(project.results("a.xml")) == [node]


def test_pytorchs_reruns_are_attempts(project):
    results = project.results(PYTORCH)
    assert {
        n.partition("::")[2]: (r["state"], r["attempts"], r["flaky"]) for n, r in results.items()
    } == {
        "TestOps::test_wrong": ("failed", 2, False),
        "TestOps::test_shaky": ("passed", 2, True),
        "TestOps::test_once": ("passed", 3, True),
        "TestOps::test_known": ("xfailed", 1, False),
        "test_free": ("passed", 1, False),
    }
    wrong, shaky, *_ = results.values()
    assert (wrong["time"], shaky["signature"]) == (1772362802.25, "memory-fault")
    shown = project.outlast("show", PYTORCH, "--node", wrong["node"]).stdout
    assert shown.index("first try") < shown.index("second try") < shown.index("printed")


def test_cases_of_one_test_need_not_be_side_by_side_and_suites_go_by_time(project):
    def case(name, inside=""):
        return f'<testcase classname="test_a" name="{name}" time="1">{inside}</testcase>'

    def suite(day, *cases):
        return f'<testsuite timestamp="2026-02-0{day}T00:00:00Z">{"".join(cases)}</testsuite>'

    failure, teardown = "<failure/>", '<error message="failed on teardown with x"/>'
    new = [case("TestBad", '<error message="collection failure"/>'), case("a", failure), case("b")]
    new += [case("c", failure), case("a", teardown), case("b"), case("d")]
    suites = suite(1, case("d", failure)), suite(3, *new), suite(2, case("c"), case("c"))
    project.write("joined", f"<testsuites>{''.join(suites)}</testsuites>")
    expected = {
        "test_a.py": ("error", 1),
        "test_a.py::a": ("failed", 1),
        "test_a.py::b": ("passed", 2),
        "test_a.py::c": ("failed", 1),
        "test_a.py::d": ("passed", 1),
    }
    project.write("saved.jsonl", project.outlast("list", "joined", "--format", "jsonl").stdout)
    for source in "joined", "saved.jsonl":
        assert {
            n: (r["state"], r["attempts"]) for n, r in project.results(source).items()
        } == expected


def test_a_pipe_gets_its_names_from_other_sources_too(project):
    project.write_results("a.jsonl", ("v1.2/test_a.py::t", "passed", 1))
    xml = '<testsuite><testcase classname="v1.2.test_a" name="t"/></testsuite>'
    assert (
        project.outlast("list", "/dev/stdin", "a.jsonl", input=xml).stdout == "v1.2/test_a.py::t\n"
    )


def test_ctest(project):
    outcomes = dict(run="", fail="<failure/>", disabled="")
    cases = (
        f'<testcase name="{s}" classname="{s}" status="{s}">{inside}</testcase>'
        for s, inside in outcomes.items()
    )
    project.write("a.xml", f"<testsuite>{''.join(cases)}</testsuite>")
    assert project.verdicts("a.xml") == {
        "ctest::run": "passed",
        "ctest::fail": "failed",
        "ctest::disabled": "skipped",
    }


def test_a_time_without_a_zone_is_local_and_says_so(project):
    project.write("a.xml", PYTORCH.read_text().replace("+01:00", ""))
    project.env["TZ"] = "EST5"
    report = project.report(PYTORCH, "a.xml")
    assert report["failures"][0]["time"] == 1772362802.25 + 6 * 3600
    assert report["warnings"] == [
        "a.xml: its times have no time zone, and count as local (EST); set TZ if it ran elsewhere"
    ]


def test_googletest(project):
    project.write(
        "blas.cc",
        """
        #include <gtest/gtest.h>
        TEST(Blas, Adds) {}
        TEST(Blas, Wrong) { ADD_FAILURE() << "first"; ADD_FAILURE() << "second"; }
        TEST(Blas, Skips) { GTEST_SKIP(); }
        TEST(Blas, DISABLED_Off) {}
        class Gemm : public testing::TestWithParam<int> {};
        TEST_P(Gemm, Size) {}
        INSTANTIATE_TEST_SUITE_P(Small, Gemm, testing::Values(1));
        """,
    )
    build = "c++ blas.cc -lgtest -lgtest_main -pthread && ./a.out --gtest_output=xml:a.xml"
    subprocess.run(build, shell=True, cwd=project.path, capture_output=True)
    assert project.verdicts("a.xml") == {
        "Blas::Blas.Adds": "passed",
        "Blas::Blas.Wrong": "failed",
        "Blas::Blas.Skips": "skipped",
        "Blas::Blas.DISABLED_Off": "skipped",
        "Small/Gemm::Small/Gemm.Size/0": "passed",
    }
    assert project.results("a.xml")["Blas::Blas.Wrong"]["message"] == "Failed first"
    assert "second" in project.outlast("show", "a.xml", "--node", "Blas::Blas.Wrong").stdout


@pytest.mark.parametrize(
    "xml, message",
    [
        ("\n<testsuite>\n<testcase name='a'>\n</testsuite>", "a.xml:4: bad XML (mismatched tag)"),
        ("<testsuite>\n<testcase name='a'/>", "a.xml:2: bad XML (no element found); was the file"),
        ("<html/>", "a.xml:1: not JUnit XML: it begins with <html>"),
        ("<!DOCTYPE a [<!ENTITY b SYSTEM 'a.xml'>]><testsuite>&b;</testsuite>", "a DOCTYPE with"),
        ("<testsuite>" * 200, "nested over 100 deep"),
    ],
)
def test_bad_xml_is_named_by_file_and_line(project, xml, message):
    project.write("a.xml", xml)
    assert message in project.outlast("list", "a.xml", expect=2).stderr


def test_a_case_without_a_name_is_told_of(project):
    project.write("a.xml", "<testsuite>\n<testcase time='0'/></testsuite>")
    assert "a.xml:2: skipped a test case with no name" in project.outlast("list", "a.xml").stderr
    assert "A source is truncated" in project.outlast("report", "a.xml", "--format", "md").stdout


def test_junit_output_is_valid_whatever_a_test_printed_and_reads_back_whole(project):
    noise = (
        "os.write(1, bytes(range(256)) + b']]></a>\\xef\\xbf\\xbe\\xed\\xa0\\x80&last'); os.abort()"
    )
    project.write_cases("test_a.py", noise, "pass", "pytest.xfail('later')", "pass")
    project.write("out.txt", "test_a.py::test_3")
    project.run_once("test_a.py", "--exclude", "out.txt", expect=1)
    odd = 'v1.2/t.py::lower::t[\x1b<"&\uffff\x85\n]'
    project.write_results(
        "odd.jsonl", (odd, "timedout", 1), ("u.py", "missed", 0, {"reason": "pending"})
    )
    xml = project.outlast("report", "run", "odd.jsonl", "--format", "junit").stdout
    root = ElementTree.fromstring(xml)
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == list("6212")
    crash = root.find("*/testcase[@classname='test_a'][@name='test_0']/failure")
    assert "\\x00\\x01" in crash.text and "]]></a>" in crash.text and "&last" in crash.text
    project.write("out.xml", xml)
    assert project.results("out.xml") == project.results("run", "odd.jsonl")


def verdicts_of(project, *cases, suite="s"):
    body = "".join(f"<testcase {attributes}>{inner}</testcase>" for attributes, inner in cases)
    project.write("r.xml", f'<testsuites><testsuite name="{suite}">{body}</testsuite></testsuites>')
    return project.verdicts("r.xml")


def test_googletest_skips_and_suites_that_never_began(project):
    common = 'classname="S" status="run" result="skipped"'
    skips = f'name="Skips" {common} timestamp="2026-01-01T00:00:00"', ""
    unset = (
        f'name="Unset" {common} timestamp="1970-01-01T00:00:00.000"',
        '<skipped message="a.cc:3"/>',
    )
    assert verdicts_of(project, skips, unset) == {"S::S.Skips": "skipped", "S::S.Unset": "error"}


def test_catch2(project):
    may_fail = '<skipped message="TEST_CASE tagged with !mayfail"/><failure message="0"/>'
    known = 'classname="unit.global" name="known" status="run"', may_fail
    throws = 'classname="unit.Pool" name="copy/to host" status="run"', '<error type="TEST_CASE"/>'
    expected = {"unit::known": "xfailed", "unit::Pool::copy/to host": "failed"}
    assert verdicts_of(project, known, throws, suite="unit") == expected


def test_unittest_fixtures_and_skipped_subtests(project):
    common = 'file="test_a.py" timestamp="2026-01-01T00:00:00"'
    assert verdicts_of(
        project,
        (f'classname="" name="tearDownClass (__main__.A)" {common}', "<error/>"),
        (f'classname="A" name="test_0 (n=0)" {common}', "<failure/>"),
        (f'classname="A" name="test_0 (n=1)" {common}', "<skipped/>"),
        (f'classname="A" name="test_1 (n=1)" {common}', "<skipped/>"),
    ) == {
        "test_a.py::A::tearDownClass": "error",
        "test_a.py::A::test_0": "failed",
        "test_a.py::A::test_1": "passed",
    }


@pytest.mark.agent
def test_xdists_groups_and_names_that_go_on_after_a_bracket(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.xdist_group("gpu0")
        def test_grouped(): pass
        class TestOps:
            @pytest.mark.parametrize("x", ["a]b", "c@d"])
            def test_odd(self, x): pass
        setattr(TestOps, "test_f32[2,3]_axis=0", lambda self: None)
        """,
    )
    command = [PYTHON, "-m", "pytest", "-p", "xdist.plugin", "-n1", "--junitxml=r.xml"]
    subprocess.run([*command, "--dist", "loadgroup"], cwd=project.path, env=project.env)
    project.run_once(".")
    assert project.verdicts("run", "r.xml") == project.verdicts()


def test_a_crash_of_an_xdist_worker_is_a_failed_attempt(project):
    message = "failed on setup with &quot;worker 'gw0' crashed while running 't'&quot;"
    crash = f'<error message="{message}"/>'
    again, once = 'classname="test_a" name="test_0', 'classname="test_a" name="test_1"'
    cases = ("", ""), (again + '@gpu0"', crash), (again + '"', ""), ("", ""), (once, crash)
    assert list(verdicts_of(project, *cases).values()) == ["passed", "failed"]
    report = project.report("r.xml")
    assert len(report["flaky"]) == 1 and "cut_short" not in report["sources"][0]
