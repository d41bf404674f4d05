"""Drives the built binary as a user would, on suites that the tests write."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
OUTLAST = os.environ.get("OUTLAST", str(REPOSITORY / "build" / "outlast"))
TROUBLE = os.environ.get("TROUBLE", str(REPOSITORY / "build" / "trouble.so"))
PROGRAMS = Path(os.environ.get("PROGRAMS", REPOSITORY / "build" / "programs"))
PYTHON = os.environ.get("TESTED_PYTHON", sys.executable)
SANITIZED = "ASAN_OPTIONS" in os.environ

# Put in front of each Python file that a test writes.
PRELUDE = '''\
import os, signal, sys, time, pathlib, pytest
HOME = pathlib.Path({home!r})

def note(name):
    """Notes that this process got here. Returns how often any has, counting this time."""
    with open(HOME / (name + ".notes"), "a") as notes:
        notes.write(f"{{os.getpid()}}\\n")
    return len((HOME / (name + ".notes")).read_text().split())

def wait_for(name):
    """A file of notes is there before the pid is in it."""
    path = HOME / name
    while not path.exists() or path.suffix == ".notes" and not path.read_text():
        time.sleep(0.01)
'''

OF_CAUSES = {"cause_id", "cause", "kernel", "rank", "signal", "exit_status"}

RULES = 'local stop, retry = require "outlast.stop", require "outlast.retry"; '


def extra(*values):
    """A test's parameters that CI leaves out."""
    return pytest.param(*values, marks=[pytest.mark.extra, pytest.mark.slow])


def wait_until(condition, what, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)


def as_released(value, released):
    """Without the fields of causes, which the release that wrote a sample did not have."""
    if isinstance(value, list) and len(value) == len(released):
        return list(map(as_released, value, released))
    if not isinstance(value, dict):
        return value
    kept = {key: each for key, each in value.items() if key in released or key not in OF_CAUSES}
    return {k: as_released(v, released[k]) if k in released else v for k, v in kept.items()}


def assert_opens_whole(expected, results, report):
    """`expected` is what the release that wrote the sample printed."""
    assert as_released(list(results.values()), expected["results"]) == expected["results"]
    assert all("cause_id" in result for result in report["failures"])
    for field, released in expected["report"].items():
        if field == "causes":  # they are now found from the output, and say more
            examples = [sorted(cause["examples"] for cause in c) for c in (report[field], released)]
            assert examples[0] == examples[1]
        else:
            assert as_released(report[field], released) == released, field


