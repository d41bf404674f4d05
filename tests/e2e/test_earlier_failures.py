"""A merge hides no failure."""

import bz2
import gzip
import itertools
import lzma
import subprocess

import pytest

NODE = "t.py::t"


def merged(project, *arguments):
    return project.results(*arguments)[NODE]


def test_a_rerun_that_passes_or_skips_says_what_it_replaced(project):
    early = "'EARLY' in os.environ"
    project.write_cases(
        "test_a.py", f"{early} and os.abort()", f"assert not {early}; pytest.skip()", "pass"
    )
    project.run_once(".", "--env", "EARLY=1", expect=1)
    project.outlast("rerun", "run", "--only", "bad", "--unset", "EARLY", "--out", "again")
    results = list(project.results("run", "again").values())
    assert [(r["state"], r["flaky"], r["signals"], r.get("failed_earlier")) for r in results] == [
        ("passed", True, ["SIGABRT"], 1),
        ("skipped", False, [], 1),
        ("passed", False, [], None),
    ]
    listed = project.outlast("list", "run", "again", "--only", "failed-earlier").stdout
    assert listed.split() == ["test_a.py::test_0", "test_a.py::test_1"]
    assert len(project.report("run", "again")["failed_earlier"]) == 2
    assert "Failed earlier" in project.outlast("report", "run", "again", "--format", "md").stdout


def test_a_pass_after_the_test_was_fixed_is_not_flaky(project):
    project.write_cases("test_a.py", "assert 0")
    project.run_once(".", expect=1)
    project.write_cases("test_a.py", "pass")
    project.outlast("rerun", "run", "--only", "bad", "--out", "again")
    (result,) = project.results("run", "again").values()
    assert (result["flaky"], result["failed_earlier"]) == (False, 1)


def test_failures_count_once_however_they_are_merged(project):
    project.write_results("a.jsonl", (NODE, "failed", 1, {"signals": ["SIGSEGV"], "hip": "6"}))
    project.write_results("b.jsonl", (NODE, "timedout", 2, {"hip": "7"}))
    project.write_results("c.jsonl", (NODE, "passed", 3, {"hip": "6"}))
    for number, names in enumerate(itertools.permutations(["a.jsonl", "b.jsonl", "c.jsonl"])):
        project.outlast("merge", *names[:2], "--out", number)
        for sources in names, (number, names[2]), (number, *names, *names):
            result = merged(project, *sources)
            assert (result["failed_earlier"], result["signals"], result["flaky"]) == (
                2,
                ["SIGSEGV"],
                True,
            )
    assert not merged(project, "b.jsonl", "c.jsonl")["flaky"]


def test_only_a_flag_lets_a_verdict_replace_another_architectures(project):
    project.write_results("a.jsonl", (NODE, "failed", 1, {"architecture": "gfx1250"}))
    project.write_results("b.jsonl", (NODE, "passed", 2, {"architecture": "gfx942"}))
    project.write_results("c.jsonl", (NODE, "passed", 3, {"architecture": "gfx1250"}))
    project.write_results("unknown.jsonl", (NODE, "skipped", 4))
    for names in itertools.permutations(["a.jsonl", "b.jsonl"]):
        assert merged(project, *names)["architecture"] == "gfx1250"
    assert "--across-architectures" in project.outlast("list", *names).stderr
    assert merged(project, *names, "--across-architectures")["state"] == "passed"
    assert merged(project, *names, "c.jsonl")["state"] == "passed"
    assert merged(project, *names, "unknown.jsonl")["state"] == "skipped"


def write_googletest(project, name, second, source, inner=""):
    case = f'name="A" file="{source}" status="run" classname="S"'
    case += f' timestamp="2026-01-01T00:00:0{second}Z"'
    project.write(
        name, f"<testsuites><testsuite><testcase {case}>{inner}</testcase></testsuite></testsuites>"
    )
    return name


@pytest.mark.parametrize(
    "name, source, state",
    [
        ("blas_16.xml", "a.cc", "failed"),
        ("x/blas.xml", "b.cc", "failed"),
        ("again/blas.xml", "a.cc", "passed"),
    ],
)
def test_a_pass_replaces_a_failure_only_in_the_same_program(project, name, source, state):
    first = write_googletest(project, "blas.xml", 1, "a.cc", "<failure/>")
    later = write_googletest(project, name, 2, source)
    project.outlast("merge", first, "--out", "saved")
    assert project.verdicts(first, later) == project.verdicts("saved", later) == {"S::S.A": state}


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
@pytest.mark.parametrize("tail", [b"", b"x", b"{}\n" * 99999], ids=["none", "short", "long"])
def test_data_after_a_compressed_stream_is_an_error(project, compress, tail):
    project.write_results("a", (NODE, "passed", 1))
    project.write_results("b", (NODE, "failed", 2))
    streams = [compress((project.path / name).read_bytes()) for name in "ab"]
    (project.path / "both").write_bytes(b"".join(streams) + tail)
    if tail:
        said = project.outlast("list", "both", expect=2).stderr
        assert "other data follows" in said or "both is damaged" in said
    else:
        assert project.verdicts("both") == {NODE: "failed"}
