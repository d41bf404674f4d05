"""When the GPU is checked, and what a run makes of the answer."""

import errno
import json
import re
import signal
import subprocess

import pytest
from harness import PYTHON, wait_until

pytestmark = pytest.mark.both_ways

COUNTED = "{ health = { checks = { mine = { 'sh', '-c', 'echo $$ >> checked.notes' } } } }"


def occasions(project):
    """Less the probes that always follow collection and the last test."""
    checks = [record["occasion"] for record in project.journal("health")]
    return [occasion for occasion in checks if occasion not in ("collection", "end")]


def test_a_calm_run_is_checked_only_between_its_steps_and_says_what_it_runs_on(project, install):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "compute.launch()", "pass")
    said = project.run("test_a.py", *project.policy(COUNTED)).stderr
    assert "using 1 gfx90a GPU (0) with HIP 5.2.21153, under policy gfx90a" in said
    assert [r["occasion"] for r in project.journal("health")] == ["start", "collection", "end"]
    assert len(project.notes("checked")) == 1
    assert [result["gpu"] for result in project.results().values()] == ["0", "0"]
    assert project.report()["gpus"][0]["pci"] == rig.pci(0)


def test_a_sick_gpu_runs_nothing_and_leaves_no_folder(project, install):
    install("gfx90a", "gfx90a").behave(0, "fault")
    project.write("test_a.py", "note('imported')\ndef test_0(): assert not compute.visible()")
    said = project.run("test_a.py", expect=3).stderr
    assert "GPU 0 failed at stage 'vector-add'" in said and "| Memory access fault" in said
    assert "--gpus 1" in said
    assert not project.run_folder.exists() and not project.notes("imported")
    project.run("test_a.py", "--no-gpu")


def test_a_busy_gpu_is_refused_unless_it_may_be_shared(project, install, brief):
    rig = install("gfx90a")
    for pid, used in (4000001, 3 << 30), (4000002, 0):
        (rig.kfd / f"proc/{pid}").mkdir()
        (rig.kfd / f"proc/{pid}/vram_{rig.gpu_id(0)}").write_text(f"{used}\n")
    project.write_cases("test_a.py", "pass")
    said = project.run("test_a.py", *brief, expect=3).stderr
    assert "pid 4000001 with 3072 MiB" in said and "4000002" not in said
    project.run("test_a.py", *brief, "--share-gpus")


def test_in_a_container_our_own_workers_are_no_strangers(project, install):
    container = ["unshare", "-rpf", "--mount-proc"]
    if subprocess.run([*container, "true"]).returncode != 0:
        pytest.skip("this machine allows no PID namespace")
    install("gfx90a")
    project.write_cases("test_a.py", "compute.launch(); note('holding'); wait_for('retried.notes')")
    project.write_cases(
        "test_b.py",
        "wait_for('holding.notes'); note('tried') > 1 or os.abort(); note('retried');"
        "assert all(int(entry.name) > 1000000 for entry in (rig.kfd / 'proc').iterdir())",
    )
    project.run("test_a.py", "test_b.py", "--jobs", "2", prefix=container)
    assert occasions(project) == ["start", "crash"]


@pytest.mark.parametrize(
    "body, occasion, checks",
    [
        ("assert 0", None, 0),
        ("os.abort()", "crash", 0),
        ("os._exit(0)", "crash", 0),
        ("compute.launch('hang')", "timeout", 1),
        ("compute.launch('fault')", "fault", 1),
        ("raise RuntimeError('HIP error: unspecified launch failure')", "fault", 1),
    ],
)
def test_the_check_fits_the_failure(project, install, body, occasion, checks):
    install("gfx90a")
    project.write_cases("test_a.py", body, "pass")
    limit = "10" if occasion == "timeout" else "100"
    project.run_once("test_a.py", "--per-test-timeout", limit, *project.policy(COUNTED), expect=1)
    assert occasions(project)[1:] == [occasion] * bool(occasion)
    assert len(project.notes("checked")) == 1 + checks
    assert project.states() == ["timedout" if occasion == "timeout" else "failed", "passed"]
    order = [r["event"] for r in project.journal() if r["event"] in ("start", "health")]
    assert order[-2:] == ["start", "health"] and project.journal("incident") == []


