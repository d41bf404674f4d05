"""`compare`, and the sources that it brought: folders of reports, and pytest-json-report."""

import csv
import gzip
import json
import subprocess

import pytest
from harness import PYTHON, REPOSITORY

REPORT = REPOSITORY / "tests/data/sources/json-report.json"


def junit(project, path, module, cases):
    """As PyTorch's CI writes it. `cases` has what is inside each case, by name."""
    place = f'classname="TestCUDA" file="{module}.py"'
    text = "".join(f'<testcase {place} name="{n}">{body}</testcase>' for n, body in cases.items())
    suite = '<testsuite name="pytest" timestamp="2026-10-01T00:00:00+00:00">'
    return project.write(path, f"<testsuites>{suite}{text}</testsuite></testsuites>")


def passing(count, first=0):
    return {f"test_{number}": "" for number in range(first, first + count)}


def compare(project, *arguments):
    arguments = arguments or ("cuda=cuda", "rocm=rocm")
    return json.loads(project.outlast("compare", *arguments, "--format", "json").stdout)


def gaps(found):
    return [(g["column"], g["kind"], g["reason"], len(g["nodes"])) for g in found["gaps"]]


@pytest.fixture
def vendors(project):
    skip = '<skipped message="skipIfRocm: see issue {}"/>'.format
    fail = '<failure message="RuntimeError: no kernel for size {}"/>'.format
    junit(project, "cuda/1/python-pytest/a.xml", "test_a", passing(8) | dict(test_7=fail(1)))
    rocm = dict(test_0=skip(101), test_1=skip(102), test_2=skip(103), test_3=fail(8))
    rocm.update(test_4=fail(9), test_5="", test_7=skip(1), only_here="")
    junit(project, "rocm/deep/er/a.xml", "test_a", rocm)
    return project


def test_gaps_are_grouped_by_cause_and_by_skip_reason(vendors):
    found = compare(vendors)
    assert found["columns"] == ["cuda", "rocm"]
    assert {t["node"].split("::")[-1]: tuple(t["states"].values()) for t in found["tests"]} == {
        **dict.fromkeys(["test_0", "test_1", "test_2"], ("passed", "skipped")),
        **dict.fromkeys(["test_3", "test_4"], ("passed", "failed")),
        "test_6": ("passed", "absent"),
        "test_7": ("failed", "skipped"),
        "only_here": ("absent", "passed"),
    }
    file = found["tests"][0]["node"].split("::")[0]
    assert gaps(found) == [
        ("cuda", "absent", file, 1),
        ("rocm", "skipped", "skipIfRocm: see issue 101", 3),
        ("rocm", "fails", "RuntimeError: no kernel for size 8", 2),
        ("rocm", "absent", file, 1),
    ]
    assert found["tests"][1]["gaps"] == {"rocm": "skipped: skipIfRocm: see issue 102"}
    assert not any("incomplete" in summary for summary in found["summaries"].values())


@pytest.mark.parametrize("form", ["text", "md", "html"])
def test_each_document_has_the_gaps(vendors, form):
    text = vendors.outlast("compare", "cuda=cuda", "<i>=rocm", "--format", form).stdout
    assert "Skipped: 3 tests, by reason" in text and "no kernel for size 8" in text
    assert form != "html" or "<i>" not in text


def test_csv_is_safe_in_a_spreadsheet_and_is_a_list_of_tests(project):
    project.write_results("a", ("=cmd()", "passed", 1), ("t.py::b", "passed", 1))
    project.write_results("b", ("=cmd()", "skipped", 1, dict(message='a,"b"')))
    text = project.outlast("compare", "a=a", "+b=b", "--format", "csv").stdout
    assert list(csv.reader(text.splitlines())) == [
        ["test_name", "a", "'+b", "a gap", "'+b gap"],
        ["'=cmd()", "passed", "skipped", "", 'skipped: a,"b"'],
        ["t.py::b", "passed", "absent", "", "absent"],
    ]


