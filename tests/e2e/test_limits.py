"""Input past a limit is refused, and input just within it is read, in bounded memory and time."""

import gzip
import json
import subprocess

import pytest
from harness import SANITIZED

pytestmark = pytest.mark.memory

MIB = 1 << 20

# Seconds of CPU time, which a busy machine does not use up. ASan reserves terabytes of addresses.
CAPPED = ["prlimit", "--cpu=120"] if SANITIZED else ["prlimit", "--cpu=20", f"--as={1536 * MIB}"]


def result(node="t.py::a", **fields):
    return json.dumps({"event": "result", "node": node, "state": "failed", "time": 1, **fields})


def case(name="a", inner=""):
    return f'<testsuite><testcase classname="t" name="{name}">{inner}</testcase></testsuite>'


@pytest.mark.parametrize(
    "make, said",
    [
        (lambda: result("t.py::" + "a" * MIB), "source:1: this result's ID is longer than 1 MiB"),
        (lambda: case("a" * MIB), "ID is longer than 1 MiB"),
        (lambda: result(message="a" * 65 * MIB), "source:1: the line is longer than 64 MiB"),
        (lambda: case(inner=f'<failure message="{"a" * 65 * MIB}"/>'), "64 MiB"),
        (lambda: result()[:-1] + ',"x":' + "[" * MIB + "]" * MIB + "}\n", "nested over 100 deep"),
        (lambda: case(inner="<a>" * MIB + "</a>" * MIB), "over 100 deep"),
        (lambda: result(signals=[f"SIG{n}" for n in range(101)]), "has over 100 signals"),
    ],
    ids=["id", "xml-id", "line", "tag", "depth", "xml-depth", "signals"],
)
def test_a_source_past_a_limit_is_refused(project, make, said):
    (project.path / "source").write_text(make())
    done = project.outlast("report", "source", expect=2, prefix=CAPPED)
    assert said in done.stderr and len(done.stderr) < 1000 and not done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("filler", ["a", " ", ".", "[", "::", "<", "\\", "0 ", "\u00e9"])
def test_the_longest_id_and_a_long_message_go_through_every_format(project, filler):
    node = "t.py::" + filler * ((MIB - 7) // len(filler.encode())) + "z"
    (project.path / "a.jsonl").write_text(result(node, message=filler * MIB))
    for form in "text", "md", "html", "json", "junit":
        project.outlast("report", "a.jsonl", "--format", form, prefix=CAPPED)
    project.outlast("diff", "a.jsonl", "a.jsonl", prefix=CAPPED)
    assert project.outlast("list", "a.jsonl", prefix=CAPPED).stdout == node + "\n"


def test_entities_do_not_multiply(project):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    text = f'<?xml version="1.0"?><!DOCTYPE t [<!ENTITY e0 "a">{entities}]>' + case("&e12;")
    (project.path / "a.xml").write_text(text)
    assert "a.xml:1" in project.outlast("list", "a.xml", expect=2, prefix=CAPPED).stderr


@pytest.mark.slow
@pytest.mark.parametrize("command", [["list"], ["run", ".", "--exclude"]])
@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_a_small_file_that_unpacks_to_terabytes_is_refused(project, command, packer):
    plain = (result() + " " * MIB + "\n").encode() * 16
    zstd = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
    (project.path / "bomb").write_bytes(
        zstd * 65536 if packer == "zstd" else gzip.compress(plain) * 32
    )
    assert "256 MiB" in project.outlast(*command, "bomb", expect=2, prefix=CAPPED).stderr


@pytest.mark.parametrize(
    "make, said",
    [
        (lambda: "a.py\n" + "b" * (MIB + 1), "line 2 is longer than 1"),
        (lambda: "\n" * (2 * MIB + 1), "over 2,097,152 lines"),
        (lambda: "test_name,state\n" + "," * 20000, "over 16384 cells"),
    ],
    ids=["line", "lines", "columns"],
)
def test_a_list_past_a_limit_is_refused_before_anything_runs(project, make, said):
    (project.path / "list").write_text(make())
    done = project.run(".", "--exclude", "list", expect=2, prefix=CAPPED)
    assert said in done.stderr and not project.run_folder.exists()


def test_a_list_without_end_is_refused(project):
    done = project.run(".", "--exclude", "/dev/zero", expect=2, prefix=CAPPED)
    assert "larger than the limit of 256 MiB" in done.stderr


def test_a_file_with_too_long_an_id_is_an_error_and_the_others_run(project):
    project.write("test_a.py", f"@pytest.mark.parametrize('x', ['a' * {MIB}])\ndef test_0(x): pass")
    project.write_cases("test_b.py", "pass")
    project.run(".", expect=1, prefix=CAPPED)
    assert project.verdicts() == {"test_a.py": "error", "test_b.py::test_0": "passed"}
    assert "longer than 1" in project.results()["test_a.py"]["message"]


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="it is about limits, which `make test-memory` can set")
def test_four_gigabytes_of_output_are_cut_to_their_ends(project):
    flood = f"[os.write(1, b'a' * {MIB}) and 0 for _ in range(4096)]"
    project.write_cases("test_a.py", f"print('first'); {flood}; print('last'); assert 0")
    project.run_once("test_a.py", expect=1, prefix=CAPPED)
    shown = project.show("test_a.py::test_0")
    assert "first\n" in shown and "last\n" in shown and len(shown) < 2 * MIB