class Project:
    def __init__(self, path, way="auto"):
        self.path = path
        self.way = way  # of starting
        self.run_folder = path / "run"
        self._mark = uuid.uuid4().hex
        self.wrapper = []  # for every command
        self._started = []
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTEST_", "PYTHON", "OUTLAST_"))
            and "VISIBLE_DEVICES" not in name
        }
        self.env.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", OUTLAST_TEST_MARK=self._mark)
        # Keeps this machine's own GPUs and policies out of it.
        self.env.update(ROCR_VISIBLE_DEVICES="", XDG_CONFIG_HOME=str(path / "config"))
        self.cache = path.parent / "cache" / path.name / "outlast"
        self.env.update(XDG_CACHE_HOME=str(self.cache.parent))
        # Else a worker that uses tmp_path may spend its exit deleting what earlier pytests left.
        self.env.update(PYTEST_DEBUG_TEMPROOT=str(path.parent))
        self.prelude = PRELUDE.format(home=str(path))

    def share_agent(self):
        """With the other projects. Compiling it afresh would take a quarter of a small run."""
        shared = self.path.parent / "agent"
        shared.mkdir(exist_ok=True)
        self.cache.mkdir(parents=True)
        (self.cache / "python").symlink_to(shared)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        prelude = self.prelude if name.endswith(".py") else ""
        path.write_text(prelude + textwrap.dedent(text))
        return path

    def program(self, built, name=None):
        """Copies a program that make built from tests/data."""
        if not (PROGRAMS / built).exists() and built == "catch3_test":
            pytest.skip("Catch2 3 comes with `make version-deps`")
        (self.path / (name or built)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROGRAMS / built, self.path / (name or built))
        return name or built

    def write_results(self, name, *results):
        """JSON Lines. Each result is a node, a state, a time and perhaps a dict of other fields."""
        lines = [
            json.dumps(dict(*fields, event="result", node=node, state=state, time=time)) + "\n"
            for node, state, time, *fields in results
        ]
        (self.path / name).write_text("".join(lines))
        return name

    def write_cases(self, name, *bodies):
        """A file of test_0, test_1 and so on, each with a one-line body."""
        self.write(name, "".join(f"def test_{n}(): {body}\n" for n, body in enumerate(bodies)))

    def policy(self, table, name="policy.lua"):
        """Writes a policy, and returns the flags that apply it."""
        self.write(name, RULES + "return " + table)
        return "--policy", name

    def outlast(self, *arguments, expect=0, prefix=(), **options):
        options.setdefault("cwd", self.path)
        options.setdefault("timeout", 240)
        done = subprocess.run(
            [*self.wrapper, *prefix, OUTLAST, *map(str, arguments)],
            env=self.env,
            capture_output=True,
            text=True,
            **options,
        )
        assert expect in (None, done.returncode), done.stderr
        return done

    def mounting(self, mount, then='exec "$@"'):
        """A prefix that mounts in a namespace of its own, and then runs a script on the command."""
        unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if subprocess.run([*unshare, f"mount {mount}"], cwd=self.path).returncode != 0:
            pytest.skip("this machine allows no mounts in a user namespace")
        return [*unshare, f"mount {mount} && {then}", "-"]

    def troubled(self, **settings):
        """A prefix that preloads data/trouble.c, whose TROUBLE_DELAY is `delay`, and so on."""
        settings.setdefault("disk", self.run_folder)
        variables = (f"TROUBLE_{name.upper()}={value}" for name, value in settings.items())
        return ["env", f"LD_PRELOAD={TROUBLE}", *variables]

    def fail_each_write(
        self, command, clean_up, check, expect=0, disk=None, is_long=False, **options
    ):
        """Runs the command once for each call by which it writes, with that call failing. Unless it
        says so and exits with 2 or more, check() must find all that a clean run gives. If it
        `is_long`, WRITE_STEP=N tries only every Nth call."""
        fired, failures = self.path.parent / f"{self.path.name}.fired", 0
        for number in itertools.count(1, int(os.environ.get("WRITE_STEP", 1)) if is_long else 1):
            clean_up()
            prefix = self.troubled(disk=disk or self.path, fail=f"{number} {fired}")
            done = self.outlast(*command, prefix=prefix, expect=None, **options)
            if done.returncode == expect:
                check()
            else:
                assert done.returncode in (2, 5), f"write {number}: {done.stderr}"
                assert "No space left on device" in done.stderr, f"write {number}: {done.stderr}"
                failures += 1
                yield done
            if not fired.exists():
                break
            fired.rmdir()
        assert failures > 0

    def git_in(self, folder):
        """A function that runs git there. Neither it nor outlast sees this machine's settings."""
        self.env.update(GIT_CONFIG_GLOBAL="/dev/null", GIT_CONFIG_NOSYSTEM="1")
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        options = dict(cwd=folder, env=self.env, text=True)
        return lambda *arguments: subprocess.check_output([*git, *arguments], **options)

    def run_command(self, *arguments):
        way = [] if self.way == "auto" else ["--start", self.way]
        return ["run", "--out", "run", "--python", PYTHON, *way, *arguments]

    def run(self, *arguments, **options):
        return self.outlast(*self.run_command(*arguments), **options)

    def run_once(self, *arguments, **options):
        """With no retries."""
        return self.run("--retry-attempts", "0", *arguments, **options)

    def resume(self, *arguments, **options):
        return self.outlast("resume", "run", *arguments, **options)

    def start(self, *arguments, prefix=(), **options):
        """Starts outlast in the background. Its messages go to stderr.log."""
        with open(self.path / "stderr.log", "a") as log:
            options.setdefault("stderr", log)
            options.setdefault("stdout", log)
            command = [*self.wrapper, *prefix, OUTLAST, *map(str, arguments)]
            self._started.append(subprocess.Popen(command, cwd=self.path, env=self.env, **options))
        return self._started[-1]

    def start_run(self, *arguments, **options):
        return self.start(*self.run_command(*arguments), **options)

    def experiment_command(self, *arguments):
        return ["experiment", *self.run_command(*arguments)[1:]]

    def experiment(self, *arguments, **options):
        return self.outlast(*self.experiment_command(*arguments), **options)

    def findings(self, name="experiment"):
        return json.loads((self.run_folder / f"{name}.json").read_text())

    def script(self, text, *arguments, **options):
        """Runs Lua that has `outlast`, and the interpreter as `python`."""
        self.write_script(text)
        return self.outlast("script", "script.lua", *arguments, **options)

    def write_script(self, text):
        self.write("script.lua", f'local outlast, python = require "outlast", "{PYTHON}"; {text}')

    def kill(self, runner):
        runner.kill()
        runner.wait()
        self.await_no_processes()

    def reboot(self, **host):
        """Makes the launches so far look as if they were in an earlier boot."""
        records = self.journal()
        for record in records:
            record.get("host", {}).update(boot="an earlier boot", **host)
        self.rewrite_journal(records)

    def results(self, *sources):
        listed = self.outlast("list", *(sources or ["run"]), "--format", "jsonl")
        lines = listed.stdout.split("\n")[:-1]
        return {result["node"]: result for result in map(json.loads, lines)}

    def verdicts(self, *sources):
        """By node: the state or, for a missed test, the reason."""
        return {node: r.get("reason", r["state"]) for node, r in self.results(*sources).items()}

    def states(self):
        return list(self.verdicts().values())

    def journal(self, event=None):
        lines = (self.run_folder / "journal.jsonl").read_text().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if event in (None, record["event"])]

    def output_of(self, attempt):
        saved = (self.run_folder / attempt["output"]).read_bytes()
        return saved[attempt.get("offset", 0) :][: attempt.get("bytes")].decode()

    def rewrite_journal(self, records):
        lines = "".join(json.dumps(record) + "\n" for record in records)
        (self.run_folder / "journal.jsonl").write_text(lines)

    def stop(self):
        return json.loads((self.run_folder / "stop.json").read_text())

    def show(self, node):
        return self.outlast("show", "run", "--node", node).stdout

    def report(self, *sources):
        return json.loads(self.outlast("report", *(sources or ["run"]), "--format", "json").stdout)

    def status(self):
        return json.loads(self.outlast("status", "run", "--json").stdout)

    def notes(self, name):
        """The pids of the processes that called note(name), in order."""
        path = self.path / f"{name}.notes"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def await_note(self, name, count=1):
        wait_until(lambda: len(self.notes(name)) >= count, f"note {count} of {name}")

    def release(self, name):
        """Ends a wait_for(name)."""
        (self.path / name).touch()

    def processes(self):
        """Every live process that descends from this project's commands, however it got away."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark.encode() in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def probes(self):
        """Those of them that are probes of a GPU."""
        found = []
        for pid in self.processes():
            with contextlib.suppress(OSError):
                found += [pid] * (Path(f"/proc/{pid}/comm").read_text() == "outlast-probe\n")
        return found

    def await_no_processes(self):
        wait_until(lambda: not self.processes(), "the workers to die")

    def end_processes(self):
        """Kills what is left, and returns it."""
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.processes(), "processes to end", seconds=3)
        left = self.processes()
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in self._started:
            process.wait()
        return left
