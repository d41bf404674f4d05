"""`outlast audit`."""

import json
import shutil
import subprocess

import pytest
from harness import PYTHON, REPOSITORY


def command(*arguments, trials=1):
    return "audit", "--out", "run", "--python", PYTHON, "--trials", trials, *arguments


def audit(project, *arguments, trials=1, **options):
    done = project.outlast(*command("--format", "json", *arguments, trials=trials), **options)
    return {entry["entry"]: entry for entry in json.loads(done.stdout)["entries"]}


def verdicts(entries):
    return {name: entry["verdict"] for name, entry in entries.items()}


@pytest.mark.slow
def test_each_entry_of_a_policy_gets_its_verdict(project):
    project.write(
        "test_a.py",
        """
        def test_fixed(): note("fixed")
        def test_flaky(): assert note("flaky") != 5
        def test_same(): note("same"); raise KeyError("HIP error: invalid device function")
        def test_other(): raise ValueError("new")
        def test_skips(): pytest.skip("not here")
        def test_at_exit(): import atexit; atexit.register(os.abort)
        def test_spoils(): sys.spoilt = True
        def test_victim(): assert not hasattr(sys, "spoilt")
        class TestPartly:
            def test_aborts(self): os.abort()
            def test_passes(self): pass
        """,
    )
    project.write("test_broken.py", "import absent")
    project.write("test_elsewhere.py", "")
    policy = project.policy(
        """{ stop = { a = stop.on { signature = "invalid-device-function" } },
        exclude = { ["test_a.py::test_fixed"] = "x", ["test_a.py::test_flaky"] = "x",
          ["test_a.py::test_skips"] = "x", ["test_a.py::TestPartly"] = "x", ["test_gone.py"] = "x",
          ["test_a.py::test_gone"] = "x", ["test_elsewhere.py::test_0"] = "x",
          ["test_broken.py::test_0"] = "x", ["test_a.py::test_spoils"] = "x",
          ["test_a.py::test_at_exit"] = "x" },
        known = { ["test_a.py::test_same"] = { reason = "x", message = "KeyError" },
          ["test_a.py::test_other"] = { reason = "x", message = "KeyError" },
          ["test_a.py::test_victim"] = { reason = "x", order_dependent = true },
          ["test_broken.py"] = { reason = "x", message = "absent" } } }"""
    )
    entries = audit(project, "test_a.py", "test_broken.py", *policy, "--jobs", "2", trials=6)
    assert verdicts(entries) == {
        "test_a.py::test_fixed": "passes",
        "test_a.py::test_flaky": "flaky",
        "test_a.py::test_same": "fails",
        "test_a.py::test_other": "fails-differently",
        "test_a.py::test_skips": "not-tried",
        "test_a.py::test_victim": "fails",
        "test_a.py::test_spoils": "passes",
        "test_a.py::test_at_exit": "fails",
        "test_a.py::TestPartly": "fails",
        "test_a.py::test_gone": "matches-nothing",
        "test_gone.py": "matches-nothing",
        "test_elsewhere.py::test_0": "not-tried",
        "test_broken.py::test_0": "not-tried",
        "test_broken.py": "fails",
    }
    assert len(set(project.notes("fixed"))) >= 6 and len(project.notes("same")) == 5
    assert project.findings("audit")["entries"] == list(entries.values())
    said = project.outlast("report", "run").stdout
    assert "1 file could not be collected, and so not audited:\n  test_broken.py" in said
    assert "not needed for 1 of its 2 tests:\n  test_a.py::TestPartly::test_passes" in said


SUITE = """
    class TestNN:
        def test_add(self): pass
        def test_addmm(self): pass
        @pytest.mark.parametrize("n", ["x y", "z"])
        def test_conv(self, n): pass
    class TestNNCPU:
        def test_add_cpu_float32(self): pass
    class TestNNInit:
        def test_add(self): pass
    @pytest.mark.big_gpu
    def test_marked(): pass
"""


