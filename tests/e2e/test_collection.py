"""Finding files, giving their tests true IDs, and containing the files that cannot be collected."""

import pytest

pytestmark = [pytest.mark.agent, pytest.mark.both_ways]


def test_a_file_that_cannot_be_collected_costs_only_itself(project):
    project.write_cases("test_good.py", "pass")
    project.write("test_syntax.py", "def (")
    project.write("test_raises.py", "raise RuntimeError('No HIP GPUs are available')")
    project.write("test_exits.py", "sys.exit(0)")
    project.write("test_aborts.py", "os.abort()")
    project.write("test_hangs.py", "time.sleep(600)")
    project.write("test_skips.py", "pytest.importorskip('not_installed')")
    project.write("test_empty.py", "")
    policy = project.policy("{ start_attempts = 1 }")
    done = project.run(".", "--startup-timeout", "5", *policy, expect=1)
    results = project.results()
    assert project.verdicts() == {
        "test_aborts.py": "error",
        "test_exits.py": "error",
        "test_good.py::test_0": "passed",
        "test_hangs.py": "error",
        "test_raises.py": "error",
        "test_skips.py": "skipped",
        "test_syntax.py": "error",
    }
    assert results["test_aborts.py"]["signals"] == ["SIGABRT"]
    assert results["test_raises.py"]["signature"] == "no-gpu"
    assert results["test_syntax.py"]["message"].startswith("SyntaxError")
    assert 'test_hangs.py", line' in project.show("test_hangs.py")
    assert "1 file collected no tests:\n  test_empty.py" in done.stderr
    assert project.report()["empty_files"] == ["test_empty.py"]


def test_files_are_collected_in_parallel_and_in_isolation(project):
    for mine, other in "ab", "ba":
        project.write(
            f"test_{mine}.py",
            f"""
            assert "test_{other}" not in sys.modules
            note("{mine}")
            wait_for("{other}.notes")
            def test_0(): pass
            """,
        )
    project.run(".", "--startup-timeout", "20")
    assert project.states() == ["passed", "passed"]


@pytest.mark.parametrize(
    "conftest, state",
    [
        ("raise ImportError('broken')", "error"),
        ("os.abort()", "error"),
        ("pytest.skip('not here', allow_module_level=True)", "skipped"),
        ("def pytest_configure(): os.abort()", "error"),
    ],
)
def test_a_broken_conftest_costs_only_the_files_below_it(project, conftest, state):
    project.write("bad/conftest.py", conftest)
    project.write_cases("bad/test_a.py", "pass")
    project.write_cases("good/test_b.py", "pass")
    project.run(".", *project.policy("{ start_attempts = 1 }"), expect=int(state == "error"))
    assert project.verdicts() == {"bad/test_a.py": state, "good/test_b.py::test_0": "passed"}
    assert "pytest ended" not in project.results()["bad/test_a.py"]["message"]


YAML = """
    class Case(pytest.Item):
        def runtest(self): assert self.path.read_text() == "good"
    class Cases(pytest.File):
        def collect(self): yield Case.from_parent(self, name="case")
    def pytest_collect_file(parent, file_path):
        if file_path.suffix == ".yaml": return Cases.from_parent(parent, path=file_path)
    def pytest_collection_modifyitems(items): items[0].add_marker("first")
"""


def test_a_conftests_own_kind_of_file_is_run(project):
    project.write("conftest.py", YAML)
    project.write("a.yaml", "good")
    project.write("b.yaml", "bad")
    project.run_once(".", expect=1)
    assert project.verdicts() == {"a.yaml::case": "passed", "b.yaml::case": "failed"}


def test_tests_that_only_a_broken_conftest_could_find_are_not_lost_in_silence(project):
    project.write("sub/conftest.py", "    import not_installed" + YAML)
    project.write("sub/a.yaml", "bad")
    project.write_cases("test_a.py", "pass")
    project.run(".", expect=1)
    (incident,) = project.report()["incidents"]
    assert "sub/conftest.py" in incident["message"] and "not_installed" in incident["message"]


def test_an_option_from_one_targets_conftest_is_known_to_every_worker(project):
    project.write("a/conftest.py", "def pytest_addoption(parser): parser.addoption('--device')")
    project.write_cases("a/test_a.py", "pass")
    project.write_cases("b/test_b.py", "pass")
    project.run("a", "b", "--", "--device=gpu")
    assert project.states() == ["passed", "passed"]


def test_a_module_with_doctests_gets_no_other_tests_and_run_folders_get_none(project):
    (project.path / "util.py").write_text('""">>> 1 + 1\n3\n"""\ndef test_connection(host): pass')
    project.run_once(".", "--", "--doctest-modules", expect=1)
    assert project.verdicts() == {"util.py::util": "failed"}
    assert project.results()["util.py::util"]["message"] == "doctest: Expected: 3 Got: 2"
    assert project.report()["empty_files"] == []


