"""Making a bundle: what goes in, and what does not."""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from bundles import Bundle, pack
from harness import Project, wait_until


@pytest.fixture(scope="module")
def crashed_once(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("crashed"))
    made.write_cases("test_a.py", "print('fine')", "print('last words'); os.abort()", "1 / 0")
    made.run_once("test_a.py", expect=1)
    return made.run_folder


@pytest.fixture
def crashed(project, crashed_once):
    shutil.copytree(crashed_once, project.run_folder)
    return project


def table(project, fields):
    return project.policy(f"{{ bundle = {{ {fields} }} }}", "bundle.lua")


@pytest.mark.parametrize("name, mark", [("a.tar.zst", b"\x28\xb5"), ("new/A.TAR.GZ", b"\x1f\x8b")])
def test_the_manifest_has_every_file_with_its_size_and_digest(crashed, name, mark):
    bundle = pack(crashed, out=name)
    assert bundle.file.read_bytes().startswith(mark)
    found = {
        str(path.relative_to(bundle.top)): path.read_bytes()
        for path in bundle.top.rglob("*")
        if path.is_file() and path.name != "manifest.json"
    }
    assert {name: (each["bytes"], each["sha256"]) for name, each in bundle.files.items()} == {
        name: (len(text), hashlib.sha256(text).hexdigest()) for name, text in found.items()
    }
    assert {"report.html", "report.md", "probe.json", "packages.txt"} < set(found)
    assert found["journal.jsonl"] == (crashed.run_folder / "journal.jsonl").read_bytes()
    for folder in "output/", "frozen/":
        assert bundle.under(folder) == sorted(os.listdir(crashed.run_folder / folder))
    assert {"holders.txt", "kernel.log", "processes.txt"} < set(bundle.under("evidence/1.end/"))
    assert os.uname().release in bundle.read("evidence/1.end/system.txt")


@pytest.mark.parametrize("suffix", ["zst", "gz"])
def test_the_same_run_gives_the_same_bytes_wherever_it_is(crashed, suffix):
    flags = table(crashed, "commands = { clock = { 'date', '+%N' } }")
    first = pack(crashed, *flags, out=f"first.tar.{suffix}")
    shutil.copytree(crashed.run_folder, crashed.path / "a copy", copy_function=shutil.copy)
    crashed.env.update(TZ="Asia/Tokyo", LC_ALL="C")
    second = pack(crashed, *flags, source="a copy/", out=f"second.tar.{suffix}", umask=0o077)
    assert first.file.read_bytes() == second.file.read_bytes()


@pytest.mark.parametrize("flags", [("--only", "SIGABRT"), ("--node", "test_a.py::test_1")])
def test_a_choice_narrows_the_steps_and_the_output(crashed, flags):
    bundle = pack(crashed, *flags)
    outputs = "".join(bundle.read("output/" + name) for name in bundle.under("output/"))
    assert "last words" in outputs and "ZeroDivision" not in outputs + bundle.readme
    assert list(bundle.left_out.values()).count("its test was not chosen") == 1
    assert crashed.verdicts("repro.tar.zst") == crashed.verdicts()


@pytest.mark.parametrize(
    "arguments, status, advice",
    [
        ("run", 2, "name the file to write with --out"),
        ("run --out a.zip", 2, "ends in .tar.zst or .tar.gz"),
        ("run --out mine.tar.gz", 2, "it is not overwritten"),
        ("run --out a.tar.gz --node test_1", 2, "these IDs contain that"),
        ("run --out a.tar.gz --only timedout", 4, "no test matches"),
        ("run --out a.tar.gz --only faild", 2, "did you mean 'failed'?"),
        ("run --out a.tar.gz --image=-v", 2, "a container image's name"),
        ("run --out mine.tar.gz/a.tar.gz", 2, "mine.tar.gz"),
        ("absent --out a.tar.gz", 2, "absent"),
        ("--out a.tar.gz", 2, "name the run to bundle"),
    ],
)
def test_wrong_usage_writes_nothing(crashed, arguments, status, advice):
    crashed.write("mine.tar.gz", "precious")
    assert advice in crashed.outlast("bundle", *arguments.split(), expect=status).stderr
    assert sorted(os.listdir(crashed.path)) == ["mine.tar.gz", "run"]
    assert (crashed.path / "mine.tar.gz").read_text() == "precious"


