"""Three of PyTorch's Inductor files agree with plain pytest. Run by `make test-pytorch`."""

import os
from collections import Counter
from pathlib import Path

import pytest
from plain import outlast_verdicts, plain_verdicts

pytestmark = pytest.mark.both_ways

FILES = [f"test/inductor/test_{name}.py" for name in ("indexing", "ordered_set", "config")]


def test_inductor_agrees_with_plain_pytest_node_for_node(project):
    checkout, python = Path(os.environ["PYTORCH"]), Path(os.environ["PYTORCH_PYTHON"])
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    prefix = python.parent.parent
    if (prefix / "conda-meta").exists():
        project.env["CONDA_PREFIX"] = str(prefix)  # Inductor looks for its OpenMP there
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
