"""No GPU is retired, and no test blamed, for want of processes or descriptors."""

import os
import resource

import pytest

HOG = """
    def test_forks_all_that_it_can():
        wait_for("began.notes")
        children = []
        while True:
            try:
                pid = os.fork()
            except BlockingIOError:
                break
            if pid == 0:
                time.sleep(600)
            children.append(pid)
        note("full")
        time.sleep(3)
        for pid in children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
"""


def with_processes(most):
    """A prefix. The limit counts all of a user's processes and spares root, so it takes a user of
    its own, who can still reach every file."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    return [
        *("prlimit", f"--nproc={most}", "setpriv", f"--reuid={3_000_000 + os.getpid()}"),
        *("--securebits=+no_setuid_fixup", "--inh-caps=+dac_override"),
        "--ambient-caps=+dac_override",
    ]


def test_a_probe_waits_while_a_test_holds_every_process(project, install):
    install("gfx90a", "gfx90a")
    project.write("test_hog.py", HOG)
    project.write_cases("test_a.py", "note('began'); wait_for('full.notes'); os.abort()", "pass")
    done = project.run_once(".", "--start", "cold", prefix=with_processes(100), expect=1)
    assert "short of processes" in done.stderr
    assert project.states() == ["failed", "passed", "passed"]
    assert project.journal("lost") == project.journal("incident") == []
    assert [r["healthy"] for r in project.journal("health") if r["occasion"] == "crash"] == [True]


def test_a_shortage_that_lasts_stops_the_run_and_retires_nothing(project, install):
    install("gfx90a")
    lower = "import resource; resource.prlimit(int((HOME / 'runner').read_text()), 6, (1, 1))"
    project.write_cases("test_a.py", f"wait_for('runner'); {lower}; os.abort()", "pass")
    flags = "--startup-timeout", "4", "--retry-attempts", "0", "--start", "cold"
    runner = project.start_run("test_a.py", *flags, prefix=with_processes(100))
    project.write("runner", str(runner.pid))
    assert runner.wait(120) == 5
    assert "out of processes" in project.stop()["reason"]
    assert project.journal("lost") == []
    project.resume(expect=1)
    assert project.states() == ["failed", "passed"]


def test_a_file_that_lacks_threads_is_missed_and_one_that_is_broken_is_not_waited_for(project):
    threads = "import threading\nfor _ in range(50): threading.Timer(3, int).start()\n"
    project.write("test_a.py", threads + "def test_0(): pass")
    project.write("test_b.py", "note('imported'); import no_such_module")
    project.run(".", "--startup-timeout", "5", prefix=with_processes(40), expect=1)
    assert project.states() == ["no-worker", "error"] and len(project.notes("imported")) == 1
    project.resume(expect=1)
    assert project.states() == ["passed", "error"]


def test_a_cases_deadline_does_not_count_the_wait_for_a_process(project):
    lower = "prlimit --pid $PPID --nproc=1:; (sleep 3; prlimit --pid $PPID --nproc=100:) >&- 2>&- &"
    program = f"#!/bin/sh\ncase $1 in list) echo a; echo b ;; a) {lower} ;; esac\n"
    project.write("two.sh", program).chmod(0o755)
    project.write("two.lua", 'return { list = { "{file}", "list" }, run = { "{file}", "{case}" } }')
    flags = "--adapter", "two.lua", "--per-test-timeout", "2"
    project.run_once("two.sh", *flags, prefix=with_processes(100))
    assert project.journal("attempt")[1]["duration"] > 2


def test_64_gpus_are_healthy_with_128_descriptors(project, install, brief):
    install(*["gfx90a"] * 64)
    project.write_cases("test_a.py", "pass")
    limit = resource.RLIMIT_NOFILE, (128, 128)
    project.run("test_a.py", *brief, preexec_fn=lambda: resource.setrlimit(*limit))
    checks = [record for record in project.journal("health") if record["occasion"] == "start"]
    assert [record["healthy"] for record in checks] == [True] * 64