def test_a_dry_run_lists_what_a_bundle_has_and_changes_nothing(crashed):
    flags = table(crashed, "commands = false")
    before = sorted(crashed.path.rglob("*"))
    done = crashed.outlast("bundle", "run", "--dry-run", "--out", "new/a.tar.gz", *flags)
    assert sorted(crashed.path.rglob("*")) == before
    bundle = pack(crashed, *flags)
    assert [line.split()[-1] for line in done.stdout.splitlines()] == list(bundle.files)
    assert done.stderr.partition(" have ")[2] == bundle.said.partition("): ")[2]


def test_a_missing_failing_or_hanging_command_is_noted(project):
    commands = """commands = {
        fine = { 'echo', 'two  words' }, absent = { 'no-such-program' },
        failing = { 'sh', '-c', 'echo broken; exit 3' },
        hanging = { 'sh', '-c', 'trap "" TERM; echo so far; sleep 100', timeout = 0.3 },
    }"""
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", *table(project, commands))
    bundle = pack(project)
    assert bundle.read("evidence/*/command-fine.txt") == "$ echo 'two  words'\ntwo  words\n"
    assert bundle.read("evidence/*/command-hanging.txt").endswith("so far\n")
    noted = {path.rpartition("command-")[2]: why for path, why in bundle.left_out.items()}
    assert "no-such-program" in noted["absent.txt"] and "status 3" in noted["failing.txt"]
    assert "0.3" in noted["hanging.txt"] and "fine.txt" not in noted


def test_a_command_that_wedges_does_not_hold_the_bundle_up(crashed, wedge):
    flags = table(crashed, "commands = { smi = { 'sh', '-c', ': <> fifo', timeout = 0.2 } }")
    records = crashed.journal()
    records[0]["directory"] = str(crashed.path)
    crashed.rewrite_journal(records)
    assert any(path.endswith("command-smi.txt") for path in pack(crashed, *flags).left_out)
    assert crashed.processes()


def test_a_folder_from_elsewhere_runs_nothing_and_takes_nothing_from_here(project):
    project.write_cases("test_a.py", "assert False")
    project.write("mine.log", "of this machine")
    flags = table(project, "files = { '*.log' }, commands = { mark = { 'touch', 'marked' } }")
    project.run_once("test_a.py", *flags, expect=1)
    project.reboot(name="another-host")
    for policy in project.run_folder.glob("frozen/*.lua"):
        policy.write_text("os.execute 'touch marked'")
    bundle = pack(project)
    assert not (project.path / "marked").exists() and not bundle.holding("of this machine")
    assert "another-host" in bundle.readme
    assert {name.split("/")[0] for name in bundle.under("evidence/")} == {"1.end"}
    for name in "*.log", "command-mark.txt":
        assert "not the machine that the run was on" in bundle.left_out[name]


def test_outside_the_container_it_adds_the_hosts_evidence(crashed):
    records = crashed.journal()
    records[1]["host"].update(name="3f2a9c1d77e0", container=True)
    crashed.rewrite_journal(records)
    bundle = pack(crashed)
    assert os.uname().nodename in bundle.read("evidence/1.bundle-*/system.txt")
    assert "(see `--image`)" in bundle.readme and " IMAGE bash" in bundle.readme
    assert pack(crashed, "--image", "rocm/jax:7").manifest["image"] == "rocm/jax:7"


