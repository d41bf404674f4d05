"""`history` on planted changes and beside DuckDB, and `compare` at PyTorch's size. Run by `make
bench`. Each tool is a whole process on files in the page cache."""

import collections
import json
import os
import random
import statistics
import subprocess
import sys

import nights
from targets import conduct, measure

OUTLAST = os.environ["OUTLAST"]
TESTS, NIGHTS, GPUS, TURNS = 300_000, 90, 8, 3
SEEDS = range(300, 340)
HISTORY = [OUTLAST, "history", "--format", "json"]

# It is told the schema, and reads only the three columns that it needs.
DUCKDB = """
import duckdb, json, sys
duckdb.execute("set enable_progress_bar = false")
rows = duckdb.execute('''
    select node, count(*) from read_json(?, format = 'newline_delimited',
        columns = {event: 'varchar', node: 'varchar', state: 'varchar'})
    where event = 'result' and state in ('failed', 'error', 'timedout')
    group by node''', [sys.argv[1:]]).fetchall()
print(json.dumps({"tests": [{"node": node, "failures": count} for node, count in rows]}))
"""


def planted(scratch):
    """40 nights of 3,000 tests, with 250 planted changes, for each of 40 seeds"""
    scores = collections.defaultdict(collections.Counter)
    for seed in SEEDS:
        suite = nights.write(scratch, seed)
        history = json.loads(subprocess.check_output([*HISTORY, *sorted(scratch.iterdir())]))
        for kind, score in nights.score(suite, history).items():
            scores[kind].update(score)
    for kind, score in scores.items():
        shares = (f"{key} {100 * score[key] / score['tests']:6.2f}%" for key in list(score)[1:])
        print(f"{kind:32}{score['tests']:8,} tests", *shares, sep="   ")
    changes = nights.total(scores, nights.PLANTED)
    steady = nights.total(scores, nights.STEADY)
    right, false = changes["right"] / changes["tests"], steady["reported"] / steady["tests"]
    print(f"{100 * right:.1f}% at the right night; {1000 * false:.2f} in 1,000 steady reported")
    return {"95% at the right night": right >= 0.95, "1 in 1,000 steady tests": false <= 0.001}


def node_of(number):
    return f"test/inductor/test_{number // 2143}.py::TestCUDA::test_{number}_float16"


def draw_suite(chance):
    """Each test's rate of failure and usual time: 8% always fail, 3% are flaky, 14% skip."""
    rates = chance.choices([0, 1, 0.05, None], [75, 8, 3, 14], k=TESTS)
    return [(node_of(n), rate, chance.expovariate(1)) for n, rate in enumerate(rates)]


def results_of(suite, night, chance):
    """Eight GPUs each take an eighth of the suite, and their results are mixed at random."""
    clock, size = nights.FIRST_NIGHT + night * nights.DAY, len(suite) // GPUS
    queues = [iter(suite[gpu * size :][:size]) for gpu in range(GPUS)]
    for gpu in chance.sample(range(GPUS), len(suite), counts=[size] * GPUS):
        node, rate, seconds = next(queues[gpu])
        fails = rate and chance.random() < rate
        state = "skipped" if rate is None else "failed" if fails else "passed"
        duration, clock = seconds * (0.9 + chance.random() / 5), clock + 0.1
        message = nights.MESSAGES[len(node) % 3] if fails else "skipIfRocm"
        rest = f',"gpu":"{gpu}"' + (f',"message":"{message}"' if state != "passed" else "")
        fields = f'"node":"{node}","state":"{state}","time":{clock:.6f},"duration":{duration:.6f}'
        yield node, clock, fields, rest


def write_json_lines(path, suite, night, chance):
    with open(path, "w") as out:
        for _, _, fields, rest in results_of(suite, night, chance):
            out.write(
                f'{{"event":"result",{fields},"attempts":1,"flaky":false,"signals":[]{rest}}}\n'
            )
    return path


