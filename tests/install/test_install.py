"""Each way of getting outlast runs a suite, with the checkout out of sight."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from harness import OUTLAST, PYTHON, REPOSITORY

DIST = Path(os.environ["DIST"])
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def place():
    """An empty folder that anybody can write in."""
    with tempfile.TemporaryDirectory() as made:
        os.chmod(made, 0o777)
        yield Path(made)


def call(*command, expect=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout


def runs_a_suite(place, binary):
    """As an ordinary user with no home, and nothing in the environment but PATH."""
    (place / "test_a.py").write_text(
        "import os, time\n"
        "def test_0(): assert os.getuid() != 0\n"
        "def test_1(): os.abort()\n"
        "def test_2(): time.sleep(600)\n"
    )
    hide = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', REPOSITORY]
    prefix = ["unshare", "--mount", *hide, *NOBODY] if os.getuid() == 0 else []

    def outlast(*arguments, expect=0):
        env = {"PATH": "/usr/bin:/bin", "ROCR_VISIBLE_DEVICES": ""}
        return call(*prefix, binary, *arguments, cwd=place, env=env, expect=expect)

    flags = "--python", PYTHON, "--retry-attempts", "0", "--per-test-timeout", "3"
    outlast("run", "test_a.py", "--out", "run", *flags, expect=1)
    listed = outlast("list", "run", "--format", "jsonl")
    assert re.findall(r'"state":"(\w+)"', listed) == ["passed", "failed", "timedout"]
    assert "<script" in outlast("report", "run", "--format", "html")
    outlast("bundle", "run", "--out", "repro.tar.zst")
    outlast("bundle", "--verify", "repro.tar.zst")


def unpack(place):
    call("tar", "-xf", *DIST.glob("*.tar.gz"), "--strip-components=1", cwd=place)


def test_the_binary_alone(place):
    runs_a_suite(place, shutil.copy(OUTLAST, place))


def test_the_binary_on_glibc_2_34(place):
    binary = shutil.copy(OUTLAST, place)
    needed = call("patchelf", "--print-needed", binary).split()
    assert set(needed) <= {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}
    (old,) = Path(os.environ["OLD_GLIBC"]).glob("*/sysroot/lib64")
    for name in "libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2":
        shutil.copy(old / name, place)
    call("patchelf", "--set-interpreter", place / name, "--set-rpath", place, binary)
    assert "glibc 2.34" in call(binary, "--version")
    runs_a_suite(place, binary)


def test_the_tarball(place):
    unpack(place)
    runs_a_suite(place, place / "bin/outlast")


def test_the_package(place):
    """Into a root of its own, with a copy of this machine's packages to depend on."""
    root = place / "root"
    (root / "var/lib/dpkg/info").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    dpkg = "dpkg", f"--root={root}", "--force-not-root", "--log=/dev/null", "--path-include=/*"
    call(*dpkg, "--install", *DIST.glob("*.deb"))
    for name in "man/man1/outlast.1.gz", "zsh/vendor-completions/_outlast", "doc/outlast/copyright":
        assert (root / "usr/share" / name).stat().st_size > 0
    runs_a_suite(place, root / "usr/bin/outlast")
    call(*dpkg, "--remove", "outlast")
    assert not list(root.glob("usr/**/*outlast*"))


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="this is no checkout")
def test_a_fresh_clone_builds_installs_and_uninstalls(place):
    (place / "gitconfig").write_text("[safe]\ndirectory = *\n")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": str(place / "gitconfig")}
    call("git", "clone", REPOSITORY, place / "clone", env=env)
    make = "make", "-C", place / "clone", "-j2", f"DESTDIR={place}/the stage", "PREFIX=/opt/o"
    call(*make, "install", env=env)
    (place / "clone").rename(place / "gone")
    runs_a_suite(place, place / "the stage/opt/o/bin/outlast")
    (place / "gone").rename(place / "clone")
    call(*make, "uninstall", env=env)
    assert not [path for path in (place / "the stage").rglob("*") if path.is_file()]


def test_each_library_has_its_licence_and_the_binary_can_be_linked_again(place):
    unpack(place)
    notices = place / "share/doc/outlast"
    licences = [path.name for path in (notices / "licences").iterdir()]
    for library in re.findall(r"^  (\w+)", call(OUTLAST, "--version"), re.M):
        stem = library.lower().removesuffix("_ds").replace("liblzma", "xz")
        assert library == "glibc" or any(stem in name for name in licences), library
    assert {"GPL-3", "LGPL-2.1"} <= set(licences)
    link = re.search(r"^  (cc .*)", (notices / "copyright").read_text(), re.M)[1]
    call(*link.split(), cwd=place / "lib/outlast")
    runs_a_suite(place, place / "lib/outlast/outlast")


def test_an_editor_finds_a_slip_in_a_script_by_the_annotations(place):
    unpack(place)
    (place / "mine").mkdir()
    (place / "mine/.luarc.json").write_text('{"workspace.library": ["../share/outlast/lua"]}')
    (place / "mine/a.lua").write_text('require("outlast").run { shard_size = "many" }')
    server = Path(os.environ["LINT_TOOLS"]) / "bin/lua-language-server"
    said = call(server, "--check=mine", f"--logpath={place}/log", cwd=place, expect=1)
    assert "assign-type-mismatch" in said and "1 problem" in said


def test_the_steps_of_the_github_workflow(project):
    """With no GPU here, and so without the flag that asks for one."""
    jobs = yaml.safe_load((REPOSITORY / "examples/github/nightly.yml").read_text())["jobs"]
    env = {**project.env, "PYTHON": PYTHON, "TESTS": "suite", "POLICY": "default", "KNOWN": "k.lua"}
    env.update(HOME=str(project.path), PATH=f"{Path(OUTLAST).parent}:{env['PATH']}")
    env.update(GITHUB_ENV="env", GITHUB_STEP_SUMMARY="summary")

    def run_job(name, run_id):
        """Returns whether it failed."""
        failed, env["GITHUB_RUN_ID"] = False, run_id
        for step in jobs[name]["steps"]:
            if "run" in step and step.get("if") != ("" if failed else "failure()"):
                script = (
                    step["run"].replace("--num-gpus 1", "").replace("audit ", "audit --trials 2 ")
                )
                done = subprocess.run(["bash", "-ec", script], cwd=project.path, env=env)
                assert done.returncode == 0 or "outlast run" in script, script
                failed = failed or done.returncode != 0
                env.update(line.split("=") for line in (project.path / "env").read_text().split())
        return failed

    project.write_cases("suite/test_a.py", "note('ran')", "os.abort()")
    project.run_once("suite", expect=1)
    project.write("k.lua", project.outlast("policy", "learn", "run").stdout)
    assert not run_job("test", "7") and not run_job("test", "7")
    assert len(project.notes("ran")) == 2

    project.write_cases("suite/test_a.py", "raise KeyError('new')", "pass")
    assert run_job("test", "8")
    made = {path.name: path for path in (project.path / "outlast-report").iterdir()}
    assert {"junit.xml", "report.html", "history.html", "repro.tar.zst"} < set(made)
    assert "KeyError" in made["new-causes.md"].read_text()
    assert "remove it" in made["policy-changes.lua"].read_text()
    assert not run_job("audit", "9")
    assert "1 passes" in (project.path / "summary").read_text()
