"""What the supervisor spends on each test, by the number of GPUs. Run by `make bench`."""

import os

from harness import Project
from rig import Rig
from scale import own_usage
from targets import conduct

FILES, TESTS = 70, 328


def cpu_seconds(folder, gpus):
    folder.mkdir()
    project = Project(folder)
    Rig(folder / "machine").install(*["gfx90a"] * gpus)
    del project.env["ROCR_VISIBLE_DEVICES"]
    project.env.update(MOCK_GPU=str(folder / "machine"), LD_PRELOAD=os.environ["MOCK_DRIVER"])
    for number in range(FILES):
        source = f"@pytest.mark.parametrize('case', range({TESTS}))\ndef test_0(case): pass"
        project.write(f"test/test_{number}.py", source)
    policy = project.policy("{ health = { waive = { library = 'no test uses HIP' } } }")
    runner = project.start_run("test", *policy)
    os.waitid(os.P_PID, runner.pid, os.WEXITED | os.WNOWAIT)
    seconds = own_usage(runner.pid)[1]
    assert runner.wait() == 0 and project.status()["totals"]["passed"] == FILES * TESTS
    return seconds


def gpus(folder):
    """22,960 empty tests in 70 files, on 0, 8 and 64 mock GPUs"""
    seconds = {count: cpu_seconds(folder / str(count), count) for count in (0, 8, 64)}
    for count, spent in seconds.items():
        print(f"{count} GPUs: {spent:.1f} s of CPU, {spent / seconds[0]:.2f} times that with none")
    return {"at most twice that with none": max(seconds.values()) <= 2 * seconds[0]}


if __name__ == "__main__":
    conduct(gpus)
