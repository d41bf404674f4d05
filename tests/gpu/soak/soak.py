"""A whole campaign on two mock GPUs, with the runner killed again and again. Run by `make soak`,
in a mount namespace of its own."""

import contextlib
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

import inductor
from harness import wait_until

SEED = int(os.environ.get("SEED") or random.randrange(1 << 20))
KILLS = int(os.environ.get("KILLS") or 1000)
WEDGE_SECONDS = 6 * 3600
TROUBLED = 0.6  # the share of the tests that the kills are spread over; one launch runs the rest
POLICY = """{
    gpu = "required",
    timeouts = { test = 10, stuck = 3, terminate = 0.5, kill = 2 },
    retry = { futile = retry.unless_futile() },
    -- Lua lets garbage grow to the size of its live data, which would look like a leak.
    progress_interval = 5,
    on_progress = function() collectgarbage() end,
}"""


class Onlooker:
    """Follows the journal as it grows."""

    def __init__(self, path):
        self.path, self.offset = path, 0
        self.events, self.verdicts = Counter(), Counter()
        self.open, self.stops = set(), []

    def catch_up(self):
        with contextlib.suppress(FileNotFoundError), open(self.path, "rb") as journal:
            journal.seek(self.offset)
            for line in journal:
                if line.endswith(b"\n"):
                    self.offset += len(line)
                    self._see(json.loads(line))
        return self

    def _see(self, record):
        event, node = record["event"], record.get("node")
        self.events[event] += 1
        if event == "start":
            assert node not in self.verdicts, f"{node} was started after its verdict"
            self.open.add(node)
        elif event in ("attempt", "abandon"):
            self.open.discard(node)
        elif event == "result" and record["state"] != "missed":
            self.verdicts[node] += 1
        elif event == "launch":
            self.open.clear()
        elif event == "stop":
            self.stops.append(record)


def usage(pid):
    """Of the supervisor alone: megabytes, and descriptors. None once it is ending."""
    with contextlib.suppress(OSError, IndexError):
        memory = Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]
        return int(memory) * 1024 / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


class Operator:
    """Does what a person would: resumes after each ending, and frees the wedged process."""

    def __init__(self, project, wedge, fates):
        self.project, self.wedge, self.fates = project, wedge, fates
        self.chance = random.Random(SEED)
        self.seen = Onlooker(project.run_folder / "journal.jsonl")
        self.wedging = next(node for node in fates if fates[node] == "wedges")
        self.kills = 0
        self.kills_during = Counter()  # by test
        self.command = project.run_command("test", "--resume", "--exclude", "excluded.txt")
        self.command += project.policy(POLICY)

    def launch(self):
        return self.project.start(*self.command)

    def done(self):
        if self.wedging in self.seen.catch_up().verdicts:
            self.wedge.release()
        return len(self.seen.verdicts) / len(self.fates)

    def kill_once(self):
        """A quarter of the kills come at any moment of the start, and the rest among the tests.
        The wedge is rare, so a few are aimed at it."""
        runner = self.launch()
        goal = max(self.done(), TROUBLED * (self.kills + self.chance.random()) / KILLS)
        patience = self.chance.random() * 3 if self.chance.random() < 0.25 else 600
        moment = time.monotonic() + patience
        while self.done() <= goal and time.monotonic() < moment and runner.poll() is None:
            if self.wedging in self.seen.open and self.kills_during[self.wedging] < 3:
                time.sleep(self.chance.random() * 6)
                break
            time.sleep(0.01)
        time.sleep(self.chance.random() * 0.05)
        runner.kill()
        self.deal_with(runner.wait())
        if runner.returncode < 0:
            self.kills += 1
            self.kills_during.update(self.seen.catch_up().open)

    def deal_with(self, status):
        """A process that wedged before a kill still has its GPU, so the next launch is refused."""
        if status == 3 and self.kills_during[self.wedging]:
            self.wedge.release()
            self.wedge.arm(WEDGE_SECONDS)
        else:
            assert status in (-signal.SIGKILL, 5)

    def fill_the_disk(self):
        runner, before = self.launch(), self.done()
        wait_until(lambda: self.done() > before or runner.poll() is not None, "progress", 600)
        ballast = self.project.path / "disk/ballast"
        while runner.poll() is None:
            with contextlib.suppress(OSError), open(ballast, "ab", buffering=0) as file:
                while file.write(bytes(1 << 20)):
                    pass
            time.sleep(1)
        ballast.unlink()
        self.deal_with(runner.returncode)
        return runner.returncode == 5 and self.project.stop()["rule"] == "disk-full"

    def finish(self):
        """Returns the supervisor's usage, each second of the launch that ran the most tests."""
        launches, status = [], 5
        while status != 1:
            runner, samples, before = self.launch(), [], self.done()
            while runner.poll() is None:
                samples.append((self.done(), usage(runner.pid)))
                time.sleep(1)
            during = [used for done, used in samples if used and before < done < self.done()]
            launches.append((self.done() - before, during))
            status = runner.returncode
            if status != 1:
                self.deal_with(status)
        return max(launches)


