"""Finding the causes of many failures, beside reading their output. Run by `make bench`."""

import json
import statistics
import subprocess
import sys
import time

from harness import OUTLAST, REPOSITORY, Project
from targets import conduct

FAILURES, ROUNDS = 100_000, 5


def write_run(project):
    """The written part of the corpus again and again, as an earlier release would have saved it."""
    corpus = REPOSITORY / "tests/causes/corpus.py"
    command = sys.executable, corpus, "generate", "tuning", "corpus", "--sources", "written"
    subprocess.run(command, cwd=project.path, env=project.env, check=True)
    project.run_folder = next((project.path / "corpus/written").iterdir())
    records = project.journal()
    attempts = [each for each in records if each["event"] == "attempt" and "output" in each]
    outputs = [project.output_of(attempt) for attempt in attempts]
    project.run_folder = project.path / "run"
    (project.run_folder / "output").mkdir(parents=True)
    nodes = [f"test_replay.py::test_case[{number}]" for number in range(FAILURES)]
    kept = [each for each in records if each["event"] in ("run", "launch", "survey")]
    kept.append(dict(event="plan", suite="test_replay.py", nodes=nodes))
    for number, node in enumerate(nodes):
        attempt, output = attempts[number % len(attempts)], f"output/1.{number}-1.log"
        (project.run_folder / output).write_text(outputs[number % len(attempts)])
        common = {key: attempt[key] for key in ("state", "time", "duration", "message")}
        signals = [attempt["signal"]] if "signal" in attempt else []
        kept.append(dict(event="attempt", node=node, number=1, output=output, **common))
        kept.append(dict(event="result", node=node, attempts=1, signals=signals, **common))
    project.rewrite_journal([*kept, records[-1]])
    return sum(len(outputs[number % len(outputs)]) for number in range(FAILURES))


def causes(folder):
    """The Markdown report of 100,000 failures, beside `cat` on the journal and their output"""
    project = Project(folder)
    size = write_run(project)
    commands = {
        "outlast": [OUTLAST, "report", "run", "--format", "md"],
        "cat": ["sh", "-c", "find run -type f -print0 | xargs -0 cat"],
    }
    seconds = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            began = time.monotonic()
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
            seconds[name].append(time.monotonic() - began)
    ours, cat = (statistics.median(each) for each in seconds.values())
    found = json.loads(project.outlast("report", "run", "--format", "json").stdout)["causes"]
    print(f"{size / 1e6:.0f} MB of output, {len(found)} causes")
    print(f"outlast {ours:.2f} s, cat {cat:.2f} s: {ours / cat:.2f} times")
    return {"at most twice as long as cat": ours <= 2 * cat}


if __name__ == "__main__":
    conduct(causes)
