"""corpus.py copies this file to test_replay.py. The names of its tests say nothing of a fault."""

import json
import os
import runpy
from pathlib import Path

import pytest
from replay import replay

PART = Path(os.environ["CAUSES_PART"])
runpy.run_path(str(PART / "written_faults.py"))
CASES = {
    node.split("[")[1][:-1]: (label, number)
    for label, nodes in json.loads((PART / "tests.json").read_text())["written"].items()
    for number, node in enumerate(nodes)
}


@pytest.mark.parametrize("case", sorted(CASES))
def test_case(case):
    replay(*CASES[case])
