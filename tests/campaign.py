"""Makes up the runs of a campaign whose merge is the table in data/inductor-gfx1250.tsv.

The counts are that campaign's. The names, messages and times of its tests are invented.
"""

import csv
import json
import random

from harness import REPOSITORY

STATES = "passed skipped xfailed failed error timedout missed".split()
ERRORS = [
    ("invalid-device-function", "RuntimeError: HIP error: invalid device function"),
    (None, "InductorError: no Triton config fits {} bytes of shared memory in /tmp/ti_{}/k.py"),
    (None, "NoValidChoicesError: No choices to select, for shape [{}, {}]"),
]


def table():
    lines = (REPOSITORY / "tests/data/inductor-gfx1250.tsv").read_text().splitlines()
    rows = csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t")
    return [
        {name: f"test/inductor/{v}" if name == "suite" else int(v) for name, v in row.items()}
        for row in rows
    ]


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def result(node, state, time, **fields):
    return {"event": "result", "node": node, "state": state, "time": time, **fields}


class Run:
    """A journal as a launch on two GPUs would have written it."""

    def __init__(self, began, hip, nodes, chance):
        self.clocks, self.chance = [began + 60] * 2, chance
        plans = {}
        for node in nodes:
            plans.setdefault(node.partition("::")[0], []).append(node)
        build = dict(architecture="gfx1250", hip=hip, packages={"torch": f"2.13.0+rocm{hip}"})
        gpus = [dict(index=index, architecture="gfx1250") for index in (0, 1)]
        run = dict(format=1, directory="/workspace/pytorch", targets=[], pytest_args=[], select=[])
        launch = dict(number=1, host={"name": "rack"}, policies=[], architecture="gfx1250")
        launch.update(gpus=gpus, hip={"version": hip}, command=["run", "test/inductor"])
        launch.update(python={"asked": "python", "path": "/opt/venv/bin/python"})
        self.records = [
            dict(event="run", time=began, **run),
            dict(event="launch", time=began, environment={"PYTORCH_TEST_WITH_ROCM": "1"}, **launch),
            dict(event="survey", time=began, root="/workspace", suites=list(plans), build=build),
            *(dict(event="plan", suite=suite, nodes=ids) for suite, ids in plans.items()),
        ]

    def add(self, node, state):
        chance, fields = self.chance, {}
        gpu = self.clocks.index(min(self.clocks))
        flaky = state == "passed" and "test_flex" in node and chance.random() < 0.02
        if state == "error":
            signature, message = chance.choices(ERRORS, [10, 3, 1])[0]
            fields = dict(
                signature=signature, message=message.format(*chance.sample(range(999), 2))
            )
        elif state == "failed" or flaky:
            fields = dict(signature="memory-fault", message="Memory access fault by GPU node-2")
        signals = ["SIGABRT"] if state == "failed" or flaky else []
        states = ["failed", state] if flaky else [state] * (3 if fields else 1)
        for number, each in enumerate(states, 1):
            duration = round(chance.random() * 4, 3)
            self.clocks[gpu] += duration
            record = result(node, each, self.clocks[gpu], duration=duration, gpu=str(gpu), **fields)
            signal = "SIGABRT" if each == "failed" else None
            self.records.append(dict(record, event="attempt", number=number, signal=signal))
        self.records.append(dict(record, attempts=len(states), flaky=flaky, signals=signals))

    def write(self, folder, stopped):
        end = max(self.clocks)
        stop = dict(event="stop", time=end, rule="aborts", reason="5 adjacent tests aborted")
        health = dict(event="health", time=end, occasion="stop", gpu="0", healthy=True)
        finish = dict(event="finish", time=end, status=5 if stopped else 1)
        write_lines(folder / "journal.jsonl", self.records + [stop, health] * stopped + [finish])
        return folder


def write_runs(folder, seed=1):
    """A primary run and three reruns, oldest first.

    Each test has its true verdict in one of them. Before that it is pending, or has a verdict that
    is to be superseded. After that, a rerun may plan it again and stop before it.
    """
    chance, stories = random.Random(seed), {}
    for row in table():
        states = [state for state in STATES for _ in range(row[state])]
        chance.shuffle(states)
        for number, state in enumerate(states):
            earlier = [None] * 3 if state == "missed" else [None, "error", "passed"]
            final = chance.choices(range(4), [73, 15, 8, 4])[0]
            story = {run: chance.choices(earlier, [20, 2, 1])[0] for run in range(final)}
            story.update({run: None for run in range(final, 4) if chance.random() < 0.05})
            story[final] = None if state == "missed" else state
            stories[f"{row['suite']}::Test{number // 50}::test_{number}"] = story
    folders = []
    for number, hip in enumerate(["7.13", "7.13", "7.14", "7.14"]):
        mine = {node: story[number] for node, story in stories.items() if number in story}
        run = Run(1.79e9 + number * 2e5, hip, mine, chance)
        for node, state in mine.items():
            if state:
                run.add(node, state)
        folders.append(run.write(folder / (f"rerun-{number}" if number else "primary"), True))
    return folders
