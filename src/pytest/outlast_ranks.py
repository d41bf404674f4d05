"""Files whose main block starts several processes (ranks), each of which runs all of the tests.

Such a file is run once for each test. Each rank then runs only that test, as a worker would, and
writes its messages to a file. A sitecustomize module loads this code in the ranks, however they are
started.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NoReturn

from outlast_channel import Channel
from outlast_processes import ChildProcesses
from outlast_runner import Runner
from outlast_script import MainModule, RunnerInterceptor
from outlast_verdict import Verdict

AGENT = Path(__file__).parent

# After one rank has failed, the other ranks may wait for it forever.
GRACE_SECONDS, POLL_SECONDS = 10, 0.02

VERDICT_FIELDS = "state", "message", "reason", "skipped_parts"  # copied from a rank's message

STARTUP = """
def _intercept_runner():
    import sys
    sys.path.append({agent!r})
    try:
        import outlast_ranks
    except ImportError:  # some other Python
        return
    finally:
        sys.path.remove({agent!r})
    outlast_ranks.intercept_runner({folder!r})
_intercept_runner()
"""


class RankChannel(Channel):
    """Supplies one command, and appends every message to a file."""

    def __init__(self, log: Path, node: str) -> None:
        self._pid = os.getpid()
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND)
        self._node, self._commands = node, list[dict[str, int]]()
        self._who = {"pid": self._pid, "rank": os.environ.get("RANK", "")}
        self.has_failed = False

    def set_phase(self, phase: str, inherited: bool = False) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def send(self, event: str, **fields: Any) -> None:
        nodes = fields.pop("nodes", [])
        self._commands += [{"run": nodes.index(self._node)}] if self._node in nodes else []
        self.has_failed |= fields.get("state") in ("failed", "error")
        fields.pop("marked", None)
        if not self.in_forked_child():
            os.write(
                self._log, (json.dumps({"event": event, **self._who, **fields}) + "\n").encode()
            )

    def receive(self) -> dict[str, int] | None:
        return self._commands.pop() if self._commands else None


def _run_as_rank(folder: Path, job: dict[str, Any]) -> NoReturn:
    _remove_from_path(folder)
    channel = RankChannel(folder / "log", job["node"])
    channel.send("began")
    if job["node"]:
        runner = Runner(channel, job["request"])
        runner.plugins.append(MainModule(job["request"]["path"]))
        runner.run(job["arguments"])
    sys.exit(int(channel.has_failed))


def intercept_runner(name: str) -> None:
    """Runs in each Python process that the main block starts."""
    with contextlib.suppress(FileNotFoundError):
        job = json.loads(Path(name, "order").read_bytes())
        if job["node"]:  # only a rank's parent can see how it dies
            channel = RankChannel(Path(name, "log"), "")
            ChildProcesses(lambda text: channel.send("note", text=text)).install()
        RunnerInterceptor(job["request"]["path"], functools.partial(_run_as_rank, Path(name), job))


def _add_to_path(folder: Path) -> None:
    rest = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = f"{folder}:{rest}" if rest else str(folder)


def _remove_from_path(folder: Path) -> None:
    rest = [part for part in os.environ.pop("PYTHONPATH", "").split(":") if part != str(folder)]
    if any(rest):
        os.environ["PYTHONPATH"] = ":".join(rest)


class Ranks:
    def __init__(
        self, request: dict[str, Any], arguments: list[str], children: ChildProcesses
    ) -> None:
        self._children = children
        self._request: dict[str, Any] = {**request, "ids": {**request["ids"], "strict": True}}
        self._arguments = arguments
        self._variables = dict(os.environ)  # before the file has changed them
        self._folder = Path()

    def _prepare(self, node: str) -> None:
        self._folder = folder = Path(tempfile.mkdtemp(prefix="outlast-ranks-"))
        job = {"node": node, "request": self._request, "arguments": self._arguments}
        (folder / "order").write_text(json.dumps(job))
        (folder / "log").touch()
        startup = STARTUP.format(agent=str(AGENT), folder=str(folder))
        run_next = (AGENT / "outlast_next_sitecustomize.py").read_text()
        (folder / "sitecustomize.py").write_text(startup + run_next)

    def _read(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self._folder / "log").read_bytes().split(b"\n")[:-1]]

    def begin_detection(self) -> None:
        """Until detection ends, a rank that reaches its runner only records that, and exits."""
        self._prepare("")
        _add_to_path(self._folder)

    def record_forked_rank(self) -> None:
        RankChannel(self._folder / "log", "").send("began")

    def kill_peers(self) -> bool:
        """This process has reached its runner. It may be a rank that started the other ranks. Kills
        the children that could be ranks, and returns whether there were any."""
        multiprocessing: Any = sys.modules.get("multiprocessing")
        started = multiprocessing.active_children() if multiprocessing else []
        peers, name = {child.pid for child in started}, os.path.basename(self._request["path"])
        for listing in Path("/proc/self/task").glob("*/children"):
            with contextlib.suppress(OSError):  # the process has already exited
                for pid in map(int, listing.read_text().split()):
                    if os.fsencode(name) in Path(f"/proc/{pid}/cmdline").read_bytes():
                        peers.add(pid)
        for pid in peers:
            os.kill(pid, signal.SIGKILL)
        return bool(peers)

    def end_detection(self) -> bool:
        """Returns whether any rank was detected."""
        _remove_from_path(self._folder)
        has_any = bool(self._read())
        shutil.rmtree(self._folder)
        return has_any

    def run(self, node: str, verdict: Verdict) -> None:
        self._prepare(node)
        path = ":".join(filter(None, [str(self._folder), self._variables.get("PYTHONPATH")]))
        script = self._request["script"]
        command = [sys.executable, "-u", self._request["path"], *(script.get("arguments") or [])]
        variables = {**self._variables, "PYTHONPATH": path}
        try:
            process = subprocess.Popen(command, env=variables, cwd=script.get("directory"))
            status = self._relay_failures(process, verdict)
            messages = self._read()
            self._set_verdict(messages, status, verdict)
            if verdict.failures:
                self._note_deaths(messages)
        finally:
            shutil.rmtree(self._folder)

    def _relay_failures(self, process: subprocess.Popen[bytes], verdict: Verdict) -> int | None:
        """Returns the exit status, or None if the grace period after a failure ended first."""
        relayed, deadline = 0, float("inf")
        while True:
            status, messages = process.poll(), self._read()
            for message in messages[relayed:]:
                is_failure = message.get("state") in ("failed", "error")
                if is_failure and message.pop("event") != "finished":
                    pid, _ = message.pop("pid"), message.pop("rank")
                    if not verdict.failures:
                        self._children.note(f"process {pid} raised the exception")
                    verdict.fail(message)
                    deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            relayed = len(messages)
            if status is not None or time.monotonic() > deadline:
                return status
            time.sleep(POLL_SECONDS)

    def _note_deaths(self, messages: list[dict[str, Any]]) -> None:
        began = {each["pid"]: each["rank"] for each in messages if each["event"] == "began"}
        for position, (pid, rank) in enumerate(sorted(began.items())):
            self._children.add_rank(pid, int(rank) if rank.isdigit() else position)
        for each in messages:
            if each["event"] == "note" and " died of " in each["text"]:
                self._children.note(each["text"].strip())

    @staticmethod
    def _set_verdict(messages: list[dict[str, Any]], status: int | None, verdict: Verdict) -> None:
        began = sum(message["event"] == "began" for message in messages)
        ends = {each["state"]: each for each in messages if each["event"] == "finished"}
        finished = sum(message["event"] == "finished" for message in messages)
        state = next((s for s in ("failed", "error", "missed", "passed", *ends) if s in ends), "")
        if verdict.failures:
            return
        if state in ("failed", "error"):
            verdict.fail({"state": state, "message": ends[state]["message"]})
        elif status != 0 or finished < max(began, 1):
            message = (
                f"{finished} of {began} ranks finished the test, and the file exited with {status}"
            )
            verdict.fail({"state": "failed", "message": message})
        else:
            fields = ends[state].items()
            verdict.fields = {k: v for k, v in fields if k in VERDICT_FIELDS}
