"""What a report says, and Markdown as GitHub's own parser reads it."""

import csv
import html
import io
import re
import shutil
import subprocess

import pytest
from harness import REPOSITORY

SAMPLE = REPOSITORY / "tests/samples/format-1"
HOSTILE = [
    "a|b\\|c\\",
    "`x` ``y`` `",
    "<img src=x></code></summary></details>",
    "@octocat #1 [a](http://a.example) **b** www.a.example",
    "a\n\n# b\n<!-- outlast:end -->\n",
]


def markdown(project, *sources):
    return project.outlast("report", *sources, "--format", "md").stdout


def as_github_shows(text):
    command = "cmark-gfm --unsafe -e table -e autolink -e strikethrough".split()
    return subprocess.check_output(command, input=text, text=True)


def section(text, title):
    return text.partition(f"### {title}\n")[2].partition("\n### ")[0]


def test_failures_read_as_a_few_causes_largest_first(project):
    messages = [
        *(f"Mismatch at {[n] * n} in /tmp/x{n}/k.py: 0.{n}e-3 > float16" for n in range(1, 6)),
        *(f"ImportError: no module named {name}" for name in ("triton", "triton", "halide")),
    ]
    project.write_results(
        "a.jsonl",
        *((f"t.py::m{n}", "error", 1, {"message": text}) for n, text in enumerate(messages)),
        *((f"t.py::s{n}", "failed", 1, {"signature": "gpu-hang", "message": n}) for n in "abc"),
    )
    causes = project.report("a.jsonl")["causes"]
    assert [(cause["tests"], cause["examples"][0]) for cause in causes] == [
        (5, "t.py::m0"),
        (3, "t.py::sa"),
        (2, "t.py::m5"),
        (1, "t.py::m7"),
    ]
    assert "\n        3  [gpu-hang] a\n" in project.outlast("report", "a.jsonl").stdout


def test_flaky_families_restarts_and_known_issues(project):
    def flaky(node, *signals):
        return node, "passed", 2, dict(flaky=True, attempts=2, signals=signals)

    known = dict(known="fp8 is off", link="https://bugs.example/1", attempts=3)
    project.write_results("old.jsonl", ("t.py::B::a", "failed", 1, dict(attempts=3)))
    project.write_results(
        "a.jsonl",
        flaky("t.py::A::a", "SIGSEGV"),
        flaky("t.py::A::b[x::y]", "SIGSEGV"),
        flaky("t.py::B::a"),
        flaky("t.py::f[1]"),
        flaky("t.py::f[2]"),
        ("t.py::g", "failed", 2, dict(known, signals=["SIGABRT"])),
    )
    report = project.report("old.jsonl", "a.jsonl")
    assert report["flaky_families"] == [
        {"class": "t.py::A", "tests": 2},
        {"class": "t.py::f", "tests": 2},
    ]
    assert report["restarts"] == {
        "total": 7,
        "tests": 6,
        "recovered": 5,
        "by_signal": [
            {"signals": "none", "total": 3, "tests": 3, "recovered": 3},
            {"signals": "SIGSEGV", "total": 2, "tests": 2, "recovered": 2},
            {"signals": "SIGABRT", "total": 2, "tests": 1, "recovered": 0},
        ],
    }
    text = markdown(project, "old.jsonl", "a.jsonl")
    assert "\n- `t.py::B::a`\n" in section(text, "Flaky tests")
    assert "| `fp8 is off` <https://bugs.example/1> | 1 | `t.py::g` |" in text
    assert "| `t.py::g` | 2 | `SIGABRT` | failed |" in section(text, "Restarts")
    assert "the sources made 9, and 5 recovered" in text


def test_a_runs_report_tells_its_whole_story(project):
    shutil.copytree(SAMPLE, project.run_folder)
    text = markdown(project, "run")
    assert (
        "Incomplete: 10 of 12 known tests have a verdict. Missed: 1 `deferred`, 1 `excluded`."
        in text
    )
    assert "| `run` | run, finished | 12 | 10 | 0 | 2 |" in text
    assert "`test_kernels.py::test_add[64]`: `listed in exclude.txt`" in section(text, "Exclusions")
    assert "at exit: the process died of SIGABRT" in section(text, "Incidents")
    assert "From 2026-12-31 10:07:19 UTC to 2026-12-31 10:07:24 UTC" in section(text, "Times")
    assert "`run` finished. It resumed after 1 stop: `Stopped by failure" in text
    script = section(text, "To reproduce")
    assert "cd /srv/suite\n" in script and "export HSA_DISABLE_COREDUMP_ON_EXCEPTION=1\n" in script
    assert "\noutlast resume /srv/run --no-stop failure\n" in script

    records = project.journal()
    health = dict(
        event="health", time=records[1]["time"] + 3, occasion="stop", healthy=False, gpu="0"
    )
    first_end = next(n for n, record in enumerate(records) if record["event"] == "finish")
    records[1]["environment"]["HF_TOKEN"] = "<secret>"
    project.rewrite_journal(records[:first_end] + [dict(health, stage="kernel", message="it hung")])
    text = markdown(project, "run")
    assert "`run` stopped early. `Stopped by failure: a test ended as failed, at " in text
    assert "Health after the stop: `the check of GPU 0 failed at stage 'kernel': it hung`" in text
    assert "HF_TOKEN" not in text


