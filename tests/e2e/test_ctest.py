"""The ctest adapter, beside the real ctest."""

import json
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest
from bundles import pack

CTEST = "--adapter", "ctest", "build"


@pytest.fixture
def configure(project):
    def configure(tests):
        start = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n"
        helper = """
            function(test name script)
              add_test(NAME "${name}" COMMAND sh -c "${script}")
              if(ARGN)
                set_tests_properties("${name}" PROPERTIES ${ARGN})
              endif()
            endfunction()
        """
        project.write("CMakeLists.txt", start + helper + tests)
        subprocess.run(["cmake", "-B", "build"], cwd=project.path, check=True, capture_output=True)

    return configure


def verdicts(project, *sources):
    return {node.partition("::")[2]: state for node, state in project.verdicts(*sources).items()}


def run_ctest(project):
    """Returns the tests that ctest counts as failed."""
    command = ["ctest", "--test-dir", "build", "--output-junit", "../ctest.xml"]
    subprocess.run(command, cwd=project.path, env=project.env, capture_output=True)
    failed = (project.path / "build/Testing/Temporary/LastTestsFailed.log").read_text()
    return {line.partition(":")[2] for line in failed.splitlines()}


def noted(project):
    return (project.path / "build/order").read_text().split()


PROPERTIES = r"""
    test("Unit_copy - int" "true")
    test(wrong "echo sum is 3 && exit 1")
    test(segv "kill -SEGV $$")
    test(slow "sleep 9" TIMEOUT 0.5)
    test(off "false" DISABLED ON)
    test(skip_text "echo HIP_SKIP_THIS_TEST && exit 1" SKIP_REGULAR_EXPRESSION HIP_SKIP_THIS_TEST)
    test(skip_code "exit 4" SKIP_RETURN_CODE 4)
    test(will_fail "false" WILL_FAIL ON)
    test(will_fail_passes "true" WILL_FAIL ON)
    test(will_fail_crashes "kill -ABRT $$" WILL_FAIL ON)
    test(pass_text "echo a && echo 'b{2}d' && exit 1" PASS_REGULAR_EXPRESSION "^a.b{2}\\d")
    test(pass_text_absent "echo x && echo done" PASS_REGULAR_EXPRESSION "^done")
    test(fail_text "echo ERROR 5 >&2" FAIL_REGULAR_EXPRESSION "ERROR [0-9]")
    test(no_newline "printf bad" FAIL_REGULAR_EXPRESSION "bad\n")
    test(crlf "printf 'bad\\r\\n'" FAIL_REGULAR_EXPRESSION "bad\n")
    test(late_text "(sleep 0.2 && echo bad) & exit 0" FAIL_REGULAR_EXPRESSION bad)
    test(slow_after_text "echo go && sleep 9")
    set_property(TEST slow_after_text PROPERTY TIMEOUT_AFTER_MATCH 0.3 go)
    test(environment "test $A:$B:$C = 1:x:y:" ENVIRONMENT B=x
         ENVIRONMENT_MODIFICATION B=path_list_append:y)
    test(directory "test -e CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    test(needs_file "true" REQUIRED_FILES absent.dat)
    add_test(NAME not_built COMMAND /nonexistent/unit)
    test(bad_setup "false" FIXTURES_SETUP broken)
    test(after_bad_setup "true" FIXTURES_REQUIRED broken)
"""


def test_each_property_gives_the_verdict_of_ctest(project, configure):
    configure(PROPERTIES)
    project.env["A"] = "1"
    project.run_once(*CTEST, "--jobs", "2", expect=1)
    failed = "wrong segv will_fail_passes will_fail_crashes pass_text_absent fail_text bad_setup"
    slow = ["slow", "slow_after_text"]
    bad = dict.fromkeys([*failed.split(), "no_newline", "crlf", "late_text"], "failed")
    bad |= dict.fromkeys(slow, "timedout")
    bad |= dict.fromkeys(["needs_file", "not_built", "after_bad_setup"], "error")
    good = dict.fromkeys(["Unit_copy - int", "will_fail", "pass_text"], "passed")
    good |= dict.fromkeys(["environment", "directory"], "passed")
    good |= dict.fromkeys(["off", "skip_text", "skip_code"], "skipped")
    assert verdicts(project) == bad | good and run_ctest(project) == set(bad)
    assert project.results()["ctest::segv"]["signals"] == ["SIGSEGV"]

    assert verdicts(project, "ctest.xml") == bad | good | dict.fromkeys(slow, "failed")
    assert set(project.results("run", "ctest.xml")) == set(project.results())
    from_xml = project.results("ctest.xml")
    assert from_xml["ctest::off"]["message"] == "disabled"
    assert "SKIP_REGULAR_EXPRESSION" in from_xml["ctest::skip_text"]["message"]
    assert ElementTree.parse(project.path / "ctest.xml").getroot().get("tests") == "23"


FIXTURES = """
    test(clean "echo clean >> order && rm data" FIXTURES_CLEANUP db)
    test(second "echo second >> order && test -e data" FIXTURES_REQUIRED db
         DEPENDS first LABELS quick)
    test(first "echo first >> order && test -e data && test -e mended || kill -ABRT $$"
         FIXTURES_REQUIRED db)
    test(setup "echo setup >> order && touch data" FIXTURES_SETUP db)
    test(other "true" LABELS slow)
"""


