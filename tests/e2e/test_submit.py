"""What `outlast submit` does without Slurm. tests/slurm has the rest."""

import shlex
import shutil

import pytest
from bundles import pack
from harness import REPOSITORY


def test_a_dry_run_prints_the_scripts_and_writes_nothing(project):
    (project.path / "tests").mkdir()
    options = "--sbatch=--comment=a; b", "--sbatch=--exclude=n9", "--time", "1:00:00"
    options += ("--sbatch=--gres=nvme:9",)
    flags = "--shards", "3", "--num-gpus", "2", "--out", "100% $mine", "--dry-run"
    lines = project.outlast("submit", "tests", *flags, *options).stdout.splitlines()
    plan, array, merge = (shlex.split(line) for line in lines if line.startswith("sbatch"))
    assert {"--comment=a; b", "--exclude=n9", "--time=1:00:00"} <= {*plan} & {*array} & {*merge}
    assert {"--gres=nvme:9,gpu:2", "--array=1-3", "--dependency=afterok:PLAN_JOB"} <= set(array)
    assert f"--output={project.path}/100%% $mine/logs/shard-%a.log" in array
    assert "--dependency=afterany:SHARD_JOB" in merge and "--gres=nvme:9" in merge
    scripts = [shlex.split(line) for line in lines if line.startswith("exec")]
    assert [script[1] for script in scripts] == [f"{project.path}/100% $mine/outlast"] * 3
    assert list(project.path.iterdir()) == [project.path / "tests"]


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["tests"], "--shards 1 to"),
        (["--shards", "2"], "nothing to run"),
        (["tsets", "--shards", "2"], "the target tsets does not exist"),
        (["tests", "--shards", "2", "--exclude", "/dev/null"], "save the list in a file"),
        (["tests", "--shards", "2", "--policy", "pytorhc"], "did you mean 'pytorch'"),
        (["tests", "--shards", "2", "--select", "gone.txt"], "gone.txt"),
        (["tests", "--shards", "2", "--sbatch=--mem 4G"], "takes one word"),
        (["tests", "--shards", "2", "--sbatch=--export=ALL,HUB_TOKEN=hunter2"], "with --env"),
        (["tests", "--shards", "2", "--sbatch=--array=1-8%2"], "would be arrays too"),
        (["tests", "--shards", "2", "--sbatch=-Mother"], "could not be tracked"),
        (["tests", "--shards", "2", "--sbatch=--signal=B:TERM@120"], "as a cancellation"),
        (["tests", "--shards", "2", "--no-stop", "abort"], "did you mean 'aborts'"),
        (["tests", "--shards", "2", "--gpus", "1"], "unknown option"),
        (["tests", "--shards", "2"], "sbatch"),
    ],
)
def test_a_slip_is_found_before_anything_is_queued(project, arguments, said):
    (project.path / "tests").mkdir()
    (project.path / "bin").mkdir()
    (project.path / "bin/cp").symlink_to("/bin/cp")
    project.env["PATH"] = str(project.path / "bin")
    assert said in project.outlast("submit", *arguments, "--out", "run", expect=2).stderr
    assert not project.run_folder.exists()


def test_a_frozen_campaign_of_format_1_opens_whole_where_there_is_no_slurm(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1-campaign", project.run_folder)
    project.env["PATH"] = "/nonexistent"
    verdicts = {"add": "passed", "copy": "passed", "gemm": "failed"}
    verdicts.update(dict.fromkeys(["peer", "scan", "sort"], "pending"))
    expected = {f"{name}.sh::main": verdict for name, verdict in verdicts.items()}
    assert project.verdicts() == project.verdicts("run/merged") == expected
    assert "Memory access fault" in project.show("gemm.sh::main")
    status = project.status()
    assert (status["kind"], status["state"], status["pending"]) == ("campaign", "unfinished", 3)
    shards = [(shard["state"], shard["planned"]) for shard in status["shards"]]
    assert shards == [("finished", 1), ("stopped", 5)] and "squeue" in status["slurm_problem"]
    assert "gemm.sh::main: SIGABRT" in pack(project, source="run/merged").repro("--list", expect=0)


@pytest.mark.parametrize(
    "ended, idle, handovers, goes_on",
    [
        ("status = 143, eviction = 'time limit'", 2, 0, "later"),
        ("status = 143, eviction = 'time limit'", 3, 0, "nil"),
        ("status = 143, eviction = 'preemption'", 9, 0, "later"),
        ("status = 3, message = 'sick'", 9, 2, "elsewhere"),
        ("status = 3, message = 'sick'", 0, 3, "nil"),
        ("status = 5, stop = { rule = 'aborts', reason = '', healthy = false }", 0, 0, "elsewhere"),
        ("status = 5, stop = { rule = 'disk-full', reason = '' }", 0, 0, "nil"),
    ],
)
def test_a_task_does_not_go_on_for_ever(project, ended, idle, handovers, goes_on):
    facts = f"{{ {ended} }}, {{ idle = {idle}, handovers = {handovers} }}, 3"
    decided = project.script(f"print(require 'outlast.features.slurm.next_job'({facts}).continues)")
    assert decided.stdout == goes_on + "\n"
