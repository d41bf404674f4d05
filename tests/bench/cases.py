"""GoogleTest programs at the size and speed of ROCm's. Run by `make bench`."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import OUTLAST, Project, wait_until
from rig import Rig
from scale import own_usage
from targets import conduct

QUICK_CASES, ROUNDS = 10_000, 3
MANY_CASES, ID_BYTES = 1_250_000, 117e6
GTEST = "--adapter", "gtest", "many_test"


def timed(command, project, **variables):
    began = time.perf_counter()
    with open(project.path / "printed.log", "w") as log:
        options = dict(cwd=project.path, stdout=log, stderr=log, check=True)
        subprocess.run(command, env={**project.env, **variables}, **options)
    return time.perf_counter() - began


def time_outlast(project, name, **variables):
    """The whole command, less its probes of the GPU."""
    seconds = timed([OUTLAST, "run", *GTEST, "--out", name], project, **variables)
    project.run_folder = project.path / name
    assert len(project.journal("result")) == QUICK_CASES
    return seconds - sum(check["duration"] for check in project.journal("health"))


def time_peers(project):
    """Once each, since they start a process for every case."""
    names = (f"Suite0.Case{number}" for number in range(QUICK_CASES))
    tests = (f"add_test({name} ./many_test --gtest_filter={name})\n" for name in names)
    (project.path / "CTestTestfile.cmake").write_text("".join(tests))
    times = {"ctest, with an entry for each case": timed(["ctest"], project)}
    if Path(os.environ["GTEST_PARALLEL"]).is_file():
        command = [sys.executable, os.environ["GTEST_PARALLEL"], "-w", "1", "-d", "."]
        times["gtest-parallel"] = timed([*command, "./many_test"], project, HOME=str(project.path))
    return times


def quick_cases(folder):
    """10,000 cases that compute for 1 ms, one at a time"""
    project = Project(folder)
    project.program("many_test")
    project.env.update(CASES=str(QUICK_CASES), MICROSECONDS="1000")
    Rig(folder / "machine").install("gfx90a")
    mock = dict(MOCK_GPU=str(folder / "machine"), LD_PRELOAD=os.environ["MOCK_DRIVER"])
    mock.update(ROCR_VISIBLE_DEVICES="0", HSA_DISABLE_IMAGE="1")
    times = {"the bare program": [], "outlast": [], "outlast, on a mock GPU": []}
    for number in range(ROUNDS):
        times["the bare program"].append(timed(["./many_test"], project))
        times["outlast"].append(time_outlast(project, f"cpu-{number}"))
        times["outlast, on a mock GPU"].append(time_outlast(project, f"gpu-{number}", **mock))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    bare = medians["the bare program"]
    peers = {} if os.environ.get("NO_PEERS") else time_peers(project)
    for name, seconds in {**medians, **peers}.items():
        print(f"{name}: {seconds:.2f} s, {seconds / bare:.2f} times")
    return {"at most 1.1 times the bare program": max(medians.values()) <= 1.1 * bare}


class Watch:
    """Follows a launch, and keeps its supervisor's peak memory and the times of `status`."""

    def __init__(self, project):
        self.project, self.peak, self.answers, self.completed = project, 0, [], 0

    def until(self, runner, condition):
        asked = time.perf_counter()
        while runner.poll() is None and not condition():
            self.peak = max(self.peak, own_usage(runner.pid)[0])
            time.sleep(0.02)
            if time.perf_counter() - asked > 3:
                self.ask()
                asked = time.perf_counter()

    def ask(self):
        began = time.perf_counter()
        self.completed = self.project.status()["completed"]
        self.answers += [time.perf_counter() - began] * (self.completed > 0)


def time_to_first_start(project, size):
    """Of a resume whose journal had that size."""
    began = time.perf_counter()
    runner = project.start("resume", "run")

    def has_started():
        with open(project.run_folder / "journal.jsonl", "rb") as journal:
            journal.seek(size)
            return b'{"event":"attempt"' in journal.read()

    wait_until(has_started, "the resume", seconds=600, pause=0.05)
    return runner, time.perf_counter() - began


def microseconds_by_tenths(project):
    with open(project.run_folder / "journal.jsonl") as journal:
        results = (line for line in journal if line.startswith('{"event":"result"'))
        ends = [
            json.loads(line)["time"] for number, line in enumerate(results) if number % 1000 == 0
        ]
    steps = [1000 * (later - earlier) for earlier, later in zip(ends, ends[1:])]
    tenth = len(ends) // 10
    return [statistics.median(steps[n * tenth : (n + 1) * tenth]) for n in range(10)]


def many_cases(folder):
    """1,250,000 cases that print a line each, with 117 MB of IDs; killed once, and resumed"""
    project = Project(folder)
    project.program("many_test")
    padding = round(ID_BYTES / MANY_CASES) - len("many_test::Suite123.Case123456")
    project.env.update(CASES=str(MANY_CASES), PER_SUITE="2000", PRINTS="1", PADDING=str(padding))
    watch, runner = Watch(project), project.start_run(*GTEST)
    watch.until(runner, lambda: watch.completed > 0.85 * MANY_CASES)
    project.kill(runner)
    watch.ask()
    done_before, size = watch.completed, (project.run_folder / "journal.jsonl").stat().st_size
    runner, resume = time_to_first_start(project, size)
    watch.until(runner, lambda: False)
    watch.ask()
    assert runner.wait() == 0 and project.status()["totals"]["passed"] == MANY_CASES

    files = [path.stat().st_size for path in project.run_folder.rglob("*") if path.is_file()]
    tenths = microseconds_by_tenths(project)
    drift = statistics.median(tenths[-3:]) / statistics.median(tenths[:3])
    print(f"supervisor: {watch.peak:.0f} MB; {len(files)} files of {sum(files) / 1e6:.0f} MB")
    print("microseconds a case, by tenths:", *(f"{step:.0f}" for step in tenths))
    print(f"status: {watch.answers[-1]:.2f} s at the end; the slowest, {max(watch.answers):.2f} s")
    print(f"a resume after {done_before:,} cases has its first verdict in {resume:.1f} s")
    return {
        "under 400 MB": watch.peak < 400,
        "under 10,000 files": len(files) < 10_000,
        "time per case is flat, within this machine's noise of a quarter": drift < 1.25,
        "status within 1 s": max(watch.answers) < 1,
        "a resume starts work within 10 s": resume < 10,
    }


if __name__ == "__main__":
    conduct(quick_cases, many_cases)
