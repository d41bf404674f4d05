"""`outlast experiment`: arms, trials and their order, the answer, and resuming."""

import json
import re
import shutil
import signal
from collections import Counter

import pytest
from harness import PYTHON, REPOSITORY
from wedge import Wedge

FAULT = "os.write(2, b'Memory access fault by GPU node-2\\n'); os.abort()"
RERUNS = "-p", "xdist.plugin", "-p", "pytest_rerunfailures"
UNLESS_FIXED = f"os.environ.get('FIX') == '1' or exec({FAULT!r})"


def arms(project, *fields):
    return [tuple(arm[field] for field in fields) for arm in project.findings()["arms"]]


def order(project):
    return [(r["node"], r["arm"], r["trial"]) for r in project.journal("start")]


@pytest.mark.slow
def test_a_setting_that_helps_is_found_though_every_other_trial_aborts(project):
    project.write_cases("test_a.py", UNLESS_FIXED, "pass")
    project.write(
        "fix.lua",
        """return {
          targets = { "test_a.py" }, trials = 6, env = { OTHER = "1" },
          arms = { { name = "baseline" }, { name = "fix", env = { FIX = "1", OTHER = false } } },
        }""",
    )
    done = project.experiment("fix.lua", "--jobs", "2")
    assert arms(project, "name", "trials", "failures", "verdict", "signatures") == [
        ("baseline", 12, 6, "baseline", {"memory-fault": 6}),
        ("fix", 12, 0, "better", {}),
    ]
    (changed,) = project.findings()["changed"]
    assert (changed["node"], changed["verdict"]) == ("test_a.py::test_0", "better")
    before = done.stderr.partition("running 24 trials")[0]
    assert "FIX: (unset) -> 1" in before and "OTHER: 1 -> (unset)" in before
    assert "2 tests x 2 arms x 6 trials = 24 trials" in before
    assert re.search(r"baseline +6 +12 +50% +21-79% +baseline", done.stdout)
    assert project.outlast("report", "run").stdout == done.stdout
    assert project.report() == project.findings()
    assert "| `fix` | 0 | 12 | 0% |" in project.outlast("report", "run", "--format", "md").stdout

    baseline = project.results("run/arms/baseline")["test_a.py::test_0"]
    assert (baseline["state"], baseline["attempts"], baseline["signals"]) == (
        "failed",
        6,
        ["SIGABRT"],
    )
    changes = project.outlast("diff", "run/arms/baseline", "run/arms/fix", "--format", "json")
    assert [change["node"] for change in json.loads(changes.stdout)["fixed"]] == [changed["node"]]
    shown = project.outlast("show", "run/arms/baseline", "--node", "test_a.py::test_0")
    assert shown.stdout.count("=== attempt") == 6 and "Memory access fault" in shown.stdout
    assert "run/arms/baseline\n  run/arms/fix" in project.outlast("list", "run", expect=2).stderr
    assert (
        "is an arm of an experiment" in project.outlast("resume", "run/arms/fix", expect=2).stderr
    )


@pytest.mark.both_ways
def test_each_trial_is_a_process_that_was_started_under_its_arm(project):
    project.env["B"] = "exported"
    project.write(
        "test_a.py",
        """
        def test_a():
            given = open('/proc/self/environ').read().split('\\0')[:-1]
            born = dict(each.split('=', 1) for each in given)
            note(f"{born.get('A')} {born.get('B')}")
            assert False
        """,
    )
    varied = "--vary", "A=0,x\\,y", "--vary", "B=unset,\\unset"
    project.experiment("test_a.py", *varied, "--trials", "2", "--jobs", "2")
    pids = [project.notes(name) for name in ("0 None", "0 unset", "x,y None", "x,y unset")]
    assert [len(each) for each in pids] == [2] * 4 and len(set(sum(pids, []))) == 8
    assert arms(project, "name", "failures")[:2] == [("A=0,B=unset", 2), ("A=0,B=unset#2", 2)]


