"""Whatever a test does to its process, it harms only itself."""

import contextlib
import os
import resource
import subprocess
import time
from pathlib import Path

import pytest

pytestmark = [pytest.mark.agent, pytest.mark.both_ways]

MISCHIEF = {
    "os.killpg(0, signal.SIGTERM); time.sleep(60)": "failed",
    "os.killpg(0, signal.SIGKILL)": "failed",
    "os.killpg(0, signal.SIGINT); time.sleep(60)": "failed",
    "os.kill(os.getppid(), signal.SIGTERM)": "passed",
    "os.kill(os.getppid(), signal.SIGKILL); time.sleep(60)": "failed",
    "raise KeyboardInterrupt": "failed",
    "pytest.exit('enough', returncode=0)": "failed",
    "os.closerange(3, 256)": "passed",
    "os.closerange(3, 65536)": "failed",
    "os.close(1)": "passed",
    "sys.stdout.close()": "passed",
    "sys.stdout = None": "passed",
    "os.set_blocking(1, False)": "passed",
    "os.dup2(os.open(os.devnull, os.O_WRONLY), 1)": "passed",
    "pid = os.fork(); pid and os.waitpid(pid, 0); assert pid": "passed",
    "os.execv('/bin/true', ['true'])": "failed",
}


@pytest.mark.parametrize("mischief", MISCHIEF)
def test_the_next_test_is_unharmed(project, mischief):
    after = "note('after'); print('heard'); assert os.get_blocking(1)"
    project.write_cases("test_a.py", "pass", mischief, after)
    project.run_once("test_a.py", expect=int(MISCHIEF[mischief] != "passed"))
    assert project.states() == ["passed", MISCHIEF[mischief], "passed"]
    assert len(project.notes("after")) == 1
    assert "heard" in project.show("test_a.py::test_2")
    assert project.journal("incident") == []


def test_garbage_on_the_agents_descriptor_fails_that_test_alone(project):
    project.write(
        "test_a.py",
        """
        def test_scribbles():
            for name in os.listdir("/proc/self/fd"):
                if pathlib.Path("/proc/self/fd", name).is_socket():
                    os.write(int(name), b"garbage\\n")
        def test_next(): pass
        """,
    )
    project.run_once("test_a.py", expect=1)
    assert project.states() == ["failed", "passed"]


DAEMON = """
    def daemon():
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                note("daemon")
                time.sleep(600)
            os._exit(0)
        wait_for("daemon.notes")
"""


@pytest.mark.parametrize(
    "ending", ["pass", "os.abort()", "time.sleep(60)", "os.kill(os.getppid(), 9); time.sleep(60)"]
)
def test_a_daemon_dies_with_its_worker(project, ending):
    project.write(
        "test_a.py",
        DAEMON
        + f"""
    def test_starts_one(): daemon(); {ending}
    def test_finds_it_gone():
        assert not os.path.exists("/proc/" + (HOME / "daemon.notes").read_text().strip())
    """,
    )
    arguments = "test_a.py", "--batch-mode", "test", "--per-test-timeout", "2"
    project.run_once(*arguments, expect=int(ending != "pass"))
    assert project.states()[1] == "passed"


def test_a_daemon_that_is_slow_to_die_is_waited_for_though_its_keeper_was_killed(project):
    core = max(os.sched_getaffinity(0))
    project.write(
        "test_a.py",
        DAEMON
        + f"""
    def test_starves_one():
        memory = b"x" * (256 << 20)
        daemon()
        pid = int((HOME / "daemon.notes").read_text())
        os.sched_setaffinity(pid, [{core}])
        os.setpriority(os.PRIO_PROCESS, pid, 19)
        for group in pathlib.Path(f"/proc/{{pid}}").glob("autogroup"):
            group.write_text("19")
        note("starved")
        os.kill(os.getppid(), 9)
        time.sleep(60)
    def test_finds_it_gone():
        assert not os.path.exists("/proc/" + (HOME / "daemon.notes").read_text().strip())
    """,
    )
    runner = project.start_run("test_a.py", "--retry-attempts", "0")
    hog = subprocess.Popen(["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"])
    try:
        project.await_note("starved")
        time.sleep(0.6)  # how long it starves, and no wait for anything
    finally:
        hog.kill()
        hog.wait()
    with contextlib.suppress(OSError):  # or other tests would go on starving it
        os.setpriority(os.PRIO_PROCESS, project.notes("daemon")[0], 0)
        Path(f"/proc/{project.notes('daemon')[0]}/autogroup").write_text("0")
    assert runner.wait() == 1 and project.states() == ["failed", "passed"]


def test_workers_and_daemons_die_with_a_killed_runner(project):
    project.write("test_a.py", DAEMON + "\n    def test_0(): daemon(); time.sleep(600)")
    runner = project.start_run("test_a.py")
    project.await_note("daemon")
    assert project.notes("daemon")[0] in project.processes()
    runner.kill()
    project.await_no_processes()


def test_core_dumps_are_off_without_hiding_gpu_faults(project):
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if hard == 0:
        pytest.skip("core dumps are forbidden here")
    project.write_cases(
        "test_a.py",
        "import resource; assert resource.getrlimit(resource.RLIMIT_CORE)[0] == 1",
        "assert os.environ['HSA_DISABLE_COREDUMP_ON_EXCEPTION'] == '1'",
        "assert 'HIP_SKIP_ABORT_ON_GPU_ERROR' not in os.environ",
        "os.abort()",
    )
    allow = (resource.RLIMIT_CORE, (hard, hard))
    project.run_once("test_a.py", expect=1, preexec_fn=lambda: resource.setrlimit(*allow))
    assert project.states() == ["passed", "passed", "passed", "failed"]
    assert list(project.path.glob("core*")) == []


def test_where_cores_are_forbidden_hip_is_told_to_abort(project):
    project.write_cases("test_a.py", "assert os.environ['HIP_SKIP_ABORT_ON_GPU_ERROR'] == '0'")
    project.run("test_a.py", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))


def test_workers_inherit_no_descriptor_and_no_ignored_signal(project):
    project.write(
        "test_a.py",
        """
        def test_clean():
            targets = [os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")]
            assert not [target for target in targets if target.startswith(str(HOME))]
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
            assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()
        """,
    )
    with open(project.path / "inherited", "w") as inherited:
        project.run("test_a.py", prefix=["nohup"], pass_fds=[inherited.fileno()])


def test_what_a_worker_leaves_open_or_for_its_exit_is_not_lost(project):
    project.write(
        "helper.py",
        """
        import atexit
        log = open(HOME / "log", "a")
        def write(text): log.write(text); atexit.register(note, "exited")
        """,
    )
    project.write("test_a.py", "from helper import write\ndef test_0(): write('kept'); assert 0")
    project.run_once("test_a.py", expect=1)
    assert (project.path / "log").read_text() == "kept" and len(project.notes("exited")) == 1
