"""The merge rule, its properties, and the folder that `merge` writes."""

import json
import random
import shutil

import campaign
import pytest
from harness import REPOSITORY, Project, assert_opens_whole

HOST_LOST, PENDING = {"reason": "host-lost"}, {"reason": "pending"}


@pytest.mark.parametrize(
    "first, second, winner",
    [
        (("failed", 2), ("passed", 1), "a.jsonl"),
        (("failed", 1), ("passed", 2), "b.jsonl"),
        (("passed", 1), ("failed", 1), "b.jsonl"),
        (("failed", 1), ("missed", 2, PENDING), "a.jsonl"),
        (("missed", 2, {"reason": "excluded"}), ("failed", 0), "b.jsonl"),
        (("passed", 1), ("missed", 2, HOST_LOST), "b.jsonl"),
        (("missed", 1, HOST_LOST), ("passed", 2), "b.jsonl"),
        (("missed", 1, HOST_LOST), ("missed", 2, {"reason": "quarantined"}), "a.jsonl"),
        (("passed", 1790000000.0000005), ("failed", 1790000000.0000002), "a.jsonl"),
    ],
)
def test_which_of_two_results_wins(project, first, second, winner):
    project.write_results("a.jsonl", ("t.py::t", *first))
    project.write_results("b.jsonl", ("t.py::t", *second))
    (result,) = project.results("a.jsonl", "b.jsonl").values()
    expected = first if winner == "a.jsonl" else second
    assert (result["source"], result["state"], result["time"]) == (winner, *expected[:2])


def test_ids_are_matched_exactly(project):
    nodes = ["t.py::t", "t.py::t1", "t.py::t[1]", "T.py::t", "./t.py::t", "t.py::t ", "t.py::t\0x"]
    project.write_results("a.jsonl", *((node, "passed", 1) for node in nodes))
    assert project.report("a.jsonl")["totals"]["total"] == len(nodes)


def test_by_order_overrules_clocks_but_not_verdicts(project):
    project.write_results("a.jsonl", ("t.py::a", "failed", 9), ("t.py::b", "failed", 9))
    project.write_results(
        "b.jsonl", ("t.py::a", "passed", 2), ("t.py::a", "error", 1), ("t.py::b", "missed", 3)
    )
    assert project.verdicts("a.jsonl", "b.jsonl", "--by-order") == {
        "t.py::a": "passed",
        "t.py::b": "failed",
    }
    project.outlast("merge", "a.jsonl", "b.jsonl", "--by-order", "--out", "all")
    assert project.report("all")["rule"] == "order"


@pytest.mark.parametrize(
    "own, test, stands",
    [
        (("error", 1), ("passed", 2), False),
        (("skipped", 1), ("failed", 2), False),
        (("error", 2), ("passed", 1), True),
        (("error", 1), ("missed", 2, PENDING), True),
        (("missed", 3, PENDING), ("passed", 2), False),
    ],
)
def test_a_files_own_result_falls_to_a_later_verdict(project, own, test, stands):
    project.write_results("own.jsonl", ("t.py", *own), ("t.py2", "error", 1))
    project.write_results("test.jsonl", ("t.py::a", *test))
    expected = {"t.py::a", "t.py2"} | ({"t.py"} if stands else set())
    assert set(project.results("own.jsonl", "test.jsonl")) == expected


def test_a_files_own_result_that_has_stood_in_a_merge_stands_in_the_next(project):
    project.write_results("a.jsonl", ("t.py::a", "passed", 200))
    project.write_results("b.jsonl", ("t.py", "error", 100))
    project.outlast("merge", "a.jsonl", "b.jsonl", "--by-order", "--out", "ab")
    assert project.verdicts("ab", "ab", "--by-order") == {"t.py::a": "passed", "t.py": "error"}


