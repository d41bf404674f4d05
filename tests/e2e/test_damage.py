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
    parent = mutant = copy.deepcopy(value)
    for key in path[:-1]:
        parent = parent[key]
    if wrong is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = wrong
    return mutant


def expect_a_report_or_a_message(project, *commands):
    for command in commands:
        done = subprocess.run([OUTLAST, *command.split()], cwd=project.path, capture_output=True)
        assert done.returncode in (0, 2), done.stderr.decode()
        if done.returncode == 2:
            break


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [ABSENT, [[1]]], ids=["absent", "mistyped"])
@pytest.mark.parametrize("sample", ["", "-merged", "-experiment", "-bisect"])
def test_any_one_field_of_a_journal(project, sample, wrong):
    shutil.copytree(SAMPLES / f"format-1{sample}", project.run_folder)
    records = project.journal()
    fields = {(r["event"], path): n for n, r in enumerate(records) for path in paths_in(r)}
    for (_, path), number in fields.items():
        project.rewrite_journal(changed(records, (number, *path), wrong))
        commands = "status run", "report run --format html", "bundle run --dry-run"
        expect_a_report_or_a_message(project, *commands)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["campaign.json", "tasks/1.json"])
def test_any_one_field_of_a_campaign(project, name):
    shutil.copytree(SAMPLES / "format-1-campaign", project.run_folder)
    saved = json.loads((project.run_folder / name).read_text())
    for path in paths_in(saved):
        for wrong in ABSENT, [[1]], "a":
            (project.run_folder / name).write_text(json.dumps(changed(saved, path, wrong)))
            expect_a_report_or_a_message(project, "status run", "list run")


@pytest.mark.parametrize(
    "old, new, said",
    [
        ('"policies":[{', '"policies":[7,{', "'launch' record has lost its 'policies.1'"),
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
