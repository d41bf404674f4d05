"""Learns a policy from a suite with the shape of the gfx1250 campaign, and plants new failures.

`make bench-known` runs this. The failures are scattered at random among the tests that pass, which
is the worst case for short targets. SEED varies them.
"""

import json
import os
import random

from campaign import STATES, table

SEED = int(os.environ.get("SEED") or 1)
DTYPES = "float16", "bfloat16", "float32", "float64", "int32", "bool"
OPERATORS = "scaled_mm flex_attention cumsum sort scatter_reduce cholesky fft_c2c topk".split()
FAULTS = {
    "no kernel": ("RuntimeError", "HIP error: invalid device function", 40),
    "page fault": ("abort", "Memory access fault by GPU node-2. Reason: Page not present.", 12),
    "uncaught": ("abort", "terminate called after throwing an instance of 'c10::Error'", 5),
    "no choices": ("LookupError", "No choices to select", 6),
    "lds": ("MemoryError", "out of resource: shared memory, Required: 98304", 6),
    **{name: ("NotImplementedError", f"no lowering for aten.{name}", 1) for name in OPERATORS},
}
NEW = {
    "new error": ("ZeroDivisionError", "the tile size is 0", 0),
    "new abort": ("abort", "LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.wmma", 0),
    "segfault": ("segfault", "", 0),
    "hang": ("hang", "", 0),
}

CONFTEST = """
import builtins, json
FATES, FAULTS = (json.loads((HOME / name).read_text()) for name in ("fates.json", "faults.json"))

@pytest.fixture
def act(request):
    def act():
        fate = FATES[request.node.nodeid]
        kind, text, _ = FAULTS.get(fate, (fate, "not here", 0))
        if kind == "abort":
            os.write(2, text.encode())
            os.abort()
        elif kind == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        elif kind == "hang":
            time.sleep(3600)
        elif kind in ("skipped", "xfailed"):
            (pytest.skip if kind == "skipped" else pytest.xfail)(text)
        elif kind != "passed":
            raise getattr(builtins, kind)(text)
    return act
"""


def write_suite(project, chance):
    """Returns each node's fate. The table's missed tests pass here."""
    fates, weights = {}, [weight for _, _, weight in FAULTS.values()]
    for row in table():
        states = [state for state in STATES for _ in range(row[state])]
        chance.shuffle(states)
        lines = []
        for number, state in enumerate(states):
            group, name = f"Test{number // 600}", f"test_op{number // 6}_cuda_{DTYPES[number % 6]}"
            lines += [f"class {group}:"] * (number % 600 == 0) + [
                f"    def {name}(self, act): act()"
            ]
            is_bad = state in ("failed", "error", "timedout")
            fate = chance.choices(list(FAULTS), weights)[0] if is_bad else state
            fates[f"{row['suite']}::{group}::{name}"] = fate.replace("missed", "passed")
        project.write(row["suite"], "\n".join(lines))
    project.write("pytest.ini", "")
    project.write("test/conftest.py", CONFTEST)
    project.write("faults.json", json.dumps(FAULTS | NEW))
    return fates


def plant(fates, chance):
    """Half are in known tests. Most of the others have the cause of a failure beside them."""
    nodes = list(fates)
    failing = [node for node in nodes if fates[node] in FAULTS]
    beside = [
        (a, b) for a, b in zip(nodes, nodes[1:]) if fates[a] == "passed" and fates[b] in FAULTS
    ]
    passing = [node for node in nodes if fates[node] == "passed"]
    planted = dict(zip(chance.sample(failing, 6), [*NEW, "new error", "new abort"]))
    for node in chance.sample([node for node in failing if node not in planted], 4):
        planted[node] = chance.choice([name for name in FAULTS if name != fates[node]])
    planted |= {node: fates[other] for node, other in chance.sample(beside, 7)}
    return planted | dict(zip(chance.sample([n for n in passing if n not in planted], 3), NEW))


def test_the_campaign(project):
    chance = random.Random(SEED)
    fates = write_suite(project, chance)
    # A worker goes on after a failure, which saves 1,400 starts in each run.
    quick = project.policy("{ restart = function() end, timeouts = { test = 10 } }")

    def run(name, fates, *flags, expect):
        project.write("fates.json", json.dumps(fates))
        arguments = "test", *quick, "--jobs", "2", "--out", name, *flags
        project.run_once(*arguments, expect=expect, timeout=3600)
        return set(project.outlast("list", name, "--only", "not-known").stdout.split())

    failures = run("first", fates, "--no-stop", "aborts", expect=1)
    learned = project.outlast("policy", "learn", "first").stdout
    project.write("known.lua", learned)
    entries = sum(line.startswith("    [") for line in learned.splitlines())
    print(f"\n{len(fates)} tests, {len(failures)} failures: {entries} entries", end=", ")
    print(f"{len(learned.splitlines())} lines")
    assert len(failures) == 1810 and entries < 150

    flags = "--policy", "known.lua", "--allow-known"
    assert run("same", fates, *flags, expect=0) == set()
    planted = plant(fates, chance)
    caught = run("planted", fates | planted, *flags, expect=1)
    print(f"caught {len(caught & set(planted))} of 20, and {len(caught - set(planted))} others")
    assert caught == set(planted) and len(planted) == 20
