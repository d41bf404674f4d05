"""Whichever write fails, a command either says so and fails, or has lost nothing."""

import json
import shutil
import subprocess

import pytest
from bundles import Bundle
from harness import OUTLAST, PYTHON, extra

VERDICTS = {"a.sh::main": "passed", "b.sh::main": "failed"}
RUN = "run", "--adapter", "command", "a.sh", "b.sh", "--retry-attempts", "0", "--start", "cold"


@pytest.fixture
def suite(project):
    """Two commands, since those start in milliseconds. What is to be written goes into `out`."""
    project.write("a.sh", "#!/bin/sh\necho fine\n").chmod(0o755)
    project.write("b.sh", "#!/bin/sh\necho wrong; exit 1\n").chmod(0o755)
    project.env["HF_TOKEN"] = "made-up-1"
    project.run_folder = project.path / "out/run"
    (project.path / "out").mkdir()
    return project


def emptying(project, *copied):
    def empty():
        shutil.rmtree(project.path / "out")
        (project.path / "out").mkdir()
        for name in copied:
            shutil.copytree(project.path / name, project.path / "out/run")

    return empty


def each_failure(project, command, check, *copied, expect=0):
    disk = project.path / "out"
    is_long = command[0] not in ("merge", "bundle")
    clean_up = emptying(project, *copied)
    return project.fail_each_write(command, clean_up, check, expect, disk, is_long)


def check_whole_run(project):
    assert project.verdicts("out/run") == VERDICTS
    assert project.journal()[-1]["event"] == "finish"


@pytest.mark.parametrize("command", ["run", extra("resume"), extra("rerun")])
def test_a_launch_stops_and_can_go_on(suite, command):
    suite.outlast(*RUN, "--out", "planned", "--collect-only", "--", "--token=made-up-2")
    arguments = {
        "run": [*RUN, "--out", "out/run", "--resume", "--", "--token=made-up-2"],
        "resume": ["resume", "out/run"],
        "rerun": ["rerun", "planned", "--only", "missed", "--out", "out/run", "--resume"],
    }[command]

    def check():
        check_whole_run(suite)
        assert "wrong" in suite.outlast("show", "out/run", "--node", "b.sh::main").stdout

    copied = ["planned"] if command == "resume" else []
    for _ in each_failure(suite, arguments, check, *copied, expect=1):
        suite.outlast(*arguments, expect=1)
        check_whole_run(suite)


@pytest.mark.slow
def test_an_experiment(suite):
    command = "experiment", *RUN[1:4], "--vary", "A=1,2", "--trials", "1", "--out", "out/run"

    def check():
        assert [arm["trials"] for arm in suite.findings()["arms"]] == [1, 1]
        assert "</html>" in (suite.run_folder / "experiment.html").read_text()
        assert suite.verdicts("out/run/arms/A=2") == {"a.sh::main": "passed"}

    for _ in each_failure(suite, command, check):
        suite.outlast(*command, "--resume")
        check()


@pytest.mark.slow
def test_a_bisection(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)
    command = "bisect", "first", "--node", "b.sh::main", "--trials", "1", "--out", "out/run"

    def check():
        assert suite.findings("bisect")["verdict"] == "fails-alone"

    list(each_failure(suite, command, check, expect=1))


@pytest.mark.slow
@pytest.mark.extra
def test_a_bisection_over_builds(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)
    suite.write("builds.txt", "old\nnew\n")
    builds = "--builds", "builds.txt", "--install", "echo installed"
    command = "bisect", "first", "--node", "b.sh::main", *builds, "--out", "out/run"

    def check():
        assert suite.findings("bisect")["verdict"] == "not-a-regression"

    list(each_failure(suite, command, check, expect=1))


@pytest.mark.slow
def test_an_explanation(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)
    policy = suite.policy("{ explain = { steps = { kernel = false, settings = false } } }")
    command = "explain", "first", "--out", "out/run", "--resume", *policy

    def check():
        (cause,) = suite.findings("explain")["causes"]
        assert (cause["failures"], cause["trials"]) == (5, 5) and "b.sh" in cause["command"]
        assert cause["command"] in (suite.run_folder / "explain.md").read_text()

    for _ in each_failure(suite, command, check):
        suite.outlast(*command)
        check()