def hidden_by_pytest(project, *arguments):
    def collected(*more):
        listing = [PYTHON, "-m", "pytest", "--collect-only", "-q", "test_a.py", *more]
        text = subprocess.run(
            listing, cwd=project.path, env=project.env, capture_output=True
        ).stdout
        return {line for line in text.decode().splitlines() if line.startswith("test_a.py::")}

    return collected() - collected(*arguments)


@pytest.mark.agent
def test_entries_hide_what_they_hide_from_pytest_and_it_says_where_that_is_more(project):
    project.write("test_a.py", SUITE)
    expression = "not TEST_ADD and not (big or nope) and not (TestNN and z])"
    arguments = "-k", expression, "--deselect", "test_a.py::TestNN", "--deselect=test_b.py"
    entries = audit(project, "test_a.py", "--", *arguments)
    assert verdicts(entries) == {
        **dict.fromkeys(["TEST_ADD", "big", "TestNN and z]", "test_a.py::TestNN"], "passes"),
        **dict.fromkeys(["nope", "test_b.py"], "matches-nothing"),
    }
    for kind, own in ("keyword", arguments[:2]), ("deselect", arguments[2:]):
        hidden = {t["node"] for e in entries.values() if e["kind"] == kind for t in e["tests"]}
        assert hidden == hidden_by_pytest(project, *own)
    assert {name: e["hides_more"] for name, e in entries.items() if "hides_more" in e} == {
        "TEST_ADD": ["test_a.py::TestNN::test_addmm"],
        "test_a.py::TestNN": [
            "test_a.py::TestNNCPU::test_add_cpu_float32",
            "test_a.py::TestNNInit::test_add",
        ],
    }


def test_pytorchs_disabled_tests_match_by_its_rules(project):
    project.write("conftest.py", "assert 'DISABLED_TESTS_FILE' not in os.environ")
    project.write("test_a.py", SUITE)
    disabled = {
        "test_add (__main__.TestNN)": ["1", "https://example.com/1", ["rocm"]],
        "test_addmm (__main__.TestNN)": ["https://example.com/2", ["mac", "win"]],
        "test_ad (__main__.TestNN)": ["https://example.com/3", []],
    }
    project.env["DISABLED_TESTS_FILE"] = str(project.write("d.json", json.dumps(disabled)))
    entries = audit(project, "test_a.py", "--exclude", "d.json")
    first = entries["test_add (__main__.TestNN)"]
    assert [entries[name]["verdict"] for name in disabled] == [
        "passes",
        "not-tried",
        "matches-nothing",
    ]
    assert len(first["tests"]) == 3 and first["hides_more"] == ["test_a.py::TestNNInit::test_add"]
    assert first["link"] == "https://example.com/1"


LISTS = {
    "not a and not b_c": ["a", "b_c"],
    "\ufeffCreating the list... done\r\n\r\nnot a\r\n  and not (b or c)\r\n": ["a", "b", "c"],
    "\x1b[32mnot a\tand not b\x1b[0m": ["a", "b"],
    '"not a and not b"': ["a", "b"],
    "# why\n-k not a and not b\n": ["a", "b"],
    "pytest -n 4 -k 'not a' \\\n  --deselect=a.py::T::t \\\n  --deselect 'a.py::t[x y]' tests": [
        "a",
        "a.py::T::t",
        "a.py::t[x y]",
    ],
    "--deselect=a.py::t[x y]\n# --deselect=b.py\n--deselect\nc.py  # why": ["a.py::t[x y]", "c.py"],
    'ARGS = ["--deselect", "a.py", "--deselect=b.py::t", "-k", "not c"]': ["a.py", "b.py::t", "c"],
    'OPTS="--deselect a.py --deselect=b.py::t[1]"; pytest --deselect c.py; ls': [
        "a.py",
        "b.py::t[1]",
        "c.py",
    ],
    'timeout -k 10 600 pytest -k "not a "\'and not b\' "tests"': ["a", "b"],
    '["-k", ("not a"\n  " and not b")]': ["a", "b"],
    "a.py::t[x -k y]  # not a flag\n": ["a.py::t[x -k y]"],
    "Skips\ntest_name;why\na.py::t;not today\n": ["a.py::t"],
}