def random_sources(project, seed, count, size):
    """With distinct times, files' own results, and nodes that come twice in one source."""
    chance = random.Random(seed)
    nodes = [f"t{n % 9}.py::t{n}" for n in range(size)] + [f"t{n}.py" for n in range(12)]
    times = iter(chance.sample(range(1, 10**6), count * size))
    reasons = [PENDING, HOST_LOST, {"reason": "excluded"}]
    sources = {}
    for number in range(count):
        sources[f"{number}.jsonl"] = [
            (chance.choice(nodes), state, 1.79e9 + next(times) / 7)
            + ((chance.choice(reasons),) if state == "missed" else ())
            for state in chance.choices(campaign.STATES, k=size)
        ]
        project.write_results(f"{number}.jsonl", *sources[f"{number}.jsonl"])
    return sources


def merge_by_hand(sources):
    best = {}
    for name, results in sources.items():
        for node, state, time, *fields in results:
            claim = (state != "missed" or fields == [HOST_LOST], time, state, name)
            best[node] = max(best.get(node, claim), claim)
    for own in [node for node in best if "::" not in node]:
        tests = [claim for node, claim in best.items() if node.startswith(own + "::")]
        if tests and (not best[own][0] or max(tests) > best[own]):
            del best[own]
    return {node: claim[1:] for node, claim in best.items()}


@pytest.mark.parametrize("seed", range(8))
def test_the_merge_is_order_independent_idempotent_and_associative(project, seed):
    sources = random_sources(project, seed, 3, 30)
    a, b, c = sources
    merged = project.results(a, b, c)
    assert {n: (r["time"], r["state"], r["source"]) for n, r in merged.items()} == merge_by_hand(
        sources
    )
    assert project.results(c, a, b) == project.results(b, c, a) == merged
    assert project.results(a, b, c, b, a) == merged
    project.outlast("merge", a, b, "--out", "ab")
    project.outlast("merge", b, c, "--out", "bc")
    project.outlast("merge", "ab", c, "--out", "abc")
    assert project.results("abc") == project.results(a, "bc") == merged
    assert project.results("abc", "abc", a) == merged


@pytest.mark.parametrize("count, size", [(2, 20000), (150, 40)])
def test_large_and_many_sources_are_shared_among_threads_to_the_same_end(project, count, size):
    sources = random_sources(project, 1, count, size)
    merged = project.results(*sources)
    assert {n: (r["time"], r["state"], r["source"]) for n, r in merged.items()} == merge_by_hand(
        sources
    )
    accounts = project.report(*sources)["sources"]
    assert [(a["planned"], a["completed"]) for a in accounts] == [
        (len({r[0] for r in results}), len({r[0] for r in results if r[1] != "missed"}))
        for results in sources.values()
    ]


def test_the_gfx1250_campaign_is_rebuilt_row_for_row(project):
    runs = campaign.write_runs(project.path)
    report = project.report(*runs)
    assert report["suites"] == sorted(campaign.table(), key=lambda row: row["suite"])
    totals = report["totals"]
    passing = totals["passed"] + totals["skipped"] + totals["xfailed"]
    assert (len(report["suites"]), totals["total"], passing) == (140, 22962, 21096)
    assert all(source["pending"] > 500 for source in report["sources"])
    assert sum(source["completed"] for source in report["sources"]) > totals["total"] + 500
    assert sum(row["verdicts"] for row in report["provenance"]) == 22962 - totals["missed"]
    assert {row["hip"] for row in report["provenance"]} == {"7.13", "7.14"}
    assert len(report["causes"]) == 4
    assert sum(cause["tests"] for cause in report["causes"]) == 1810

    text = project.outlast("report", *reversed(runs), "--format", "md").stdout
    assert len(text) <= 65536
    assert "Pass rate 91.87% = (passed + skipped + xfailed) / total = 21,096 / 22,962" in text
    assert "Failing rate 8.13% = (failed + error + timedout + missed) / total = 1,866 / " in text
    for row in campaign.table():
        suite, *counts = row.values()
        assert f"| `{suite}` | " + " | ".join(f"{n:,}" for n in counts) + " |\n" in text


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """A run, a second one and a JUnit file, merged into `all`, and then deleted."""
    project = Project(tmp_path_factory.mktemp("merged"))
    project.write_cases(
        "test_a.py", "print('try', note('a')); assert 0", "assert note('b') > 1", "pass"
    )
    project.write("test_b.py", "raise ImportError('no such kernel')")
    project.run_once(".", expect=1)
    project.run_once("test_a.py", "--out", "again", expect=1)
    shutil.copy(REPOSITORY / "tests/data/sources/pytorch.xml", project.path)
    sources = "run", "again", "pytorch.xml"
    project.before = project.report(*sources), project.results(*sources)
    project.shown = project.outlast("show", *sources, "--node", "test_a.py::test_0").stdout
    project.outlast("merge", *sources, "--out", "all")
    project.outlast("merge", "all", "again", "--out", "twice")
    shutil.rmtree(project.path / "run")
    shutil.rmtree(project.path / "again")
    (project.path / "pytorch.xml").unlink()
    return project