def test_a_live_run_is_bundled_as_it_stands(project):
    project.write_cases("test_a.py", "os.abort()", "note('began'); wait_for('go')", "pass")
    runner = project.start_run("test_a.py", "--retry-attempts", "0")
    project.await_note("began")
    bundle = pack(project)
    project.release("go")
    assert runner.wait() == 1 and project.states() == ["failed", "passed", "passed"]
    assert list(project.verdicts("repro.tar.zst").values()) == ["failed", "pending", "pending"]
    assert "The run was running" in bundle.readme
    assert f" {runner.pid} " in bundle.read("evidence/1.bundle-*/processes.txt")
    assert json.loads(project.outlast("status", "repro.tar.zst", "--json").stdout)["launches"] == 1


def test_a_policy_has_one_made_at_every_stop(project):
    project.write_cases("test_a.py", "assert False", "assert False", "pass")
    policy = """{ bundle = { at_stop = true }, on_finish = function(run)
        return run.bundle and { 'cp', run.bundle, 'sent.tar.zst' }
    end }"""
    done = project.run_once("test_a.py", "--stop-on-failure", *project.policy(policy), expect=5)
    assert "Wrote run/bundles/stop-1.tar.zst" in done.stderr
    project.resume(expect=5)
    project.resume(expect=1)
    assert sorted(os.listdir(project.run_folder / "bundles")) == [
        "stop-1.tar.zst",
        "stop-2.tar.zst",
    ]
    sent = Bundle(project, "sent.tar.zst")
    assert json.loads(sent.read("stop.json"))["node"] == "test_a.py::test_1"
    assert "Stopped by failure" in sent.readme and not sent.under("bundles/")


def test_globs_take_files_and_follow_no_link_that_leads_outside(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "private.log").write_text("not for them")
    (outside / "named.txt").write_text("asked for")
    project.write_cases("test_a.py", "assert False")
    for name in "logs/a.log", "logs/deep/er/b.log", "logs/c.txt", "dump/all/of it":
        project.write(name, name)
    logs = project.path / "logs"
    (logs / "inside.log").symlink_to("c.txt")
    (logs / "outside.log").symlink_to(outside / "private.log")
    (logs / "away").symlink_to(outside)
    (logs / "loop").symlink_to(".")
    os.mkfifo(logs / "pipe.log")
    (logs / "packed.log").write_bytes(b"\x1f\x8b\x08 compressed")
    barred = f"'{project.run_folder}/output/*', '/proc/version'"
    globs = f"files = {{ '**/*.log', 'dump', 'none/*', '{outside}/*.txt', {barred} }}"
    project.run_once("test_a.py", *table(project, globs), expect=1)
    (project.run_folder / "output/1.9-9.log").symlink_to(outside / "private.log")
    bundle = pack(project)
    assert bundle.under("files/") == [
        f"_root{outside}/named.txt",
        "dump/all/of it",
        "logs/a.log",
        "logs/deep/er/b.log",
        "logs/inside.log",
    ]
    assert not bundle.holding("not for them") and bundle.left_out["none/*"].startswith("nothing")
    for name in "files/logs/outside.log", "files/logs/away", "output/1.9-9.log":
        assert bundle.left_out[name] == "it is a link that leads outside"
    assert "not a regular file" in bundle.left_out["files/logs/pipe.log"]
    assert "compressed" in bundle.left_out["files/logs/packed.log"]


def test_the_size_cap_cuts_the_middle_out_of_what_matters_least(crashed):
    lines = "".join(f"line {number}\n" for number in range(100_000))
    crashed.write("run/output/1.9-9.log", lines)
    bundle = pack(crashed, *table(crashed, "max_bytes = '900K', commands = false"))
    assert sum(each.stat().st_size for each in bundle.top.rglob("*") if each.is_file()) <= 900 << 10
    assert [name for name, each in bundle.files.items() if "cut" in each] == ["output/1.9-9.log"]
    assert bundle.files["output/1.9-9.log"]["cut"]["from_bytes"] == len(lines)
    head, note, tail = bundle.read("output/1.9-9.log").partition(" bytes were cut here")
    assert head.startswith("line 0\n") and note and tail.endswith("line 99999\n")

    tiny = pack(crashed, *table(crashed, "max_bytes = 1, commands = false"))
    assert "over bundle.max_bytes" in tiny.said and "no room" in tiny.left_out["output/1.9-9.log"]
    assert crashed.verdicts("repro.tar.zst") == crashed.verdicts()
    assert "Output: " in bundle.readme and "Output: " not in tiny.readme


