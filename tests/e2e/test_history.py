"""`history`: what many runs of a suite say."""

import json
import shutil

import nights
import pytest
from harness import PYTHON, REPOSITORY

SAMPLES = REPOSITORY / "tests/samples"
LETTERS = {
    ".": dict(state="passed"),
    "R": dict(state="passed", flaky=True, attempts=2),
    "F": dict(state="failed"),
    "T": dict(state="timedout"),
    "L": dict(state="missed", reason="host-lost"),
    "s": dict(state="skipped"),
    "x": dict(state="xfailed"),
    "m": dict(state="missed", reason="pending"),
}


def write_nights(project, rows, fields=lambda node, night: {}):
    """Each row has a letter for each night. Returns the names, which are n0, n1 and so on."""
    names = [f"n{night}" for night in range(max(map(len, rows.values())))]
    for night, name in enumerate(names):
        results = []
        for node, letters in rows.items():
            if letters[night] != "-":
                result = dict(LETTERS[letters[night]], message=f"{node[-1].upper()}Error: bad")
                result.update(fields(node, night))
                results.append((node, result.pop("state"), 1e9 + 86400 * night, result))
        project.write_results(name, *results)
    return names


def history(project, *arguments):
    return json.loads(project.outlast("history", *arguments, "--format", "json").stdout)


def statuses(found, *fields):
    fields = fields or ("status", "since")
    return {test["node"]: tuple(map(test.get, fields)) for test in found["tests"]}


@pytest.mark.parametrize(
    "letters, status, since, before",
    [
        (".F", "broken", "n1", "n0"),
        ("F.", "fixed", "n1", "n0"),
        ("...FFF", "broken", "n3", "n2"),
        ("..s-mFTL", "broken", "n5", "n1"),
        ("FFF...", "fixed", "n3", "n2"),
        ("..FFF..", "fixed", "n5", "n4"),
        ("FF...FF", "broken", "n5", "n4"),
        ("..FFss", "broken", "n2", "n1"),
        ("..FFFxxx", "broken", "n2", "n1"),
        (".....F" + "." * 40 + "FFFF", "broken", "n46", "n45"),
        ("-FFFF", "failing", None, None),
        (".F.F..", "flaky", None, None),
        ("..F...", "flaky", None, None),
        ("F....F", "flaky", None, None),
        ("....R", "flaky", None, None),
        ("RRRRRR", "flaky", None, None),
        ("F.FF..F.F.FF.F.FFF", "flaky", None, None),
        ("....F...............FFFFFFFF", "broken", "n20", "n19"),
        ("R" * 12 + "F" * 12, "broken", "n12", "n11"),
        ("." * 30 + "F.FF.F.FF.R.FF.F", "flaky", "n30", "n29"),
        ("F.FF.F.FF.R.FF.F" + "." * 30, "fixed", "n16", "n15"),
    ],
)
def test_the_status_of_one_test(project, letters, status, since, before):
    rows = {"a.py::t": letters, "a.py::good": "." * len(letters), "a.py::s": "s" * len(letters)}
    (test,) = history(project, *reversed(write_nights(project, rows)))["tests"]
    assert (test["status"], test.get("since"), test.get("before")) == (status, since, before)
    assert test["outcomes"] == letters
    assert test["failures"] == sum(map(letters.count, "FTLR"))
    assert test["runs"] == test["failures"] + letters.count(".")


@pytest.mark.slow
def test_planted_changes_are_found_and_steady_tests_are_not(project):
    """One seed of the benchmark. Its targets are for the mean, so these have room for chance."""
    suite = nights.write(project.path, seed=1)
    scores = nights.score(suite, history(project, *map(nights.name, range(40))))
    planted, steady = (nights.total(scores, k) for k in (nights.PLANTED, nights.STEADY))
    assert planted["right"] >= 0.92 * planted["tests"] > 0
    assert steady["reported"] <= 2 * steady["tests"] / 1000


def test_tests_that_changed_together_with_one_cause_are_one_finding(project):
    rows = {f"{file}.py::t{n}a": "....FFFF" for file in "ab" for n in range(3)}
    rows.update({"a.py::tb": "....FFFF", "a.py::late_a": "......FF"})
    rows.update({f"c.py::t{n}c": "...F...." for n in range(9)})  # one bad build
    rows.update({f"d.py::C::t{n}": "." * n + "R" + "." * (7 - n) for n in (1, 3, 6)})
    found = history(project, *write_nights(project, rows))
    assert [(f["status"], f.get("since"), len(f["nodes"])) for f in found["findings"]] == [
        ("broken", "n6", 1),
        ("broken", "n4", 6),
        ("broken", "n4", 1),
        ("fixed", "n4", 9),
        ("flaky", None, 3),
    ]
    family = found["findings"][-1]
    assert (family["family"], family["failed_in"]) == ("d.py::C", ["n1", "n3", "n6"])
    assert found["findings"][1]["cause_id"] == project.results("n7")["a.py::t0a"]["cause_id"]


