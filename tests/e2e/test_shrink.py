"""Shrinking the difference between a good and a bad environment."""

import json
import subprocess

import pytest
from harness import PYTHON

NOISE = {f"NOISE_{n}": "1" for n in range(20)}


def save(project, name, **variables):
    project.write(name, "".join(f"{key}={value}\n" for key, value in variables.items()))


def shrink(project, *flags, **options):
    flags = "--good", "good.env", "--bad", "bad.env", "--trials", "5", "--jobs", "2", *flags
    return project.experiment("test_a.py", *flags, **options)


def shrunk(project):
    return project.findings()["shrunk"]["verdict"], project.findings()["shrunk"]["culprits"]


@pytest.mark.slow
def test_two_variables_that_are_bad_together_are_found_among_many(project):
    project.write_cases("test_a.py", "assert os.environ['A'] != '2' or 'Z' in os.environ", "pass")
    save(project, "good.env", A=1, Z=1, PWD="/here", MY_TOKEN="hush1", DB="password=hush3")
    save(project, "bad.env", A=2, PWD="/there", MY_TOKEN="hush2", MYSQL_PWD="hush4", **NOISE)
    done = shrink(project)
    assert shrunk(project) == ("found", ["A", "Z"])
    assert "Of 22 variables, 2 together make bad worse: 5 of 5 fresh trials" in done.stdout
    assert "  A: 1 -> 2\n  Z: 1 -> (unset)\n" in done.stdout
    assert "MY_TOKEN" in done.stderr and "hush" not in str(project.journal())


@pytest.mark.slow
@pytest.mark.extra
def test_it_works_where_both_sides_are_flaky_and_goes_on_after_a_kill(project):
    body = """
        def test_a():
            note('ran') == 47 and wait_for('never')
            bad = 'NOISE_7' in os.environ
            assert note(f'turn {bad}') % 8 not in (range(6) if bad else [3])
    """
    project.write("test_a.py", body)
    save(project, "good.env")
    save(project, "bad.env", **NOISE)
    flags = "--good", "good.env", "--bad", "bad.env", "--trials", "20"
    runner = project.start(*project.experiment_command("test_a.py", *flags))
    project.await_note("ran", 47)
    project.kill(runner)
    project.resume()
    assert shrunk(project) == ("found", ["NOISE_7"])
    assert len(project.journal("attempt")) == len(project.notes("ran")) - 1


def test_what_both_environments_have_is_used_and_not_written_down(project):
    project.write_cases("test_a.py", "assert len(os.environ['PRIVATE']) == 4")
    for name in "good.env", "bad.env":
        save(project, name, PRIVATE="hush", K=name)
    shrink(project, "--trials", "1")
    assert project.findings()["totals"]["passed"] == 2 and "hush" not in str(project.journal())
    assert "export them, or repeat the command with --resume\n  PRIVATE" in project.resume().stderr


@pytest.mark.slow
def test_changes_that_cancel_out_are_shrunk_all_the_same(project):
    project.write_cases("test_a.py", "assert 'A' in os.environ", "assert 'B' not in os.environ")
    save(project, "good.env")
    save(project, "bad.env", A=1, B=1, C=1)
    shrink(project)
    assert shrunk(project) == ("found", ["B"])


@pytest.mark.slow
def test_the_variable_that_makes_an_arm_better_is_found(project):
    project.write_cases("test_a.py", "assert 'FIX' in os.environ")
    both = "{ name = 'both', env = { FIX = '1', OTHER = '1' } }"
    project.write("e.lua", "return { arms = { { name = 'baseline' }, %s } }" % both)
    project.experiment("e.lua", "test_a.py", "--shrink", "--trials", "4", "--jobs", "2")
    assert shrunk(project) == ("found", ["FIX"])


@pytest.mark.slow
def test_a_variable_that_breaks_the_import_is_found(project):
    project.write("test_a.py", "assert 'B' not in os.environ\ndef test_a(): pass")
    save(project, "good.env")
    save(project, "bad.env", A=1, B=1, C=1)
    shrink(project)
    assert shrunk(project) == ("found", ["B"])


@pytest.mark.slow
def test_runs_stand_for_their_environments_and_no_difference_is_not_shrunk(project):
    project.write_cases("test_a.py", "pass")
    for name in "good.env", "bad.env":
        project.outlast("run", "test_a.py", "--python", PYTHON, "--out", name, "--env", f"K={name}")
    done = shrink(project)
    assert "K: good.env -> bad.env" in done.stderr and shrunk(project) == ("no-difference", [])


VALUES = {"A": "two words", "B": 'a "quoted" $word\'s', "C": "x=y # z", "EMPTY": ""}
READ = """
local arms = require "outlast.features.experiment.environments"("good.env", "bad.env")
print(require("outlast.core.json").encode(arms[2].env))
"""


def printed(command, **more):
    function = "f() { :\n}; export -f f; unset PWD OLDPWD SHLVL; "
    return subprocess.check_output(["/bin/bash", "-c", function + command], env={**VALUES, **more})


@pytest.mark.parametrize(
    "form",
    [
        lambda: printed("/usr/bin/env"),
        lambda: printed("/usr/bin/env -0"),
        lambda: printed("export -p"),
        lambda: subprocess.check_output(["/bin/sh", "-c", "export -p"], env=VALUES),
        lambda: b"\xef\xbb\xbf# saved\r\n\r\n" + printed("/usr/bin/env").replace(b"\n", b"\r\n"),
        lambda: printed("/usr/bin/env").decode().encode("utf-16"),
        lambda: b"""export A='two words' #\nB="a \\"quoted\\" \\$word's"\n C='x=y # z'\nEMPTY= """,
    ],
    ids=["env", "env -0", "bash", "dash", "windows", "utf-16", "dotenv"],
)
def test_an_environment_is_read_however_it_was_saved(project, form):
    save(project, "good.env")
    (project.path / "bad.env").write_bytes(form())
    assert json.loads(project.script(READ).stdout) == VALUES


@pytest.mark.parametrize(
    "text, advice",
    [
        ("A=1\nB = 2\n", "bad.env: line 2 is not NAME=VALUE"),
        ("A=one\ntwo\n", "env -0"),
        ("A=1 # why\n", "line 1: the `#` may begin a comment or not"),
        ("A=1\nB='open\n", "line 2: its quote is never closed"),
    ],
)
def test_an_environment_that_is_ambiguous_is_refused(project, text, advice):
    save(project, "good.env")
    project.write("bad.env", text)
    assert advice in shrink(project, expect=2).stderr
