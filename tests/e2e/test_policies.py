"""Loading, layering and checking policies."""

import os
import re

import pytest
from harness import REPOSITORY, RULES


def shown(project, *arguments):
    """By key: the layer and the value."""
    rows = project.outlast("policy", "show", *arguments).stdout.splitlines()[1:]
    return {key: tuple(rest) for key, *rest in (re.split(r"  +", row, maxsplit=2) for row in rows)}


def test_layers_apply_in_order_and_each_value_names_its_layer(project):
    project.policy(
        "{ jobs = 2, timeouts = { test = 1, exit = 1 }, env = { A = '1' } }", "site/a.lua"
    )
    project.policy("{ extends = 'a', jobs = 3, stop = { aborts = false } }", "site/b.lua")
    project.policy("function(host) return { extends = 'site/a.lua', shard_size = host.cpus } end")
    flags = "--per-test-timeout", "9", "--unset", "A", "--retry-attempts", "1"
    values = shown(project, "site/b.lua", "--policy", "policy.lua", *flags)
    assert values["jobs"] == ("site/b.lua", "3")  # a is not applied a second time
    assert values["timeouts.exit"] == (str(project.path / "site/a.lua"), "1")
    assert values["timeouts.startup"] == ("default", "600")
    assert values["timeouts.test"] == ("flags", "9")
    assert values["shard_size"] == ("policy.lua", str(len(os.sched_getaffinity(0))))
    assert values["stop.aborts"] == ("site/b.lua", "(removed)")
    assert values["env.A"] == ("flags", "(unset)")
    assert values["retry.limit"] == ("flags", "up to 1 retry")


def test_absent_flags_set_nothing(project):
    values = shown(project)
    assert {layer for layer, _ in values.values()} == {"default"}
    assert values["explain.settings.no_sdma"][1] == "HSA_ENABLE_SDMA=0"
    assert [values[f"timeouts.{key}"][1] for key in ("test", "file")] == ["300", "43200"]
    assert values["retry.limit"][1] == "up to 2 retries"


def test_lists_replace_and_false_removes_a_whole_table(project):
    project.policy("{ stop = false, signatures = { ['gpu-hang'] = { 'mine' } } }")
    values = shown(project, "policy.lua")
    assert [key for key in values if key.startswith("stop")] == ["stop"]
    assert values['signatures["gpu-hang"]'] == ("policy.lua", "mine")