def test_a_failure_in_the_last_run_is_chance_if_its_cause_often_is(project):
    rows = {f"a.py::t{n}a": "." * n + "F" + "." * (11 - n) for n in range(1, 12)}
    rows["a.py::new_b"] = "." * 11 + "F"
    found = statuses(history(project, *write_nights(project, rows)))
    assert found["a.py::t11a"] == ("flaky", None) and found["a.py::new_b"] == ("broken", "n11")


def test_a_class_can_become_flaky_though_none_of_its_tests_shows_it(project):
    rows = {f"a.py::C::t{n}": "." * (20 + n) + "R" + "." * (9 - n) for n in range(10)}
    found = history(project, *write_nights(project, rows))
    assert set(statuses(found).values()) == {("flaky", None)}
    assert [(f["family"], f["since"]) for f in found["findings"]] == [("a.py::C", "n20")]


def test_a_file_that_could_not_be_collected_is_fixed_once_it_has_tests(project):
    rows = {
        "a.py": "---FFF---",
        "a.py::t": "...---...",
        "b.py": "------FFF",
        "b.py::t": "......---",
    }
    names = write_nights(project, rows, lambda *_: dict(architecture="gfx942"))
    assert statuses(history(project, *names)) == {"a.py": ("fixed", "n6"), "b.py": ("broken", "n6")}
    text = project.outlast("history", *names, "--node", "b.py::t").stdout
    assert "In the last run its file is failed" in text


def test_a_test_that_kept_failing_says_since_when_it_has_its_cause(project):
    def cause(_, night):
        return dict(cause_id=f"c{night // 4:010}", cause=f"fault {night // 4}")

    found = history(project, *write_nights(project, {"a.py::t": "..FFFF"}, cause))
    assert statuses(found, "since", "cause_since") == {"a.py::t": ("n2", "n4")}


def timed(project, factor):
    """Twenty tests over twelve nights. `factor` gets a test's number and the night."""

    def fields(node, night):
        number = int(node[7:])
        return dict(duration=(1 + number) * factor(number, night) * (1 + (night + number) % 3 / 50))

    rows = {f"a.py::t{number}": "." * 12 for number in range(20)}
    return history(project, *write_nights(project, rows, fields))


def test_a_slow_host_or_one_slow_run_makes_no_test_slower(project):
    def factor(number, night):
        return (3 if night >= 10 else 1) * (4 if (number, night) == (1, 11) else 1)

    assert timed(project, factor)["tests"] == []


def test_a_slower_test_is_found_on_a_host_whose_speed_varies(project):
    def factor(number, night):
        return [1, 3, 1, 0.5][night % 4] * (2 if number == 4 and night >= 7 else 1)

    (test,) = timed(project, factor)["tests"]
    assert (test["node"], test["status"], test["since"]) == ("a.py::t4", "slower", "n7")
    assert test["seconds_after"] / test["seconds_before"] == pytest.approx(2, rel=0.1)


def test_a_suite_that_became_slower_is_one_finding(project):
    found = timed(project, lambda number, night: 2 if night >= 6 else 1)
    assert found["tests"] == [] and [s["since"] for s in found["slowdowns"]] == ["n6"]
    said = project.outlast("history", *(f"n{night}" for night in range(12))).stdout
    assert "none became slower than the suite as a whole" in " ".join(said.split())


def test_tests_do_not_become_slower_because_most_became_faster(project):
    assert timed(project, lambda n, night: 0.3 if night >= 6 and n > 3 else 1)["tests"] == []


def test_each_architecture_is_judged_by_its_own_runs(project):
    rows = {
        "a.py::always": ".F" * 6,
        "a.py::broke": ".." * 4 + ".F" * 2,
        "a.py::both": "..." * 2 + "F" * 6,
    }
    names = write_nights(project, rows, lambda _, n: dict(architecture=["gfx942", "gfx950"][n % 2]))
    assert statuses(history(project, *names), "status", "since", "before", "only_on") == {
        "a.py::always": ("failing", None, None, "gfx950"),
        "a.py::broke": ("broken", "n9", "n7", "gfx950"),
        "a.py::both": ("broken", "n6", "n4", None),
    }


