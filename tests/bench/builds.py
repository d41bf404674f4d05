"""The search for a first bad build among 64, simulated beside git bisect. Run by `make bench`."""

import json
import os
import subprocess
from pathlib import Path

from targets import conduct

SIMULATION = Path(__file__).parent.parent / "data/simulate_builds.lua"
RATES, SEARCHES = (1, 0.5, 0.2), 4000


def simulate(rate, install_seconds):
    command = [os.environ["OUTLAST"], "script", SIMULATION, rate, SEARCHES, install_seconds]
    return json.loads(subprocess.check_output(list(map(str, command))))


def least_repeats(found):
    """With which git bisect is right as often, to within the simulation's error."""
    wanted = found["outlast"]["right"] - 0.001
    return next(n for n, git in enumerate(found["git"], 1) if git["right"] >= wanted)


def beside_git(install_seconds):
    found = {rate: simulate(rate, install_seconds) for rate in RATES}
    for_all, fewer = max(map(least_repeats, found.values())), []
    for rate, each in found.items():
        ours = each["outlast"]
        print(
            f"rate {rate:4.0%}: right {ours['right']:.1%}, {ours['installs']:.1f} installs,", end=""
        )
        print(f"{ours['trials']:6.1f} trials")
        for name, repeats in ("for all rates", for_all), ("for this rate", least_repeats(each)):
            git = each["git"][repeats - 1]
            print(
                f"    git, {repeats:2} repeats {name}: {repeats * git['installs']:6.1f} trials,",
                end="",
            )
            print(f"{git['trials']:6.1f} if it leaves a build at its first failure")
        fewer.append(ours["trials"] < for_all * each["git"][for_all - 1]["installs"])
    return {
        "right 95% of the time": all(each["outlast"]["right"] >= 0.95 for each in found.values()),
        "fewer trials than git bisect with one number of repeats": all(fewer),
    }


def quick_installs(_):
    """an install takes as long as 3 trials"""
    return beside_git(3)


def slow_installs(_):
    """an install takes as long as 100 trials"""
    return beside_git(100)


def rare_failures(_):
    """rates below those that the search expects"""
    for rate in 0.1, 0.05:
        ours = simulate(rate, 3)["outlast"]
        print(f"rate {rate:4.0%}: right {ours['right']:.1%}, {ours['trials']:6.1f} trials")
    return {}


if __name__ == "__main__":
    conduct(quick_installs, slow_installs, rare_failures)