def test_lists_are_read_as_people_write_them(project):
    project.write("test_a.py", "")
    names = [project.write(f"{n}.txt", text).name for n, text in enumerate(LISTS)]
    audit(project, "test_a.py", *(word for name in names for word in ("--exclude", name)))
    found = project.findings("audit")["entries"]
    assert [[e["entry"] for e in found if e["source"] == n] for n in names] == list(LISTS.values())


@pytest.mark.parametrize(
    "text, words",
    [
        ("not a and", "needs a name after 'and', and has its end"),
        ("not a not b", "needs 'and' or 'or' after 'a'"),
        ("-k 'a or b'", "selects tests, and skips none"),
        ('pytest -k "$SKIPS"', "needs its value written out"),
        ("--deselect a.py::t_{b,c}", "needs its value written out"),
        ("a.py::t  # wedges\n--deselect b.py", "both arguments and a line with an ID"),
        ('skip_tests = {\n"test_a",\n}', "not a list of IDs"),
        ("--deselect 'a.py", "a quote is not closed"),
        ('{"test_a": 5.2}', "not PyTorch's list of disabled tests"),
        ("not " + "(" * 500, "nested more than"),
    ],
)
def test_a_wrong_list_is_refused(project, text, words):
    project.write("skips.txt", text)
    said = project.outlast(*command(".", "--exclude", "skips.txt"), expect=2).stderr
    assert "skips.txt: " in said and words in said and not project.run_folder.exists()


@pytest.mark.slow
def test_an_entry_whose_tests_may_be_out_of_sight_is_not_called_unused(project):
    project.write_cases("t/test_a.py", "pass", "assert 0")
    project.write("t/test_skipped.py", "pytest.importorskip('absent')\ndef test_triton(): pass")
    project.write_cases("u/test_b.py", "assert 0")
    project.write("pytest.ini", "[pytest]\naddopts = --deselect t/test_a.py::test_1")
    prefixes = "t/test_a.py::test_1", "t/test_s", "u/test_"
    arguments = "--", "-k", "not test_triton_add", *(f"--deselect={each}" for each in prefixes)
    assert set(verdicts(audit(project, "t", *arguments)).values()) == {"not-tried"}


@pytest.mark.slow
def test_any_text_around_an_entry_can_say_that_it_wedges(project):
    project.write_cases("test_a.py", *["note('ran')"] * 6)
    project.write("a.sh", "pytest --deselect test_a.py::test_0  # hangs the GPU")
    project.write(
        "b.txt", "# Wedge:\ntest_a.py::test_1\ntest_a.py::test_2\n# slow\ntest_a.py::test_3"
    )
    project.write("c.csv", "why,test_name\nGPU lost,test_a.py::test_4\nslow,test_a.py::test_5")
    lists = "--exclude", "a.sh", "--exclude", "b.txt", "--exclude", "c.csv"
    passing = [
        name[-1]
        for name, e in audit(project, "test_a.py", *lists).items()
        if e["tests"][0]["trials"]
    ]
    assert passing == ["3", "5"] and len(project.notes("ran")) == 2