def test_a_pass_on_another_architecture_fixes_nothing(project):
    rows = {"a.py::t": "FFF..."}
    names = write_nights(project, rows, lambda _, n: dict(architecture=f"gfx95{n // 3}"))
    assert statuses(history(project, *names), "status", "only_on") == {
        "a.py::t": ("failing", "gfx950")
    }


def test_lone_failures_of_many_tests_point_to_their_gpu(project):
    def gpu(node, night):
        return dict(gpu=str((int(node[7:-1]) + night) % 4))

    rows = {f"a.py::t{n}a": "." * (19 - n) + "F" + "." * (n + 1) for n in range(12)}
    rows["a.py::t20b"] = ".F.F..F" + "." * 14
    found = statuses(history(project, *write_nights(project, rows, gpu)), "only_on")
    assert found.pop("a.py::t20b") == (None,) and set(found.values()) == {("GPU 3",)}


def copy_run(project, night, **changes):
    """A copy of the run, a day later for each night, with changes to its host and its build."""
    shutil.copytree(project.run_folder, project.path / f"n{night}")
    records = project.journal()
    for record in records:
        record["time"] += 86400 * night
        record.get("host", {}).update(changes.get("host", {}))
        record.get("build", {}).update(changes.get("build", {}))
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    (project.path / f"n{night}/journal.jsonl").write_text("".join(lines))
    return f"n{night}"


def real_nights(project, letters, changes):
    """Copies of two real runs: one that passes, and one that fails."""
    names = {}
    for letter, body in (".", "pass"), ("F", "raise KeyError('<b>|x')"):
        project.write_cases("test_a.py", body, "pass")
        project.run_once("test_a.py", expect=int(letter == "F"))
        for night in (n for n, each in enumerate(letters) if each == letter):
            names[night] = copy_run(project, night, **changes(night))
        shutil.rmtree(project.run_folder)
    return [names[night] for night in sorted(names)]


def test_a_change_comes_with_what_changed_in_the_build(project):
    def changes(night):
        build = dict(commit=f"{night:040}", packages=dict(triton=f"3.{night // 3}"))
        return dict(build=build, host=dict(name="old" if night < 3 else "new"))

    names = real_nights(project, "...FFF", changes)
    (finding,) = history(project, *names)["findings"]
    assert "only_on" not in finding and finding["changes"] == [
        "test_a.py changed",
        f"commit: {2:040} -> {3:040}",
        "triton: 3.0 -> 3.1",
        "host: old -> new",
    ]
    assert finding["cause_id"] == project.results("n5")["test_a.py::test_0"]["cause_id"]
    text = project.outlast("history", *names).stdout
    assert "1 test, since n3 (not in n2): KeyError: '<b>|x'" in text
    assert "outlast bisect n3 --node test_a.py::test_0 --git 0" in text
    assert "<b>" not in project.outlast("history", *names, "--format", "html").stdout
    one = history(project, *names, "--node", "test_a.py::test_0")
    assert [run["result"]["state"] for run in one["runs"]] == ["passed"] * 3 + ["failed"] * 3
    good = project.outlast("history", *names, "--node", "test_a.py::test_1").stdout
    assert "test_a.py::test_1 never failed" in good
    said = project.outlast("history", *names, "--node", "test_0", expect=2).stderr
    assert "these IDs contain that:\n  test_a.py::test_0" in said


def test_a_night_that_was_merged_with_a_later_rerun_has_both_commits(project):
    real_nights(project, "..FF", lambda night: dict(build=dict(commit=f"{night:040}")))
    project.outlast("merge", "n1", "n2", "--out", "both")
    found = history(project, "n0", "both", "n3")
    assert f"commit: {0:040} -> {2:040}" in found["findings"][0]["changes"]
    assert found["runs"][1]["first_commit"] == f"{1:040}"


def test_failures_that_keep_to_one_host(project):
    names = real_nights(project, ".F..F.F..", lambda n: dict(host=dict(name="abaabcbca"[n])))
    found = statuses(history(project, *names), "status", "only_on", "only_on_kind")
    assert found == {"test_a.py::test_0": ("failing", "b", "host")}


def test_a_pass_on_retry_counts_for_the_gpu_on_which_it_failed(project):
    project.write("check.sh", "#!/bin/sh\nrm fail 2> /dev/null && exit 1; exit 0").chmod(0o755)
    names = []
    for nights_of_kind in (1, 3, 5), (0, 2, 4, 6):
        if 1 in nights_of_kind:
            project.write("fail", "")
        project.run("check.sh", "--adapter", "command", *project.policy("{ replay = false }"))
        tests = [dict(r, gpu="3" if r.get("state") == "failed" else "0") for r in project.journal()]
        project.rewrite_journal(tests)
        names += [copy_run(project, night, host=dict(name="a")) for night in nights_of_kind]
        shutil.rmtree(project.run_folder)
    project.outlast("merge", names.pop(0), "--out", "merged")
    found = history(project, "merged", *names)
    assert statuses(found, "status", "only_on") == {"check.sh::main": ("flaky", "GPU 3 of a")}


