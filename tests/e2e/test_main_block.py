"""Files that run as `python FILE` would run them: a policy's `script`."""

import pytest
from bundles import pack

TESTS = """
    import unittest
    HAVE_TOOL, MODE = False, "plain"
    class T(unittest.TestCase):
        def test_a(self): assert (__name__, MODE) == ("__main__", "set up")
        def test_b(self): assert False, MODE
"""


@pytest.fixture
def scripts(project):
    return project.policy("{ script = { arguments = { '--flag' }, directory = 'tests' } }")


@pytest.mark.parametrize(
    "runner",
    [
        "unittest.main()",
        "sys.exit(pytest.main([__file__]))",
        "unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(T))",
    ],
)
def test_the_main_block_sets_things_up_and_its_runner_is_taken_over(project, scripts, runner):
    main = f"\n    if __name__ == '__main__':\n        MODE = 'set up'; {runner}; note('after')"
    project.write("tests/test_a.py", TESTS + main)
    project.run_once("tests", *scripts, expect=1)
    assert project.verdicts() == {
        "tests/test_a.py::T::test_a": "passed",
        "tests/test_a.py::T::test_b": "failed",
    }
    assert project.journal("incident") == [] and project.notes("after") == []


@pytest.mark.agent
def test_it_has_its_folder_its_arguments_and_children_that_import_it(project, scripts):
    project.write("tests/inner/__init__.py", "")
    project.write("tests/inner/sibling.py", "")
    project.write(
        "tests/inner/test_a.py",
        """
        import multiprocessing, sibling, subprocess, unittest
        KEPT = open(__file__)
        def child(): note("child")
        def test_place():
            assert sys.argv == [__file__, "--flag"] and os.getcwd() == str(HOME / "tests")
            assert "PYTHONPATH" not in os.environ and str(HOME) not in sys.path
            KEPT.close()
        def test_child():
            process = multiprocessing.get_context("spawn").Process(target=child)
            process.start(); process.join()
            assert note("child") == 2
        def test_own_runner():
            assert unittest.TestSuite().run(result := unittest.TestResult()) is result
        if __name__ == "__main__": unittest.main()
        """,
    )
    project.run_once("tests", *scripts)
    assert len({start["worker"] for start in project.journal("start")}) == 1


@pytest.mark.agent
@pytest.mark.parametrize("flags", [(), ("--env", "PYTHONSAFEPATH=1")])
def test_every_frame_of_its_stack_has_its_source(project, scripts, flags):
    """Dynamo's tests compare stacks with a text, less the frames that have a source line."""
    project.write(
        "tests/test_a.py",
        """
        import traceback, unittest
        def test_stack():
            assert [frame for frame in traceback.extract_stack() if not frame.line] == []
            assert [entry for entry in sys.path if os.path.exists(entry + "/__main__.py")] == []
        def test_last(): assert False
        if __name__ == "__main__": unittest.main()
        """,
    )
    project.run_once("tests", *scripts, *flags, expect=1)
    assert project.states() == ["passed", "failed"]


@pytest.mark.agent
def test_a_file_that_declines_is_reported_with_its_reason(project, scripts):
    main = "\n    if __name__ == '__main__':\n"
    leave = "\n    if not HAVE_TOOL:\n        print('no tool'); sys.exit({})\n".format
    project.write("tests/test_a.py", TESTS + main + "        if HAVE_TOOL: unittest.main()")
    project.write("tests/test_b.py", TESTS + leave(0) + main + "        unittest.main()")
    project.write("tests/test_c.py", TESTS + leave(0))
    project.write("tests/test_d.py", TESTS + leave(74) + main + "        unittest.main()")
    project.write("tests/test_e.py", TESTS + main + "        raise OSError('no setup')")
    project.write("tests/test_f.py", TESTS + main + "        raise unittest.SkipTest('not today')")
    guarded = "try: import no_triton\nexcept ImportError:\n if __name__ == '__main__': sys.exit(0)"
    project.write("tests/test_g.py", guarded)
    project.write(
        "tests/test_h.py",
        "HAVE_TOOL = 0\ndef test_0(): pass\nif HAVE_TOOL:\n if __name__ == '__main__': run()",
    )
    project.run_once("tests", *scripts, expect=1)
    handled = len((project.path / "tests/test_g.py").read_text().splitlines())
    missing = "ModuleNotFoundError: No module named 'no_triton'"
    line = len((project.path / "tests/test_c.py").read_text().splitlines())
    exits = "the file exits with status {0} at line %d: "
    exits += "if not HAVE_TOOL: print('no tool'); sys.exit({0})"
    assert [(r["state"], r["message"]) for r in project.results().values()] == [
        ("skipped", "the main block runs no tests: if HAVE_TOOL: unittest.main()"),
        ("skipped", (exits % line).format(0)),
        ("skipped", (exits % line).format(0)),
        ("error", (exits % line).format(74)),
        ("error", "OSError: no setup"),
        ("skipped", "not today"),
        ("skipped", f"the file exits with status 0 at line {handled}, after {missing}"),
        ("skipped", "the main block runs no tests: if HAVE_TOOL: if __name__ == '__main__': run()"),
    ]
    for form in "text", "md", "html":
        report = project.outlast("report", "run", "--format", form).stdout
        assert "Files that skipped all their tests (6)" in report and "if HAVE_TOOL" in report


