"""`outlast script`, and the Lua API that it runs on."""

import re
import shutil
import signal

import pytest
from harness import REPOSITORY
from wedge import Wedge

CAMPAIGN = """
local day = outlast.step("name", function() return { folder = "run" .. math.random(1e9) } end)
assert(outlast.command { "sh", "-c", "echo $$ >> built.notes" }.ok)
outlast.command { "sh", "-c", "echo $$ >> asked.notes", always = true }
local first = outlast.run { targets = "test_a.py", python = python, stop_on_failure = true,
                            retry_attempts = 0, out = day.folder }
local rest = outlast.rerun(first, { only = "missed", no_stop = "failure" })
local all = outlast.merge({ first, rest }, { out = "run" })
print(first.status, first.stop.rule, rest.status, all.totals.passed)
return all.bad
"""


def leftovers(project):
    return list(project.path.glob("*.steps"))


@pytest.mark.parametrize("ending", ["kill", pytest.param("interrupt", marks=pytest.mark.slow)])
def test_run_again_it_skips_what_is_done_and_resumes_what_is_open(project, ending):
    blocks = "note('c') == 1 and wait_for('never')"
    project.write_cases("test_a.py", "note('a'); assert False", "note('b')", blocks)
    project.write_script(CAMPAIGN)
    runner = project.start("script", "script.lua")
    project.await_note("c")
    assert "running already" in project.outlast("script", "script.lua", expect=2).stderr
    if ending == "kill":
        project.kill(runner)
    else:
        runner.send_signal(signal.SIGINT)
        assert runner.wait(60) == 130
    with open(leftovers(project)[0], "a") as log:
        log.write('{"done":true,"st')
    done = project.outlast("script", "script.lua", expect=1)
    assert done.stdout == "5\tfailure\t0\t2\n" and done.stderr.count("is done already") == 3
    counts = [len(project.notes(name)) for name in ("built", "asked", "a", "b", "c")]
    assert counts == [1, 2, 1, 1, 2]
    assert project.states() == ["failed", "passed", "passed"] and not leftovers(project)


@pytest.mark.slow
def test_finished_folders_count_as_done_until_they_are_removed(project):
    project.write_cases("test_a.py", "note('ran'); assert False")
    script = """
    local run = outlast.run { targets = "test_a.py", python = python, out = "run",
                              env = { K = ... }, retry_attempts = 0 }
    local rates = outlast.experiment { from = run, only = "bad", trials = 2, out = "rates" }
    print(rates.arms[1].failures, outlast.merge(run, { out = "all" }).totals.failed)
    return run
    """
    for _ in range(2):
        done = project.script(script, "1", expect=1)
        assert done.stdout == "2\t1\n" and len(project.notes("ran")) == 3
    assert "other options" not in done.stderr
    assert "other options" in project.script(script, "2", expect=1).stderr
    shutil.rmtree(project.path / "rates")
    project.script(script, "1", expect=1)
    assert len(project.notes("ran")) == 5
    shutil.rmtree(project.run_folder)
    assert "rates holds a run with other" in project.script(script, "1", expect=2).stderr


@pytest.mark.slow
def test_a_wedge_ends_the_script_and_its_step_stays_open(project, wedge):
    project.write_cases("test_a.py", Wedge.code, "pass")
    script = f"""
    local run = outlast.run {{ targets = "test_a.py", python = python, out = "run",
                              policy = "{wedge.policy[1]}" }}
    print(run.totals.passed)
    """
    done = project.script(script, expect=5)
    assert done.stdout == "" and "script.lua:2: run was stopped by wedge" in done.stderr
    wedge.release()
    assert project.script(script).stdout == "1\n"


def test_a_command_is_done_only_once_it_has_succeeded(project):
    script = """
    outlast.step("both", function() outlast.command { "sh", "-c", "echo $$ >> ran.notes" } end)
    outlast.command { "sh", "-c", "echo $$ >> ran.notes" }
    local made = outlast.command { "cat", "mended" }
    assert(made.ok, made.problem)
    """
    for flags, runs in ([], 2), ([], 2), (["--fresh"], 4):
        project.write_script(script)
        done = project.outlast("script", *flags, "script.lua", expect=2)
        assert "script.lua:5: cat exited with status 1" in done.stderr
        assert len(project.notes("ran")) == runs
    project.release("mended")
    project.script(script)
    assert len(project.notes("ran")) == 4 and not leftovers(project)