def test_a_merged_folder_reports_as_its_sources_did(merged):
    def without_commands(report):
        causes = [{**cause, "command": None} for cause in report["causes"]]
        return {**report, "causes": causes, "merge_command": None}

    assert merged.results("all") == merged.before[1]
    for folder in "all", "twice":
        assert without_commands(merged.report(folder)) == without_commands(merged.before[0])
    result = merged.results("all")["test_a.py::test_1"]
    assert (result["state"], result["source"], result["architecture"]) == ("passed", "again", "cpu")
    assert json.loads(merged.outlast("status", "all", "--json").stdout)["state"] == "merged"


def test_a_merged_folder_keeps_every_attempt_and_output(merged):
    for folder in "all", "twice":
        assert merged.outlast("show", folder, "--node", "test_a.py::test_0").stdout == merged.shown
    assert merged.shown.index("(run, worker") < merged.shown.index("try 1")
    assert merged.shown.index("try 1") < merged.shown.index("(again, worker")
    assert "no such kernel" in merged.outlast("show", "all", "--node", "test_b.py").stdout
    wrong = "test/inductor/test_ops.py::TestOps::test_wrong"
    assert "second try" in merged.outlast("show", "twice", "--node", wrong).stdout


@pytest.mark.parametrize("state", ["passed", "failed"])
@pytest.mark.slow
def test_a_winner_does_not_get_the_output_of_what_it_superseded(merged, state):
    later = merged.write_results(f"{state}.jsonl", ("test_a.py::test_0", state, 2e9))
    merged.outlast("merge", "all", later, "--out", state)
    shown = merged.outlast("show", state, "--node", "test_a.py::test_0").stdout
    note = " (2 earlier failures)" * (state == "passed")
    head = shown.partition("\n===")[0].removesuffix("cause c42bd8ba5c9: failed\n")
    assert head == f"test_a.py::test_0{note}\n{state}\nfrom {later}\n"


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["resume", "all"], "all is a merge"),
        (["bisect", "all", "--node", "test_a.py::test_0"], "all is a merge"),
        (["merge", "twice", "--out", "all"], "all already holds a run"),
        (["merge", "all", "--out", "."], "is not empty"),
        (["merge", "all", "test_a.py", "--out", "new"], "test_a.py:1: not JSON Lines"),
    ],
)
def test_what_a_merge_refuses(merged, arguments, advice):
    assert advice in merged.outlast(*arguments, expect=2).stderr
    assert not (merged.path / "new").exists()


def test_a_frozen_merge_of_format_1_opens_whole(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1-merged", project.run_folder)
    expected = json.loads((REPOSITORY / "tests/samples/format-1-merged.json").read_text())
    del expected["report"]["sources"][0]["setup"]["environment"][
        "PATH"
    ]  # no part of a reproduction
    assert_opens_whole(expected, project.results(), project.report())
    assert "Memory access fault" in project.show("test_kernels.py::test_attention_faults")
    page = project.outlast("report", "run", "--format", "html").stdout
    assert "outlast resume /srv/run" in page and 'class="mark crash"' in page


def test_a_live_run_is_a_source(project):
    project.write_cases("test_a.py", "pass", "note('began'); wait_for('go')")
    project.write_results("old.jsonl", ("test_a.py::test_0", "failed", 1))
    runner = project.start_run("test_a.py")
    project.await_note("began")
    report = project.report("run", "old.jsonl")
    assert (report["totals"]["passed"], report["missed"]) == (1, {"pending": 1})
    assert [source.get("state") for source in report["sources"]] == ["running", None]
    project.release("go")
    assert runner.wait(60) == 0