def letter_of(result):
    if result["state"] == "missed":
        withheld = result["reason"] in ("excluded", "quarantined") or result.get("quarantined")
        return "L" if result["reason"] == "host-lost" else "w" if withheld else "m"
    if result["flaky"] and result["state"] != "skipped":
        return "R"
    letters = dict(passed=".", xfailed="x", skipped="s", failed="F", error="E", timedout="T")
    return letters[result["state"]]


@pytest.mark.parametrize("sample", ["1", "1-merged", "2", "2-merged"])
def test_a_journal_cut_anywhere_gives_the_results_that_list_gives(project, sample):
    """History has a quicker way to read a journal. A last night that fails all shows every row."""
    lines = (SAMPLES / f"format-{sample}/journal.jsonl").read_text().splitlines(keepends=True)
    names = [f"n{count}" for count in range(2, len(lines) + 1)]
    for name in names:
        (project.path / name).mkdir()
        (project.path / name / "journal.jsonl").write_text("".join(lines[: int(name[1:])]))
    script = (
        "for _, n in ipairs(arg) do print(require'outlast.core.json'.encode(outlast.list(n))) end"
    )
    listed = map(json.loads, project.script(script, *names).stdout.splitlines())
    expected = [{result["node"]: letter_of(result) for result in results} for results in listed]
    nodes = {node for results in expected for node in results}
    project.write_results("last", *((node, "failed", 2e9) for node in nodes))
    found = history(project, *names, "last", "--by-order")
    assert [run["totals"]["total"] for run in found["runs"][:-1]] == list(map(len, expected))
    assert {test["node"] for test in found["tests"]} == nodes
    for test in found["tests"]:
        if "::" in test["node"]:
            assert test["outcomes"][:-1] == "".join(e.get(test["node"], "-") for e in expected)


def test_every_kind_of_source_is_one_run(project):
    project.write_cases("test_a.py", "assert os.environ.get('GOOD')", "pass")
    project.run_once("test_a.py", "--env", "GOOD=1")
    project.outlast("merge", "run", "--out", "merged")
    junit = project.write(
        "ci/deep/a.xml", project.outlast("report", "run", "--format", "junit").stdout
    )
    node = "test_a.py::test_0"
    project.write_results("twice", (node, "failed", 3e9), (node, "passed", 2.9e9))
    project.outlast("run", "test_a.py", "--out", "bad", "--python", PYTHON, expect=1)
    project.outlast("bundle", "bad", "--out", "bad.tar.zst")
    piped = dict(input=junit.read_text())
    sources = "twice", "bad.tar.zst", "run", "merged", "ci", "/dev/stdin"
    found = json.loads(project.outlast("history", *sources, "--format", "json", **piped).stdout)
    assert [run["name"] for run in found["runs"]][-2:] == ["bad.tar.zst", "twice"]
    assert statuses(found, "status", "outcomes") == {node: ("broken", "....FF")}


def test_runs_without_times_keep_their_order(project):
    for name, state in ("b", "passed"), ("a", "failed"):
        project.write_results(name, ("a.py::t", state, 0))
    done = project.outlast("history", "b", "a")
    assert "b has no times" in done.stderr and "since a (not in b)" in done.stdout
    assert project.outlast("history", "b", "a", "--by-order").stderr == ""


def test_an_incomplete_last_run_is_said(project):
    text = project.outlast("history", *write_nights(project, {"a.py::t": "..m"})).stdout
    assert "The last run is incomplete" in text


def test_bad_sources_are_refused(project):
    names = write_nights(project, {"a.py::t": ".F"})
    project.write("damaged", '{"event":"result","node":"a","state":"passed"}\n{"event":')
    for sources, said in [
        ([*names, "./n0"], "n0 and ./n0 are the same run"),
        ([*names, "damaged"], "damaged:2: not a record"),
        (["n0"] * 1001, "at most 1,000 runs"),
        ([SAMPLES / "format-1-bisect"], "has trials, and no verdicts"),
    ]:
        done = project.outlast("history", *sources, expect=2)
        assert said in done.stderr and done.stdout == ""


def test_the_api(project):
    write_nights(project, {"a.py::t": "..FF"})
    script = """local found, text = outlast.history({ "n0", "n1", "n2", "n3" }, { format = "md" })
        print(found.tests[1].since, text:match "### %a+")"""
    assert project.script(script).stdout == "n2\t### Broken\n"
