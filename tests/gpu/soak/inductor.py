"""Writes a suite with the shape of data/inductor-gfx1250.tsv, in which each test's fate is known.

The table has no hangs, since that campaign left them out. Here some of its missed tests hang, one
wedges, and the rest are excluded.
"""

import random

from campaign import STATES, table

STORM = "test/inductor/test_torchinductor_opinfo.py"
WEDGING = "test/inductor/test_mix_order_reduction.py"
BURST = 12

# What a test does, and the verdict that it deserves.
TRUTH = {
    "passed": "passed",
    "skipped": "skipped",
    "xfailed": "xfailed",
    "failed": "failed",
    "error": "error",
    "aborts": "failed",
    "faults": "failed",
    "aborts-in-setup": "error",
    "aborts-once": "passed",
    "hangs": "timedout",
    "wedges": "timedout",
    "excluded": "excluded",
}
ABORTING = {"aborts", "faults", "aborts-in-setup", "aborts-once"}

CONFTEST = """
def abort(line):
    os.write(2, line.encode())
    os.abort()

@pytest.fixture
def act(request, fate):
    if fate == "error":
        raise RuntimeError("HIP error: invalid device function")
    if fate == "aborts-in-setup":
        abort("Memory access fault by GPU node-2 on address 0x7f12a000. Reason: Unknown.")

    def act():
        print("running", request.node.name)
        if fate == "skipped":
            pytest.skip("not on this GPU")
        if fate == "xfailed":
            pytest.xfail("not yet")
        if fate == "aborts":
            abort("terminate called after throwing an instance of 'c10::AcceleratorError'")
        if fate == "faults":
            compute.launch("fault")
        if fate == "aborts-once" and note(request.path.stem + request.node.name) == 1:
            abort("double free or corruption (out)")
        if fate == "hangs":
            time.sleep(3600)
        if fate == "wedges":
            {wedge}
        assert fate != "failed", "Tensor-likes are not close!"

    return act
"""

# As in PyTorch, a file that finds no GPU quietly has no tests.
FILE = """
if compute.visible():
    @pytest.mark.parametrize("fate", {fates!r}, ids=map(str, range({count})))
    def test_it(fate, act): act()
"""


def draw_fates(chance):
    fates = {}
    for row in table():
        missed = (
            "wedges" if row["suite"] == WEDGING else "hangs" if row["missed"] < 9 else "excluded"
        )
        states = [state for state in STATES for _ in range(row[state])]
        fates[row["suite"]] = [missed if state == "missed" else state for state in states]

    def recast(count, old, new, suites=fates):
        places = [(each, n) for each in suites for n, fate in enumerate(fates[each]) if fate == old]
        for suite, number in chance.sample(places, count):
            fates[suite][number] = new

    recast(250, "error", "aborts-in-setup", [STORM])
    recast(80, "failed", "aborts")
    recast(20, "failed", "faults")
    recast(45, "passed", "aborts-once")
    for each in fates.values():
        chance.shuffle(each)
    storm = fates[STORM]
    for _ in range(BURST):
        storm.remove("aborts-in-setup")
    storm[100:100] = ["aborts-in-setup"] * BURST
    return fates


def write(project, wedge, seed):
    """Returns each node's fate. The IDs of those to leave out are in excluded.txt."""
    nodes = {}
    project.write("test/conftest.py", CONFTEST.format(wedge=wedge.code))
    for suite, fates in draw_fates(random.Random(seed)).items():
        project.write(suite, FILE.format(fates=fates, count=len(fates)))
        nodes.update({f"{suite}::test_it[{number}]": fate for number, fate in enumerate(fates)})
    project.write("pytest.ini", "")
    project.write("excluded.txt", "".join(f"{n}\n" for n in nodes if nodes[n] == "excluded"))
    return nodes