def test_paths_can_hold_brackets_and_spaces(project):
    names = ["gfx[1250]/test_a.py", "my tests/test_b[1].py", "my tests/test_c.py"]
    for name in names:
        project.write_cases(name, "pass")
    project.run(".")
    assert project.verdicts() == {f"{name}::test_0": "passed" for name in names}


def test_a_file_that_timed_out_is_collected_again_under_a_longer_deadline(project):
    project.write("test_a.py", "note('import') > 1 or time.sleep(600)\ndef test_0(): pass")
    project.run(".", "--startup-timeout", "4", *project.policy("{ start_attempts = 1 }"), expect=1)
    project.resume(expect=1)
    assert project.verdicts() == {"test_a.py": "error"}
    project.resume("--startup-timeout", "60", expect=1)
    assert project.verdicts() == {"test_a.py::test_0": "passed"}


def test_files_are_found_as_pytest_finds_them(project):
    project.write("pytest.ini", "[pytest]\npython_files = check_*.py\nnorecursedirs = old\n")
    project.write(
        "conftest.py",
        """
        collect_ignore = ["check_ignored.py"]
        def pytest_addoption(parser): parser.addoption("--device")
        """,
    )
    for name in "check_ignored.py", "old/check_b.py", "test_c.py", "pkg/check_d.py":
        project.write_cases(name, "pass", "pass")
    project.write("pkg/__init__.py", "")
    project.write("check_a.py", "def test_0(pytestconfig): assert pytestconfig.option.device")
    project.run(".", "--", "--device=gpu", "-k", "not test_1")
    assert project.verdicts() == {
        "check_a.py::test_0": "passed",
        "pkg/check_d.py::test_0": "passed",
    }


def test_ids_are_relative_to_the_root_from_any_directory(project):
    project.write("pytest.ini", "[pytest]\n")
    project.write_cases("test/inductor/test_a.py", "assert os.getcwd().endswith('/test')")
    project.run("inductor/test_a.py", "--out", "../run", cwd=project.path / "test")
    assert project.verdicts() == {"test/inductor/test_a.py::test_0": "passed"}


def test_folders_with_their_own_ini_files_keep_distinct_ids(project):
    for folder, body in ("a", "pass"), ("b", "assert False"):
        project.write(f"{folder}/pytest.ini", "[pytest]\n")
        project.write_cases(f"{folder}/test_u.py", body)
    project.run_once("a/test_u.py", "b/test_u.py", expect=1)
    assert project.verdicts() == {"a/test_u.py::test_0": "passed", "b/test_u.py::test_0": "failed"}


def test_a_late_hook_can_replace_the_items(project):
    project.write(
        "conftest.py",
        """
        @pytest.hookimpl(trylast=True)
        def pytest_collection_finish(session): session.items = session.items[1:]
        """,
    )
    project.write_cases("test_a.py", "assert False", "pass")
    project.run("test_a.py")
    assert project.verdicts() == {"test_a.py::test_1": "passed"}


def test_a_second_collection_may_differ_in_order_and_membership(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", [1, 2, 3] if note("import") == 1 else [4, 3, 1])
        def test_n(n): assert n == 1
        """,
    )
    project.run_once("test_a.py", "--collect-only")
    assert "Not collected (1)" in project.resume(expect=1).stderr
    project.resume(expect=1)
    assert project.verdicts() == {
        "test_a.py::test_n[1]": "passed",
        "test_a.py::test_n[2]": "not-collected",
        "test_a.py::test_n[3]": "failed",
    }


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["absent.py"], "file or directory not found: absent.py"),
        (["absent.py::test_0"], "there is no file absent.py"),
        (["test_a.py", "--", "--no-such-flag"], "unrecognized arguments: --no-such-flag"),
        (["test_a.py", "--", "--cache-show"], "would give no verdicts"),
        (["--", "-q", "--", "test_a.py"], "-- is given twice"),
        (["test_a.py", "--", "--co"], "use outlast's own --collect-only"),
        (["test_a.py", "--python", "no-such-python"], "cannot find the interpreter"),
        (["test_a.py", "--python", "/bin/false"], "exited with status 1"),
        (["test_a.py", "--env", "PYTHONPATH=shadow"], "cannot import pytest"),
    ],
)
def test_what_cannot_be_run_is_refused_and_leaves_no_folder(project, arguments, cause):
    project.write_cases("test_a.py", "pass")
    (project.path / "shadow").mkdir()
    (project.path / "shadow/pytest.py").write_text("raise ImportError('absent')")
    messages = project.run(*arguments, expect=2).stderr.splitlines()
    assert cause in [line for line in messages if line.startswith("outlast: ")][-1]
    assert not project.run_folder.exists()
