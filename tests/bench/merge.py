"""`report --format json` beside a plain Python loop and DuckDB. Run by `make bench`.

Each tool is a whole process on files in the page cache. They take turns, and each figure is the
median of its turns. All must give the same totals.
"""

import json
import os
import random
import statistics
import sys

import targets

OUTLAST = os.environ["OUTLAST"]
NODES, FILES, TURNS = 100_000, 10, 7

# In the proportions of a real campaign on a new GPU.
STATES = dict(passed=770, skipped=140, xfailed=9, failed=18, error=60, timedout=1, missed=2)
MESSAGES = [
    "AssertionError: Tensor-likes are not close! Mismatched elements: {} / 4096",
    "RuntimeError: HIP error: invalid device function",
    "torch._inductor.exc.InductorError: LoweringException: no choice for size {}",
]

LOOP = """
import collections, json, sys
best = {}
for path in sys.argv[1:]:
    with open(path) as lines:
        for line in lines:
            record = json.loads(line)
            claim = record["state"] != "missed", record["time"]
            held = best.get(record["node"])
            if held is None or claim >= held[0]:
                best[record["node"]] = claim, record["state"]
print(json.dumps({"totals": collections.Counter(state for _, state in best.values())}))
"""

# It is told the schema, and reads only the three columns that it needs.
DUCKDB = """
import duckdb, json, sys
rows = duckdb.execute('''
    select state, count(*) from (
        select arg_max(state, time - (state = 'missed')::int * 1e9) as state
        from read_json(?, format = 'newline_delimited',
                       columns = {node: 'varchar', state: 'varchar', time: 'double'})
        group by node)
    group by state''', [sys.argv[1:]]).fetchall()
print(json.dumps({"totals": dict(rows)}))
"""


def draw_states(chance):
    return chance.choices(list(STATES), list(STATES.values()), k=NODES)


def write_source(path, chance, usual, changing):
    """Every node once, shuffled and at random times, so that no order of reading is favoured. Each
    has its `usual` state, but for the share `changing`, whose states are drawn again."""
    with open(path, "w") as out:
        for number, drawn in zip(chance.sample(range(NODES), NODES), draw_states(chance)):
            state = drawn if chance.random() < changing else usual[number]
            bad = state in ("failed", "error", "timedout")
            record = {
                "event": "result",
                "node": f"test/inductor/test_{number % 140}.py::TestCUDA::test_{number}_f16",
                "state": state,
                "time": round(1.79e9 + chance.random() * 1e6, 6),
                "duration": round(chance.random() * 9, 3),
                "attempts": 3 if bad else 1,
                "flaky": False,
                "signals": ["SIGABRT"] if state == "failed" else [],
            }
            if bad:
                record["message"] = chance.choice(MESSAGES).format(chance.randrange(4096))
            out.write(json.dumps(record, separators=(",", ":")) + "\n")


def measure(command, scratch):
    """Seconds, peak megabytes and totals."""
    seconds, peak, printed = targets.measure(command, scratch)
    return seconds, peak, [printed["totals"].get(state, 0) for state in STATES]


def merge(scratch):
    """ten files of JSON Lines, each with a result for every node"""
    chance = random.Random(1)
    files = [scratch / f"{number}.jsonl" for number in range(FILES)]
    usual, unstable = draw_states(chance), [path.with_suffix(".unstable") for path in files]
    for path, other in zip(files, unstable):
        write_source(path, chance, usual, 0.02)
        write_source(other, chance, usual, 1)
    for path in files:
        path.with_suffix(".tenfold").write_bytes(path.read_bytes() * 10)
    os.sync()
    report = [OUTLAST, "report", "--format", "json"]
    commands = {
        "outlast": [*report, *files],
        "outlast, one core": ["taskset", "-c", str(min(os.sched_getaffinity(0))), *report, *files],
        "outlast, ten times the records": [*report, *(f.with_suffix(".tenfold") for f in files)],
        "DuckDB": [sys.executable, "-c", DUCKDB, *files],
        "Python loop": [sys.executable, "-c", LOOP, *files],
    }
    others = {"outlast, every state at random": [*report, *unstable]}
    turns = [{name: measure(c, scratch) for name, c in commands.items()} for _ in range(TURNS)]
    assert len({tuple(taken[2]) for turn in turns for taken in turn.values()}) == 1, turns[0]
    for turn in turns:
        turn.update({name: measure(command, scratch) for name, command in others.items()})
    commands.update(others)
    seconds = {name: statistics.median(turn[name][0] for turn in turns) for name in commands}
    peaks = {name: max(turn[name][1] for turn in turns) for name in commands}
    ratios = {name: seconds[name] / seconds["outlast"] for name in commands}

    size = sum(path.stat().st_size for path in files) / 1e6
    cores = len(os.sched_getaffinity(0))
    print(f"{NODES * FILES:,} records of {NODES:,} nodes, {size:.0f} MB, {cores} cores")
    for name in commands:
        print(f"{name:32}{seconds[name]:7.3f} s{ratios[name]:7.2f} x{peaks[name]:6.0f} MB")
    tenfold = "outlast, ten times the records"
    return {
        "twice as fast as DuckDB": ratios["DuckDB"] >= 2,
        "ten times faster than the loop": ratios["Python loop"] >= 10,
        "under 100 MB": max(peaks["outlast"], peaks[tenfold]) < 100,
        "ten times the records in eleven times as long": ratios[tenfold] <= 11,
    }


if __name__ == "__main__":
    targets.conduct(merge)