@pytest.mark.parametrize(
    "line, message",
    [
        ("timeout = {},", "unknown key 'timeout': did you mean 'timeouts'?"),
        ("timeouts = { tset = 1 },", "unknown key 'timeouts.tset': did you mean 'test'?"),
        (
            "timeouts = { test = '9' },",
            'timeouts.test must be a number of seconds above 0, not "9"',
        ),
        ("retry_attempts = 1,", "in a policy, write retry = { limit = retry.upto(N) }"),
        ("watchdogs = {},", ", timeouts, "),
        ("timeouts = 9,", "timeouts must be a table"),
        ("shard_size = false,", "shard_size must be a whole number from 1"),
        ("env = { A = 1 },", "env.A must be a string, or false to unset it"),
        ("exclude = { 'a.py::t' },", "exclude takes named entries"),
        ("stop = { x = retry.upto(1) },", "stop.x must be a rule from outlast.stop"),
        ("stop = stop.count(1),", "stop must be a table of named entries, not a stop rule"),
        ("stop = { x = stop.adjacent(0) },", "must be a whole number from 1"),
        ("stop = { x = stop.on { signal = 'SIGABORT' } },", "did you mean 'SIGABRT'?"),
        ("stop = { x = stop.on { sigal = 'SIGABRT' } },", "did you mean 'signal'?"),
        ("stop = { x = stop.on { signature = 'memory_fault' } },", "did you mean 'memory-fault'?"),
        ("stop = { x = stop.on({}, { action = 'skip' }) },", "unknown action 'skip'"),
        ("stop = { x = stop.adjacnt(1) },", "adjacnt"),
        ("retry = { x = retry.unless_futile },", "makes a rule when it is called"),
        ("signatures = { x = '(' },", "bad regular expression"),
        ("extends = 'defualt',", "did you mean 'default'?"),
        ("extends = 'policy.lua',", "extends itself"),
        ("jobs = = 1,", "unexpected symbol"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(project, line, message):
    name = "a-folder-with-a-name-so-long-that-lua-itself-would-shorten-it/policy.lua"
    text = f"{RULES}\n-- timeouts = and stop = come below\nreturn {{\n  gpu = 'none',\n  {line}\n}}"
    project.write(name, text)
    error = project.outlast("policy", "check", name, expect=2).stderr
    assert error.startswith(f"outlast: {name}:5: ") and message in error
    assert project.run(".", "--policy", name, expect=2).stderr == error
    assert not project.run_folder.exists()


@pytest.mark.parametrize(
    "text, message",
    [
        ("local x = 1", "policy.lua:1: a policy must return a table"),
        ("\nwhile true do end", "policy.lua:2: still running at its deadline"),
    ],
)
def test_a_policy_that_gives_no_table_is_refused(project, text, message):
    project.write("policy.lua", text)
    assert message in project.outlast("policy", "check", "policy.lua", expect=2).stderr


def test_removing_what_is_not_there_is_remarked_on(project):
    project.policy("{ stop = { abort = false, timeouts = false } }")
    assert project.outlast("policy", "check", "policy.lua").stdout.splitlines() == [
        "policy.lua:1: there is no stop.abort to remove: did you mean 'aborts'?",
        "ok: default, then policy.lua",
    ]


def test_a_command_is_shown_as_it_would_be_typed(project):
    project.policy("{ bundle = { commands = { mine = { 'echo', 'a b' } } } }")
    assert shown(project, "policy.lua")["bundle.commands.mine"] == ("policy.lua", "echo 'a b'")


def test_a_policy_saved_on_windows_loads(project):
    (project.path / "policy.lua").write_bytes("\ufeffreturn {\r\n jobs = 2,\r\n}\r\n".encode())
    assert shown(project, "policy.lua")["jobs"] == ("policy.lua", "2")


def test_modules_are_not_looked_for_in_the_working_directory(project):
    project.write("planted.lua", "return {}")
    project.env["LUA_PATH"] = "./?.lua"
    project.policy("require 'planted'")
    assert "not found" in project.outlast("policy", "check", "policy.lua", expect=2).stderr


def test_overriding_an_exported_variable_is_announced(project):
    project.env.update(A="mine", B="mine", SAME="1", FLAGGED="mine")
    project.write_cases("test_a.py", "assert os.environ['A'] == 'its' and 'B' not in os.environ")
    policy = project.policy("{ env = { A = 'its', B = false, SAME = '1', NEW = '1' } }")
    done = project.run("test_a.py", *policy, "--env", "FLAGGED=1")
    assert [line for line in done.stderr.splitlines() if "exported" in line] == [
        "outlast: policy policy.lua sets A=its, overriding the A=mine that you exported",
        "outlast: policy policy.lua unsets B, overriding the B=mine that you exported",
    ]


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this machine has an AMD GPU")
def test_a_required_gpu_that_is_missing_runs_nothing(project):
    project.write_cases("test_a.py", "pass")
    policy = project.policy("{ gpu = 'required' }")
    assert "/dev/kfd" in project.run("test_a.py", *policy, expect=3).stderr
    project.run("test_a.py", *policy, "--no-gpu")


def test_the_built_in_policies_are_listed(project):
    assert project.outlast("policy", "list").stdout.split()[:3] == ["default", "The", "base"]


@pytest.mark.parametrize("example", sorted(REPOSITORY.glob("examples/policies/*.lua")), ids=str)
def test_the_examples_run(project, example):
    project.write_cases("test_a.py", "assert note('ran') > 1", "pass")
    project.run("test_a.py", "--policy", example)
    assert project.states() == ["passed", "passed"]


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/policies.md", "docs/gpus.md", "docs/experiments.md", "docs/bundles.md"],
)
def test_the_manuals_examples_load(project, page):
    examples = re.findall(r"```lua\n(.*?)```", (REPOSITORY / page).read_text(), re.S)
    assert examples
    for example in examples:
        project.write("policy.lua", example)
        checked = project.outlast("policy", "check", "policy.lua").stdout
        assert re.fullmatch("ok: default, then (pytorch, then )?policy.lua\n", checked)