def test_a_stop_and_its_resume_are_both_checked(project, install):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "assert 0", "pass")
    project.run_once("test_a.py", "--stop-on-failure", *project.policy(COUNTED), expect=5)
    assert occasions(project) == ["start", "stop"] and project.stop()["healthy"] is True
    assert "After the stop, GPU 0 was healthy" in project.outlast("report", "run").stdout

    rig.behave(0, "wrong reduction")
    assert "failed at stage 'reduction'" in project.resume(expect=3).stderr
    assert project.status()["state"] == "unfinished"
    rig.behave(0, "")
    project.resume(expect=1)
    assert project.states() == ["failed", "passed"] and project.journal("incident") == []
    assert len(project.notes("checked")) == 3


def test_a_run_whose_gpu_has_gone_does_not_resume_on_the_cpu(project, install, brief):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", "--collect-only", *brief)
    rig.unload_driver()
    project.resume(expect=3)
    project.resume(expect=3)
    assert "architecture: gfx90a -> (none)" in project.resume("--no-gpu").stderr


def test_a_fault_after_the_launch_is_charged_to_the_test_that_launched(project, install):
    install("gfx90a")
    project.write_cases("test_a.py", "compute.launch('fault', wait=False)", "time.sleep(1)")
    project.run_once("test_a.py", expect=1)
    assert project.states() == ["failed", "passed"]
    assert project.results()["test_a.py::test_0"]["signature"] == "memory-fault"


def test_no_device_is_initialised_to_look_for_an_error(project, install, brief):
    install("gfx90a", "gfx90a")
    queues = "sorted(p.read_text() for p in rig.kfd.glob(f'proc/{os.getpid()}/queues/*/gpuid'))"
    project.write_cases(
        "test_a.py",
        "compute.hip()",
        "assert 'kfd' not in os.popen(f'ls -l /proc/{os.getpid()}/fd').read()",
        "compute.call('hipSetDevice', 1); compute.launch()",
        f"assert set({queues}) == {{'41001\\n'}}",
    )
    project.run_once("test_a.py", *brief, *project.policy("{ multi_gpu = { ['test_a.py'] = 2 } }"))


def test_a_test_may_hide_the_gpu_from_itself(project, install, brief):
    install("gfx90a")
    hide = "os.environ['ROCR_VISIBLE_DEVICES'] = ''; assert not compute.visible()"
    project.write_cases("test_a.py", hide)
    project.run_once("test_a.py", *brief)


def test_a_gpu_that_went_bad_in_silence_is_found_at_the_end(project, install):
    install("gfx90a")
    project.write_cases("test_a.py", "rig.behave(0, 'wrong atomics')")
    assert "GPU 0 failed at stage 'atomics'" in project.run_once("test_a.py", expect=1).stderr
    assert project.status()["state"] == "finished"


def test_a_test_left_open_on_a_gpu_that_has_vanished_is_quarantined(project, install, brief):
    rig = install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", "note('in') > 1 or time.sleep(600)")
    runner = project.start_run("test_a.py", *brief)
    project.await_note("in")
    runner.kill()
    runner.wait()
    rig.vanish(0)
    assert f"no longer using the GPU at {rig.pci(0)}" in project.resume(expect=1).stderr
    assert project.states() == ["host-lost"]
    assert f"lists a GPU at {rig.pci(0)}" in project.outlast("probe", *brief).stdout


def test_kernel_lines_join_the_attempt_during_which_they_came(project, install, brief):
    rig = install("gfx90a", "gfx90a")
    fault = "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32770)"
    rig.log("long ago: " + fault, gpu=0)
    project.write_cases(
        "test_a.py",
        f"rig.log({fault!r}, gpu=0); assert 0",
        f"rig.log({fault!r}, gpu=1); rig.log('eth0: link up', level=6); assert 0",
        "rig.log('Out of memory: Killed process 5')",
    )
    project.run_once("test_a.py", "--gpus", "0", *brief, expect=1)
    assert [r.get("signature") for r in project.results().values()] == ["memory-fault", None, None]
    shown = [project.show(f"test_a.py::test_{n}") for n in range(3)]
    assert f"[   12.345678] amdgpu {rig.pci(0)}: amdgpu: {fault}" in shown[0]
    assert "long ago" not in shown[0] and "SUBSYSTEM" not in shown[0]
    assert "kernel log" not in shown[1] and "Out of memory" in shown[2]
    rule = project.policy("{ stop = { f = stop.on { signature = 'memory-fault' } } }")
    assert "Would have stopped" in project.outlast("policy", "replay", "run", *rule).stdout


