"""Suites that are not pytest's: a real GoogleTest binary, plain commands, and adapters in Lua."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from bundles import pack
from harness import REPOSITORY

GTEST = "--adapter", "gtest"
COMMAND = "--adapter", "command"


@pytest.fixture
def kernels(project):
    return project.program("kernels_test", "bin/kernels_test")


def script(project, name, body):
    project.write(name, f"#!/bin/bash\n{body}\n").chmod(0o755)
    return name


def cases(project, *sources):
    return {node.partition("::")[2]: r for node, r in project.results(*sources).items()}


def test_googletest_gets_a_true_verdict_for_every_case_with_no_python(project, kernels):
    script(project, "bin/bench", "touch benched")
    project.env["PATH"] = "/nonexistent"
    flags = "--per-test-timeout", "1", "--retry-attempts", "1", "--jobs", "2", "--no-gpu"
    project.outlast("run", *GTEST, "bin", "--out", "run", *flags, expect=1)
    results = cases(project)
    assert {case: result["state"] for case, result in results.items()} == {
        "Kernels.Adds": "passed",
        "Kernels.AddsWrongly": "failed",
        "Kernels.Faults": "failed",
        "Kernels.Hangs": "timedout",
        "Kernels.Quits": "failed",
        "Kernels.Skips": "skipped",
        "Kernels.DISABLED_Old": "skipped",
        "Kernels.Flakes": "passed",
        "Broken.NeverRuns": "error",
        "Typed/half?precision float.Casts": "passed",
        "Small/Sizes.Fit/0": "passed",
        "Small/Sizes.Fit/1": "passed",
    }
    fault = results["Kernels.Faults"]
    assert (fault["signals"], fault["signature"]) == (["SIGABRT"], "memory-fault")
    assert results["Kernels.Flakes"]["flaky"] and results["Kernels.Hangs"]["signals"] == []
    assert "Expected equality of these values: 1 + 1" in results["Kernels.AddsWrongly"]["message"]
    assert results["Kernels.Skips"]["message"].startswith("needs two GPUs (kernels_test.cc:")
    assert "kernels_test (pid" in project.show(f"{kernels}::Kernels.Hangs")
    assert project.journal("incident") == [] and not (project.path / "benched").exists()


@pytest.mark.parametrize(
    "flags, states",
    [
        (["--env", "NO_DEVICE=1"], ["no-gpu"] * 3),
        (["--env", "NO_DEVICE=1", "--no-gpu"], ["skipped"] * 3),
        (["--env", "CARELESS=1"], ["passed", "failed", "error"]),
        (["--", "--gtest_brief=1"], ["passed", "failed", "error"]),
        (
            ["--env", "GTEST_TOTAL_SHARDS=2", "--env", "GTEST_SHARD_INDEX=1"],
            ["passed", "failed", "error"],
        ),
    ],
)
def test_neither_the_status_nor_the_count_of_googletest_is_trusted(project, kernels, flags, states):
    chosen = "--regex", "Adds|Broken"
    project.run_once(*GTEST, kernels, *chosen, *flags, expect=int("skipped" not in states))
    assert project.states() == states


def test_no_part_of_a_secret_is_left_where_a_long_message_is_cut(project):
    project.env["HUB_TOKEN"] = "zyxwvutsrqponmlkjihgfeJIHGFEDCBA"
    for gap in range(1965, 2000, 5):
        script(
            project, f"s/{gap}", f"printf '%{gap}s%s%{gap}s' 'x ' $HUB_TOKEN y | tr ' ' .; exit 77"
        )
    project.run(*COMMAND, "s")
    journal = (project.run_folder / "journal.jsonl").read_text()
    assert ".zyx" not in journal and "DCBA" not in journal


def test_a_bundle_reproduces_with_bash_alone_and_from_another_place(project, kernels):
    chosen = "--regex", "Faults|Wrongly|Hangs", "--per-test-timeout", "1", "--unset", "MENDED"
    project.run_once(*GTEST, kernels, *chosen, expect=1)
    bundle = pack(project, "--only", "failed")
    assert "only bash and the programs" in bundle.readme
    (project.path / "moved").mkdir()
    (project.path / "bin").rename(project.path / "moved/bin")
    shell = {"PYTHON": "/nonexistent", "MENDED": "1"}
    printed = bundle.repro(project.path / "moved", "--alone", expect=1, env=shell)
    assert "FAILED AGAIN: SIGABRT, exit 134" in printed and "Memory access fault" in printed
    step = printed.partition("=== step 1: ")[2].startswith(f"{kernels}::Kernels.Faults") and 1 or 2
    mended = project.path / "moved", "--step", str(step), "--keep", "MENDED"
    assert f"step {step} passed" in bundle.repro(*mended, expect=0, env=shell)
    bundle.repro(*mended, expect=125, env={"NO_DEVICE": "1"})
    script(project, f"moved/{kernels}", "echo '[  PASSED  ] 0 tests.'")
    assert "proves nothing" in bundle.repro(*mended, expect=125)


@pytest.mark.slow
def test_a_bundle_ends_a_hang_and_keeps_every_word_whole(project):
    script(project, "it's $(here).sh", 'printf "<%s>" "$@" "$WORD"; sleep 600 & wait')
    words = "a b", "", "$(touch x)", "{case}"
    flags = "--per-test-timeout", "1", "--startup-timeout", "2", "--env", "WORD=`w`"
    project.run_once(*COMMAND, "it's $(here).sh", *flags, "--", *words, expect=1)
    expected = "<a b><><$(touch x)><{case}><`w`>"
    assert expected in project.show("it's $(here).sh::main")
    assert expected in pack(project).repro(expect=124)


@pytest.mark.slow
def test_an_experiment_a_rerun_and_a_merge_work_on_cases(project, kernels):
    project.run_once(*GTEST, kernels, "--", "--gtest_filter=*Adds:*Faults", expect=1)
    assert project.states() == ["passed", "failed"]
    again = "rerun", "run", "--only", "SIGABRT", "--out", "again", "--env", "MENDED=1"
    project.outlast(*again)
    assert project.report("run", "again")["totals"]["passed"] == 2
    vary = "--vary", "MENDED=unset,1", "--trials", "8", "--format", "json"
    found = project.outlast("experiment", "run", "--only", "SIGABRT", *vary, "--out", "tried")
    assert '"verdict": "better"' in found.stdout


def test_plain_commands_pass_fail_skip_and_trip_the_rules(project):
    script(project, "suite/a.sh", "exit 0")
    script(project, "suite/b.sh", "echo wrong sum; exit 3")
    script(project, "suite/c.sh", "exit 77")
    for number in range(6):
        script(project, f"suite/d/{number}.sh", "kill -ABRT $$")
    project.write("suite/notes.txt", "no program")
    project.run_once(*COMMAND, "suite", expect=5)
    assert project.states() == ["passed", "failed", "skipped", *["failed"] * 5, "pending"]
    assert project.results()["suite/b.sh::main"]["message"] == "exited with status 3: wrong sum"
    assert project.stop()["rule"] == "aborts"
    project.resume(expect=1)
    assert project.states()[-1] == "failed"


@pytest.mark.slow
def test_an_interrupted_case_may_clear_up_and_is_run_again(project):
    body = "[[ -e once.notes ]] && exit; trap 'touch tidied; exit 0' INT; echo $$ > once.notes"
    script(project, "a.sh", f"setsid sleep 600 & {body}; while :; do sleep 0.05; done")
    runner = project.start_run(*COMMAND, "a.sh")
    project.await_note("once")
    runner.send_signal(signal.SIGINT)
    assert runner.wait() == 130 and (project.path / "tidied").exists()
    assert project.states() == ["pending"] and project.processes() == []
    project.resume()


@pytest.mark.slow
def test_a_wedged_command_is_quarantined(project, wedge):
    script(project, "a.sh", "exec 7<>fifo")
    project.run(*COMMAND, "a.sh", *wedge.policy, expect=5)
    result = project.results()["a.sh::main"]
    assert (result["signature"], result["quarantined"]) == ("wedge", True)


@pytest.mark.slow
def test_bisect_finds_the_case_that_leaves_something_behind(project):
    project.write(
        "state_test.sh",
        """
        test_a() { true; }
        test_b() { touch "left.$PPID"; }
        test_c() { true; }
        test_d() { [[ ! -e left.$PPID ]]; }
        """,
    )
    adapter = "--adapter", REPOSITORY / "examples/adapters/shell-functions.lua"
    project.run(*adapter, ".", expect=1)
    assert project.results()["state_test.sh::test_d"]["order_dependent"]
    bisect = "bisect", "run", "--node", "state_test.sh::test_d", "--out", "hunt"
    assert project.outlast(*bisect).stdout == "state_test.sh::test_b\n"
    project.run_folder = project.path / "hunt"
    command = project.findings("bisect")["command"]
    assert subprocess.run(["bash", "-c", command + "; exit $?"]).returncode == 1


@pytest.mark.slow
def test_a_case_can_leave_a_core(project, kernels):
    if Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/")):
        pytest.skip("cores do not go to the working directory here")
    cores = project.policy("{ cores = { keep = 1, min_free = 0 } }")
    project.run_once(*GTEST, f"{kernels}::Kernels.Faults", *cores, expect=1)
    (backtrace,) = project.run_folder.glob("cores/*/*.backtrace.txt")
    assert "Kernels_Faults_Test::TestBody" in backtrace.read_text()


def test_a_policy_names_an_adapter_beside_it_which_the_run_freezes(project):
    adapter = """return {
        list = { "{file}" }, run = { "{file}", "--only={case}" },
        verdict = function(ran, case)
            if case == "odd" then return "pased" end
            return ran.output:find "KNOWN" and "xfailed", "as expected"
        end,
    }"""
    project.write("team/mine.lua", adapter)
    script(
        project,
        "p",
        "[[ $1 ]] || printf 'one\\n two words \\none\\nodd\\n'; [[ $1 != *s ]] || echo KNOWN",
    )
    project.run("p", *project.policy("{ adapter = 'mine.lua' }", "team/p.lua"), "--collect-only")
    shutil.rmtree(project.path / "team")
    project.resume(expect=1)
    assert project.verdicts() == {"p::one": "passed", "p::two words": "xfailed", "p::odd": "error"}
    assert "did you mean 'passed'" in cases(project)["odd"]["message"]
    assert "decides the verdict from the output" in pack(project).repro(expect=125)


@pytest.mark.parametrize(
    "function, node", [("accepts", None), ("cases", "bin/p"), ("verdict", "bin/p::one")]
)
def test_an_error_in_an_adapters_function_has_a_traceback(project, function, node):
    script(project, "bin/p", "echo one")
    commands = 'list = { "{file}" }, run = { "{file}", "{case}" }'
    broken = f"{function} = function() inner() end"
    project.write(
        "x.lua", f"local function inner() error 'oops' end\nreturn {{{commands}, {broken}}}"
    )
    done = project.run_once("--adapter", "x.lua", "bin", expect=1 if node else 2)
    said = project.show(node) if node else done.stderr
    assert re.findall(r"x\.lua:(\d): (oops|in)", said)[-3:] == [
        ("1", "oops"),
        ("1", "in"),
        ("2", "in"),
    ]


def test_a_program_that_cannot_list_or_run_is_an_error(project, kernels):
    script(project, "a", "echo libamdhip64.so: cannot open >&2; exit 127")
    project.write("b", "not executable")
    project.run_once(*GTEST, "a", "b", kernels, "--", "--gtest_bogus", expect=1)
    assert project.verdicts() == {"a": "error", "b": "error", kernels: "error"}
    assert "misspelt" in project.results()[kernels]["message"]
    assert "cannot open" in project.show("a") and "Permission denied" in project.show("b")


@pytest.mark.parametrize(
    "arguments, adapter, said",
    [
        (["a.sh"], "", "add --adapter gtest, catch2 or command"),
        (["--adapter", "gtets", "a.sh"], "", "did you mean 'gtest'"),
        ([*COMMAND, "gone.sh"], "", "the target gone.sh does not exist"),
        (["--adapter", "x.lua", "a.sh"], "return { rnu = {} }", "did you mean 'run'"),
        (["--adapter", "x.lua", "a.sh"], "return { run = 'a' }", "must be a list of strings"),
        (["--adapter", "x.lua", "a.sh"], "return { run = {'a'}, list = {'b'} }", "no {case}"),
        (["--adapter", "x.lua", "a.sh"], "return { run = {'{flie}'} }", "did you mean 'file'"),
        (["--adapter", "x.lua", "a.sh"], "return { run = {'-{arguments}'} }", "a word by itself"),
        (["--adapter", "x.lua", "a.sh"], "return 1", "an adapter must return a table"),
    ],
)
def test_a_wrong_adapter_or_target_is_refused(project, arguments, adapter, said):
    script(project, "a.sh", "true")
    project.write("x.lua", adapter)
    assert said in project.run(*arguments, expect=2).stderr
    assert not project.run_folder.exists()


@pytest.mark.slow
def test_a_list_too_long_to_keep_is_an_error_and_loses_no_case_in_silence(project):
    project.write("x.lua", 'return { list = { "{file}" }, run = { "true", "{case}" } }')
    script(project, "p", "yes $(printf %0999d 0) | head -c 300M")
    project.run("--adapter", "x.lua", "p", expect=1)
    assert "longer than 128 MiB" in project.results()["p"]["message"]


def test_the_examples_run(project):
    manual = (REPOSITORY / "docs/lua.md").read_text().partition("## Adapters")[2]
    project.write("manual.lua", manual.partition("```lua\n")[2].partition("```")[0])
    script(
        project, "p", "[[ $1 == --list ]] && echo a && echo b || echo ${1/--only=b/not supported}"
    )
    project.run("--adapter", "manual.lua", "p", "--out", "manual")
    assert project.verdicts("manual") == {"p::a": "passed", "p::b": "skipped"}

    examples = REPOSITORY / "examples/adapters"
    project.run("--adapter", examples / "shell-functions.lua", examples)
    assert cases(project)["test_has_shared_memory"]["state"] == "passed"


def test_a_program_that_is_rebuilt_during_a_run_makes_no_case_flaky(project):
    project.write("cases.lua", 'return { list = { "{file}" }, run = { "{file}", "{case}" } }')
    script(project, "fixed", '[ "$1" ] || printf "%s\\n" first second new; [ "$1" != new ]')
    old = '[ "$1" ] || exec printf "%s\\n" first second; mv fixed program; exit 1'
    project.run("--adapter", "cases.lua", script(project, "program", old), expect=1)
    seen = {case: (r["state"], "predates_change" in r) for case, r in cases(project).items()}
    assert seen == {
        "first": ("failed", True),
        "second": ("passed", False),
        "new": ("failed", False),
    }
    assert project.report()["changes"] == ["program changed"]
