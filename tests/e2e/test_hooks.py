"""`on_progress` and `on_finish`, whose commands no test waits for."""

import re

import pytest
from harness import wait_until

TELL = """function(run)
    local news = table.concat({ run.state, run.completed, run.total, run.status }, " ")
    return { "sh", "-c", 'echo "$1" >> %s', "sh", news }
end"""


def told(project, name):
    path = project.path / name
    return path.read_text().splitlines() if path.exists() else []


def on_progress(project, function, more=""):
    return project.policy(f"{{ progress_interval = 0.1, on_progress = {function}, {more} }}")


def test_hooks_are_told_of_news_and_of_the_end(project):
    project.write_cases("test_a.py", "wait_for('first')", "wait_for('second'); assert False")
    finish = """on_finish = function(run)
        return { "sh", "-c", '"$1" status "$2" > finish', "sh", run.outlast, run.folder }
    end"""
    policy = on_progress(project, TELL % "progress", finish)
    runner = project.start_run("test_a.py", "--retry-attempts", "0", *policy)
    for count, name in enumerate(["first", "second"]):
        wait_until(lambda: len(told(project, "progress")) > count, "a call")
        project.release(name)
    assert runner.wait(60) == 1
    calls = told(project, "progress")
    assert calls[:2] == ["running 0 2", "running 1 2"] and calls[-1] == "finished 2 2 1"
    assert len(calls) == len(set(calls)) and told(project, "finish")[0].endswith("run: finished")


def test_no_test_waits_for_a_command_and_none_is_started_beside_it(project):
    project.write_cases("test_a.py", "wait_for('hook.notes')", "time.sleep(0.6)", "os.abort()")
    hangs = """function(run)
        return run.state == "running" and { "sh", "-c", "echo $$ >> hook.notes; sleep 600" }
    end"""
    project.run("test_a.py", *on_progress(project, hangs, "timeouts = { command = 600 }"), expect=1)
    assert project.states() == ["passed", "passed", "failed"] and len(project.notes("hook")) == 1


@pytest.mark.parametrize(
    "command, warning",
    [
        ('{ "sh", "-c", "echo $$ >> hook.notes; echo no network; exit 4" }', "4\n  no network"),
        ('{ "sh", "-c", "echo $$ >> hook.notes; sleep 600", timeout = 0.3 }', "hung for 0.3 s"),
    ],
)
def test_a_command_that_fails_is_tried_again_and_told_of_once(project, command, warning):
    project.write("test_a.py", "def test_a(): wait_for('go')")
    runner = project.start_run(
        "test_a.py", *on_progress(project, f"function() return {command} end")
    )
    project.await_note("hook", 3)
    project.release("go")
    assert runner.wait(60) == 0 and project.journal("incident") == []
    assert (project.path / "stderr.log").read_text().count(warning) == 1


@pytest.mark.parametrize(
    "body, advice",
    [
        ("error 'oops'", "policy.lua:1: oops"),
        ("return 'gh issue comment'", "a command is a list of strings"),
        ("require('outlast').command { 'true' }", "return the command from a hook"),
    ],
)
def test_a_hook_that_is_broken_stops_the_run(project, body, advice):
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", *on_progress(project, f"function() {body} end"), expect=5)
    assert project.stop()["rule"] == "on_progress" and advice in project.stop()["reason"]


def test_a_broken_on_finish_changes_no_result(project):
    project.write_cases("test_a.py", "pass")
    done = project.run("test_a.py", *project.policy("{ on_finish = function() error 'oops' end }"))
    assert (
        "on_finish failed and ran no command; fix it in the policy: policy.lua:1: oops"
        in done.stderr
    )


def test_an_experiment_counts_trials(project):
    project.write_cases("test_a.py", "pass")
    project.experiment("test_a.py", "--trials", "2", *on_progress(project, TELL % "progress"))
    assert told(project, "progress")[-1] == "finished 2 2 0"


def test_a_hooks_error_has_a_traceback(project):
    project.write_cases("test_a.py", "pass")
    hooks = "{ stop = { mine = outer }, on_finish = outer }"
    text = "local function inner() error 'oops' end\nlocal function outer() inner() end\n"
    project.write("policy.lua", f"{text}return {hooks}")
    said = project.run("test_a.py", "--policy", "policy.lua", expect=5).stderr
    traceback = project.stop()["traceback"]
    assert re.findall(r"(\S+):(\d+):", traceback) == [("policy.lua", "1"), ("policy.lua", "2")]
    assert traceback in said and said.count("\n  policy.lua:2: in ") == 2  # rule, on_finish
    replay = project.outlast("policy", "replay", "run", "--policy", "policy.lua", expect=2)
    assert traceback in replay.stderr


@pytest.mark.parametrize(
    "setting, arguments, status, cause",
    [
        ("health = { checks = { mine = { 'false' } } }", ["test_a.py"], 3, "checks.mine"),
        ("", ["test_a.py", "--", "--no-such-flag"], 2, "--no-such-flag"),
    ],
)
def test_on_finish_is_called_when_a_launch_is_refused(project, setting, arguments, status, cause):
    project.write_cases("test_a.py", "pass")
    finish = """on_finish = function(run)
        local script = 'echo "$1 $2 $3" > finish; "$4" status "$5" >> finish; echo "$6" >> finish'
        return { "sh", "-c", script, "sh", run.state, run.status, run.total, run.outlast,
                 run.folder, run.error }
    end"""
    project.run(*project.policy(f"{{ {finish}, {setting} }}"), *arguments, expect=status)
    news, state, *rest = told(project, "finish")
    assert news == f"unfinished {status} 0" and state.endswith("run: unfinished")
    assert cause in "\n".join(rest) and not project.run_folder.exists()


def test_a_stop_rule_with_a_hooks_name_does_not_silence_that_hook(project):
    project.write_cases("test_a.py", "assert False")
    table = f"{{ stop = {{ on_finish = stop.on_failure() }}, on_finish = {TELL % 'finish'} }}"
    project.run_once("test_a.py", *project.policy(table), expect=5)
    assert told(project, "finish") == ["stopped 1 1 5"]