def test_a_merge_is_whole_or_not_there(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)

    def check():
        assert suite.verdicts("out/run") == VERDICTS
        assert "wrong" in suite.outlast("show", "out/run", "--node", "b.sh::main").stdout

    for _ in each_failure(suite, ["merge", "first", "--out", "out/run"], check):
        assert list((suite.path / "out").iterdir()) == []


def test_a_bundle_is_whole_or_not_there(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)

    def check():
        suite.outlast("bundle", "--verify", "out/all.tar.zst")
        assert "wrong" in Bundle(suite, "out/all.tar.zst").readme

    for _ in each_failure(suite, ["bundle", "first", "--out", "out/all.tar.zst"], check):
        assert list((suite.path / "out").iterdir()) == []


def test_a_page_that_is_updated_keeps_what_it_had(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)
    page = suite.path / "out/STATUS.md"

    def check():
        assert page.read_text().startswith("mine\n") and "b.sh" in page.read_text()

    command = "report", "first", "--update", page
    for _ in suite.fail_each_write(command, lambda: page.write_text("mine\n"), check):
        assert page.read_text() == "mine\n"


@pytest.mark.slow
def test_a_script(suite):
    suite.write_script(
        """outlast.run { targets = { "a.sh", "b.sh" }, adapter = "command", out = "out/run",
            retry_attempts = 0, start = "cold" }"""
    )
    command = "script", "--steps", "out/steps", "script.lua"
    for _ in each_failure(suite, command, lambda: check_whole_run(suite)):
        suite.outlast(*command)
        check_whole_run(suite)


@pytest.mark.slow
def test_the_files_that_a_launch_writes_outside_its_folder(project, checkout):
    """The log of `outlast pytorch`, its checkpoint, and the file of --junitxml."""
    checkout.write_cases("test_a.py", "pass")
    out = project.path / "out"
    command = checkout.command("-i", "test_a.py", "--log-file", "out/all.log", "--out", "run")
    command += "--python", PYTHON, "--", f"--junitxml={out}/all.xml"
    out.mkdir()

    def clean_up():
        emptying(project)()
        shutil.rmtree(project.path / "run", ignore_errors=True)

    def check():
        assert "Passed: 1" in (out / "all.log").read_text()
        assert json.loads((out / "all.log.checkpoint").read_text())["total"] == 1
        assert "test_0" in (out / "all.xml").read_text()

    list(project.fail_each_write(command, clean_up, check, 0, out, is_long=True))


PRINTING = [
    *(f"report first --format {form}" for form in ["text", "md", "html", "json", "junit"]),
    *(f"list first --format {form}" for form in ["ids", "jsonl", "csv"]),
    "show first --node b.sh::main",
    "status first",
    "status first --json --watch",
    "diff first first",
    "bundle first --dry-run",
    "policy list",
    "policy show",
    "policy replay first",
    "probe",
    "script script.lua",
    "submit a.sh --adapter command --shards 1 --dry-run",
    "run a.sh --adapter command --collect-only",
    "--help",
    "--version",
    "generate man",
    "generate bash",
]


def test_every_command_that_prints_fails_if_that_is_lost(suite):
    suite.outlast(*RUN, "--out", "first", expect=1)
    suite.write_script("print 'answer'; os.exit(0)")
    with open("/dev/full", "w") as full:
        options = dict(
            cwd=suite.path, env=suite.env, stdout=full, stderr=subprocess.PIPE, text=True
        )
        for command in PRINTING:
            done = subprocess.run([OUTLAST, *command.split()], **options)
            assert done.returncode >= 2, command
            assert "cannot write the output: No space left on device" in done.stderr, command


def test_a_large_report_that_fills_its_disk(project):
    failures = [(f"a.py::t{n}", "failed", 1, {"message": "x" * 200}) for n in range(5000)]
    project.write_results("a.jsonl", *failures)
    (project.path / "disk").mkdir()
    prefix = project.mounting("-t tmpfs -o size=16k tmpfs disk", '"$@" > disk/report')
    done = project.outlast("report", "a.jsonl", "--format", "json", prefix=prefix, expect=2)
    assert "No space left on device" in done.stderr
