"""Bundles as sources, read where they lie, and checked against their manifests."""

import gzip
import json
import os
import shutil
import tarfile

import pytest
from bundles import Bundle, pack
from harness import REPOSITORY, Project, assert_opens_whole


@pytest.fixture(scope="module")
def packed_once(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("packed"))
    made.write_cases("test_a.py", "pass", "print('last words'); os.abort()")
    made.run_once("test_a.py", expect=1)
    pack(made)
    return made.path


@pytest.fixture
def bundle(project, packed_once):
    shutil.copytree(packed_once / "run", project.run_folder)
    shutil.copy(packed_once / "repro.tar.zst", project.path)
    return Bundle(project, "repro.tar.zst")


def test_every_command_that_reads_takes_one_and_leaves_nothing_behind(project, bundle):
    scratch = project.path / "scratch"
    scratch.mkdir()
    project.env["TMPDIR"] = str(scratch)
    for source in "repro.tar.zst", bundle.top, bundle.repack():
        assert project.results(source) == project.results()
        assert "last words" in project.outlast("show", source, "--node", "test_a.py::test_1").stdout
        assert project.report(source)["totals"] == project.report()["totals"]
    name = "repro.tar.zst"
    assert "last words" in project.outlast("report", name, "--format", "html").stdout
    assert json.loads(project.outlast("status", name, "--json").stdout) == project.status()
    changes = json.loads(project.outlast("diff", "run", name, "--format", "json").stdout)
    assert changes["unchanged"] == 2
    policy = project.policy(
        "{ signatures = { last = 'last words' }, stop = { mine = stop.on { signature = 'last' } } }"
    )
    assert "mine" in project.outlast("policy", "replay", name, *policy).stdout
    later = project.write_results("later.jsonl", ("test_b.py::test_0", "passed", 5))
    project.outlast("merge", name, later, "--out", "all")
    assert "last words" in project.outlast("show", "all", "--node", "test_a.py::test_1").stdout
    assert os.listdir(scratch) == []


@pytest.mark.parametrize("command", ["resume", "rerun --only bad", "bundle --out b.tar.gz"])
def test_a_command_that_needs_a_folder_says_to_unpack_it(project, bundle, command):
    assert "unpack it" in project.outlast(*command.split(), "repro.tar.zst", expect=2).stderr


def test_verify_names_each_file_that_differs(project, bundle):
    for name in "repro.tar.zst", bundle.repack():
        done = project.outlast("bundle", "--verify", name)
        assert f"matches its manifest of {len(bundle.files)} files" in done.stderr
    (bundle.top / "README.md").write_text(bundle.readme.replace("SIGABRT", "SIGSEGV"))
    (bundle.top / "packages.txt").write_text("x")
    (bundle.top / "report.md").unlink()
    (bundle.top / "repro.sh").unlink()
    (bundle.top / "repro.sh").symlink_to("README.md")
    (bundle.top / "stranger").touch()
    assert project.outlast("bundle", "--verify", bundle.repack(), expect=1).stdout.splitlines() == [
        "README.md has been changed",
        "repro.sh is not a regular file",
        "report.md is missing",
        f"packages.txt has 1 bytes, not {bundle.files['packages.txt']['bytes']}",
        "stranger is not in the manifest",
    ]


def test_a_changed_journal_gives_no_results(project, bundle):
    journal = bundle.top / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"failed"', '"passed"'))
    done = project.outlast("list", bundle.repack(), expect=2)
    assert "journal.jsonl has been changed" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("suffix", ["zst", "gz"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
def test_half_a_download_is_called_that(project, bundle, suffix, share):
    whole = pack(project, out=f"whole.tar.{suffix}").file.read_bytes()
    (project.path / f"half.tar.{suffix}").write_bytes(whole[: int(len(whole) * share)])
    done = project.outlast("bundle", "--verify", f"half.tar.{suffix}", expect=1)
    assert "cut short" in done.stdout
    assert "cut short" in project.outlast("list", f"half.tar.{suffix}", expect=2).stderr


@pytest.mark.parametrize("suffix", ["zst", "gz"])
def test_nothing_may_follow_a_bundle(project, bundle, suffix):
    whole = pack(project, out=f"whole.tar.{suffix}").file.read_bytes()
    for tail in whole, b"x", gzip.compress(bytes(1 << 20)) * 100:
        (project.path / "joined").write_bytes(whole + tail)
        assert "joined is damaged" in project.outlast("list", "joined", expect=2).stderr
        project.outlast("bundle", "--verify", "joined", expect=1)


@pytest.mark.parametrize("text", ["", "no archive"])
def test_verify_refuses_what_is_no_archive(project, text):
    project.write("a.tar.zst", text)
    assert "not a tar file" in project.outlast("bundle", "--verify", "a.tar.zst", expect=2).stderr


@pytest.mark.parametrize(
    "manifest, advice",
    [
        (None, "no manifest.json"),
        ("{", "manifest.json"),
        ('{"format": 1, "files": [3]}', "is not a valid bundle manifest"),
        ('{"format": 2, "files": []}', "needs a later outlast"),
    ],
)
def test_an_archive_that_is_no_bundle_is_refused(project, bundle, manifest, advice):
    (bundle.top / "manifest.json").unlink()
    if manifest:
        (bundle.top / "manifest.json").write_text(manifest)
    name = bundle.repack()
    for command in ["list"], ["bundle", "--verify"]:
        assert advice in project.outlast(*command, name, expect=2).stderr


@pytest.mark.parametrize("name, size", [("top/journal.jsonl", 33 << 30), ("top/" + "x" * 5000, 0)])
def test_one_past_the_limits_is_refused_at_its_header(project, name, size):
    member = tarfile.TarInfo(name)
    member.size = size
    header = member.tobuf(tarfile.GNU_FORMAT)
    (project.path / "huge.tar.gz").write_bytes(gzip.compress(header + bytes(1 << 20)))
    assert (
        "exceeds the limits of a bundle" in project.outlast("list", "huge.tar.gz", expect=2).stderr
    )


def test_no_name_in_it_says_where_anything_is_written(project, bundle):
    with tarfile.open(project.path / "odd.tar.gz", "w:gz") as odd:
        odd.add(bundle.top, "top")
        for name in "top/output/../../../escaped", str(project.path / "escaped"):
            odd.addfile(tarfile.TarInfo(name))
    project.env["TMPDIR"] = str(project.run_folder)
    project.outlast("show", "odd.tar.gz", "--node", "test_a.py::test_1")
    assert list(project.path.parent.rglob("escaped")) == []
    assert (
        project.outlast("bundle", "--verify", "odd.tar.gz", expect=1).stdout.count("escaped") == 2
    )


def test_a_frozen_bundle_of_format_1_opens_whole(project):
    sample = REPOSITORY / "tests/samples/format-1-bundle.tar.zst"
    expected = json.loads(sample.with_name("format-1-bundle.json").read_text())
    project.outlast("bundle", "--verify", sample)
    assert_opens_whole(expected, project.results(sample), project.report(sample))
    shown = project.outlast("show", sample, "--node", "test_kernels.py::test_attention_faults")
    assert "Memory access fault" in shown.stdout
