"""JSON Lines and run_tests.py logs as sources, and what holds for files of every kind."""

import bz2
import gzip
import json
import lzma
import random
import shutil
import subprocess
import tarfile

import pytest
from harness import REPOSITORY

SAMPLES = REPOSITORY / "tests/data/sources"
GOOD = '{"event":"result","node":"t.py::a","state":"passed","time":1}\n'

SAVED = {
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "bzip2": bz2.compress,
    "zstd": lambda data: subprocess.check_output(["zstd", "-c"], input=data),
    "two gzip members": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda data: b"\n \n" + data + b"\n\n",
    "no last newline": lambda data: data.rstrip(),
}


@pytest.mark.parametrize("sample", ["results.jsonl", "pytorch.xml", "by-test.log", "by-file.log"])
def test_a_source_reads_the_same_however_it_was_saved(project, sample):
    data = (SAMPLES / sample).read_bytes()
    (project.path / "source").write_bytes(data)
    expected = project.results("source")
    assert len(expected) >= 3
    for name, save in SAVED.items():
        (project.path / "source").write_bytes(save(data))
        assert project.results("source") == expected, name


def test_a_pipe_and_a_compressed_journal_are_sources(project):
    assert project.outlast("list", "/dev/stdin", input=GOOD).stdout == "t.py::a\n"
    run = REPOSITORY / "tests/samples/format-1"
    (project.path / "old.gz").write_bytes(gzip.compress((run / "journal.jsonl").read_bytes()))
    assert project.verdicts("old.gz") == project.verdicts(run)
    journal = (run / "journal.jsonl").read_text()
    piped = project.outlast("policy", "replay", "/dev/stdin", input=journal)
    assert "Replayed 9 completed" in piped.stdout and "cannot be read again" in piped.stderr
    node = "--node", "test_kernels.py::test_attention_faults"
    assert "Fatal Python error" in project.outlast("show", run / "journal.jsonl", *node).stdout


@pytest.mark.parametrize(
    "line, cause",
    [
        ("{oops\n", "not a record"),
        ('{"event":"result","node":"t.py::b","sta', "was the file cut short?"),
        ('{"event":"result","duration":NaN}\n', "JSON has no NaN"),
        ("{\n", "JSON over many lines"),
        ('["result"]\n', "it names no event"),
        ('{"event":"result","state":"passed","time":1}\n', "has no node"),
        ('{"event":"result","node":"a","state":"ok","time":1}\n', "state is not one of"),
        ('{"event":"result","node":"a","state":"passed","time":"noon"}\n', "time is not"),
        ('{"event":"result","node":"a","state":"passed","gpu":0,"time":"1"}\n', "time is not"),
        ('{"event":"result","node":"a","state":"passed","time":1790000000000}\n', "time is not"),
        ('{"event":"result","node":"a","state":"passed","time":1,"attempts":-1}\n', "attempts"),
    ],
)
def test_a_bad_line_is_named_however_deep_it_lies(project, line, cause):
    later = GOOD * 5000 + "{also bad\n" if line.endswith("\n") else ""
    (project.path / "a.jsonl").write_text(GOOD * 9000 + line + later)
    done = project.outlast("report", "a.jsonl", expect=2)
    assert done.stdout == "" and "a.jsonl:9001: " in done.stderr and cause in done.stderr


def test_times_are_read_and_written_to_the_last_bit(project):
    chance = random.Random(1)
    times = {f"t.py::{n}": chance.random() * 10 ** chance.randrange(11) for n in range(20000)}
    project.write_results("a.jsonl", *((node, "passed", time) for node, time in times.items()))
    assert {node: r["time"] for node, r in project.results("a.jsonl").items()} == times


def test_whatever_is_passed_over_is_told(project):
    project.write(
        "a.jsonl",
        """\
        {"event":"Result","node":"t.py::a","state":"PASSED"}
        {"event":"results","node":"t.py::b","state":"passed","time":1}
        {"event":"result","node":"t.py::c","state":"failed","time":1,"signals":"SIGABRT"}
        {"event":"note"}
        """,
    )
    done = project.outlast("report", "a.jsonl", "--format", "json")
    warnings = json.loads(done.stdout)["warnings"]
    assert done.stderr == "".join(f"outlast: warning: {text}\n" for text in warnings)
    assert warnings[:2] == [
        "a.jsonl:2: skipped a record whose event is not 'result' (and 1 more)",
        "a.jsonl:3: left out a result's 'signals', which is of the wrong type",
    ]
    assert "1 undated verdict has no time" in warnings[2]
    assert project.results("a.jsonl")["t.py::a"]["time"] == 0


