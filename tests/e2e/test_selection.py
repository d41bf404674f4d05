"""Selecting, excluding and deferring, always by exact ID."""

import hashlib

import pytest
from harness import PYTHON

IDS = [
    "test_a.py::test_bwd1",
    "test_a.py::test_bwd10",
    "test_a.py::test_p[a b]",
    "test_a.py::test_p[<class 'float'>]",
    'test_a.py::test_p[x::y, "z"]',
    "test_a.py::test_p[a # b]",
    "test_a.py::TestC::test_m",
    "test_b.py::test_0",
]


@pytest.fixture
def suite(project):
    project.write(
        "test_a.py",
        """
        def test_bwd1(): pass
        def test_bwd10(): pass
        @pytest.mark.parametrize("p", ["a b", "<class 'float'>", 'x::y, "z"', "a # b"])
        def test_p(p): pass
        class TestC:
            def test_m(self): pass
        """,
    )
    project.write("test_b.py", "note('b')\ndef test_0(): pass")
    return project


def collected(project, *arguments, expect=0):
    done = project.run("--collect-only", *arguments, expect=expect)
    return done.stdout.splitlines()


def test_selection_is_exact_and_stale_ids_are_reported(suite):
    chosen = [IDS[0], *IDS[2:6]]
    stale = ["test_a.py::test_bwd", "test_a.py::test_p[", "test_gone.py::test_0"]
    suite.write("ids.txt", "\n".join(chosen + stale))
    done = suite.run(".", "--select", "ids.txt")
    assert suite.verdicts() == dict.fromkeys(chosen, "passed")
    assert "3 IDs in ids.txt match no test" in done.stderr
    assert sorted(suite.report()["unmatched"][0]["ids"]) == stale
    assert suite.notes("b") == []  # a file with nothing selected is never imported


QUOTED = '"test_a.py::test_p[x::y, ""z""]"'
FORMS = {
    "comments.txt": f"# why\n\n  {IDS[0]}  # flaky\n{IDS[4]}\t# see [1]\n{IDS[5]} # too\n".encode(),
    "windows.txt": f"\ufeff{IDS[0]}\r\n{IDS[4]} \r\n{IDS[5]}".encode(),
    "powershell.txt": f"{IDS[0]}\r\n{IDS[4]}\r\n{IDS[5]}\r\n".encode("utf-16"),
    "verbose.txt": f"./{IDS[0]} <- other.py\n{IDS[4]}\n{IDS[5]}\n{IDS[5]}\n".encode(),
    "plain.csv": f"test_name,note\n{IDS[0]},a\n{QUOTED},b\n{IDS[5]},\n".encode(),
    "typed.csv": f"test_name\n{IDS[0]}\n{IDS[4]}\n{IDS[5]}\n".encode(),
    "excel.csv": (
        f'Failures, week 3;\r\n;\r\nNote; Test Name \r\n"two\r\nlines";{IDS[0]}\r\n;\r\n'
        f"caf\xe9;{QUOTED}\r\n;{IDS[5]}\r\n"
    ).encode("cp1252"),
    "tabs.txt": f"n\tTEST_NAME\r1\t{IDS[0]}\r2\t{IDS[4]}\r3\t{IDS[5]}\r".encode("utf-16"),
}


@pytest.mark.parametrize("name", FORMS)
def test_lists_are_read_as_people_save_them(suite, name):
    (suite.path / name).write_bytes(FORMS[name])
    assert collected(suite, "--select", name) == [IDS[0], IDS[4], IDS[5]]
    assert suite.journal("unmatched") == []


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"name,state\na.py::t,failed\n", "no column is named test_name"),
        (b"test_name,state\na.py::t[1,2],failed\n", "row 2 has more cells than the header"),
        (b'test_name,state\n"a.py::t,failed\nb.py::t,failed\n', "is a quote not closed?"),
        (b"PK\x03\x04\x00\x00", "it is not text"),
    ],
)
def test_an_ambiguous_list_is_refused_with_the_cause(project, contents, cause):
    (project.path / "ids.csv").write_bytes(contents)
    message = project.run(".", "--select", "ids.csv", expect=2).stderr
    assert "ids.csv" in message and cause in message


