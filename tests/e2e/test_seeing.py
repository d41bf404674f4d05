"""Progress, summaries, help, and the commands that read a run."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import termios

import pytest
from harness import PYTHON, REPOSITORY, Project, wait_until


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("mixed"))
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("p", ["it's $(odd)"])
        def test_0(p): os.write(2, b"=1+1 corrupted double-linked list\\n"); os.abort()
        def test_1(): assert note("flaky") > 1
        def test_2(): pytest.skip("no device")
        """,
    )
    project.write_cases("test_b.py", "pass", "pass")
    project.write("out.txt", "test_b.py::test_1")
    project.summary = project.run(".", "--exclude", "out.txt", "--retry-attempts", "1", expect=1)
    return project


CRASHED = "test_a.py::test_0[it's $(odd)]"


def test_the_json_report(mixed):
    report = mixed.report()
    none = dict.fromkeys("passed skipped xfailed failed error timedout missed".split(), 0)
    assert report["totals"] == dict(none, total=5, passed=2, skipped=1, failed=1, missed=1)
    assert (report["pass_rate"], report["failing_rate"]) == (60, 40)
    assert report["suites"] == [
        dict(none, suite="test_a.py", total=3, passed=1, skipped=1, failed=1),
        dict(none, suite="test_b.py", total=2, passed=1, missed=1),
    ]


def test_the_text_report(mixed):
    text = mixed.outlast("report", "run").stdout
    assert "5 tests: 2 passed, 1 skipped, 1 failed, 1 missed (1 flaky)\nPass rate 60.00%" in text
    assert "\ntotal          5       2        1        0       1      0         0       1\n" in text
    assert f"{CRASHED} (SIGABRT, 2 attempts)\n           [heap-corruption]" in text


@pytest.mark.parametrize(
    "only, expected",
    [
        ("bad", [CRASHED]),
        ("sigabrt", [CRASHED]),
        ("heap-corruption", [CRASHED]),
        ("flaky, excluded", ["test_a.py::test_1", "test_b.py::test_1"]),
        ("skipped,memory-fault", ["test_a.py::test_2"]),
    ],
)
def test_list_only(mixed, only, expected):
    assert mixed.outlast("list", "run", "--only", only).stdout.splitlines() == expected


def test_listed_results_are_the_journals_records(mixed):
    assert mixed.results() == {record["node"]: record for record in mixed.journal("result")}


def test_csv_stays_text_in_a_spreadsheet_and_can_be_selected_from(mixed):
    text = mixed.outlast("list", "run", "--format", "csv", "--only", "bad").stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["test_name"], row["signals"], row["attempts"]) == (CRASHED, "SIGABRT", "2")
    assert row["message"].startswith("'=1+1")
    mixed.write("bad.csv", text)
    again = mixed.run("--select", "bad.csv", "--collect-only", "--out", "again")
    assert again.stdout == CRASHED + "\n"


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["show", "run", "--node", "test_2"], "these IDs contain that:\n  test_a.py::test_2"),
        (["list", "run", "--only", "faild"], "did you mean 'failed'?"),
        (["list", "absent"], "there is no run folder absent"),
        (["report", "."], "it has no journal.jsonl"),
        (["run"], "nothing to run"),
        (["run", ".", "--jobs", "0"], "--jobs takes a whole number from 1, not '0'"),
        (["run", ".", "--shard", "0/2"], "I from 1 to N"),
        (["run", ".", "--env", "A"], "NAME=VALUE"),
        (["run", ".", "--regex", "("], "--regex: bad regular expression"),
        (["run", ".", "--no-stop", "abort"], "did you mean 'aborts'?"),
        (["run", ".", "--per-test-timeout", "1m"], "See `outlast run --help`"),
        (["run", ".", "--select", "absent.txt"], "cannot read absent.txt"),
        (["run", ".", "-k", "x"], "'-k'\nArguments for pytest go after --"),
        (["run", "run"], "run is a run folder, and holds no tests"),
        (["status"], "missing argument RUN"),
        (["help", "stats"], "unknown command 'stats'"),
        (["show", "run", "--node", "./test_a.py"], "these IDs contain that"),
        (["stats"], "Did you mean 'status'?"),
    ],
)
def test_wrong_usage_gets_advice(mixed, arguments, advice):
    assert advice in mixed.outlast(*arguments, expect=2).stderr


def test_every_flag_has_help_and_is_in_the_manual(project):
    pages = "commands", "clusters", "explain", "history", "compare", "builds", "known", "audit"
    manual = "".join((REPOSITORY / f"docs/{page}.md").read_text() for page in pages)
    commands = "run resume rerun experiment bisect script status list show report merge diff policy"
    commands += " bundle probe pytorch submit generate explain history compare audit"
    overview = project.outlast("--help").stdout
    for command in commands.split() + [f"policy {a}" for a in ("show", "check", "replay", "learn")]:
        text = project.outlast(*command.split(), "--help").stdout
        assert text.startswith(f"Usage: outlast {command}") and command.split()[0] in overview
        flags = [line.split()[0] for line in text.splitlines() if line.startswith("   --")]
        assert [flag for flag in flags if f"`{flag}" not in manual] == []


