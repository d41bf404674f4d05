"""`--allow-known`, and the policy keys that it goes with."""

import pytest
from harness import extra

OLD, NEW = "raise KeyError('old')", "raise ValueError('new')"


def learn(project):
    project.write("known.lua", project.outlast("policy", "learn", "run").stdout)
    return "--policy", "known.lua", "--allow-known"


def not_known(project, *source):
    return project.outlast("list", *(source or ["run"]), "--only", "not-known").stdout.split()


def test_a_learned_policy_allows_its_failures_and_no_others(project):
    project.write("test_broken.py", "import absent")
    project.write_cases("test_a.py", OLD, OLD, "pass", OLD)
    project.run_once(".", expect=1)
    flags = learn(project)
    project.resume("--policy", "known.lua", expect=1)
    assert "Allowed: 4 known failures. Not allowed: no bad" in project.resume(*flags).stderr
    assert not_known(project) == [] and project.status()["bad"] == 4
    project.outlast("rerun", "run", "--only", "known", "--out", "again", expect=1)

    project.write_cases("test_a.py", OLD, NEW, OLD, "pass")
    said = project.run_once(".", *flags, "--out", "second", expect=1).stderr
    assert not_known(project, "second") == ["test_a.py::test_1", "test_a.py::test_2"]
    summary = said[said.index("Causes (2)") :]
    assert "Known failures that now pass (1):\n  test_a.py::test_3" in summary
    assert "Failures (2)" in summary and "test_0" not in summary
    assert project.report("second")["now_pass"] == ["test_a.py::test_3"]
    assert "now pass" in project.outlast("report", "second", "--format", "md").stdout

    project.write("known.lua", "return {}")
    project.resume("--policy", "known.lua", expect=1)
    assert len(not_known(project)) == 4


@pytest.mark.slow
def test_every_attempt_must_fail_in_a_known_way(project):
    project.write_cases("test_a.py", "os.abort() if note('a') == 1 else {}['old']")
    policy = project.policy(
        "{ known = { ['test_a.py'] = { reason = 'r', message = 'KeyError' } } }"
    )
    project.run("test_a.py", "--retry-attempts", "1", *policy, "--allow-known", expect=1)
    assert not_known(project) == ["test_a.py::test_0"]
    project.resume(*learn(project))


@pytest.mark.parametrize("style", ["long", "native"])
@pytest.mark.slow
def test_a_message_matches_the_whole_exception_and_not_the_source(project, style):
    project.write_cases("test_a.py", "raise OSError('rank 0\\n\\nR' + 'NG')", "assert 0  # RNG")
    policy = project.policy("{ known = { ['test_a.py'] = { reason = 'r', message = 'RNG$' } } }")
    project.run_once("test_a.py", *policy, "--allow-known", "--", f"--tb={style}", expect=1)
    assert not_known(project) == ["test_a.py::test_1"]


@pytest.mark.parametrize("fault", ["raise MemoryError('leak')", "os.abort()", extra("os._exit(3)")])
@pytest.mark.slow
def test_a_known_failure_does_not_hide_a_fault_in_its_teardown(project, fault):
    source = f"@pytest.fixture\ndef gpu():\n    yield\n    {fault}\ndef test_0(gpu): {OLD}"
    project.write("test_a.py", source)
    known = "{ known = { ['test_a.py'] = { reason = 'r', message = 'KeyError' } } }"
    project.run_once("test_a.py", *project.policy(known), "--allow-known", expect=1)
    project.policy("{}")
    project.resume("--policy", "policy.lua", *learn(project))
    assert 'cause = { "c' in (project.path / "known.lua").read_text()


@pytest.mark.slow
def test_a_run_that_a_rule_stops_is_judged_too(project):
    fixture = "@pytest.fixture\ndef gpu():\n    yield\n    raise MemoryError('leak')\n"
    tests = f"def test_0(gpu): {OLD}\ndef test_1(): {OLD}\ndef test_2(): {NEW}"
    project.write("test_a.py", fixture + tests)
    known = "{ known = { ['test_a.py'] = { reason = 'r', message = 'KeyError' } } }"
    flags = *project.policy(known), "--allow-known", "--stop-on-failure"
    said = project.run_once("test_a.py", *flags, expect=5).stderr
    assert not_known(project) == ["test_a.py::test_0", "test_a.py::test_2"]
    assert "Allowed: 1 known failure. Not allowed: 2 bad results" in said