def test_fixtures_outlive_a_crash_and_come_with_a_rerun(project, configure):
    configure(FIXTURES)
    project.run(*CTEST, "--jobs", "3", "--batch-mode", "test", "--retry-attempts", "1", expect=1)
    assert noted(project) == ["setup", "first", "first", "second", "clean"]
    assert list(verdicts(project).values()) == ["passed", "failed", "passed", "passed", "passed"]
    assert "FAILED AGAIN" in pack(project).repro(expect=1)
    project.write("build/order", "")
    project.write("build/mended", "")
    project.outlast("rerun", "run", "--only", "bad", "--out", "again")
    assert noted(project) == ["setup", "first", "clean"]
    assert verdicts(project, "again") == {"first": "passed"}


def test_a_failed_cleanup_is_not_retried_alone_and_a_shared_setup_runs_once(project, configure):
    configure(
        """
        test(setup "echo setup >> order && touch left")
        set_property(TEST setup PROPERTY FIXTURES_SETUP a b)
        test(clean_a "echo clean_a >> order && ! rm -v left" FIXTURES_CLEANUP a)
        test(use_b "echo use_b >> order" FIXTURES_REQUIRED b)
        """
    )
    project.run(*CTEST, expect=1)
    assert noted(project) == ["setup", "clean_a", "use_b"]
    assert project.results()["ctest::clean_a"]["message"] == "exited with status 1: removed 'left'"


def test_a_case_that_fails_only_after_another_is_not_flaky(project, configure):
    project.program("many_test", "build/many_test")
    configure("add_test(NAME blas COMMAND many_test)")
    project.env.update(CASES="2", DOES="0=poison 1=victim")
    project.run(*CTEST, expect=1)
    assert project.results()["ctest::blas::Suite0.Case1"]["order_dependent"]


def test_labels_select_as_in_ctest(project, configure):
    configure(FIXTURES)
    project.run(*CTEST, "--", "-L", "quick")
    assert list(verdicts(project)) == ["setup", "second", "clean"]


def test_a_resource_lock_and_run_serial_keep_tests_apart(project, configure):
    hold = "mkdir held && sleep 0.1 && rmdir held"
    locked = "".join(f'test(locked{n} "{hold}" RESOURCE_LOCK gpu)\n' for n in range(4))
    free = "".join(
        f'test(free{n} "mkdir busy{n} && sleep 0.1 && rmdir busy{n}")\n' for n in range(4)
    )
    configure(
        f'test(alone "sleep 0.05 && ! ls -d busy* held | grep ." RUN_SERIAL ON)\n{locked}{free}'
    )
    project.run_once(*CTEST, "--jobs", "4", "--batch-mode", "test")


def test_an_entry_that_is_a_frameworks_program_is_opened(project, configure):
    project.program("many_test", "build/many_test")
    project.program("catch2_test", "build/unit")
    configure(
        """
        set(ENV_MANY "CASES=40;NOTES=1;DOES=10=abort 20=hip-skip 30=exit")
        add_test(NAME blas COMMAND many_test --gtest_filter=-*Case39)
        add_test(NAME Suite0.Case30 COMMAND many_test --gtest_filter=Suite0.Case30)
        add_test(NAME whole COMMAND many_test)
        add_test(NAME banner COMMAND many_test)
        add_test(NAME writes COMMAND many_test --gtest_output=xml:written.xml)
        test(reads "test -e written.xml" DEPENDS writes)
        set_tests_properties(banner PROPERTIES FAIL_REGULAR_EXPRESSION Devices)
        set_tests_properties(banner writes PROPERTIES ENVIRONMENT CASES=2)
        add_test(NAME hip COMMAND unit [quick])
        add_test(NAME Unit_throws COMMAND unit Unit_throws)
        set_tests_properties(blas Suite0.Case30 PROPERTIES ENVIRONMENT "${ENV_MANY}"
                             SKIP_REGULAR_EXPRESSION HIP_SKIP)
        set_tests_properties(whole PROPERTIES PASS_REGULAR_EXPRESSION Devices)
        """
    )
    project.run_once(*CTEST, "--start", "cold", expect=1)
    found = verdicts(project)
    assert {name: state for name, state in found.items() if state != "passed"} == {
        "blas::Suite0.Case10": "failed",
        "blas::Suite0.Case20": "skipped",
        "blas::Suite0.Case30": "failed",
        "Suite0.Case30": "failed",
        "Unit_throws": "failed",
        "banner": "failed",
    }
    assert len(found) == 39 + 8 and {"whole", "hip::Unit_copy - int"} <= set(found)
    assert project.journal("incident") == []
    assert len((project.path / "build/list.notes").read_text().split()) == 1
    trials = "experiment", "run", "--only", "SIGABRT", "--vary", "X=0,1", "--trials", "2"
    arms = json.loads(project.outlast(*trials, "--out", "e", "--format", "json").stdout)["arms"]
    assert [arm["failures"] for arm in arms] == [2, 2]


@pytest.mark.parametrize(
    "targets, said", [(["."], "has no CTestTestfile.cmake"), (["build", "."], "takes one folder")]
)
def test_a_wrong_target_is_refused(project, configure, targets, said):
    configure('test(one "true")')
    assert said in project.run("--adapter", "ctest", *targets, expect=2).stderr
