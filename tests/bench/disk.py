"""What a slow run folder costs. Run by `make bench`."""

import time

from harness import Project
from scale import own_usage
from targets import conduct

FILES, TESTS = 8, 60

CHATTY = f"""
    @pytest.mark.parametrize("case", range({TESTS}))
    def test_chatty(case):
        for _ in range(40):
            sys.stdout.write(("x" * 99 + "\\n") * 1000)
            time.sleep(0.05)
"""


def measure(project, out, delay):
    """Seconds, those from the first test's start to the last one's end, and peak megabytes."""
    project.run_folder, peak = project.path / out, 0
    flags = "--out", project.run_folder, "--jobs", FILES, "--per-test-timeout", "15"
    began = time.perf_counter()
    runner = project.start_run("tests", *flags, prefix=project.troubled(delay=delay))
    while runner.poll() is None:
        peak = max(peak, own_usage(runner.pid)[0])
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    assert runner.returncode == 0
    testing = project.journal("result")[-1]["time"] - project.journal("start")[0]["time"]
    return seconds, testing, peak


def slow_disk(folder):
    """Chatty tests, with 0.2 s for each metadata call on the run folder, and with none."""
    project = Project(folder / "project")
    for number in range(FILES):
        project.write(f"tests/test_{number}.py", CHATTY)
    quick, slow = measure(project, "quick", 0), measure(project, "slow", 0.2)
    print(f"the whole run: {slow[0] / quick[0]:.2f} times {quick[0]:.0f} s")
    print(f"its tests: {slow[1] / quick[1]:.2f} times {quick[1]:.0f} s")
    print(f"the rest: {slow[0] - slow[1]:.0f} s against {quick[0] - quick[1]:.0f} s")
    print(f"the supervisor's peak: {slow[2]:.0f} MB against {quick[2]:.0f} MB")
    return {"at most 1.2 times as long": slow[0] <= 1.2 * quick[0]}


if __name__ == "__main__":
    conduct(slow_disk)