def test_a_live_run_can_be_followed(project):
    project.write_cases("test_a.py", "assert False", "note('began'); wait_for('go')", "pass")
    runner = project.start_run("test_a.py", "--retry-attempts", "0")
    project.await_note("began")
    status = project.status()
    assert (status["state"], status["pending"], status["pid"]) == ("running", 2, runner.pid)
    assert [test["node"] for test in status["running"]] == ["test_a.py::test_1"]
    watcher = project.start("status", "run", "--watch", "--json", stdout=subprocess.PIPE)
    assert json.loads(watcher.stdout.readline())["state"] == "running"

    log = project.path / "stderr.log"
    wait_until(lambda: "running test_a.py::test_1" in log.read_text(), "a periodic line")
    assert "FAILED   test_a.py::test_0" in log.read_text()
    project.release("go")
    assert json.loads(watcher.communicate(timeout=60)[0].splitlines()[-1])["state"] == "finished"
    assert "\x1b" not in log.read_text()
    assert "3 of 3 tests done: 2 passed, 1 failed" in project.outlast("status", "run").stdout


def test_a_watcher_shows_that_a_test_goes_on(project):
    project.write_cases("test_a.py", "note('begun'); wait_for('go')")
    runner = project.start_run("test_a.py")
    project.await_note("begun")
    watcher = project.start("status", "run", "--watch", stdout=subprocess.PIPE, text=True)
    running = (line for line in watcher.stdout if "test_a.py::test_0" in line)
    assert next(running) != next(running)
    project.release("go")
    watcher.communicate(timeout=60)
    assert runner.wait(60) == 0


@pytest.mark.slow
def test_the_summary_ends_with_commands_that_work(project):
    project.write(
        "test_a.py",
        """
        def test_0(): sys.spoilt = 1
        @pytest.mark.parametrize("p", ["it's $(odd)"])
        def test_1(p): assert not hasattr(sys, "spoilt")
        @pytest.mark.parametrize("p", ["it's $(odd)"])
        def test_2(p): os.abort()
        """,
    )
    done = project.run("test_a.py", "--retry-attempts", "1", expect=1)
    assert done.stdout == ""
    offered = re.findall("  outlast (.*)", done.stderr.partition("\nNext:\n")[2])
    offers = {words[0]: words for words in map(shlex.split, offered)}
    said = {name: project.outlast(*offers[name], expect=int(name == "rerun")) for name in offers}
    assert list(said) == "show bisect explain list rerun bundle policy report".split()
    assert "test_2" in said["policy"].stdout
    assert said["show"].stdout.count("=== attempt") == 2
    assert said["bisect"].stdout == "test_a.py::test_0\n"
    assert "fails only after 1 other test" in said["explain"].stdout
    assert "replacing repro.tar.zst" in project.outlast(*offers["bundle"]).stderr
    assert "no test is left to run" in project.resume(expect=1).stderr


def test_help_fits_the_terminal(project):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    for command in "run", "experiment", "bundle":
        helper = project.start("help", command, stdout=subprocess.PIPE, stderr=theirs, text=True)
        usage, text = helper.communicate(timeout=60)[0].split("\n\n", 1)
        assert f"outlast {command}" in usage and 70 < max(map(len, text.splitlines())) <= 80
    os.close(ours)
    os.close(theirs)


def test_a_terminal_gets_a_bar_with_counts_eta_and_running_tests(project):
    project.write_cases("test_a.py", "pass", "wait_for('never')")
    project.env["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    runner = project.start_run("test_a.py", stderr=theirs)
    os.close(theirs)
    screen = b""
    while b"s  test_a.py::test_1" not in screen:
        screen += os.read(ours, 4096)
    runner.send_signal(signal.SIGINT)
    with contextlib.suppress(OSError), open(ours, "rb") as terminal:
        terminal.read()
    assert runner.wait(60) == 130
    panel = screen.decode(errors="ignore").rpartition("━" * 10 + "·" * 10)[2]
    assert " 1/2 " in panel and "ETA" in panel and "1 passed" in panel


def test_the_demo(project):
    demo = REPOSITORY / "examples/demo"
    flags = "--jobs", "2", "--per-test-timeout", "2", "--retry-attempts", "1", "--python", PYTHON
    project.run(demo, *flags, "--", "-p", "no:cacheprovider", expect=1)
    report = project.report()
    assert [r.get("signature", r["state"]) for r in report["failures"] + report["flaky"]] == [
        "failed",
        "memory-fault",
        "timedout",
        "host-segfault",
    ]