def test_it_replaces_no_bundle_of_a_run_that_began_in_the_same_second(crashed):
    pack(crashed)
    records = crashed.journal()
    records[0]["time"] = int(records[0]["time"]) + 0.0000005
    crashed.rewrite_journal(records)
    assert (
        "not a bundle of this run"
        in crashed.outlast("bundle", "run", "--out", "repro.tar.zst", expect=2).stderr
    )


def test_damaged_side_files_do_not_fail_it(crashed):
    crashed.write("run/cores/cores.json", '{"tried": [{}]}')
    crashed.write("run/evidence/1.end/taken.json", '{"problems": "x"}')
    assert "cores/cores.json" in pack(crashed).files


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupted_it_leaves_the_earlier_bundle_and_nothing_else(crashed, number, status):
    earlier, before = pack(crashed).file.read_bytes(), os.listdir(crashed.path)
    with open(crashed.run_folder / "output/1.9-9.log", "w") as log:
        log.truncate(1900 << 20)
    packer = crashed.start("bundle", "run", "--out", "repro.tar.zst")
    wait_until(lambda: len(os.listdir(f"/proc/{packer.pid}/task")) > 2, "it to begin writing")
    time.sleep(0.1)
    packer.send_signal(number)
    assert packer.wait() == status and set(os.listdir(crashed.path)) == {*before, "stderr.log"}
    assert (crashed.path / "repro.tar.zst").read_bytes() == earlier


def test_it_removes_the_part_files_that_killed_ones_have_left(crashed):
    """Only a file system with no O_TMPFILE, such as NFS, has any."""
    dead = int(Path("/proc/sys/kernel/pid_max").read_text())
    stale, on_another_host = (crashed.path / f"{name}.tar.zst.{dead}.part" for name in "ab")
    kept = [crashed.path / f"c.tar.zst.{os.getpid()}.part", crashed.path / f"mine.{dead}.part"]
    for path in stale, *kept:
        path.touch()
    with open(on_another_host, "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        pack(crashed)
    assert set(crashed.path.glob("*.part")) == {on_another_host, *kept}


def test_a_full_disk_leaves_no_part_of_one(crashed):
    (crashed.run_folder / "output/1.9-9.log").write_bytes(os.urandom(8 << 20))
    (crashed.path / "disk").mkdir()
    script = '"$@"; status=$?; ls disk; exit $status'
    prefix = crashed.mounting("-t tmpfs -o size=256k none disk", script)
    done = crashed.outlast("bundle", "run", "--out", "disk/a.tar.zst", prefix=prefix, expect=2)
    assert "cannot write disk/a.tar.zst: No space left" in done.stderr and done.stdout == ""


def test_a_folder_that_cannot_be_written_still_gets_its_commands(crashed):
    prefix = crashed.mounting("--bind -o ro run run")
    bundle = pack(crashed, *table(crashed, "commands = { hi = { 'echo' } }"), prefix=prefix)
    assert bundle.read("evidence/*/command-hi.txt") == "$ echo\n\n"
    assert sorted(os.listdir(crashed.path)) == ["bundle.lua", "repro.tar.zst", "run"]


def test_a_script_makes_and_verifies_one(crashed):
    script = """
        local made = outlast.bundle("run", { out = "a.tar.gz", only = "SIGABRT" })
        local found = outlast.verify(made.file)
        print(made.files[1].path, found.ok, found.files == #made.files, #outlast.list(made.file))
    """
    assert crashed.script(script).stdout.split() == ["README.md", "true", "true", "3"]
