"""numpy's own tests get the same verdicts from outlast as from plain pytest."""

import sys
from pathlib import Path

import numpy
import pytest
from plain import outlast_verdicts, plain_verdicts

pytestmark = [pytest.mark.both_ways, pytest.mark.slow, pytest.mark.long]

# The last brings skips and expected failures.
PACKAGES = ["numpy.fft", "numpy.polynomial", "numpy.linalg"]


def test_numpy_agrees_with_plain_pytest_node_for_node(project):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    arguments = ["--pyargs", "-p", "no:cacheprovider", "-m", "not slow"]
    site = Path(numpy.__file__).parent.parent
    expected = plain_verdicts(
        project, sys.executable, [f"--rootdir={site}", *arguments, *PACKAGES], project.path
    )
    assert len(expected) > 1000 and {"passed", "skipped", "xfailed"} <= set(expected.values())

    bad = bool({"failed", "error"} & set(expected.values()))
    flags = "--python", sys.executable, "--jobs", "2"
    project.run_once(*PACKAGES, *flags, "--", *arguments, expect=int(bad))
    assert outlast_verdicts(project) == expected
    assert project.journal("incident") == []