def test_a_kernel_line_calls_for_the_checks_although_its_test_passed(project, install, brief):
    install("gfx90a")
    project.write_cases(
        "test_a.py",
        "rig.log('MES failed to respond to msg=REMOVE_QUEUE', gpu=0)",
        "assert len((HOME / 'checked.notes').read_text().split()) == 2",
    )
    project.run("test_a.py", *brief, *project.policy(COUNTED))
    assert occasions(project) == ["start", "kernel-log"]


def test_a_kernel_that_never_stops_complaining_does_not_stop_the_tests(project, install, brief):
    """Each test has a process of its own, so that at times there is none."""
    install("gfx90a")
    project.write_cases("test_a.py", *["rig.log('MES ring buffer is full.')"] * 3)
    nagging = "{ 'sh', '-c', 'echo \"3,1,1,-;MES ring buffer is full.\" >> $MOCK_GPU/dev/kmsg' }"
    policy = project.policy(f"{{ health = {{ checks = {{ nagging = {nagging} }} }} }}")
    project.run("test_a.py", "--batch-mode", "test", *brief, *policy)
    assert set(occasions(project)) == {"start", "kernel-log"}


def test_an_unreadable_kernel_log_is_reported_as_that(project, install, brief):
    install("gfx90a").refuse("/dev/kmsg", errno.EPERM)
    project.write_cases("test_a.py", "pass")
    assert "the kernel log is unreadable" in project.run("test_a.py", *brief).stderr
    assert "Operation not permitted" in project.report()["kernel_log"]
    assert "the kernel log is unreadable" in project.outlast("report", "run").stdout


def test_each_start_is_on_the_disk_before_its_test_is_granted(project, install, brief):
    install("gfx90a")
    project.write_cases("test_a.py", "pass", "pass", "pass")
    trace = ["strace", "-f", "-b", "execve", "-o", "trace", "-s", "4096"]
    trace += ["-e", "trace=write,fdatasync,sendto"]
    if subprocess.run([*trace, "true"], cwd=project.path).returncode != 0:
        pytest.skip("this machine cannot trace a process")
    project.run("test_a.py", *brief, prefix=trace)
    *before_each_grant, _ = (project.path / "trace").read_text().split(r"{\"run\":")
    assert len(before_each_grant) == 3
    for calls in before_each_grant:
        assert re.search(
            r'\\"start\\".* fdatasync\(\d+(\)| <.*fdatasync resumed>\)) += 0', calls, re.S
        )


def test_a_test_left_open_on_a_gpu_that_now_fails_is_quarantined(project, install):
    rig = install("gfx90a")
    project.write_cases("test_a.py", "rig.behave(0, 'fault'); note('in'); time.sleep(600)", "pass")
    runner = project.start_run("test_a.py", *project.policy("{ quarantine = 'held.txt' }"))
    project.await_note("in")
    runner.kill()
    runner.wait()
    assert "quarantined test_a.py::test_0" in project.resume(expect=3).stderr
    rig.behave(0, "")
    project.resume(expect=1)
    assert project.states() == ["host-lost", "passed"]
    assert (project.path / "held.txt").read_text().startswith("test_a.py::test_0  # ")


def test_an_interruption_during_the_check_leaves_the_test_for_the_resume(project, install):
    install("gfx90a")
    project.write_cases("test_a.py", "rig.path('/dev/kfd.hang').touch(); note('in'); os.abort()")
    runner = project.start_run("test_a.py", "--retry-attempts", "0")
    project.await_note("in")
    wait_until(lambda: project.notes("in")[0] not in project.processes(), "the worker to die")
    output = project.run_folder / project.journal("start")[0]["output"]
    wait_until(output.exists, "its output")
    runner.send_signal(signal.SIGINT)
    assert runner.wait(60) == 130
    assert project.states() == ["pending"] and project.journal("incident") == []
    assert "attempt with no verdict: interrupted" in project.show("test_a.py::test_0")


def test_the_pytorch_policy_adds_two_tensors_on_each_gpu(project, install, brief):
    install("gfx90a", "gfx90a")
    project.write(
        "torch.py",
        """
        class tensor(list):
            def __init__(self, values, device): self.extend(values); assert device == "cuda"
            def __add__(self, other):
                return tensor([a + b + GPU for a, b in zip(self, other)], "cuda")
            def tolist(self): return list(self)
        """,
    )
    done = project.outlast(
        "probe", "--json", "--python", PYTHON, "--policy", "pytorch", *brief, expect=3
    )
    verdict = json.loads(done.stdout)
    assert [gpu["healthy"] for gpu in verdict["gpus"]] == [True, False]
    assert verdict["stage"] == "checks.tensor_add" and "gave [5.0, 7.0]" in verdict["message"]
