"""What the supervisor itself needs for a very large run. Run by `make bench`."""

import os
import statistics
import time
from pathlib import Path

from harness import Project
from targets import conduct

TESTS = 100_000


def own_usage(pid):
    """Peak megabytes and seconds of CPU, of all its threads and none of its children."""
    status = Path(f"/proc/{pid}/status").read_text()
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 if "VmHWM" in status else 0
    return peak, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def time_status(project):
    began = time.perf_counter()
    project.status()
    return time.perf_counter() - began


def watch(project):
    """Runs the suite. Returns the supervisor's peak, its share of a core, and status's times."""
    began, peak, answers = time.perf_counter(), 0, []
    runner = project.start_run(".")
    while not os.waitid(os.P_PID, runner.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, own_usage(runner.pid)[0])
        time.sleep(0.02)
        if time.perf_counter() - began > 5 * (len(answers) + 1):
            answers.append(time_status(project))
    share = own_usage(runner.pid)[1] / (time.perf_counter() - began)
    assert runner.wait() == 0
    return peak, share, answers + [time_status(project)]


def measure(folder, files):
    project = Project(folder)
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    for number in range(files):
        project.write(
            f"test/inductor/test_torchinductor_{number}.py",
            f"""
            class TestInductorOpInfoCUDA:
                @pytest.mark.parametrize("case", range({TESTS // files}))
                def test_comprehensive_cuda_float16(self, case): pass
            """,
        )
    peak, share, answers = watch(project)
    assert project.status()["totals"]["passed"] == TESTS

    ends = [record["time"] for record in project.journal("result")]
    steps = [later - earlier for earlier, later in zip(ends, ends[1:])]
    tenths = [statistics.median(steps[n : n + TESTS // 10]) for n in range(0, TESTS, TESTS // 10)]
    drift = statistics.median(tenths[-3:]) / statistics.median(tenths[:3])
    print(f"supervisor: {peak:.0f} MB, {share:.1%} of a core")
    print("microseconds a test, by tenths:", *(f"{1e6 * step:.0f}" for step in tenths))
    print(f"the last three tenths take {drift:.2f} times the first three")
    late = statistics.median(answers[-5:])
    print(f"status: {late:.3f} s near the end; the slowest of {len(answers)}, {max(answers):.3f} s")
    return {
        "under 100 MB": peak < 100,
        "under 10% of a core": share < 0.1,
        "time per test is flat, within this machine's noise of a quarter": drift < 1.25,
        "status within 0.3 s, as the median of the last five": late < 0.3,
    }


def one_file(folder):
    """100,000 empty tests in one file"""
    return measure(folder, 1)


def many_files(folder):
    """100,000 empty tests in 20 files"""
    return measure(folder, 20)


if __name__ == "__main__":
    conduct(one_file, many_files)