def test_a_sample_that_shows_nothing_says_what_it_could_have_missed(project):
    project.write_cases("test_a.py", "assert False")
    project.env["K"] = "1"
    done = project.experiment("test_a.py", "--vary", "K=1,1", "--trials", "3")
    assert arms(project, "trials", "failures", "verdict")[1] == (3, 3, "inconclusive")
    assert "warning: arm K=1#2 is the same as K=1" in done.stderr
    assert "up to 71 percentage points lower" in done.stdout
    assert f"--trials {project.findings()['arms'][1]['outlook']['trials']}." in done.stdout


@pytest.mark.parametrize(
    "seed, blocks",
    [
        (7, "1cba 0abc 1acb 0bac 1cab 0cba 0acb 1cba"),
        (8, "1bac 0cab 1bac 0bca 1cba 0abc 1cab 0bac"),
    ],
)
@pytest.mark.slow
def test_the_order_is_random_balanced_and_fixed_by_the_seed(project, seed, blocks):
    """A block is a test's number and its arms. Every release must give these orders."""
    project.write_cases("test_a.py", "pass", "pass")
    project.experiment("test_a.py", "--vary", "K=a,b,c", "--trials", "4", "--seed", seed)
    assert order(project) == [
        (f"test_a.py::test_{block[0]}", f"K={arm}", position // 2 + 1)
        for position, block in enumerate(blocks.split())
        for arm in block[1:]
    ]


def test_one_arm_measures_flakiness_by_test_and_by_class(project):
    project.write(
        "test_a.py",
        """
        class TestRng:
            def test_moody(self):
                turn = note('moody')
                if turn == 1: os.kill(os.getpid(), signal.SIGSEGV)
                if turn == 2: os.write(2, b'double free or corruption (out)\\n'); os.abort()
                assert turn != 3
            def test_sound(self): pass
        """,
    )
    done = project.experiment("test_a.py", "--trials", "4")
    found = project.findings()
    moody, sound = (test["arms"][0] for test in found["tests"])
    assert moody["signatures"] == {"host-segfault": 1, "heap-corruption": 1, "AssertionError": 1}
    assert [round(moody[field]) for field in ("low", "rate", "high")] == [19, 75, 99]
    assert (sound["failures"], round(sound["high"])) == (0, 60)
    (whole,) = found["classes"]
    assert (whole["class"], whole["arms"][0]["rate"]) == ("test_a.py::TestRng", 37.5)
    assert re.search(r"test_a.py::TestRng +3 +8 +38% +8.5-76%", done.stdout)
    assert project.outlast("list", "run", "--only", "flaky").stdout.endswith("test_moody\n")


@pytest.mark.slow
def test_tests_come_from_an_earlier_run_with_its_settings_as_a_seeded_sample(project):
    project.write_cases("test_a.py", "pass", "assert False", *["os.environ['A']; os.abort()"] * 6)
    flags = "--env", "A=1", "--retry-attempts", "0", "--no-stop", "aborts"
    project.outlast("run", "test_a.py", "--python", PYTHON, "--out", "first", *flags, expect=1)

    def drawn(seed):
        flags = "--only", "SIGABRT", "--sample", "3", "--seed", seed, "--collect-only"
        return project.outlast("experiment", "first", *flags).stdout.split()

    sample = [f"test_a.py::test_{n}" for n in (3, 4, 6)]  # in every release
    assert drawn(1) == sample != drawn(2) and not list(project.path.glob("outlast-*"))
    project.experiment("first", "--only", "SIGABRT", "--sample", "3", "--trials", "1")
    assert [test["node"] for test in project.findings()["tests"]] == sample
    assert arms(project, "signatures") == [({"SIGABRT": 3},)]
    nothing = project.outlast("experiment", "first", "--only", "timedout", expect=4)
    assert "no test that matches" in nothing.stderr


def test_arms_compare_two_builds_each_with_caches_of_its_own(project):
    for build, good in ("old", True), ("new", False):
        body = f"note(os.environ['CACHE'].replace('/', ' ')); assert {good}"
        project.write_cases(
            f"{build}/test_a.py", body, "assert ('WRAPPED' in os.environ) != %s" % good
        )
    project.write_cases("old/test_gone.py", "pass")
    wrapper = project.write("python", f'#!/bin/sh\nWRAPPED=1 exec {PYTHON} "$@"\n')
    wrapper.chmod(0o755)
    project.write(
        "builds.lua",
        """return { targets = ".", trials = 2, caches = { "CACHE" }, env = { CACHE = "/shared" },
          arms = { { name = "old", directory = "old" },
                   { name = "new build", directory = "new", python = "./python" } } }""",
    )
    done = project.experiment("builds.lua")
    assert arms(project, "trials", "failures", "missed") == [
        (6, 0, {}),
        (4, 2, {"not-collected": 2}),
    ]
    for arm in "old", "new_build":
        cache = project.run_folder / "caches" / arm / "CACHE"
        assert cache.is_dir() and len(project.notes(str(cache).replace("/", " "))) == 2
    assert (
        f"interpreter: {PYTHON} -> {wrapper}" in done.stderr and "test_a.py changed" in done.stderr
    )
    assert "CACHE" not in done.stderr and "missed, and not counted: 2 not-collected" in done.stdout


@pytest.mark.slow
def test_an_arm_that_skips_or_cannot_start_is_not_called_better(project):
    project.write(
        "test_a.py",
        """
        if os.environ['K'] == 'dies': os.abort()
        @pytest.mark.skipif(os.environ['K'] == 'skips', reason='off')
        def test_a(): assert False
        """,
    )
    done = project.experiment("test_a.py", "--vary", "K=runs,skips,dies", "--trials", "6")
    assert arms(project, "trials", "skipped", "missed", "verdict")[1:] == [
        (0, 6, {}, "inconclusive"),
        (0, 0, {"no-worker": 6}, "inconclusive"),
    ]
    assert "6 trials were skipped" in done.stdout and "died or hung outside any test" in done.stdout


@pytest.mark.slow
def test_what_the_rates_pass_over_is_said_with_the_verdict(project):
    project.write(
        "test_a.py",
        """
        import atexit
        K = os.environ['K']
        def test_a(): assert K != 'flips'; K == 'dies' and atexit.register(os.abort)
        def test_b(): assert K == 'flips'
        """,
    )
    said = project.experiment("test_a.py", "--vary", "K=0,flips,dies", "--trials", "6").stdout
    flips, dies = re.findall(r"is inconclusive\. (.*?)\n\n", said, re.S)
    assert "1 for the better, and 1 for the worse" in " ".join(flips.split())
    assert "6 of its processes died or hung, against 0" in " ".join(dies.split())
    assert "--trials" not in said


def test_a_trial_that_passes_only_when_a_marker_reruns_it_has_failed(project):
    project.write("test_a.py", "@pytest.mark.flaky(reruns=2)\ndef test_a(): assert note('ran') > 1")
    project.experiment("test_a.py", "--trials", "2", "--", *RERUNS)
    assert arms(project, "trials", "signatures") == [(2, {"passed when rerun": 1})]
    assert project.results()["test_a.py::test_a"]["flaky"]


@pytest.mark.slow
def test_a_resume_keeps_the_arms_and_says_if_the_shell_changed_their_difference(project):
    project.write_cases("test_a.py", "note(os.environ.get('K', 'unset')); os.abort()")
    design = "{ arms = { { name = 'a' }, { name = 'b', env = { K = '%s' } } } }"
    stops = project.policy("{ stop = { few = stop.count(2) } }")
    project.write("e.lua", "return " + design % "first")
    project.write("e2.lua", "return " + design % "second")
    project.experiment("e.lua", "test_a.py", "--trials", "2", *stops, expect=5)
    assert "new experiment" not in project.outlast("report", "run").stdout
    project.env["K"] = "exported"
    again = "e.lua", "test_a.py", "--trials", "2", "--resume", "--no-stop", "few"
    done = project.experiment(*again, "--policy", "e2.lua")
    assert [len(project.notes(name)) for name in ("first", "second", "exported")] == [2, 0, 1]
    assert "differed in another way" in done.stderr and "the same way in every" in done.stdout


@pytest.mark.parametrize("ending", ["kill", pytest.param("interrupt", marks=pytest.mark.slow)])
def test_it_resumes_at_the_trial_that_was_open(project, ending):
    project.write_cases("test_a.py", "note('ran') == 4 and wait_for('never')")
    command = project.experiment_command("test_a.py", "--vary", "K=0,1", "--trials", "3")
    runner = project.start(*command)
    project.await_note("ran", 4)
    status = project.status()
    assert (status["state"], status["completed"], status["pending"]) == ("running", 3, 3)
    assert status["running"][0]["arm"] == order(project)[3][1]
    assert "provisional" in project.outlast("report", "run").stdout
    if ending == "kill":
        project.kill(runner)
        assert "arm" in project.outlast("list", "run", expect=2).stderr
        done = project.resume()
    else:
        runner.send_signal(signal.SIGINT)
        assert runner.wait(60) == 130 and project.findings()["state"] == "interrupted"
        assert (
            "other tests, arms or trials"
            in project.outlast(*command[:-1], 4, "--resume", expect=2).stderr
        )
        done = project.outlast(*command, "--resume")
    assert sorted(Counter(order(project)).values()) == [1] * 5 + [2]
    assert arms(project, "trials", "failures") == [(3, 0)] * 2 and "inconclusive" in done.stdout
    assert project.resume().stdout == done.stdout and len(project.notes("ran")) == 7


def test_a_trial_that_took_the_host_down_fails_and_its_test_is_quarantined(project):
    project.write_cases("test_a.py", "note('ran') == 1 and wait_for('never')", "pass")
    runner = project.start(*project.experiment_command("test_a.py", "--trials", "3"))
    project.await_note("ran")
    project.kill(runner)
    project.reboot()
    assert "test_0 was quarantined" in project.resume().stdout
    assert arms(project, "trials", "signatures", "missed") == [
        (4, {"host-lost": 1}, {"quarantined": 2})
    ]
    assert len(project.notes("ran")) == 1 and project.states() == ["host-lost", "passed"]
    project.resume("--include-excluded")
    assert arms(project, "trials", "failures", "missed") == [(6, 1, {})]


@pytest.mark.slow
def test_a_wedge_stops_it_and_the_test_is_not_tried_again(project, wedge):
    project.write_cases("test_a.py", f"note('ran'); {Wedge.code}", "pass")
    project.experiment("test_a.py", "--vary", "K=0,1", "--trials", "2", *wedge.policy, expect=5)
    assert project.stop()["rule"] == "wedge"
    wedge.release()
    project.resume()
    found = project.findings()
    assert found["quarantined"] == ["test_a.py::test_0"] and len(project.notes("ran")) == 1
    assert (found["totals"]["timedout"], found["totals"]["passed"]) == (1, 4)


def test_rules_other_than_streaks_and_health_checks_still_apply(project):
    project.write_cases("test_a.py", "os.abort()")
    sick = project.policy("{ health = { checks = { mine = { 'false' } } } }")
    project.experiment("test_a.py", *sick, expect=3)
    project.experiment("test_a.py", *project.policy("{ stop = { few = stop.count(7) } }"), expect=5)
    assert project.stop()["rule"] == "few" and arms(project, "failures") == [(7,)]


@pytest.mark.slow
def test_secret_values_are_used_and_not_written_down(project):
    project.write_cases("test_a.py", "assert os.environ['API_TOKEN'].endswith('1')")
    command = project.experiment_command("test_a.py", "--vary=API_TOKEN=hush1,hush2", "--trials", 1)
    done = project.outlast(*command)
    assert arms(project, "name", "failures") == [("API_TOKEN=#1", 0), ("API_TOKEN=#2", 1)]
    saved = [
        path.read_text() for path in project.run_folder.rglob("*.*") if path.suffix[1:2] in "jh"
    ]
    assert "hush" not in done.stdout + done.stderr + "".join(saved).replace("'hush2'", "")
    assert "repeat its command with --resume" in project.resume(expect=2).stderr
    project.outlast(*command, "--resume")


@pytest.mark.parametrize(
    "table, flags, advice",
    [
        ("{}", [], "nothing to run"),
        ("{ trails = 3 }", [], "e.lua:1: unknown key 'trails': did you mean 'trials'?"),
        ("{ arms = {} }", ["."], "must be a list"),
        ("{ arms = { {} } }", ["."], "arm 1: its `name` must be a line of text"),
        ("{ arms = { { name = 'a', evn = {} } } }", ["."], "did you mean 'env'?"),
        ("{ arms = { { name = 'a', env = { K = 1 } } } }", ["."], "env.K must be a string"),
        ("{ arms = { { name = 'a' }, { name = 'a' } } }", ["."], "two arms are named a"),
        ("{ arms = { { name = 'a' }, { name = 'b', directory = 'x' } } }", ["."], "no directory"),
        (
            "{ arms = { { name = 'a' }, { name = 'b', python = 'x' } } }",
            ["."],
            "arm b: cannot find",
        ),
        ("{}", [".", "--vary", "K=1"], "such as K=unset,1"),
        ("{}", [".", "--vary", "K=0,1", "--vary", "K=2,3"], "names K twice"),
        ("{}", [".", "--vary", "HIP_VISIBLE_DEVICES=0,1"], "--gpus"),
        ("{}", [".", *(f"--vary=K{n}=0,1" for n in range(40))], "at most 64 arms"),
        ("{}", [".", "--trials", "999999999999999999"], "the limit is 200,000"),
        ("{}", [".", "--vary", "K=0,1,J=0,1"], "one --vary for each"),
        ("{}", [".", "--vary", "K=0,1,"], "ends with a comma"),
        ("{}", ["--only", "bad"], "name that run too"),
        ("{}", ["runs/frist", "--only", "bad"], "runs/frist is not a run folder"),
        ("{}", [".", "--shrink"], "takes two arms"),
        ("{}", [".", "--good", "e.lua"], "given together"),
    ],
)
def test_a_bad_design_is_refused_and_leaves_nothing(project, table, flags, advice):
    project.write_cases("test_a.py", "pass")
    project.write("e.lua", "return " + table)
    assert advice in project.experiment("e.lua", *flags, expect=2).stderr
    assert not project.run_folder.exists()


def test_an_experiments_file_is_no_policy_for_a_run(project):
    flags = project.policy("{ trials = 2 }")
    assert "only for an experiment" in project.run(".", *flags, expect=2).stderr


def test_with_no_test_to_try_it_says_why(project):
    project.write("test_a.py", "import absent")
    assert "No module named 'absent'" in project.experiment("test_a.py", expect=1).stderr


def test_the_frozen_sample_opens_whole(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1-experiment", project.run_folder)
    expected, found = project.findings(), project.report()
    assert {field: found[field] for field in expected} == expected
    assert list(project.verdicts("run/arms/kernarg").values()) == ["passed"] * 3


@pytest.mark.slow
def test_an_arm_that_unsets_path_does_not_find_its_interpreter_there(project):
    project.write("bin/python3", '#!/bin/sh\nexec /usr/bin/python3 "$@"\n').chmod(0o755)
    project.env["PATH"] = search = f"{project.path}/bin:/usr/bin:/bin"
    project.write_cases("test_a.py", "pass")
    flags = "--vary", f"PATH={search},unset", "--trials", "1", "--out", "run"
    project.outlast("experiment", "test_a.py", *flags)
    found = [arm["python"] for arm in project.journal("arm")]
    assert found == [f"{project.path}/bin/python3", "/usr/bin/python3"]