def test_there_are_times_only_if_every_source_has_them(project):
    project.write_results("a.jsonl", ("t.py::a", "passed", 100, {"duration": 40}))
    project.write_results("b.jsonl", ("t.py::b", "passed", 0))
    assert project.report("a.jsonl")["times"] == {"began": 60, "ended": 100, "in_tests": 40}
    assert "times" not in project.report("a.jsonl", "b.jsonl")
    assert "### Times" not in markdown(project, "a.jsonl", "b.jsonl")


@pytest.mark.parametrize("text", HOSTILE)
def test_names_and_messages_stay_text_in_markdown(project, text):
    fields = dict(message=text, known=text, link=text, attempts=2, signals=[text], hip=text)
    project.write_results(
        "a.jsonl", *((f"{text}.py::{text}{n}", "failed", 1, fields) for n in range(2))
    )
    project.write_results("b.jsonl", ("t.py::a", "passed", 1))
    changes = project.outlast("diff", "a.jsonl", "b.jsonl", "--format", "md").stdout
    for page in map(as_github_shows, (markdown(project, "a.jsonl"), changes)):
        literal = [html.unescape(code) for code in re.findall("<code>(.*?)</code>", page)]
        assert f"{text}.py::{text}0".replace("\n", " ") in literal
        ours = re.sub("<code>.*?</code>", "", page)
        tags = set(re.findall(r"<(\w+|!)", ours))
        assert tags <= set(
            "h2 h3 p ul li table thead tbody tr th td strong details summary".split()
        )
        assert not re.search("octocat|example|`|\\\\", ours)


def test_a_spreadsheet_finds_no_formula_in_csv(project):
    formulas = ["=1+1", "+1", "-1", "@a", " =1", "\t=1", '="a",\n=1']
    fields = "message signature known gpu source hip".split()
    project.write_results(
        "a.jsonl", *((f, "failed", 1, dict.fromkeys(fields, f)) for f in formulas)
    )
    text = project.outlast("list", "a.jsonl", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    for field in ["test_name", *fields]:
        assert sorted(row[field] for row in rows) == sorted("'" + f for f in formulas)


def large_source(project):
    def word(number):
        return "".join(chr(97 + int(digit)) for digit in str(number)) * 60

    results = [
        (f"test_{word(n)[:40]}{n}.py::t", "failed" if n % 2 else "passed", 1, {"message": word(n)})
        for n in range(3000)
    ]
    return project.write_results("a.jsonl", *results)


def test_markdown_is_fitted_to_an_issue_and_still_adds_up(project):
    text = markdown(project, large_source(project))
    assert 20000 < len(text.encode()) <= 65536 and "shortened to fit" in text
    rows = [line.split(" | ") for line in section(text, "Suites").strip().splitlines()[2:]]
    totals = [int(row[1].strip("*").replace(",", "")) for row in rows]
    assert sum(totals[:-1]) == totals[-1] == 3000
    assert all(row[5] == "1" for row in rows[:-2]) and "other suites" in rows[-2][0]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_update_rewrites_only_what_is_between_the_markers(project, newline):
    path = project.path / "issue.md"
    before = ("# Bring-up\n" + "notes %1\n" * 3000).replace("\n", newline)
    path.write_bytes(before.encode())
    path.chmod(0o640)
    project.write_results("b.jsonl", ("t.py::a", "failed", 1, {"message": HOSTILE[-1]}))
    assert project.outlast("report", "b.jsonl", "--update", path).stdout == ""
    path.write_bytes(path.read_bytes() + b"the end")
    project.outlast("report", large_source(project), "--update", path)
    once = path.read_bytes()
    project.outlast("report", "a.jsonl", "--update", path)
    assert path.read_bytes() == once and len(once) <= 65536
    assert path.stat().st_mode & 0o777 == 0o640
    text = once.decode()
    assert text.startswith(before) and text.endswith(f"<!-- outlast:end -->{newline}the end")
    assert "3,000 tests" in text and "t.py::a" not in text
    assert text.count("\n") == text.count(newline)


@pytest.mark.parametrize(
    "text, advice",
    [
        ("a\n<!-- outlast:begin -->\nmine\n", "issue.md:2: this marker is out of place"),
        ("<!-- outlast:end -->\n<!-- outlast:begin -->\n", "issue.md:1: this marker"),
        ("x" * 65000, "even the shortest report is too long"),
    ],
)
def test_update_leaves_a_file_alone_if_in_doubt(project, text, advice):
    path = project.write("issue.md", text)
    assert advice in project.outlast("report", SAMPLE, "--update", "issue.md", expect=2).stderr
    assert path.read_text() == text