def test_files_that_are_no_sources_are_refused_with_the_cause(project):
    def refusal(name, data):
        (project.path / name).write_bytes(data)
        return project.outlast("list", name, expect=2).stderr

    assert "a.xml:1: it is empty" in refusal("a.xml", b"")
    assert "a.csv:1: not JSON Lines, JUnit XML or a log" in refusal("a.csv", b"test_name\nx\n")
    assert "a.gz is damaged or cut short" in refusal(
        "a.gz", gzip.compress(GOOD.encode() * 999)[:-30]
    )
    spoilt = gzip.compress(GOOD.encode(), 0).replace(b"passed", b"failed")
    assert "c.gz is damaged or cut short: incorrect data check" in refusal("c.gz", spoilt)
    journal = (REPOSITORY / "tests/samples/format-1/journal.jsonl").read_bytes()
    assert "another journal begins here" in refusal("two.jsonl", journal * 2)
    endless = gzip.compress(b"{" + b" " * (70 << 20), 1)
    assert "b.gz:1: the line is longer than 64 MiB" in refusal("b.gz", endless)
    with tarfile.open(project.path / "a.tgz", "w:gz") as archive:
        archive.add(SAMPLES / "results.jsonl", "results.jsonl")
    assert "a.tgz is an archive" in project.outlast("list", "a.tgz", expect=2).stderr
    assert "holds no results" in project.outlast("list", project.write("none.jsonl", "")).stderr


@pytest.mark.parametrize("log, crash", [("by-test.log", "failed"), ("by-file.log", "error")])
def test_in_a_log_the_last_attempt_counts(project, log, crash):
    results = project.results(SAMPLES / log)
    fields = "state", "attempts", "flaky", "signals"
    assert {node.partition("::T::")[2]: [r[f] for f in fields] for node, r in results.items()} == {
        "test_add": ["passed", 1, False, []],
        "test_add_dies": [crash, 2, False, ["SIGABRT"]],
        "test_shaky": ["passed", 2, True, []],
        "test_boasts": ["failed", 1, False, []],
        "test_hangs": ["timedout", 1, False, []],
        "test_peer": ["skipped", 1, False, []],
    }
    _, dies, shaky, boasts, *_ = results.values()
    assert (dies["signature"], dies["duration"]) == ("memory-fault", 0.75)
    assert shaky["message"] == "RuntimeError: it is not your day"
    assert boasts["message"] == "AssertionError: 1 != 2"
    assert project.outlast("list", SAMPLES / log, "--only", "memory-fault").stdout.count("\n") == 1


def test_a_log_that_was_cut_short_or_resumed(project):
    text = (SAMPLES / "by-test.log").read_text()
    project.write("cut.log", text[: text.index("E   RuntimeError")])
    report = project.report("cut.log")
    (source,) = report["sources"]
    assert (source["planned"], source["completed"], source["pending"]) == (6, 2, 4)
    assert report["missed"] == {"pending": 1} and "3 tests" in report["warnings"][-1]

    project.write("resumed.log", text + text.replace("✗ FAILED (0.25s)", "✓ PASSED (0.25s)"))
    boasts = project.results("resumed.log")["test/test_a.py::T::test_boasts"]
    assert (boasts["state"], boasts["attempts"], boasts["failed_earlier"]) == ("passed", 1, 1)


def test_a_workers_log_is_dated_and_the_main_one_points_to_it(project):
    sections = (SAMPLES / "by-file.log").read_text().partition("attempts: 1\n")[2]
    project.write("a.log.worker1", "GPU: 1\nWorker start: 2026-03-01T12:00:00+00:00\n" + sections)
    first = project.results("a.log.worker1")["test/test_a.py::T::test_add"]
    assert (first["time"], first["gpu"]) == (1772366400.5, "1")
    project.write(
        "a.log", "PyTorch path: /\nFound 6 test(s). Running with suite-level GPU concurrency."
    )
    assert ".worker0" in project.outlast("list", "a.log", expect=2).stderr


def test_a_policy_is_replayed_on_sources_of_every_kind_in_turn(project):
    crash = {"signals": ["SIGABRT"]}
    project.write_results("a.jsonl", ("a.py::2", "failed", 3, crash), ("z.py::1", "passed", 2))
    project.write_results("b.jsonl", ("b.py::3", "failed", 1, crash))
    shutil.copy(SAMPLES / "by-file.log", project.path)
    policy = project.policy(
        "{ stop = { two = stop.adjacent(2, { signal = 'SIGABRT' }),"
        "  fault = stop.on { signature = 'memory-fault' } } }"
    )
    sources = "a.jsonl", "b.jsonl", "by-file.log"
    replay = json.loads(project.outlast("policy", "replay", *sources, *policy, "--json").stdout)
    first = {rule["name"]: rule["first"]["node"] for rule in replay["rules"] if "first" in rule}
    assert first == {"two": "b.py::3", "fault": "test/test_a.py::T::test_add_dies"}
    assert replay["completed"] == 9