@pytest.mark.parametrize(
    "loss, why, lost",
    [
        ("a shard of a file", "it lacks 100 tests", 100),
        ("a small file", "it has no result of 1 file", 20),
        ("half a report", "b.xml ended before", 10),
        ("an empty report", "b.xml ended before", 20),
    ],
)
def test_an_incomplete_column_makes_no_false_gaps(project, loss, why, lost):
    for column in "cuda", "rocm":
        own = dict(test_0='<skipped message="real"/>') if column == "rocm" else {}
        junit(project, f"{column}/1/a.xml", "test_a", passing(900) | own)
        shard = junit(project, f"{column}/2/a.xml", "test_a", passing(100, 900))
        small = junit(project, f"{column}/2/b.xml", "test_b", passing(20))
    text = small.read_text()
    if loss.startswith("a "):
        (shard if "shard" in loss else small).unlink()
    else:
        small.write_text(text[: text.index('name="test_10"')] if "half" in loss else "")
    found = compare(project)
    rocm = found["summaries"]["rocm"]
    assert gaps(found) == [("rocm", "skipped", "real", 1)] and len(found["tests"]) == 1
    assert why in rocm["incomplete"][0] and rocm["not_compared"] == lost
    assert "rocm is incomplete" in project.outlast("compare", "cuda=cuda", "rocm=rocm").stdout
    trusted = compare(project, "cuda=cuda", "rocm=rocm", "--complete", "rocm")
    assert trusted["summaries"]["rocm"]["gaps"] == 1 + lost


def test_a_stopped_run_beside_real_junit(project):
    project.write_cases("v1.0/test_a.py", "pass", "assert not os.environ.get('ROCM')", "pass")
    for name, line in ("b", "pytest.skip('no', allow_module_level=True)"), ("c", "import nope"):
        project.write(
            f"v1.0/test_{name}.py", f"if os.environ.get('ROCM'): {line}\ndef test_0(): pass"
        )
    pytest_into(project, "cuda")
    stop = project.policy("{ stop = { one = stop.adjacent(1, { state = 'failed' }) } }")
    project.run_once(".", "--env", "ROCM=1", *stop, expect=5)
    (project.path / "v1.0").rename(project.path / "gone")
    found = compare(project, "cuda=cuda", "rocm=run")
    assert sorted((gap["kind"], *gap["nodes"]) for gap in found["gaps"]) == [
        ("fails", "v1.0/test_a.py::test_1"),
        ("fails", "v1.0/test_c.py::test_0"),
        ("skipped", "v1.0/test_b.py::test_0"),
    ]
    assert found["summaries"]["rocm"]["incomplete"] == ["1 test has no verdict"]


def pytest_into(project, column, *flags):
    command = [PYTHON, "-m", "pytest", f"--junitxml={column}/all.xml", "--rootdir=.", *flags]
    env = dict(project.env, COLUMN=column)
    subprocess.run(command, cwd=project.path, env=env, capture_output=True)


def test_what_pytest_could_not_collect_explains_its_tests(project):
    for_rocm = "if os.environ['COLUMN'] != 'cuda': {}\ndef test_0(): pass".format
    project.write("test_a.py", for_rocm("pytest.skip('no rocm', allow_module_level=True)"))
    project.write("test_b.py", for_rocm("import nope"))
    project.write_cases("test_c.py", "pass")
    pytest_into(project, "cuda")
    pytest_into(project, "rocm", "--continue-on-collection-errors")
    pytest_into(project, "stopped", "--ignore=test_a.py")
    assert gaps(compare(project)) == [
        ("rocm", "fails", "ModuleNotFoundError: No module named 'nope'", 1),
        ("rocm", "skipped", "no rocm", 1),
    ]
    stopped = compare(project, "cuda=cuda", "rocm=stopped")
    assert [gap[1] for gap in gaps(stopped)] == ["fails"] and stopped["summaries"]["rocm"][
        "incomplete"
    ]


def test_a_folder_that_could_not_be_collected_explains_its_tests(project):
    project.write_results("a", ("t/sub/test_a.py::x", "passed", 1), ("t/b.py::x", "passed", 1))
    broken = "t/sub", "error", 1, dict(message="ImportError: no")
    project.write_results("b", broken, ("t/b.py::x", "passed", 1))
    assert gaps(compare(project, "a=a", "b=b")) == [("b", "fails", "ImportError: no", 1)]


def test_a_shard_or_a_rerun_alone_is_incomplete(project):
    for name in "abcd":
        project.write(f"{name}.sh", "#!/bin/sh").chmod(0o755)
    run = "run", "--adapter", "command", "a.sh", "b.sh", "c.sh", "d.sh", "--out"
    project.outlast(*run, "all")
    project.outlast(*run, "1", "--shard", "1/2")
    project.outlast(*run, "2", "--shard", "2/2")
    project.outlast("rerun", "1", "--only", "passed", "--out", "again")
    found = compare(project, "all=all", "one=1", "both=1", "2", "again=again")
    assert found["gaps"] == [] and {
        n: s.get("incomplete") for n, s in found["summaries"].items()
    } == {
        "all": None,
        "both": None,
        "one": ["it has only some of its shards"],
        "again": ["it is only a rerun"],
    }