def test_excluded_tests_are_missed_but_not_bad(suite):
    suite.write("out.txt", f"{IDS[0]}\ntest_b.py  # all of it\ntest_a.py::test_typo\n")
    policy = suite.policy(f'{{ exclude = {{ ["{IDS[6]}"] = "wedges", ["other.py::t"] = "x" }} }}')
    done = suite.run(".", "--exclude", "out.txt", *policy)
    assert suite.states() == ["excluded", *["passed"] * 5, "excluded", "excluded"]
    assert suite.results()[IDS[6]]["message"] == "wedges"
    assert "test_typo" in done.stderr and "other.py" not in done.stderr
    suite.resume("--include-excluded")
    assert suite.states() == ["passed"] * 8


def test_an_excluded_file_may_be_one_that_cannot_be_collected(project):
    project.write("test_a.py", "os.abort()")
    project.write("out.txt", "test_a.py")
    project.run(".", "--exclude", "out.txt")
    assert project.verdicts() == {"test_a.py": "excluded"}
    project.resume("--include-excluded", expect=1)
    assert project.verdicts() == {"test_a.py": "error"}


def test_a_resume_can_get_past_a_file_whose_import_kills_the_runner(project):
    project.write("test_a.py", "note('import'); wait_for('never')")
    project.write("out.txt", "test_a.py")
    runner = project.start_run(".")
    project.await_note("import")
    runner.kill()
    runner.wait()
    project.resume("--exclude", "out.txt")
    project.resume("--env", "HSA_XNACK=1")  # a changed build
    assert project.verdicts() == {"test_a.py": "excluded"}
    assert len(project.notes("import")) == 1


def test_an_entry_can_name_its_file_through_a_link(suite):
    (suite.path / "link").symlink_to(suite.path)
    suite.write("out.txt", f"{suite.path}/link/{IDS[7]}")
    assert collected(suite, "test_b.py", "--exclude", "out.txt") == []


def test_deferred_tests_stay_aside_until_they_are_asked_for(suite):
    suite.write("later.txt", "test_a.py")
    suite.run(".", "--defer", "later.txt", expect=1)
    suite.resume(expect=1)
    assert suite.states() == ["deferred"] * 7 + ["passed"]
    suite.resume("--include-deferred")
    assert suite.states() == ["passed"] * 8


def test_targets_can_be_ids_classes_and_parametrised_tests(suite):
    targets = [IDS[0], "test_a.py::TestC", "test_a.py::test_p"]
    assert collected(suite, *targets) == [IDS[0], *IDS[2:7]]


def test_a_target_that_names_no_test_is_no_success(suite):
    suite.run(IDS[0], "test_a.py::test_bwd", expect=1)
    assert suite.verdicts() == {IDS[0]: "passed"}
    assert suite.journal("unmatched")[0]["ids"] == ["test_a.py::test_bwd"]
    suite.resume(expect=1)
    suite.run("test_a.py::test_bwd", "--out", "alone", expect=4)


def test_a_regex_is_searched_for(suite):
    assert collected(suite, ".", "--regex", r"bwd\d{2}|_b\.py") == [IDS[1], IDS[7]]


def test_shards_follow_the_documented_hash(suite):
    def shard_of(node):
        return int(hashlib.sha256(node.encode()).hexdigest()[:8], 16) % 3 + 1

    for index in 1, 2, 3:
        part = collected(suite, ".", "--shard", f"{index}/3", "--out", f"shard{index}")
        assert part == [node for node in IDS if shard_of(node) == index]


def test_selecting_nothing_is_an_exit_of_its_own_but_an_empty_shard_is_not(suite):
    assert "No tests were selected" in suite.run(".", "--regex", "nothing", expect=4).stderr
    suite.run("test_b.py", "--shard", "1/1000", "--out", "shard")
    assert suite.results("shard") == {}


def test_collecting_without_out_leaves_no_folder(suite):
    assert (
        suite.outlast("run", ".", "--collect-only", "--python", PYTHON).stdout.splitlines() == IDS
    )
    assert list(suite.path.glob("outlast-*")) == []


@pytest.mark.slow
def test_a_hundred_thousand_ids(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(100_500))
        def test_n(n): pass
        """,
    )
    ids = [f"test_a.py::test_n[{n}]" for n in range(100_500)]
    project.write("in.txt", "\n".join(ids[:100_003]))
    project.write("out.csv", "test_name\n" + "\n".join(ids[1:100_001]))
    project.run("test_a.py", "--select", "in.txt", "--exclude", "out.csv")
    passed = project.outlast("list", "run", "--only", "passed").stdout.split()
    assert passed == [ids[0], ids[100_001], ids[100_002]]
    assert project.report()["missed"] == {"excluded": 100_000}
