"""How well `outlast explain` does on planted faults with known answers: `make bench-explain`.

Each test makes one run, checks that its faults are as planted, and scores their explanations. The
last test prints the scores, and fails if they miss a target.
"""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from faults import RUNS
from harness import PYTHON
from score import Score, score, table, totals
from suites import plant

SEED = os.environ.get("SEED") or "0"
ONLY = set(os.environ.get("ONLY", "").replace(",", " ").split())
ARCHITECTURE = "gfx90a"
FROM_CHECKOUT = "pytest.ini", "test/conftest.py", "test/pytest_shard_custom.py"
RANDOM_TRIES = 40  # a fault of 25% passes them all 1 time in 100,000


def chosen_runs():
    for run in RUNS:
        faults = [f for f in run.faults if not ONLY or ONLY & {f.name, f.kind, run.name}]
        if faults:
            yield dataclasses.replace(run, faults=faults)


@pytest.fixture(scope="module")
def scores():
    """By the fault's name. It is None for a fault that was skipped."""
    return {}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """One code object, which every HIP can load."""
    path = tmp_path_factory.mktemp("kernels") / "kernels.code"
    here = Path(__file__).parent
    env = dict(os.environ, PYTHONPATH=f"{here}:{here.parent}/gpu", TESTED_HIP="libamdhip64.so.5")
    code = f"import library; library.compile_to({str(path)!r}, {ARCHITECTURE!r})"
    subprocess.run([PYTHON, "-c", code], env=env, check=True)
    return path


def prepare_gpus(project, run, install, brief, kernels):
    """Returns the flags of the run."""
    install(*[ARCHITECTURE] * run.gpus, hip=run.hip)
    shutil.copy(kernels, project.path)
    shutil.copy(Path(__file__).with_name("library.py"), project.path)
    project.env.update(PLANTED=str(project.path), PLANTED_SEED=SEED)
    if any(fault.rate < 1 for fault in run.faults):
        # With other processes alive, a run may take random failures for their interference, and
        # discard its results.
        assert run.gpus == 1
        project.way = "cold"
    return "--adapter", run.suite, *(() if run.probes else brief)


def prepare_pytorch(project):
    """Returns the flags of the run. With a checkout, the tests have its pytest settings."""
    if not os.environ.get("PYTORCH_PYTHON"):
        pytest.skip("PYTORCH_PYTHON is not given")
    python = Path(os.environ["PYTORCH_PYTHON"])
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    if (python.parent.parent / "conda-meta").exists():
        project.env["CONDA_PREFIX"] = str(python.parent.parent)  # Inductor's OpenMP is there
        project.env["PATH"] += f":{python.parent}"
    (project.path / "test").mkdir()
    for name in FROM_CHECKOUT if os.environ.get("PYTORCH") else ():
        shutil.copy(Path(os.environ["PYTORCH"], name), project.path / name)
    return "--policy", "pytorch", "--no-gpu", "--jobs", "2", "--python", python


def causes_as_planted(project, planted):
    """The cause_id of each. Fails if the run has anything but the planted faults."""
    results = {node: r for node, r in project.results().items() if "cause_id" in r}
    assert sorted(results) == sorted(node for each in planted for node in each.nodes)
    ids = []
    for each in planted:
        assert each.fault.text in project.show(each.nodes[0])
        (cause_id,) = {results[node]["cause_id"] for node in each.nodes}
        ids.append(cause_id)
    assert len(set(ids)) == len(ids)
    return ids


def fails_with(project, command, text):
    pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    shell = [*project.wrapper, "sh", "-c", command]
    done = subprocess.run(shell, cwd=project.path, env=project.env, timeout=240, **pipes)
    number = signal.Signals.__members__.get(text)
    if number and done.returncode in (-number, 128 + number):
        return True
    return done.returncode != 0 and text.encode() in done.stdout


def score_with_command(project, planted, cause):
    fault, scored = planted.fault, score(planted, cause)
    if "command" in cause and fault.rate > 0 and not fault.hangs:
        tries = range(1 if fault.rate == 1 else RANDOM_TRIES)
        if not any(fails_with(project, cause["command"], fault.text) for _ in tries):
            scored.problems.append(f"the command does not fail with '{fault.text}'")
    return scored


def explain(project, run):
    """Its causes, by their IDs."""
    policy = f"{{ explain = {{ settings = {{ {run.settings} }} }} }}"
    flags = project.policy(policy, "settings.lua") if run.settings else ()
    command = "explain", "run", "--out", "explained", "--format", "json", *flags
    printed = project.outlast(*command, timeout=1800).stdout
    return {cause["cause_id"]: cause for cause in json.loads(printed)["causes"]}


@pytest.mark.parametrize("run", list(chosen_runs()), ids=lambda run: run.name)
def test_run(project, install, brief, kernels, scores, run):
    began = time.monotonic()
    scores.update({fault.name: None for fault in run.faults})
    if run.suite == "pytorch":
        flags = prepare_pytorch(project)
    else:
        flags = prepare_gpus(project, run, install, brief, kernels)

    scores.update({fault.name: Score(fault, ["not as planted"]) for fault in run.faults})
    planted = [plant(project, run, fault, SEED) for fault in run.faults]
    targets = [each.target for each in planted]
    done = project.run(*targets, *flags, *run.flags, expect=None, timeout=600)
    assert done.returncode in (0, 1), done.stderr
    ids = causes_as_planted(project, planted)

    scores.update({fault.name: Score(fault, ["explain failed"]) for fault in run.faults})
    causes = explain(project, run)
    assert sorted(causes) == sorted(ids)
    for each, cause_id in zip(planted, ids):
        scores[each.fault.name] = score_with_command(project, each, causes[cause_id])
    print(f" {run.name}: {time.monotonic() - began:.0f} s")


def test_the_targets_are_met(scores):
    scored = [each for each in scores.values() if each]
    skipped = [name for name, each in scores.items() if not each]
    if skipped:
        print(f"\nSkipped, for want of PYTORCH_PYTHON or of HIP 7: {', '.join(skipped)}")
    assert scored, "no fault was tried; ONLY takes the names of faults, kinds and runs"
    print(f"\n\nSeed {SEED}\n\n{table(scored)}\n")
    print("\n".join(f"- {sentence}" for sentence, _ in totals(scored)))
    assert [sentence for sentence, is_met in totals(scored) if not is_met] == []