def test_sources_of_one_name_are_merged(project):
    project.write_results("a", ("t.py::x", "passed", 1), ("t.py::y", "passed", 1))
    project.write_results("b=1", ("t.py::x", "failed", 1), ("t.py::y", "failed", 1))
    project.write_results("b2", ("t.py::x", "passed", 2))
    for columns in ["a=a", "b=b=1", "b=b2"], ["b=", "./b=1", "b2", "a=a"]:
        assert [test["node"] for test in compare(project, *columns)["tests"]] == ["t.py::y"]
    script = """local found = outlast.compare {
        { name = "a", sources = "a" }, { name = "b", sources = { "b=1", "b2" } } }
        print(found.gaps[1].nodes[1])"""
    assert project.script(script).stdout == "t.py::y\n"


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["cuda", "rocm"], "cuda has no name"),
        (["cuda=cuda"], "from 2 to 32 names"),
        (["cuda=cuda", "rocm="], "the column rocm has no source"),
        (["cuda=cuda", "rocm=rocm", "--complete", "rcom"], "rocm"),
        (["cuda=cuda", "rocm=other"], "no JUnit XML or pytest-json-report files"),
        (["cuda=cuda", "rocm=runs"], "has runs in it: name each, such as runs/a"),
    ],
)
def test_wrong_columns_are_refused(vendors, arguments, said):
    vendors.write("other/coverage.xml", "<coverage/>")
    vendors.write("runs/a/journal.jsonl", "")
    assert said in vendors.outlast("compare", *arguments, expect=2).stderr


def test_a_folder_of_reports_is_a_source_of_any_command(project):
    packed = junit(project, "ci/a/b/one.XML", "test_x", passing(2))
    packed.with_suffix(".xml.gz").write_bytes(gzip.compress(packed.read_bytes()))
    packed.unlink()
    project.write("ci/.report.json", REPORT.read_text())
    project.write("ci/coverage.xml", "<coverage/>")
    project.write("ci/test-times.json", '{"a": 1}')
    project.write("ci/log.txt", "text")
    (project.path / "ci/a/loop").symlink_to("..")
    assert len(project.results("ci")) == 2 + len(project.results(REPORT))
    assert len(project.report("ci")["sources"]) == 2


def test_a_damaged_report_in_a_folder_is_never_a_clean_result(project):
    junit(project, "old/a.xml", "test_a", passing(2))
    whole = junit(project, "new/a.xml", "test_a", passing(2)).read_text()
    project.write("new/a.xml", whole[: whole.index('name="test_1"')])
    done = project.outlast("diff", "old", "new", "--allow", "gone", expect=1)
    assert "new/a.xml:1: bad XML" in done.stderr and "1 newly missed" in done.stdout
    project.outlast("list", "new/a.xml", expect=2)


@pytest.mark.parametrize("form", ["as written", "sorted and indented"])
def test_the_states_of_a_json_report(project, form):
    text = REPORT.read_text()
    project.write(
        "r",
        text if form == "as written" else json.dumps(json.loads(text), sort_keys=True, indent=2),
    )
    results = project.results("r")
    assert {
        node: (r.get("reason", r["state"]), r.get("message")) for node, r in results.items()
    } == {
        "test_a.py::test_passes": ("passed", None),
        "test_a.py::test_fails": ("failed", "assert 1 == 2"),
        "test_a.py::test_skips": ("skipped", 'it\'s "no" gpu'),
        "test_a.py::test_xfails": ("xfailed", None),
        "test_a.py::test_xpasses": ("passed", None),
        "test_a.py::test_teardown": ("error", "OSError: busy"),
        "test_a.py::test_rerun": ("passed", None),
        "test_a.py::test_interrupted": ("pending", None),
        "test_b.py": ("error", "ModuleNotFoundError: No module named 'nope'"),
        "test_c.py": ("skipped", "whole"),
    }
    assert [node for node, result in results.items() if result["flaky"]] == [
        "test_a.py::test_rerun"
    ]
    assert project.report("r")["sources"][0]["unnamed"] == 1


@pytest.mark.parametrize(
    "text, said",
    [
        (REPORT.read_text()[:900], "not a whole pytest-json-report"),
        ('{"created": 1, "summary": {"collected": 3}}', "--json-report-summary"),
        ('{"created": 1, "tests": [{"nodeid": "a", "outcome": "odd"}]}', "no known outcome"),
        ('{"created": ' + "[" * 200, "nested over 100 deep"),
    ],
    ids=["cut", "summary", "outcome", "deep"],
)
def test_a_bad_json_report_is_refused(project, text, said):
    assert said in project.outlast("list", project.write("r", text), expect=2).stderr