@pytest.mark.slow
def test_an_entry_for_a_file_allows_neither_a_missed_test_nor_an_incident(project):
    project.write_cases("test_a.py", OLD, "pass")
    flags = *project.policy("{ known = { ['test_a.py'] = 'anything' } }"), "--allow-known"
    project.write("later.txt", "test_a.py::test_1")
    said = project.run_once("test_a.py", *flags, "--defer", "later.txt", expect=1).stderr
    assert not_known(project) == ["test_a.py::test_1"] and "name no cause" in said
    project.resume("--include-deferred")
    project.write_cases("test_a.py", "import atexit; atexit.register(os.abort)")
    said = project.run_once("test_a.py", *flags, "--out", "second", expect=1).stderr
    assert "no bad result, and 1 incident" in said


@pytest.mark.slow
def test_a_learned_crash_at_exit_is_allowed_only_with_its_cause(project):
    at_exit = "import atexit; atexit.register({})".format
    project.write_cases("test_a.py", at_exit("os.abort"))
    project.run_once("test_a.py", expect=1)
    flags = learn(project)
    assert "0 known failures, and 1 incident. Not" in project.resume(*flags).stderr
    assert "return {\n}" in project.outlast("policy", "learn", "run", *flags[:2]).stdout
    for number, body in enumerate([at_exit("os._exit, 3"), "os.abort()"]):
        project.write_cases("test_a.py", body)
        project.run_once("test_a.py", *flags, "--out", f"again{number}", expect=1)


@pytest.mark.slow
def test_a_known_test_that_wedges_is_not_allowed_and_is_learned_as_an_exclusion(project, wedge):
    project.write_cases("test_a.py", "pass", wedge.code)
    flags = *project.policy("{ known = { ['test_a.py'] = 'anything' } }"), "--allow-known"
    project.run("test_a.py", *wedge.policy, *flags, expect=None)
    wedge.release()
    assert not_known(project) == ["test_a.py::test_1"]
    project.run("test_a.py", *learn(project), "--out", "second")
    assert project.verdicts("second")["test_a.py::test_1"] == "excluded"
    carried = project.outlast("policy", "learn", "second").stdout
    assert '["test_a.py::test_1"] = "wedged, in 1 of 1 run; last on 20' in carried


@pytest.mark.slow
def test_stop_rules_do_not_count_known_failures(project):
    project.write_cases("test_a.py", *["os.abort()"] * 3)
    table = """{ stop = { aborts = stop.adjacent(2, { signal = 'SIGABRT' }) },
                 known = { ['test_a.py'] = { reason = 'r', signal = 'SIGABRT' } } }"""
    project.run_once("test_a.py", *project.policy(table), "--allow-known", "--stop-on-failure")
    project.run_once("test_a.py", *project.policy(table), "--out", "second", expect=5)


def test_the_narrowest_target_sets_a_tests_deadline(project):
    project.write_cases("d/test_a.py", "time.sleep(1)", "time.sleep(600)")
    project.write("pytest.ini", "")
    table = "{ deadlines = { ['d/'] = { at_least = 200 }, ['d/test_a.py::test_1'] = 0.2 } }"
    project.run_once("d", "--per-test-timeout", "0.5", *project.policy(table), expect=1)
    assert project.states() == ["passed", "timedout"]
    assert project.results()["d/test_a.py::test_1"]["message"] == "timed out after 0.2 s"


def test_a_deadline_applies_to_cases_that_share_a_process(project):
    program = project.program("kernels_test")
    node = project.run("--adapter", "gtest", program, "--regex", "Hangs", "--collect-only").stdout
    policy = project.policy(f"{{ deadlines = {{ ['{node.strip()}'] = 0.3 }} }}")
    project.resume("--retry-attempts", "0", *policy, expect=1)
    assert [r["message"] for r in project.results().values()] == ["timed out after 0.3 s"]


@pytest.mark.parametrize(
    "table, words",
    [
        ("known = { a = { reason = 'x', cause = 'c123' } }", "neither a cause's ID"),
        ("stop = { a = stop.on { cause = 'rng' } }", "neither a cause's ID"),
        ("known = { a = { reason = 'x', tests = {} } }", "`tests` is empty"),
        ("known = { a = { reason = 'x', tests = { a = 'b' } } }", "`tests` takes targets"),
        ("known = { a = { reason = 'x', tests = { '/a.py' } } }", "not relative"),
        ("known = { a = { reason = 'x', flaky = 1 } }", "must be a boolean"),
        ("deadlines = { a = { seconds = 5 } }", "`at_least`"),
        ("lift = { skipIfRocm = 'a b' }", "Python module"),
    ],
)
def test_a_wrong_entry_is_refused(project, table, words):
    policy = project.policy(f"{{ {table} }}")
    assert words in project.outlast("policy", "check", *policy, expect=2).stderr
