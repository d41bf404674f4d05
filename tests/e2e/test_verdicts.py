"""Each way that a test can end gives the right state."""

import subprocess

import pytest
from harness import PYTHON

pytestmark = [pytest.mark.agent, pytest.mark.both_ways]


def by_case(project):
    return {node.partition("::")[2]: r for node, r in project.results().items()}


def test_states_are_as_pytest_says(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture
        def bad_setup(): raise OSError("in setup")
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("in teardown")

        def test_pass(): pass
        def test_fail(): raise ValueError("first line\\nsecond line")
        def test_skip(): pytest.skip("no device")
        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_xpass(): pass
        @pytest.mark.xfail(strict=True, reason="should fail")
        def test_strict_xpass(): pass
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        def test_both(bad_teardown): raise KeyError(1)
        def test_fixture(absent): pass
        def test_exit(): sys.exit(0)
        """,
    )
    project.run_once("test_a.py", expect=1)
    results = by_case(project)
    assert {case: (r["state"], r.get("message")) for case, r in results.items()} == {
        "test_pass": ("passed", None),
        "test_fail": ("failed", "ValueError: first line"),
        "test_skip": ("skipped", "no device"),
        "test_xfail": ("xfailed", "known"),
        "test_xpass": ("passed", None),
        "test_strict_xpass": ("failed", "[XPASS(strict)] should fail"),
        "test_setup": ("error", "OSError: in setup"),
        "test_teardown": ("error", "OSError: in teardown"),
        "test_both": ("failed", "KeyError: 1"),
        "test_fixture": ("error", "fixture 'absent' not found"),
        "test_exit": ("failed", "SystemExit: 0"),
    }
    assert project.journal("incident") == []


def test_a_death_is_charged_to_the_phase_that_it_came_in(project):
    project.write(
        "test_a.py",
        """
        import ctypes
        @pytest.fixture
        def dies_before(): os.abort()
        @pytest.fixture
        def dies_after():
            yield
            os.abort()

        def test_abort(): os.abort()
        def test_exit_zero(): os._exit(0)
        def test_setup(dies_before): pass
        def test_segfault(): ctypes.string_at(0)
        def test_teardown(dies_after): pass
        def test_failed_first(dies_after): raise ValueError("the cause")
        def test_last(): pass
        """,
    )
    project.run_once("test_a.py", expect=1)
    results = by_case(project)
    assert {case: (r["state"], r["signals"]) for case, r in results.items()} == {
        "test_abort": ("failed", ["SIGABRT"]),
        "test_exit_zero": ("failed", []),
        "test_setup": ("error", ["SIGABRT"]),
        "test_segfault": ("failed", ["SIGSEGV"]),
        "test_teardown": ("error", ["SIGABRT"]),
        "test_failed_first": ("failed", ["SIGABRT"]),
        "test_last": ("passed", []),
    }
    assert results["test_exit_zero"]["message"] == "the process exited with status 0"
    assert results["test_failed_first"]["message"] == "ValueError: the cause"


def test_a_failing_subtest_fails_its_method(project):
    project.write(
        "test_a.py",
        """
        import unittest
        class T(unittest.TestCase):
            def test_some(self):
                for n in range(3):
                    with self.subTest(n=n):
                        self.assertNotEqual(n, 1)
            def test_all(self):
                with self.subTest():
                    pass
        """,
    )
    project.run_once("test_a.py", expect=1)
    assert project.verdicts() == {
        "test_a.py::T::test_all": "passed",
        "test_a.py::T::test_some": "failed",
    }


def test_fixtures_live_across_tests_and_are_torn_down_after_a_failure(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture(scope="session", autouse=True)
        def device():
            note("up")
            yield
            note("down")
        def test_0(): pass
        def test_1(): assert False
        def test_2(): pass
        def test_3(): pass
        """,
    )
    project.run_once("test_a.py", expect=1)
    assert len(project.notes("up")) == 2
    assert project.notes("down") == project.notes("up")


def test_a_projects_own_runner_options_do_not_interfere(project):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    project.write("pytest.ini", "[pytest]\naddopts = -n 2 --reruns 2 -x --lf --capture=fd\n")
    project.write(
        "test_a.py",
        """
        def test_fails(): note("fails"); assert False
        def test_passes(): assert "PYTEST_XDIST_WORKER" not in os.environ
        @pytest.mark.flaky(reruns=1)
        def test_marked(): assert note("marked") > 1
        """,
    )
    project.run("test_a.py", "--retry-attempts", "1", expect=1)
    assert project.states() == ["failed", "passed", "passed"]
    assert len(project.notes("fails")) == 2
    marked = by_case(project)["test_marked"]
    assert marked["flaky"] and "message" not in marked