def test_a_step_returns_the_same_each_time(project):
    script = """
    local value = outlast.step("odd", function()
      print "called"
      return { "a", nil, "c", third = 1 / 3, whole = 2.0, [0.5] = "\\0\\255\\n", inf = -1 / 0 }
    end)
    local bytes = outlast.command { "printf", [[\\377\\0]] }.output
    print(value[3], value.third == 1 / 3, value.whole, value[0.5] == "\\0\\255\\n", value.inf)
    error(bytes == "\\255\\0" and "whole" or "mangled")
    """
    first, second = (project.script(script, expect=2) for _ in range(2))
    assert first.stdout == "called\n" + second.stdout and ": whole\n" in second.stderr
    assert second.stdout == "c\ttrue\t2.0\ttrue\t-inf\n"


def test_a_script_that_catches_a_signal_ends_by_it_all_the_same(project):
    project.write_script(
        """
        for _, name in ipairs { "first", "second" } do
          local command = { "sh", "-c", "echo $$ >> $0.notes; sleep 600", name }
          local _, problem = pcall(outlast.command, command)
          print("caught " .. problem)
        end
        """
    )
    runner = project.start("script", "script.lua")
    project.await_note("first")
    assert "running already" in project.outlast("script", "script.lua", expect=2).stderr
    runner.terminate()
    assert runner.wait(60) == 143 and project.notes("second") == []
    assert (project.path / "stderr.log").read_text().count("caught interrupted") == 2


@pytest.mark.slow
def test_a_step_is_not_done_once_the_run_that_it_came_from_is_made_anew(project):
    project.write_cases("test_a.py", "note('ran'); assert False")
    script = """
    local run = outlast.run { targets = "test_a.py", python = python, out = "run",
                              retry_attempts = 0 }
    outlast.rerun(run, { only = { "failed", "error" } })
    error "so that the steps are kept"
    """
    for runs in 2, 4:
        project.script(script, expect=2)
        assert len(project.notes("ran")) == runs
        shutil.rmtree(project.run_folder)


def test_a_command_has_a_deadline_and_leaves_nothing_running(project):
    script = """
    local slow = outlast.command { "sh", "-c", "echo began; sleep 600 & sleep 600", timeout = 0.5 }
    print(slow.ok, slow.timedout, slow.problem, slow.output)
    local said = outlast.command { "sh", "-c", 'echo "$K $1 $PWD" >&2; exit 3', "sh", "$(a) b",
                                   env = { K = "k" }, directory = "/usr", show = true }
    print(said.status, said.output)
    local died = outlast.command { "sh", "-c", "kill -SEGV $$" }
    print(died.signal, outlast.command { "absent" }.status)
    """
    done = project.script(script)
    assert done.stdout.replace("\n\n", "\n").splitlines() == [
        "false\ttrue\tsh hung for 0.5 s\tbegan",
        "3\tk $(a) b /usr",
        "SIGSEGV\t127",
    ]
    assert done.stderr == "k $(a) b /usr\n"


def test_the_api_reads_what_the_commands_read(project):
    project.write_results("old.jsonl", ("t.py::a", "passed", 1), ("t.py::b", "passed", 1))
    project.write_results("new.jsonl", ("t.py::a", "failed", 2))
    script = """
    local both = { "old.jsonl", "new.jsonl" }
    local changes, text = outlast.diff("old.jsonl", both, { format = "md" })
    print(changes.regressions, outlast.list(both, { only = "bad" })[1].node)
    print(outlast.read(both):get("t.py::b").state, outlast.probe().healthy)
    print(outlast.status(outlast.merge(both, { out = "all" })).state)
    io.write(text, outlast.report(both))
    """
    diff = "diff", "old.jsonl", "old.jsonl", "--new", "new.jsonl", "--format", "md"
    expected = project.outlast(*diff, expect=1).stdout
    expected += project.outlast("report", "old.jsonl", "new.jsonl").stdout
    assert project.script(script).stdout == "1\tt.py::a\npassed\tfalse\nmerged\n" + expected


def test_a_script_gets_its_arguments_and_the_modules_beside_it(project):
    project.write("tools/helper.lua", "return '|'")
    text = "\ufeff#!/usr/bin/env -S outlast script\r\n"
    text += "print(table.concat({ ... }, (require 'helper')), #arg)"
    project.write("tools/main.lua", text)
    done = project.outlast("script", "--steps", "s", "tools/main.lua", "--help", "--", "a b")
    assert done.stdout == "--help|--|a b\t3\n"


