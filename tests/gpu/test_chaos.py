"""Every kind of trouble at once, with the runner interrupted as well, against the known truth."""

import random
import signal

import pytest
from harness import extra, wait_until

pytestmark = [pytest.mark.both_ways, pytest.mark.long]

HANG = "os.write(2, b'HW Exception by GPU node-1 reason :GPU Hang'); os.abort()"

# What a test does, and the verdict that it deserves.
KINDS = {
    "seen or pytest.skip()": "passed",
    "assert seen; time.sleep(0.1)": "passed",
    "assert 0": "failed",
    "os.abort()": "failed",
    f"rig.log('GPU reset begin!', gpu=card()); {HANG}": "failed",
    "rig.vanish(card()); os.abort()": "quarantined",
}
PREAMBLE = """
seen = compute.visible()
def card(): return int(seen[0][5:7], 16) - 0x83
"""
POLICY = """{
    stop = false,
    retry = { limit = retry.upto(1) },
    health = { interval = 0.3, recoveries = 100, recover = function(gpu)
        return { 'sh', '-c', 'touch "$MOCK_GPU$0"', gpu.render }
    end },
}"""


@pytest.mark.parametrize("seed, jobs", [extra(1, 3), (2, 5)])
def test_only_the_guilty_are_blamed(project, install, brief, seed, jobs):
    project.way = "cold" if seed == 1 else project.way
    rig, chance, truth = install("gfx90a", "gfx90a", "gfx90a"), random.Random(seed), {}
    for file in range(4):
        bodies = chance.choices(list(KINDS), weights=[6, 6, 1, 1, 1, 1], k=8)
        tests = "".join(f"def test_{n}(): {body}\n" for n, body in enumerate(bodies))
        project.write(f"test_{file}.py", PREAMBLE + tests)
        truth.update({f"test_{file}.py::test_{n}": KINDS[body] for n, body in enumerate(bodies)})
    assert set(truth.values()) == set(KINDS.values())
    arguments = ".", "--resume", "--jobs", jobs, *brief, *project.policy(POLICY)

    def size():
        journal = project.run_folder / "journal.jsonl"
        return len(project.journal("start")) if journal.exists() else 0

    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGINT:
        runner, goal = project.start_run(*arguments), size() + chance.randrange(2, 8)
        wait_until(lambda: size() >= goal or runner.poll() is not None, "progress")
        runner.send_signal(ending)
        runner.wait(60)
        for gpu in range(3):
            rig.reappear(gpu)
    project.run(*arguments, expect=1)
    verdicts = {
        node: "quarantined" if result.get("quarantined") else result["state"]
        for node, result in project.results().items()
    }
    assert verdicts == truth
