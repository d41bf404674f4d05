"""PyTorch's own Inductor files, on the CPU. Run by `make test-pytorch`."""

import os
from collections import Counter
from pathlib import Path

import pytest
from plain import outlast_verdicts, plain_verdicts

FILES = [f"test/inductor/test_{name}.py" for name in ("indexing", "ordered_set", "config")]


@pytest.fixture
def pytorch(project):
    checkout, python = Path(os.environ["PYTORCH"]), Path(os.environ["PYTORCH_PYTHON"])
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    prefix = python.parent.parent
    if (prefix / "conda-meta").exists():
        project.env["CONDA_PREFIX"] = str(prefix)  # Inductor looks for its OpenMP there
    return checkout, python


@pytest.mark.both_ways
def test_inductor_agrees_with_plain_pytest_node_for_node(project, pytorch):
    checkout, python = pytorch
    # From the checkout's top, its unbuilt `torch` folder would shadow the installed one.
    cwd = checkout / "test"
    targets = [checkout / file for file in FILES]
    expected = plain_verdicts(project, python, targets, cwd)
    assert len(expected) > 100

    bad = bool({"failed", "error"} & set(expected.values()))
    flags = "--python", python, "--jobs", "2", "--out", project.run_folder
    project.run_once(*targets, *flags, cwd=cwd, expect=int(bad), timeout=3600)
    assert outlast_verdicts(project) == expected
    assert project.verdicts("plain.xml") == project.verdicts()
    assert project.journal("incident") == []
    print(f"\n{len(expected)} nodes agree: {dict(Counter(expected.values()))}")


def test_the_command_line_of_run_tests_py_runs_inductor(project, pytorch):
    """Every registered file is collected, from the checkout's top. The three above are run."""
    checkout, python = pytorch
    expected = plain_verdicts(project, python, [checkout / f for f in FILES], checkout / "test")
    command = ["pytorch", "--include-inductor-all-tests", "--pytorch-path", checkout]
    command += "--batch-mode file --retry-attempts 2 --per-test-timeout 1200".split()
    command += "--per-file-timeout 43200 --log-file full_inductor.log".split()
    runner = project.start(*command, "--no-gpu", "--python", python, "--regex", "|".join(FILES))
    status = runner.wait()

    project.run_folder = project.path / "full_inductor.log.run"
    results = project.results("full_inductor.log.run")
    collected = project.journal("collected")
    broken = {each["suite"] for each in collected if each.get("state") == "error"}
    assert len(collected) > 50 and len(broken) < len(collected) / 10
    assert status == int(bool(broken or {"failed", "error"} & set(expected.values())))
    ran = {node: result["state"] for node, result in results.items() if node not in broken}
    assert Counter(ran.values()) == Counter(expected.values())
    assert project.verdicts("full_inductor.log") == project.verdicts("full_inductor.log.run")
    found = sum(each["tests"] for each in collected)
    print(f"\n{len(collected)} files, {found} tests, {len(ran)} run; broken: {sorted(broken)}")
