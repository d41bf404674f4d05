"""Health, as far as it shows on a machine with no AMD GPU. tests/gpu has the rest."""

import json
import os
import subprocess

import pytest

pytestmark = pytest.mark.both_ways

NO_GPU = pytest.mark.skipif(os.path.exists("/sys/class/kfd"), reason="this machine has an AMD GPU")
CHECK = "{ health = { checks = { mine = { 'sh', '-c', 'echo $$ >> checked.notes; ! ls sick' } } } }"


@NO_GPU
def test_with_no_gpu_the_probe_says_so_and_a_run_says_it_once(project):
    verdict = json.loads(project.outlast("probe", "--json", expect=3).stdout)
    assert (verdict["healthy"], verdict["stage"]) == (False, "device")
    assert "/nope" in project.outlast("probe", "--python", "/nope", expect=2).stderr
    project.write_cases("test_a.py", "pass")
    for flags in ["--gpus", "0"], ["--num-gpus", "1"]:
        assert "/dev/kfd" in project.run("test_a.py", *flags, expect=3).stderr
    said = project.run("test_a.py").stderr
    assert [line for line in said.splitlines() if "GPU" in line] == [
        "outlast: this machine has no AMD GPU: running on the CPU"
    ]


def test_a_policys_checks_run_without_a_gpu(project):
    project.write_cases("test_a.py", "os.abort()", "open('sick', 'w'); time.sleep(60)", "pass")
    project.release("sick")
    arguments = "test_a.py", "--per-test-timeout", "1", *project.policy(CHECK)
    assert (
        "failed at stage 'checks.mine': it exited with status 1: sick"
        in project.run(*arguments, expect=3).stderr
    )
    (project.path / "sick").unlink()

    project.run_once(*arguments, expect=5)
    assert project.states() == ["failed", "timedout", "pending"]
    assert (project.stop()["rule"], len(project.notes("checked"))) == ("health", 3)
    assert project.report()["quarantined"] == []
    project.resume(expect=3)
    (project.path / "sick").unlink()
    project.resume(expect=1)


@pytest.mark.parametrize(
    "health, words",
    [
        ("checks = { a = 'true' }", "health.checks.a must be a command"),
        ("checks = { a = function() return 'true' end }", "must return a command"),
        (
            "checks = { a = function(gpu) return { gpu.pci } end }",
            "health.checks.a is broken: policy.lua:1",
        ),
        ("checks = { a = function() return { 'a', nil, 'b' } end }", "must return a command"),
        ("waive = { compiler = 'new' }", "did you mean 'compile'?"),
    ],
)
def test_a_mistake_in_health_is_found_before_anything_runs(project, health, words):
    policy = project.policy(f"{{ health = {{ {health} }} }}")
    assert words in project.outlast("policy", "check", *policy, expect=2).stderr


TORCH = """
    class cuda:
        initialised, error = False, None
        @classmethod
        def is_initialized(cls): return cls.initialised
        @classmethod
        def synchronize(cls):
            assert cls.initialised
            if cls.error: raise RuntimeError("HIP error: an illegal memory access was encountered")
"""


@pytest.mark.agent
def test_a_sticky_error_is_charged_to_the_test_that_left_it(project):
    project.write("torch.py", TORCH)
    project.write(
        "test_a.py",
        """
        from torch import cuda
        def poison(): cuda.initialised = cuda.error = True
        @pytest.fixture
        def late(): yield; poison()
        def test_only_pretends_to_use_it(monkeypatch):
            monkeypatch.setattr(cuda, "is_initialized", lambda: True)
        def test_passes_but_poisons(): poison()
        def test_fails_and_poisons(): poison(); assert 0
        @pytest.mark.xfail
        def test_was_expected_to_fail(): poison(); assert 0
        def test_poisons_in_teardown(late): pass
        def test_next(): assert not cuda.error
        """,
    )
    project.run_once("test_a.py", *project.policy("{ restart = function() end }"), expect=1)
    assert project.states() == ["passed", "failed", "failed", "failed", "error", "passed"]
    signatures = [result.get("signature") for result in project.results().values()]
    assert signatures == [None, *["memory-fault"] * 4, None]


def test_a_line_of_the_real_kernel_log_can_match_a_signature(project):
    """The kernel logs the segfault of a process that has no handler for it."""
    crash = """os.system("./crasher -c 'import ctypes; ctypes.string_at(0)'")"""
    project.write_cases("test_a.py", f"os.symlink(sys.executable, 'crasher'); {crash}; assert 0")
    policy = project.policy(r"{ signatures = { logged = [[crasher\[\d+\]: segfault at]] } }")
    project.run_once("test_a.py", *policy, expect=1)
    log = subprocess.run(["dmesg"], capture_output=True, text=True).stdout.splitlines()
    if project.report()["kernel_log"] != "readable" or "crasher[" not in "".join(log[-20:]):
        pytest.skip("the kernel log is unreadable, or leaves segfaults out")
    assert project.results()["test_a.py::test_0"]["signature"] == "logged"


def test_a_run_folder_that_would_vanish_with_its_container_gets_a_warning(project):
    """A bind mount stands for a volume, and a tmpfs for what is none."""
    project.write_cases("test_a.py", "pass")
    (project.path / "place").mkdir()

    def warns(mount):
        inside = project.mounting(f"{mount} place")
        done = project.run("test_a.py", "--out", "place/run", "--collect-only", prefix=inside)
        return "will vanish with this container" in done.stderr

    project.env["container"] = "podman"
    assert warns("-t tmpfs none") and not warns("--bind place")
