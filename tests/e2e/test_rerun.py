"""`rerun`."""

import json
import shlex
import shutil
import subprocess

import pytest
from harness import OUTLAST, PYTHON
from test_resume import block_in_second_test


def rerun(project, only, *flags, of="run", out="again", **options):
    path = project.path
    return project.outlast(
        "rerun", path / of, "--only", only, "--out", path / out, *flags, **options
    )


def test_it_has_the_runs_settings_and_flags_override_them(project):
    check = "note(os.environ['A'] + os.environ['B'] + os.environ['C']); assert 0"
    project.write_cases("test_a.py", "note('good')", check, "os.abort()")
    policy = project.policy("{ env = { A = 'policy-' } }")
    project.run_once("test_a.py", *policy, "--env", "B=flag-", "--env", "C=old", expect=1)
    (project.path / "policy.lua").unlink()
    before = (project.run_folder / "journal.jsonl").read_bytes()

    rerun(project, "failed", "--env", "C=new", "--regex", "_1", cwd="/", expect=1)
    assert project.verdicts("again") == {"test_a.py::test_1": "failed"}
    assert len(project.notes("policy-flag-new")) == len(project.notes("good")) == 1
    assert (project.run_folder / "journal.jsonl").read_bytes() == before

    assert "no test that matches" in rerun(project, "timedout", out="none", expect=4).stderr
    assert not (project.path / "none").exists()
    shutil.rmtree(project.run_folder)
    rerun(project, "bad", "--retry-attempts", "1", of="again", out="third", expect=1)
    assert len(project.notes("policy-flag-new")) == 3


def test_a_diff_does_not_call_the_other_tests_gone(project):
    project.write_cases("test_a.py", "pass", "assert os.environ.get('FIX')")
    project.run_once("test_a.py", expect=1)
    rerun(project, "bad", "--env", "FIX=1")
    said = project.outlast("diff", "run", "again").stdout
    assert said.endswith("In all: 1 fixed, 0 unchanged, 1 not rerun.\n")


def test_a_reports_script_does_the_run_and_its_rerun_again(project):
    project.write_cases("sub/test_a.py", "note('ran'); assert os.environ.get('FIX')", "pass")
    project.run_once("test_a.py", "--out", "../run", cwd=project.path / "sub", expect=1)
    project.outlast("rerun", "run", "--only", "bad", "--env", "FIX=it's\n$(1)", "--out", "again")
    script = project.outlast("report", "again", "--format", "md").stdout.split("```")[1]
    shutil.rmtree(project.run_folder)
    shutil.rmtree(project.path / "again")
    define = f'outlast() {{ {shlex.quote(OUTLAST)} "$@"; }}'
    subprocess.run(["bash", "-c", define + script.removeprefix("sh")], env=project.env, check=True)
    assert project.verdicts("again") == {"test_a.py::test_0": "passed"}
    assert len(project.notes("ran")) == 4


def test_a_mended_file_runs_whole_and_a_vanished_test_still_counts(project):
    project.write("test_a.py", "raise ImportError")
    project.write_cases("test_b.py", "pass", "assert 0")
    project.write_cases("test_c.py", "assert 0")
    project.run_once("test_a.py", "test_b.py", "test_c.py", "--", "-k", "not test_2", expect=1)
    (project.path / "test_c.py").unlink()
    project.write_cases("test_a.py", "pass", "pass", "pass")
    project.write_cases("test_b.py", "pass")
    rerun(project, "bad", expect=1)
    assert project.verdicts("again") == {
        "test_a.py::test_0": "passed",
        "test_a.py::test_1": "passed",
        "test_b.py::test_1": "not-collected",
        "test_c.py::test_0": "not-collected",
    }
    assert "test_a.py" not in project.results("run", "again")


@pytest.mark.slow
def test_quarantine_is_honoured_down_a_chain_of_reruns(project):
    project.kill(block_in_second_test(project))
    project.reboot()
    project.release("go")
    rerun(project, "missed", "--until-settled", expect=1)  # before any resume has accused it
    assert list(project.verdicts("again").values()) == ["quarantined", "passed"]

    project.resume(expect=1)
    rerun(project, "host-lost", out="second", expect=1)
    rerun(project, "bad", of="second", out="third", expect=1)
    assert project.verdicts("third") == {"test_a.py::test_1": "quarantined"}
    assert project.verdicts("run", "third")["test_a.py::test_1"] == "host-lost"
    assert len(project.notes("blocked")) == 1
    rerun(project, "quarantined", "--include-excluded", of="third", out="fourth")
    assert project.verdicts("fourth") == {"test_a.py::test_1": "passed"}


def test_a_test_that_was_open_when_the_runner_was_killed_is_not_held_back(project):
    project.kill(block_in_second_test(project))
    project.release("go")
    rerun(project, "missed", "--regex", "_1")
    assert project.verdicts("again") == {"test_a.py::test_1": "passed"}


def test_a_verdict_that_lost_a_gpu_and_the_shared_file_hold_tests_back(project):
    project.write_cases("test_a.py", "note('0'); assert 0", "note('1'); assert 0")
    keep = project.policy("{ quarantine = 'shared.txt', restart = function() return false end }")
    project.run_once("test_a.py", *keep, expect=1)
    records = project.journal()
    next(record for record in records if record["event"] == "result")["quarantined"] = True
    project.rewrite_journal(records)
    project.write("shared.txt", "test_a.py::test_1")
    rerun(project, "failed", expect=1)
    assert set(project.verdicts("again").values()) == {"quarantined"}
    assert len(project.notes("0")) == len(project.notes("1")) == 1


def test_until_settled_goes_on_through_stops_and_deferrals(project):
    project.write_cases("test_a.py", "assert 0", "assert 0", "pass", "note('excluded')")
    project.write_cases("test_b.py", "pass")
    project.write("out.txt", "test_a.py::test_3")
    project.write("later.txt", "test_b.py")
    lists = "--exclude", "out.txt", "--defer", "later.txt"
    project.run_once(".", *lists, "--stop-on-failure", expect=5)
    done = rerun(project, "missed", "--until-settled", "--env", "HF_TOKEN=a", expect=1)
    assert list(project.verdicts("again").values()) == ["failed", "passed", "excluded", "passed"]
    assert "round 1 gained 1 verdict, and 2 tests are still missed" in done.stderr
    assert "round 2" not in done.stderr and done.stderr.count("Next:") == 1
    assert project.notes("excluded") == []


def test_until_settled_ends_when_a_round_gains_nothing(project):
    project.write_cases("test_a.py", "pass", "pass")
    project.run("test_a.py", "--collect-only")
    project.write_cases("test_a.py", "pass")
    done = rerun(project, "pending", "--until-settled", expect=1)
    assert "round 2 gained nothing, and 1 test is still missed" in done.stderr
    assert json.loads(project.outlast("status", "again", "--json").stdout)["launches"] == 2


@pytest.mark.parametrize("narrowing", [["--regex", "_[13]"], ["--shard", "1/2"]])
def test_a_file_that_failed_to_collect_is_narrowed_as_in_its_run(project, narrowing):
    project.write("test_a.py", "import nothing_of_that_name")
    project.run("test_a.py", *narrowing, expect=1)
    project.write_cases("test_a.py", *["pass"] * 5)
    rerun(project, "bad")
    listing = "run", "test_a.py", "--python", PYTHON, "--collect-only"
    expected = project.outlast(*listing, *narrowing).stdout.split()
    assert list(project.verdicts("again")) == expected and 0 < len(expected) < 5
