"""The run folder: its lock, its journal, and what happens when the disk lets it down."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess

import pytest
from harness import OUTLAST, PYTHON, REPOSITORY, SANITIZED, assert_opens_whole


@pytest.fixture
def finished(project):
    project.write_cases("test_a.py", "pass", "note('ran')")
    project.run("test_a.py")
    return project


def test_a_folder_is_locked_while_in_use(project):
    project.write_cases("test_a.py", "note('began'); wait_for('go')")
    runner = project.start_run("test_a.py")
    project.await_note("began")
    for path in project.run_folder.glob(".*"):
        path.unlink()
    assert "in use" in project.resume(expect=2).stderr
    assert "in use" in project.run("test_a.py", expect=2).stderr
    project.release("go")
    assert runner.wait(60) == 0


def test_the_lock_needs_nothing_of_fcntl(project):
    project.write_cases("test_a.py", "note('began'); wait_for('go')")
    runner = project.start_run("test_a.py", prefix=project.troubled())
    project.await_note("began")
    assert "in use" in project.resume(prefix=project.troubled(), expect=2).stderr
    project.release("go")
    assert runner.wait(60) == 0


def test_a_run_whose_folder_is_replaced_reports_only_on_itself(project):
    project.write_cases("test_a.py", "assert 0", "note('began'); wait_for('go')")
    project.write_cases("test_b.py", "pass")
    runner = project.start_run("test_a.py", "--retry-attempts", "0")
    project.await_note("began")
    runner.send_signal(signal.SIGSTOP)
    shutil.rmtree(project.run_folder)
    project.run("test_b.py")
    others = {path: path.read_bytes() for path in project.run_folder.rglob("*") if path.is_file()}
    project.release("go")
    runner.send_signal(signal.SIGCONT)
    assert runner.wait(60) == 5
    said = (project.path / "stderr.log").read_text()
    assert "run was removed during the run, and something else has its name now" in said
    assert "1 failed" in said and "outlast resume" not in said
    now = {path: path.read_bytes() for path in project.run_folder.rglob("*") if path.is_file()}
    assert now == others


def test_a_journal_that_is_overwritten_in_place_gives_no_verdict(project):
    project.write_cases("test_b.py", "pass")
    project.run("test_b.py", "--out", "good")
    copy = "os.system('cp -r good/. run/')"
    project.write_cases("test_a.py", "assert 0", f"time.sleep(0.2); {copy}")
    said = project.run_once("test_a.py", expect=5).stderr
    assert "written by something else" in said and "passed" not in said


def test_another_user_can_resume_a_run_that_was_killed(project):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder to another user")
    project.write_cases("test_a.py", "note('began') == 1 and wait_for('never')")
    runner = project.start_run("test_a.py")
    project.await_note("began")
    project.kill(runner)
    os.chown(project.run_folder / "workers", 12345, 12345)
    without_privilege = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]
    assert "was renamed" in project.resume(prefix=without_privilege).stderr
    assert project.states() == ["passed"]


@pytest.mark.parametrize(
    "change, cause",
    [
        ("shutil.rmtree(HOME / 'run')", "run was removed during the run"),
        ("os.rename(HOME / 'run', HOME / 'moved')", "run was moved to"),
        ("os.unlink(HOME / 'run/journal.jsonl')", "journal.jsonl was removed during the run"),
    ],
)
def test_a_folder_that_vanishes_stops_the_run(project, change, cause):
    project.write_cases("test_a.py", f"import shutil; {change}; time.sleep(600)", "note('later')")
    assert cause in project.run("test_a.py", expect=5).stderr
    assert project.notes("later") == []


def test_a_folder_that_turns_read_only_stops_the_run(project):
    """As a file system does after an error: files that are open can still be written."""
    covers = "mount -o remount,bind,ro disk || chmod a-w disk/run"
    project.write_cases("test_a.py", f"os.system({covers!r}); time.sleep(600)")
    (project.path / "disk").mkdir()
    without_privilege = 'exec setpriv --bounding-set -dac_override "$@"'
    prefix = project.mounting("--bind disk disk", without_privilege)
    done = project.run("test_a.py", "--out", "disk/run", prefix=prefix, expect=5)
    assert re.search("cannot write .*disk/run: (Read-only file|Permission denied)", done.stderr)
    assert project.verdicts("disk/run") == {"test_a.py::test_0": "pending"}


def test_runs_that_start_in_the_same_second_get_different_folders(project):
    project.write("a.sh", "#!/bin/sh\n").chmod(0o755)
    runners = [project.start("run", "--adapter", "command", "a.sh") for _ in range(12)]
    assert [runner.wait(60) for runner in runners] == [0] * 12
    assert len(list(project.path.glob("outlast-*/journal.jsonl"))) == 12
    project.outlast("run", "absent.py::test_it", expect=2)
    assert len(list(project.path.glob("outlast-*"))) == 12


def test_nothing_is_overwritten(finished):
    before = finished.journal()
    assert "already holds a run" in finished.run("test_a.py", expect=2).stderr
    assert finished.journal() == before
    finished.write("mine/notes.txt", "mine")
    assert "not empty" in finished.run("test_a.py", "--out", "mine", expect=2).stderr
    assert [path.name for path in (finished.path / "mine").iterdir()] == ["notes.txt"]
    assert "test_a.py/x" in finished.run("test_a.py", "--out", "test_a.py/x", expect=2).stderr


@pytest.mark.parametrize("torn", [b'{"event":"resu', b'{"event":"result","node":"\0\0\0\n'])
def test_a_torn_last_line_is_tolerated_and_dropped(finished, torn):
    records = finished.journal()
    finished.rewrite_journal(records[:-4])
    with open(finished.run_folder / "journal.jsonl", "ab") as journal:
        journal.write(torn)
    assert finished.states() == ["passed", "pending"]
    finished.resume()
    assert [record["state"] for record in finished.journal("result")] == ["passed", "passed"]


@pytest.mark.parametrize(
    "damage", ['{"event":"result","no', "[1]", '{"event":"result","node":"x","state":"fine"}']
)
def test_damage_elsewhere_is_reported_with_its_line(finished, damage):
    journal = finished.run_folder / "journal.jsonl"
    lines = journal.read_text().split("\n")
    lines[6] = damage
    journal.write_text("\n".join(lines))
    for command in "resume", "status", "list", "report":
        assert "journal.jsonl:7: damaged" in finished.outlast(command, "run", expect=2).stderr
    assert journal.read_text() == "\n".join(lines)


def test_unknown_events_and_fields_are_skipped_but_a_newer_format_is_refused(finished):
    records = finished.journal()
    records.insert(3, {"event": "novel", "node": {"state": ["?"]}, "time": "soon"})
    records[-2].update(extra={"node": "other", "signals": ["SIGBUS"]})
    finished.rewrite_journal(records)
    assert finished.states() == ["passed", "passed"]
    assert finished.results()["test_a.py::test_1"]["signals"] == []
    finished.resume()
    records[0]["format"] += 1
    finished.rewrite_journal(records)
    assert "upgrade" in finished.outlast("list", "run", expect=2).stderr


def test_each_launch_records_its_surroundings_with_secrets_by_name_only(project):
    project.write_cases("test_a.py", "assert os.environ['MY_API_KEY'] == 'hunter' + '2'")
    project.env.update(HF_TOKEN="hunter2", HSA_XNACK="1", TORCH_HUB="https://me:hunter2@hub/x")
    project.run("test_a.py", "--env", "MY_API_KEY=hunter2", "--collect-only")
    assert "export MY_API_KEY" in project.resume(expect=2).stderr
    project.resume("--env=MY_API_KEY=hunter2")
    assert len(project.journal("launch")) == 2
    for launch, survey in zip(project.journal("launch"), project.journal("survey")):
        assert launch["host"]["name"] and launch["host"]["boot"] and launch["version"]
        assert survey["build"]["pytest"] == survey["build"]["packages"]["pytest"]
        assert launch["environment"]["HSA_XNACK"] == "1"
        assert launch["environment"]["HF_TOKEN"] == "<secret>"
        assert launch["environment"]["TORCH_HUB"] == "https://<secret>@hub/x"
    files = [path for path in project.run_folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_a_name_is_secret_wherever_in_it_the_telling_word_stands(project):
    names = ["API_KEY_PROD", "API_TOKENS", "BASIC_AUTH_HEADER", "DB_PASS_RO", "GH_PAT2"]
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", "--collect-only", *(f"--env={name}=hunter2" for name in names))
    assert project.journal("launch")[0]["flags"]["env"] == dict.fromkeys(names, "<secret>")
    assert "hunter2" not in (project.run_folder / "journal.jsonl").read_text()


def test_records_are_synced_by_another_thread_while_a_test_runs(project):
    trace = project.path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode != 0:
        pytest.skip("processes cannot be traced here")
    project.write(
        "test_a.py",
        """
        import re
        def test_waits_for_its_own_start_to_be_synced():
            while not re.search(r'start.*fdatasync', (HOME / "trace").read_text(), re.S):
                time.sleep(0.05)
        """,
    )
    journal = project.run_folder / "journal.jsonl"
    strace = ["strace", "-f", "-b", "execve", "-o", trace, "-P", journal, "-e", "write,fdatasync"]
    project.run_once("test_a.py", "--per-test-timeout", "30", prefix=strace)
    threads = {
        call: set(re.findall(rf"^(\d+) +{call}\(", trace.read_text(), re.M))
        for call in ("write", "fdatasync")
    }
    assert threads["fdatasync"] and not threads["fdatasync"] & threads["write"]


MANY = """
    @pytest.mark.parametrize("n", range(400))
    def test_n(n): print("x" * {printed}, end="")
