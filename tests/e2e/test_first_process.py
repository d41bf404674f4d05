"""As a container's process 1."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from harness import wait_until

CONTAINED = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.fixture(autouse=True)
def namespaces():
    if subprocess.run([*CONTAINED, "true"]).returncode != 0:
        pytest.skip("this machine allows no PID namespace")


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_a_run_has_its_verdicts_and_its_exit_status(project):
    daemon = "os.system('setsid sleep 600 &')"
    project.write_cases("test_a.py", "os.abort()", daemon, "time.sleep(600)", "pass")
    project.run_once("test_a.py", "--per-test-timeout", "3", prefix=CONTAINED, expect=1)
    assert project.states() == ["failed", "passed", "timedout", "passed"]


def test_stopping_the_container_leaves_a_run_that_resumes_and_ends_a_watch(project):
    project.write_cases("test_a.py", "pass", "note('in'); wait_for('go')")
    runner = project.start_run("test_a.py", prefix=CONTAINED)
    project.await_note("in")
    watcher = project.start("status", "run", "--watch", prefix=CONTAINED)
    for outer in watcher, runner:
        wait_until(lambda: children(outer.pid) and children(*children(outer.pid)), "its start")
        os.kill(*children(outer.pid), signal.SIGTERM)
        assert outer.wait() == 128 + signal.SIGTERM
    assert project.status()["state"] == "interrupted"
    project.release("go")
    project.resume(prefix=CONTAINED)
    assert project.states() == ["passed", "passed"]


def test_strangers_orphans_are_reaped_and_left_alone(project):
    project.write_cases("test_a.py", "note('in'); wait_for('go')")
    runner = project.start_run("test_a.py", prefix=CONTAINED)
    project.await_note("in")
    (first,) = children(runner.pid)
    enter = ["nsenter", "--target", str(first), "--user", "--pid", "--preserve-credentials"]
    orphan = "(while [ ! -e end ]; do sleep 0.05; done) &"
    subprocess.run([*enter, "sh", "-c", orphan], cwd=project.path, check=True)
    assert len(children(first)) == 2
    project.release("end")
    wait_until(lambda: len(children(first)) == 1, "the orphan to be reaped")
    project.release("go")
    assert runner.wait() == 0


def test_one_ctrl_c_counts_once(project):
    """A second would kill the test, and not let it clean up."""
    handler = "lambda *_: (time.sleep(0.5), note('cleaned'), os._exit(0))"
    body = f"signal.signal(signal.SIGINT, {handler}); note('in'); wait_for('never')"
    project.write_cases("test_a.py", body)
    keyboard, terminal = pty.openpty()
    runner = project.start_run("test_a.py", prefix=[*CONTAINED, "setsid", "--ctty"], stdin=terminal)
    project.await_note("in")
    os.write(keyboard, b"\x03")
    assert runner.wait() == 128 + signal.SIGINT and project.notes("cleaned")
    os.close(keyboard), os.close(terminal)