@pytest.mark.slow
def test_a_wedge_is_tried_only_when_asked_and_then_last(project):
    project.write_cases("test_a.py", "note('risky')", "note('risky')", "note('usual')")
    project.write("list.txt", "test_a.py::test_1  # the GPU vanished\ntest_a.py\n")
    policy = project.policy("{ exclude = { ['test_a.py::test_0'] = 'wedges the kernel' } }")
    arguments = "test_a.py", *policy, "--exclude", "list.txt", "--jobs", "2"
    assert set(verdicts(audit(project, *arguments)).values()) == {"not-tried"}
    assert (len(project.notes("usual")), project.notes("risky")) == (1, [])
    assert "3 passes" in project.resume("--include-wedges").stdout
    ours = [r for r in project.journal() if r["event"] in ("start", "attempt")]
    assert [(r["event"][0], r["node"][-1]) for r in ours] == list(zip("sasasa", "220011"))
    assert len(project.notes("usual")) == 1


@pytest.mark.slow
def test_it_resumes_after_a_kill_and_begins_again_on_a_new_build(project):
    project.write_cases("test_a.py", "note('a') == 3 and wait_for('go')", "note('b')")
    project.write("list.txt", "test_a.py")
    arguments = "test_a.py", "--exclude", "list.txt", "--resume"
    runner = project.start(*command(*arguments, trials=4))
    project.await_note("a", 3)
    assert "0 of 2 tests done" in project.outlast("status", "run").stdout
    project.kill(runner)
    assert "only 2 of its 4 trials" in project.outlast("report", "run").stdout
    assert verdicts(audit(project, *arguments, trials=4)) == {"test_a.py": "passes"}
    assert (len(project.notes("a")), len(project.notes("b"))) == (5, 4)
    project.write_cases("test_a.py", "pass", "assert 0")
    assert verdicts(audit(project, *arguments, trials=4)) == {"test_a.py": "fails"}


COMMON_UTILS = """
    import functools, unittest
    def _skip_if(condition, reason):
        def decorate(test):
            @functools.wraps(test)
            def wrapper(*arguments):
                if condition(): raise unittest.SkipTest(reason)
                return test(*arguments)
            return wrapper
        return decorate
    def skipIfRocm(test=None, *, msg="no"):
        decorate = _skip_if(lambda: os.getenv("PYTORCH_TEST_WITH_ROCM"), msg)
        return decorate(test) if test else decorate
    def skipIfRocmArch(names): return _skip_if(lambda: "gfx942" in names, "arch")
"""


@pytest.mark.agent
def test_it_lifts_pytorchs_skips_that_apply_here(project, checkout):
    project.write("site/torch/testing/_internal/common_utils.py", COMMON_UTILS)
    project.write("pytorch/pytest.ini", "[pytest]\naddopts = --strict-markers -p no:cacheprovider")
    project.write(
        "pytorch/test/test_a.py",
        """
        import unittest
        from torch.testing._internal.common_utils import skipIfRocm, skipIfRocmArch
        def shared(self): pass
        class T(unittest.TestCase):
            @skipIfRocm
            def test_fixed(self): pass
            @skipIfRocm(msg="why")
            def test_fails(self): assert 0
            @skipIfRocmArch(("gfx942",))
            def test_here(self): pass
            @skipIfRocmArch(("gfx90a",))
            def test_elsewhere(self): pass
            test_one, test_other = skipIfRocm(shared), shared
        """,
    )
    flags = "--policy", "pytorch", "--env", "PYTORCH_TEST_WITH_ROCM=1"
    entries = audit(project, "test/test_a.py", *flags, cwd=checkout.path)
    assert {name[19:]: (e["source"], e["verdict"]) for name, e in entries.items()} == {
        "test_fixed": ("skipIfRocm", "passes"),
        "test_fails": ("skipIfRocm", "fails"),
        "test_one": ("skipIfRocm", "passes"),
        "test_here": ("skipIfRocmArch", "passes"),
    }
    more = "--no-lift", "--out", "second"
    assert audit(project, "test/test_a.py", *flags, *more, cwd=checkout.path, expect=4) == {}


def test_the_frozen_sample_opens_whole(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-2-audit", project.run_folder)
    assert project.report() == project.findings("audit")
    assert "Pass now" in project.outlast("report", "run", "--format", "html").stdout