"""


def check_stopped_cleanly_and_resumes(project):
    assert project.stop()["rule"] == "disk-full"
    assert set(project.states()) == {"passed", "pending"}
    project.resume()
    assert project.states() == ["passed"] * 400
    assert len(project.journal("result")) == 400
    assert not (project.run_folder / "stop.json").exists()


@pytest.mark.parametrize("printed", [0, 20_000], ids=["by the journal", "by output"])
def test_a_full_disk_stops_the_run_cleanly(project, printed):
    project.write("test_a.py", MANY.format(printed=printed))
    (project.path / "disk").mkdir()
    script = '"$@"; status=$?; cp -r disk/run run; exit $status'
    prefix = project.mounting("-t tmpfs -o size=180k tmpfs disk", script)
    done = project.run("test_a.py", "--out", "disk/run", prefix=prefix, expect=5)
    assert "No space left on device" in done.stderr
    assert [record["event"] for record in project.journal()[-3:]] == ["stop", "timesheet", "finish"]
    check_stopped_cleanly_and_resumes(project)


def test_a_file_size_limit_counts_as_a_full_disk(project):
    project.write("test_a.py", MANY.format(printed=0))
    limit = (resource.RLIMIT_FSIZE, (80_000, 80_000))
    project.run("test_a.py", expect=5, preexec_fn=lambda: resource.setrlimit(*limit))
    check_stopped_cleanly_and_resumes(project)


def test_a_journal_cannot_make_show_read_outside_its_folder(finished):
    finished.write("private.txt", "private")
    records = finished.journal()
    for record in records:
        record["output"] = "output/../../private.txt"
    finished.rewrite_journal(records)
    assert "private" not in finished.show("test_a.py::test_0")


def test_a_frozen_folder_of_format_1_opens_whole(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1", project.run_folder)
    expected = json.loads((REPOSITORY / "tests/samples/format-1.json").read_text())
    assert_opens_whole(expected, project.results(), project.report())
    assert project.status()["launches"] == 2
    assert "Memory access fault" in project.show("test_kernels.py::test_attention_faults")
    project.outlast("policy", "check", *project.run_folder.glob("frozen/*.lua"))


@pytest.mark.skipif(os.path.exists("/sys/class/kfd"), reason="this machine has an AMD GPU")
def test_a_frozen_folder_of_format_1_resumes_with_the_defaults_added_since(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1", project.run_folder)
    journal, before = project.run_folder / "journal.jsonl", project.verdicts()
    journal.write_text(journal.read_text().replace("/srv/suite", str(project.path)))
    project.write("test_runtime.py", "def test_fp8(): pytest.skip('requires CUDA')")
    for _ in range(2):
        project.resume("--include-deferred", "--python", PYTHON, expect=1)
        assert project.verdicts().items() >= {"test_runtime.py::test_fp8": "no-gpu"}.items()
        policies = [policy["name"] for policy in project.journal("launch")[-1]["policies"]]
        assert policies == ["added-defaults", "default"]
    changed = {node for node, verdict in project.verdicts().items() if verdict != before[node]}
    assert changed == {"test_runtime.py::test_fp8", "test_kernels.py::test_add[64]"}
    project.outlast("rerun", "run", "--only", "no-gpu", "--out", "again", expect=1)
    assert project.verdicts("again")["test_runtime.py::test_fp8"] == "no-gpu"


@pytest.mark.memory
@pytest.mark.skipif(SANITIZED, reason="the sanitizers need more")
def test_the_binary_needs_only_glibc_2_34():
    headers = subprocess.check_output(["objdump", "-p", OUTLAST], text=True)
    assert set(re.findall(r"NEEDED +(\S+)", headers)) <= {"libc.so.6", "libm.so.6"}
    built_on = subprocess.check_output(["getconf", "GNU_LIBC_VERSION"], text=True)
    if int(built_on.split(".")[1]) <= 36:  # later ones rename strtol and fmod
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 34