def write_run(path, suite, night, chance):
    """A journal as a run writes it: a plan, and three records for each test."""
    began = nights.FIRST_NIGHT + night * nights.DAY
    run = dict(event="run", format=2, masked=True, time=began, directory="/", targets=["."])
    launch = dict(event="launch", number=1, time=began, host={}, policies=[])
    records = [dict(run, pytest_args=[], select=[]), dict(launch, python=dict(asked="", path=""))]
    files = collections.defaultdict(list)
    for node, _, _ in suite:
        files[node.split("::")[0]].append(node)
    records += [dict(event="plan", suite=name, nodes=nodes) for name, nodes in files.items()]
    path.mkdir()
    with open(path / "journal.jsonl", "w") as out:
        out.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        for node, clock, fields, rest in results_of(suite, night, chance):
            out.write(
                f'{{"event":"start","node":"{node}","time":{clock:.6f},"worker":"1.2"}}\n'
                f'{{"event":"attempt",{fields},"number":1,"worker":"1.2"{rest}}}\n'
                f'{{"event":"result",{fields},"attempts":1,"flaky":false,"signals":[]{rest}}}\n'
            )
    return path / "journal.jsonl"


def beside_duckdb(scratch, write):
    chance = random.Random(1)
    suite = draw_suite(chance)
    files = [write(scratch / f"{night:02}", suite, night, chance) for night in range(NIGHTS)]
    os.sync()
    commands = {"outlast": [*HISTORY, *files], "DuckDB": [sys.executable, "-c", DUCKDB, *files]}
    seconds, peaks, counts = collections.defaultdict(list), {}, {}
    for name in list(commands) * TURNS:
        taken, peaks[name], printed = measure(commands[name], scratch)
        seconds[name].append(taken)
        counts[name] = {t["node"]: t["failures"] for t in printed["tests"] if t["failures"]}
    assert counts["outlast"] == counts["DuckDB"]
    seconds = {name: statistics.median(taken) for name, taken in seconds.items()}
    print(f"{sum(path.stat().st_size for path in files) / 1e9:.1f} GB")
    for name, taken in seconds.items():
        print(f"{name:10}{taken:7.2f} s{taken / seconds['outlast']:7.2f} x{peaks[name]:6.0f} MB")
    return {
        "faster than DuckDB": seconds["outlast"] < seconds["DuckDB"],
        "under 500 MB": peaks["outlast"] < 500,
    }


def history_json_lines(scratch):
    """90 nights of 300,000 tests, each a file of JSON Lines"""
    return beside_duckdb(scratch, write_json_lines)


def history_runs(scratch):
    """the same, each a run folder"""
    return beside_duckdb(scratch, write_run)


def write_reports(folder, skipped, failed, absent, chance):
    """A folder as PyTorch's CI leaves it, with 3,000 files."""
    for part in range(3000):
        module, cases = f"inductor.test_{part // 3}", []
        for number in range(part * 100, part * 100 + 100):
            draw, body = chance.random(), ""
            if draw < skipped:
                body = f'<skipped type="pytest.skip" message="no {chr(97 + number % 26)}x" />'
            elif draw < skipped + failed:
                body = f'<failure message="{chance.choice(nights.MESSAGES)}">in test</failure>'
            if draw < 1 - absent:
                place = f'classname="TestCUDA" file="{module.replace(".", "/")}.py"'
                cases.append(f'<testcase {place} name="test_{number}" time="0.1">{body}</testcase>')
        path = folder / f"shard-{part % 6}/python-pytest/{module}/{module}-{part}.xml"
        path.parent.mkdir(parents=True, exist_ok=True)
        suite = '<testsuite name="pytest" timestamp="2026-10-01T00:00:00+00:00">'
        path.write_text(f"<testsuites>{suite}{''.join(cases)}</testsuite></testsuites>")
    return f"{folder.name}={folder}"


def compare(scratch):
    """two folders of JUnit XML, each with 300,000 tests"""
    chance = random.Random(1)
    cuda = write_reports(scratch / "cuda", 0.05, 0.001, 0, chance)
    rocm = write_reports(scratch / "rocm", 0.15, 0.02, 0.01, chance)
    command = [OUTLAST, "compare", cuda, rocm, "--format", "json"]
    turns = [measure(command, scratch) for _ in range(TURNS)]
    seconds, (_, peak, printed) = statistics.median(turn[0] for turn in turns), turns[0]
    print(f"{len(printed['tests']):,} tests differ: {seconds:.2f} s, {peak:.0f} MB")
    return {"under 5 s": seconds < 5}


if __name__ == "__main__":
    conduct(planted, history_json_lines, history_runs, compare)