def test_a_file_with_no_main_block_or_among_the_modules_is_imported(project, scripts):
    project.write_cases(
        "tests/test_a.py", "assert (__name__, os.getcwd()) == ('test_a', str(HOME))"
    )
    project.write("tests/test_b.py", "def test_0(): pass\nif __name__ == '__main__': 1 / 0")
    project.write("tests/test_c.py", "def test_0(): assert 0\nIS_MAIN = __name__ == '__main__'")
    modules = project.policy("{ modules = { 'tests/test_b.py' } }", "modules.lua")
    project.run_once("tests", *scripts, *modules, expect=1)
    assert project.states() == ["passed", "passed", "failed"]


def test_an_error_after_the_runner_is_an_incident(project, scripts):
    main = "if __name__ == '__main__':\n try: pytest.main()\n finally: note('end') > 0 and 1 / 0"
    project.write("tests/test_a.py", "def test_0(): pass\n" + main)
    project.run_once("tests", *scripts, expect=1)
    assert project.states() == ["passed"]
    assert [incident["reason"] for incident in project.journal("incident")] == ["exit"]


def test_a_bundle_runs_the_main_block_too(project, scripts):
    main = "\n    if __name__ == '__main__':\n        MODE = 'set up'; unittest.main()"
    project.write("tests/test_a.py", TESTS + main)
    project.run_once("tests", *scripts, expect=1)
    assert "AssertionError: set up" in pack(project).repro(expect=1)


RANKS = """
    import multiprocessing, subprocess, unittest
    RANK = None
    class T(unittest.TestCase):
        def test_all_meet(self): note(f"rank{RANK}"); wait_for(f"rank{1 - RANK}.notes")
        def test_one_fails(self): assert RANK == 0, "wrong sum"
        def test_one_dies(self): RANK and os._exit(0)
        def test_one_aborts(self): RANK and os.abort()
        def test_all_skip(self): self.skipTest("no backend")
    def run_rank(rank):
        global RANK
        RANK = rank
        unittest.main(argv=["-"])
    if __name__ == "__main__" and "RANK" in os.environ:
        run_rank(int(os.environ["RANK"]))
    elif __name__ == "__main__" and HOW == "command":
        command = [sys.executable, __file__]
        ranks = [subprocess.Popen(command, env={**os.environ, "RANK": n}) for n in "01"]
        for rank in ranks: rank.wait()
    elif __name__ == "__main__" and HOW == "itself":
        multiprocessing.get_context("spawn").Process(target=run_rank, args=[1]).start()
        run_rank(0)
    elif __name__ == "__main__":
        context = multiprocessing.get_context(HOW)
        ranks = [context.Process(target=run_rank, args=[n]) for n in (0, 1)]
        for rank in ranks: rank.start()
        for rank in ranks: rank.join()
"""


@pytest.mark.parametrize(
    "how",
    [
        pytest.param("spawn", marks=pytest.mark.agent),
        *(pytest.param(how, marks=pytest.mark.slow) for how in ("fork", "command", "itself")),
    ],
)
def test_ranks_that_the_main_block_starts_give_true_verdicts(project, scripts, how):
    """This main block does not even look at their exit statuses."""
    project.write("tests/test_a.py", f"\n    HOW = '{how}'" + RANKS)
    project.run_once("tests", *scripts, expect=1)
    found = {node.split("::")[-1]: result for node, result in project.results().items()}
    assert {name: (r["state"], r.get("message", "")[:30]) for name, r in found.items()} == {
        "test_all_meet": ("passed", ""),
        "test_one_fails": ("failed", "AssertionError: wrong sum"),
        "test_one_dies": ("failed", "1 of 2 ranks finished the test"),
        "test_one_aborts": ("failed", "a child process died of SIGABR"),
        "test_all_skip": ("skipped", "no backend"),
    }
    assert (found["test_one_aborts"]["rank"], found["test_one_aborts"]["signals"]) == (
        1,
        ["SIGABRT"],
    )
    # If a standby was alive beside a later test, the check for interference replays this one too.
    replays = sum("test_all_meet" in r["node"] for r in project.journal("replay-attempt"))
    assert len(project.notes("rank0")) == len(project.notes("rank1")) == 1 + replays
    if how == "spawn":
        assert pack(project).repro("--alone", expect=1).count("FAILED AGAIN") >= 1


@pytest.mark.slow
def test_a_rank_that_waits_for_a_failed_peer_does_not_hide_the_failure(project, scripts):
    waits = "def test_waits(self): RANK or time.sleep(600); assert 0, 'wrong sum'\n    def run_rank"
    source = RANKS.replace("def test_", "def no_").replace("def run_rank", "    " + waits)
    project.write("tests/test_a.py", "\n    HOW = 'fork'" + source)
    project.run_once("tests", *scripts, expect=1)
    (result,) = project.results().values()
    assert (result["state"], result["message"]) == ("failed", "AssertionError: wrong sum")