def test_a_flaky_marker_forgives_a_subtest_whenever_plain_pytest_does(project):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    project.write(
        "test_a.py",
        """
        import unittest
        class TestA(unittest.TestCase):
            @pytest.mark.flaky(reruns=2)
            def test_0(self):
                with self.subTest(0): assert note(os.environ.get("BY", "outlast")) > 1
        """,
    )
    env = {**project.env, "BY": "pytest"}
    plain = subprocess.run([PYTHON, "-m", "pytest"], cwd=project.path, env=env, capture_output=True)
    project.run_once("test_a.py", expect=plain.returncode)
    assert project.states() == ["failed" if plain.returncode else "passed"]


def test_pytest_may_be_left_without_its_terminal(project):
    project.write_cases("test_a.py", "pass", "assert 0")
    project.run_once("test_a.py", "--", "-p", "no:terminal", expect=1)
    assert project.states() == ["passed", "failed"]


def test_the_agent_causes_no_warning(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    project.write_cases("test_a.py", "import gc; gc.collect()", "pass")
    project.run("test_a.py", "--env", "PYTHONDEVMODE=1", "--env", "PYTHONWARNINGS=always")
    assert project.states() == ["passed", "passed"]
    assert list((project.run_folder / "output").iterdir()) == []


def test_tests_see_what_plain_pytest_would_show_them(project):
    project.write("local_module.py", "")
    project.write(
        "sub/test_a.py",
        """
        import multiprocessing
        def test_working_directory_is_importable(): import local_module
        def test_capsys(capsys):
            print("said")
            assert capsys.readouterr().out == "said\\n"
        def test_capfd(capfd):
            os.write(2, b"said")
            assert capfd.readouterr().err == "said"
        def test_any_text_can_be_printed(): print("\\udc80 \\u2713")
        def test_spawn():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(abs, [-1]) == 1
        def test_patches(monkeypatch):
            for name in "write", "read", "getpid", "fstat":
                monkeypatch.setattr(os, name, None)
        """,
    )
    project.run("sub", "--env", "LC_ALL=C")
    assert project.states() == ["passed"] * 6


def test_items_that_share_an_id_pass_only_together(project):
    project.write(
        "conftest.py",
        """
        def pytest_pycollect_makeitem(collector, name, obj):
            if name == "test_1":
                return pytest.Function.from_parent(collector, name="test_0", callobj=obj)
        """,
    )
    project.write_cases("test_a.py", "pass", "assert False", "pass")
    project.run_once("test_a.py", expect=1)
    assert project.verdicts() == {"test_a.py::test_0": "failed", "test_a.py::test_2": "passed"}


def test_a_retry_cannot_hide_the_teardown_of_another_tests_fixture(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture(scope="module")
        def leaky():
            yield
            raise OSError("always")
        def test_uses_it(leaky): pass
        def test_comes_last(): pass
        """,
    )
    project.run("test_a.py", expect=1)
    assert project.states() == ["passed", "error"]


def test_the_last_tests_own_setup_error_is_still_retried(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture(scope="module")
        def shared(): pass
        @pytest.fixture
        def busy_once(): assert note("setup") > 1
        def test_first(shared): pass
        def test_last(busy_once): pass
        """,
    )
    project.run("test_a.py")
    assert by_case(project)["test_last"]["flaky"]


def test_a_failure_that_a_plugin_holds_back_survives_a_crash_in_teardown(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture
        def dies_after():
            yield
            os.abort()
        @pytest.mark.flaky(reruns=1)
        def test_0(dies_after): raise RuntimeError("HIP error: invalid device function")
        """,
    )
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    project.run_once("test_a.py", expect=1)
    (result,) = project.results().values()
    assert (result["state"], result["signature"]) == ("failed", "invalid-device-function")


def test_reruns_in_the_ini_file_do_not_multiply_attempts(project):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    project.write("pytest.ini", "[pytest]\nreruns = 2\n")
    project.write_cases("test_a.py", "note('ran'); assert 0")
    project.run_once("test_a.py", expect=1)
    assert len(project.notes("ran")) == 1