def check_stops(stops, fates):
    fitting = {"aborts": (5, inductor.ABORTING), "timeouts": (3, {"hangs", "wedges"})}
    for stop in stops:
        if stop["rule"] != "disk-full":
            count, kinds = fitting[stop["rule"]]
            assert len(stop["nodes"]) == count and {fates[node] for node in stop["nodes"]} <= kinds
    assert {"aborts", "disk-full"} <= {stop["rule"] for stop in stops}


def check_growth(share, samples):
    """The pool comes and goes, so a leak shows in the least number of descriptors."""
    third = len(samples) // 3
    memory, descriptors = zip(*samples)
    early, late = (statistics.median(part) for part in (memory[:third], memory[-third:]))
    print(
        f"one launch ran {share:.0%} of the tests; in its first and last third, the supervisor had"
    )
    print(f"  {early:.1f} and {late:.1f} MB, as medians")
    print(f"  {min(descriptors[:third])} and {min(descriptors[-third:])} descriptors, at the least")
    assert share > 0.2 and late < 1.1 * early
    assert min(descriptors[-third:]) <= min(descriptors[:third])


def test_every_verdict_is_true(project, install, wedge):
    print(f"\nSEED={SEED}")
    install("gfx90a", "gfx90a")
    wedge.release()
    wedge.arm(WEDGE_SECONDS)
    fates = inductor.write(project, wedge, SEED)
    assert len(fates) == 22_962 and sum(fate in inductor.ABORTING for fate in fates.values()) == 395
    disk = project.path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "none", disk], check=True)
    (disk / "run").mkdir()
    project.run_folder.symlink_to(disk / "run")
    operator, began, filled = Operator(project, wedge, fates), time.monotonic(), False
    try:
        while operator.kills < KILLS or not filled:
            operator.kill_once()
            filled = filled or operator.kills >= KILLS // 2 and operator.fill_the_disk()
        growth = operator.finish()
    finally:
        shutil.copytree(disk / "run", project.path / "saved")  # the disk goes with the namespace

    seen = operator.seen.catch_up()
    print(f"{operator.kills} kills, {seen.events['launch']} launches", end=", ")
    print(f"{seen.events['attempt']} attempts, {seen.events['abandon']} abandoned", end=", ")
    print(f"{(time.monotonic() - began) / 60:.0f} minutes")
    during = operator.kills_during
    print(f"{sum(count >= 3 for count in during.values())} tests met three kills or more", end=", ")
    print(f"one met {max(during.values())}, and the wedge met {during[operator.wedging]}")
    print("stops:", dict(Counter(stop["rule"] for stop in seen.stops)))
    results = project.results()
    assert project.verdicts() == {node: inductor.TRUTH[fate] for node, fate in fates.items()}
    assert set(seen.verdicts.values()) == {1}
    assert [node for node in results if results[node].get("quarantined")] == [operator.wedging]
    assert results[operator.wedging]["signature"] == "wedge"
    check_stops(seen.stops, fates)
    check_growth(*growth)
