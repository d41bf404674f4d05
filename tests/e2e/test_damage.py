"""Saved files that have been edited or damaged get a message, and never an internal error."""

import copy
import json
import shutil
import subprocess

import pytest
from harness import OUTLAST, REPOSITORY

SAMPLES = REPOSITORY / "tests/samples"
ABSENT = object()
NAMING = {"environment", "env", "collectors", "consulted", "packages", "files", "timeouts"}


def paths_in(value, path=()):
    """Of a list, and of a table of many names, the first entry stands for all."""
    keys = list(value) if isinstance(value, dict) else [0] if value and type(value) is list else []
    for key in keys[:1] if path[-1:] and path[-1] in NAMING else keys:
        yield (*path, key)
        yield from paths_in(value[key], (*path, key))


def changed(value, path, wrong):
    parent = mutant = copy.copy(value)
    for key in path[:-1]:
        parent[key] = copy.copy(parent[key])
        parent = parent[key]
    if wrong is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = wrong
    return mutant


# For each damaged text: saves it, runs the commands until one refuses it, and notes the status.
# An internal error ends the script.
LOOP = """
    local cli, json = require "outlast.cli", require "outlast.core.json"
    local work, statuses = json.decode(io.open("work.json"):read "a"), {}
    for index, text in ipairs(work.texts) do
      local saved = assert(io.open(work.path, "w"))
      saved:write(text)
      saved:close()
      for _, command in ipairs(work.commands) do
        statuses[index] = cli(command)
        if statuses[index] ~= 0 then break end
      end
    end
    io.open("statuses.json", "w"):write(json.encode(statuses)):close()
"""


def refused_among(project, name, whole, damaged, *commands):
    """The keys of the `damaged` texts that get a message. The `whole` one must not."""
    texts, path = [whole, *damaged.values()], f"run/{name}"
    work = dict(path=path, texts=texts, commands=[command.split() for command in commands])
    (project.path / "work.json").write_text(json.dumps(work))
    project.write_script(LOOP)
    command = [OUTLAST, "script", "script.lua"]
    options = dict(cwd=project.path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    done = subprocess.run(command, **options)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    first, *statuses = json.loads((project.path / "statuses.json").read_text())
    assert first == 0 and len(statuses) == len(damaged) and set(statuses) <= {0, 2}
    return {key for key, status in zip(damaged, statuses) if status == 2}


def as_journal(records):
    return "".join(json.dumps(record) + "\n" for record in records)


NEEDED = {("run", "format"), ("run", "directory"), ("attempt", "node"), ("result", "state")}
SPARE = {("launch", "version"), ("launch", "pid"), ("attempt", "duration"), ("result", "flaky")}


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [ABSENT, [[1]]], ids=["absent", "mistyped"])
@pytest.mark.parametrize(
    "sample", ["1", "1-merged", "1-experiment", "1-bisect", "2-explain", "2-builds"]
)
def test_any_one_field_of_a_journal(project, sample, wrong):
    shutil.copytree(SAMPLES / f"format-{sample}", project.run_folder)
    records = project.journal()
    fields = {(r["event"], *path): n for n, r in enumerate(records) for path in paths_in(r)}
    damaged = {key: as_journal(changed(records, (n, *key[1:]), wrong)) for key, n in fields.items()}
    commands = "status run", "report run --format html", "bundle run --dry-run"
    refused = refused_among(project, "journal.jsonl", as_journal(records), damaged, *commands)
    assert NEEDED <= refused
    assert wrong is not ABSENT or not SPARE & refused and len(refused) < len(damaged) / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["campaign.json", "tasks/1.json"])
def test_any_one_field_of_a_campaign(project, name):
    shutil.copytree(SAMPLES / "format-1-campaign", project.run_folder)
    saved = json.loads((project.run_folder / name).read_text())
    damaged = {
        (path, number): json.dumps(changed(saved, path, wrong))
        for path in paths_in(saved)
        for number, wrong in enumerate([ABSENT, [[1]], "a"])
    }
    refused = refused_among(project, name, json.dumps(saved), damaged, "status run", "list run")
    assert len(refused) < len(damaged) and (refused or name != "campaign.json")


@pytest.mark.parametrize(
    "old, new, said",
    [
        ('"policies":[{', '"policies":[7,{', "'launch' record has no valid 'policies.1'"),
        ('"event":"run"', '"event":"run","trial":1', "does not describe a run"),
        ("}\n", '} "lost\n', "trailing garbage"),
    ],
)
def test_the_message_names_what_is_damaged(project, old, new, said):
    shutil.copytree(SAMPLES / "format-1", project.run_folder)
    journal = project.run_folder / "journal.jsonl"
    journal.write_text(journal.read_text().replace(old, new, 1))
    assert said in project.outlast("report", "run", expect=2).stderr


def test_a_number_too_large_for_a_double_stays_a_number(project):
    code = 'local json = require "outlast.core.json"; print(json.encode(json.decode "[-1e999]"))'
    assert json.loads(project.script(code).stdout)[0] < -1e308


def test_a_report_updates_a_file_that_ends_in_a_carriage_return_the_same_way_twice(project):
    path = project.path / "issue.md"
    path.write_bytes(b"a\r")
    project.outlast("report", SAMPLES / "format-1", "--update", path)
    once = path.read_bytes()
    project.outlast("report", SAMPLES / "format-1", "--update", path)
    assert path.read_bytes() == once
