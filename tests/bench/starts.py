"""What failures and starts cost, beside `--start cold`, pytest and xdist. Run by `make bench`.

Every figure is of whole processes, with one job and two retries. Tools that are compared take
turns, and each gets the median of its turns. With RUN_TESTS naming `run_tests.py` in its checkout,
that takes part too. PyTorch's file needs PYTORCH and PYTORCH_PYTHON.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import OUTLAST, PYTHON, Project
from rig import Rig
from targets import conduct

FILE = "test/test_a.py"  # where run_tests.py looks
RAISE, ABORT = "raise ValueError('wrong')", "os.abort()"
PYTEST = [PYTHON, "-m", "pytest", "-q", FILE]

# run_tests.py counts on PyTorch's conftest to say which test a dead process was in.
STEP_CURRENT = """
def pytest_addoption(parser):
    parser.addoption("--sc")

def pytest_runtest_protocol(item):
    item.config.cache.set(f"cache/stepcurrent/{item.config.option.sc}/lastrun", item.nodeid)
"""


def suite(folder, bodies, head=""):
    project = Project(folder)
    project.prelude = f"import os, time\n{head}\n"
    # In a class, like PyTorch's: run_tests.py finds no others in a JUnit file.
    methods = "".join(f"    def test_{n}(self): {body}\n" for n, body in enumerate(bodies))
    project.write(FILE, "class TestA:\n" + methods)
    project.write("pytest.ini", "[pytest]\n")
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    # For run_tests.py, which wants the one set and takes pytest from the other.
    project.env.update(ROCM_HOME="/", PATH=f"{Path(PYTHON).parent}:{os.environ['PATH']}")
    return project


def outlast(project, *flags, target=FILE):
    return [OUTLAST, "run", target, "--out", project.run_folder, "--python", PYTHON, *flags]


def run_tests(project):
    flags = "--all-tests", "-i", Path(FILE).name, "--no-checkpoint", "--log-file", "run_tests.log"
    script = os.environ.get("RUN_TESTS")
    (project.path / "step_current.py").write_text(STEP_CURRENT)
    plugin = "env", f"PYTHONPATH={project.path}", "PYTEST_PLUGINS=step_current"
    return script and [*plugin, PYTHON, script, "--pytorch-path", project.path, *flags]


def timed(project, command, status, cwd=None):
    shutil.rmtree(project.run_folder, ignore_errors=True)
    began = time.perf_counter()
    done = subprocess.run(command, cwd=cwd or project.path, env=project.env, capture_output=True)
    seconds = time.perf_counter() - began
    assert done.returncode == status, (command, done.stdout[-2000:], done.stderr[-2000:])
    assert b"TEST SUMMARY" not in done.stdout or b"Missed: 0" in done.stdout, done.stdout[-2000:]
    return seconds


def race(project, commands, turns, status, cwd=None):
    """Prints and returns each one's time, as a multiple of the first's."""
    taken = {name: [] for name, command in commands.items() if command}
    outcomes, sheets = set(), {}
    for _ in range(turns):
        for name in taken:
            taken[name].append(timed(project, commands[name], status, cwd))
            if project.run_folder.exists():
                results = project.results().values()
                outcomes.add(tuple((r["node"], r["state"], r["attempts"]) for r in results))
                sheets[name] = project.report()["timesheet"]
    assert len(outcomes) == 1, "the verdicts depend on the way of starting"
    seconds = {name: statistics.median(times) for name, times in taken.items()}
    ratios = {name: seconds[name] / next(iter(seconds.values())) for name in seconds}
    for name, times in taken.items():
        spread = f"{min(times):.2f} to {max(times):.2f}"
        sheet = ", ".join(f"{part} {value:.3g}" for part, value in sheets.get(name, {}).items())
        print(f"{name:14}{seconds[name]:7.2f} s{ratios[name]:6.2f} x  ({spread})  {sheet}")
    return ratios


def storm(folder):
    """200 tests, of which 6% raise and 2% abort, and whose import sleeps for 1 s"""
    bodies = [RAISE] * 12 + [ABORT] * 4 + ["pass"] * 184
    random.Random(1).shuffle(bodies)
    project = suite(folder, bodies, "time.sleep(1)")
    eight = project.policy("{ standby = 8 }")
    commands = {
        "auto": outlast(project, *eight),
        "cold": outlast(project, *eight, "--start", "cold"),
        "run_tests.py": run_tests(project),
    }
    ratios = race(project, commands, turns=3, status=1)
    targets = {"4.5 times faster than cold": ratios["cold"] >= 4.5}
    if "run_tests.py" in ratios:
        targets["cold no slower than run_tests.py"] = ratios["cold"] <= ratios["run_tests.py"]
    return targets


def median_gap(project, name, *flags):
    """Milliseconds from the end of each failed attempt to the start of the next attempt."""
    timed(project, outlast(project, *flags), 1)
    gaps, ended = [], None
    for record in project.journal():
        if record["event"] == "attempt" and record["state"] == "failed":
            ended = record["time"]
        elif record["event"] == "start" and ended:
            gaps.append(1000 * (record["time"] - ended))
            ended = None
    gap, checks = statistics.median(gaps), [r["duration"] for r in project.journal("health")]
    probe = f", and a probe takes {1000 * statistics.median(checks):.0f} ms" if checks else ""
    print(f"{name:30}{gap:7.1f} ms  (the longest of {len(gaps)} is {max(gaps):.0f} ms{probe})")
    return gap


def gaps(folder):
    """200 tests that wait for 0.2 s, of which one in 25 then fails"""

    def failing(how):
        return ["time.sleep(0.2); " + (how if n % 25 == 12 else "pass") for n in range(200)]

    project = suite(folder, failing(RAISE))
    gap = median_gap(project, "auto")
    median_gap(project, "cold", "--start", "cold")

    project = suite(folder, failing(ABORT))
    median_gap(project, "crash, auto")
    rig = Rig(folder / "machine").install("gfx90a")
    del project.env["ROCR_VISIBLE_DEVICES"]
    project.env.update(MOCK_GPU=str(rig.root), LD_PRELOAD=os.environ["MOCK_DRIVER"])
    project.env.update(XDG_CACHE_HOME=str(folder / "cache"))
    median_gap(project, "crash on the mock GPU, auto")
    median_gap(project, "crash on the mock GPU, cold", "--start", "cold")
    return {"a median gap under 50 ms": gap < 50}


def futile(folder):
    """300 tests that all fail with one message, under retry.unless_futile"""
    project = suite(folder, [RAISE] * 300, "with open('imports', 'a') as log: log.write('x')")
    policy = project.policy("{ retry = { futile = retry.unless_futile() } }")
    timed(project, outlast(project, *policy), 1)
    started, imported = project.report()["timesheet"]["processes"], (folder / "imports").stat()
    assert project.states() == ["failed"] * 300 and imported.st_size < started
    print(f"{started} processes, or {started / 300:.2f} for each failure")
    return {"at most 1.3 starts for each failure": started <= 1.3 * 300}


def calm(folder):
    """5,000 empty tests"""
    project = suite(folder, ["pass"] * 5000)
    timed(project, PYTEST, 0)  # compiles the file for all of them
    commands = {
        "pytest -q": PYTEST,
        "auto": outlast(project),
        "cold": outlast(project, "--start", "cold"),
        "xdist -n 1": [*PYTEST, "-n", "1"],
        "run_tests.py": run_tests(project),
    }
    ratios = race(project, commands, turns=7, status=0)
    return {"at most 1.1 times pytest": ratios["auto"] <= 1.1}


def pytorch(folder):
    """PyTorch's test_indexing.py, with an abort added at one third and a failure at two"""
    if not os.environ.get("PYTORCH"):
        print("not run: give PYTORCH and PYTORCH_PYTHON, as for make test-pytorch")
        return {}
    checkout, python = Path(os.environ["PYTORCH"]), Path(os.environ["PYTORCH_PYTHON"])
    project = suite(folder, [])
    project.env["CONDA_PREFIX"] = str(python.parent.parent)
    shutil.copy(checkout / "pytest.ini", folder)
    for name in "conftest.py", "pytest_shard_custom.py":
        shutil.copy(checkout / "test" / name, folder / "test")
    parts = (checkout / "test/inductor/test_indexing.py").read_text().split("    def test_")
    for thirds, body in (2, RAISE), (1, f"import os; {ABORT}"):
        parts.insert(len(parts) * thirds // 3, f"added_{thirds}(self):\n        {body}\n\n")
    (folder / FILE).write_text("    def test_".join(parts))
    commands = {
        way: outlast(project, "--python", python, "--start", way) for way in ("auto", "cold")
    }
    timed(project, [python, *PYTEST[1:], "--co"], 0)
    ratios = race(project, commands, turns=3, status=1)
    assert project.states().count("failed") == 2
    return {"1.6 times faster than cold": ratios["cold"] >= 1.6}


if __name__ == "__main__":
    version = subprocess.run([*PYTEST[:3], "--version"], capture_output=True, text=True).stdout
    print(f"{version.strip()}, {len(os.sched_getaffinity(0))} cores", file=sys.stderr)
    conduct(storm, gaps, futile, calm, pytorch)