@pytest.mark.parametrize(
    "code, status", [("", 0), ("return false", 1), ("return 125", 125), ("os.exit(7)", 7)]
)
def test_what_a_script_returns_is_its_exit_status(project, code, status):
    project.script('outlast.command { "true" }; ' + code, expect=status)
    assert not leftovers(project)


@pytest.mark.parametrize(
    "code, advice",
    [
        ("return 1 +", "script.lua:1: unexpected symbol"),
        ("\nlocal x = nil + 1", "script.lua:2: attempt to perform arithmetic"),
        ("return 'done'", "must return nothing, a boolean"),
        ("\noutlast.run { target = 'a' }", "script.lua:2: unknown option of outlast.run 'target'"),
        ("outlast.run 'a.py'", "takes a table of options"),
        ("outlast.run { 'a.py' }", "named options"),
        ("outlast.run { targets = 'a', jobs = 0 }", "jobs takes a whole number from 1, not '0'"),
        ("outlast.run { targets = 'a', no_gpu = 'yes' }", "no_gpu takes true or false"),
        ("outlast.run { targets = 'a', policy = { jobs = 2 } }", "policy takes NAME|FILE"),
        ("outlast.run { targets = 'a', env = { K = 1 } }", "env.K must be a string"),
        ("outlast.rerun('run', {})", "needs the option `only`"),
        ("outlast.report { 'a', nil, 'b' }", "a source is a path"),
        ("outlast.report('a', { format = 'htm' })", "did you mean 'html'?"),
        ("outlast.command 'ls -l'", "a command is a list of strings"),
        ("outlast.command { 'ls', timeuot = 1 }", "did you mean 'timeout'?"),
        ("outlast.step('a', function() return print end)", "must return plain data"),
        ("outlast.step('a', function() local t = {}; t[1] = t; return t end)", "contains itself"),
        ("error(outlast.command { 'absent' }.problem)", "No such file or directory"),
        ("return { arms = {} }", "give it to `outlast experiment`"),
        (
            "outlast.read('a.jsonl'):get()",
            "script.lua:1: wrong arguments: call it as results:get(node)",
        ),
        ("outlast.read('a.jsonl').each()", "results:each()"),
    ],
)
def test_a_mistake_in_a_script_is_told_with_its_line(project, code, advice):
    project.write_results("a.jsonl", ("t.py::a", "passed", 1))
    assert advice in project.script(code, expect=2).stderr


def test_a_file_that_holds_no_steps_is_left_alone(project):
    project.write("mine.txt", "mine")
    project.write_script("")
    project.outlast("script", "--fresh", "--steps", "mine.txt", "script.lua", expect=2)
    assert (project.path / "mine.txt").read_text() == "mine"


def test_every_function_is_annotated_and_in_the_reference(project):
    names = project.script("for name in pairs(outlast) do print(name) end").stdout.split()
    page = (REPOSITORY / "docs/lua.md").read_text()
    assert set(re.findall(r"^\| `outlast\.(\w+)", page, re.M)) == set(names)
    source = (REPOSITORY / "lua/outlast/init.lua").read_text()
    annotated = re.findall(r"---@return .*\nfunction outlast\.(\w+)", source)
    assert set(annotated) == set(names) - {"version"}


@pytest.mark.parametrize("name", ["health", "wedge", "error", "disk-full", "no-gpu-left"])
def test_a_policys_stop_rule_is_not_taken_for_outlasts_own(project, name):
    project.write_cases("test_a.py", "assert False", "pass")
    project.policy(f"{{ stop = {{ ['{name}'] = stop.on_failure() }} }}")
    options = "targets = 'test_a.py', out = 'run', python = python, policy = 'policy.lua'"
    script = f"print(outlast.run {{ {options}, retry_attempts = 0 }}.stop.rule, 'and on')"
    for _ in "first", "from its folder":
        assert project.script(script).stdout == f"{name}\tand on\n"
    assert project.stop()["from_policy"] and len(project.journal("launch")) == 1


def test_no_file_beside_a_script_replaces_a_built_in_module(project):
    for name in "outlast/retry.lua", "outlast/engine/init.lua", "outlast/query/merged.lua":
        project.write(name, "error 'the file was loaded'")
    project.write_cases("test_a.py", "pass")
    script = "local run = outlast.run { targets = 'test_a.py', out = 'run', python = python }"
    assert project.script(script + "; print(outlast.list(run)[1].state)").stdout == "passed\n"
