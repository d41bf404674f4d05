"""The manual's shell examples, as they are written, in a made-up checkout with GPUs and Slurm."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from checkout import JAX
from harness import OUTLAST, PYTHON, REPOSITORY

sys.path.append(str(Path(__file__).parent.parent / "gpu"))

from rig import Rig  # noqa: E402

# These need the source tree, the network or Docker. tests/install covers the first.
ELSEWHERE = "make ", "micromamba ", "docker "
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
FIRST = "outlast run test/inductor --policy pytorch --out runs/first"


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)
    text = "".join(block for block in blocks if not block.startswith(ELSEWHERE))
    return text.replace("\\\n", "").splitlines()


@pytest.fixture(scope="module")
def blas_test(tmp_path_factory):
    path = tmp_path_factory.mktemp("blas") / "test"
    build = ["c++", "-xc++", "-", "-o", path, "-lgtest_main", "-lgtest", "-pthread"]
    subprocess.run(build, input=b"#include <gtest/gtest.h>\nTEST(gemm, quick) {}", check=True)
    return path


@pytest.fixture
def workplace(project, checkout, slurm, blas_test):
    checkout.write_cases("inductor/test_attention.py", "pass", "os.abort()")
    config = "class TestInductorConfig:\n    def test_set(self): pass"
    project.write("pytorch/test/inductor/test_config.py", config)
    streams = (
        "def test_capture(): sys.spoilt = 1\ndef test_sync(): assert not hasattr(sys, 'spoilt')"
    )
    project.write("pytorch/test/inductor/test_streams.py", streams)
    project.write_cases("pytorch/tests/lax_test.py", "pass")
    project.write("site/jax/__init__.py", JAX)
    project.write("pytorch/reproducer", "#!/bin/sh\n").chmod(0o755)
    staging = checkout.path / "build/clients/staging"
    staging.mkdir(parents=True)
    (staging / "rocblas-test").symlink_to(blas_test)
    entry = "add_test(blas clients/staging/rocblas-test)\n"
    labels = "set_tests_properties(blas PROPERTIES LABELS quick)\n"
    project.write("pytorch/build/CTestTestfile.cmake", entry + labels)
    project.program("catch2_test", "pytorch/build/catch_tests/unit")
    (project.path / "bin").mkdir()
    (project.path / "bin/outlast").symlink_to(OUTLAST)
    (project.path / "bin/python3").symlink_to(PYTHON)
    nodes = project.path / "nodes"
    for node in "login", "n1", "n2":
        Rig(nodes / node).install("gfx90a", "gfx90a")
    del project.env["ROCR_VISIBLE_DEVICES"]
    project.env.update(
        HOME=str(project.path),
        PATH=f"{project.path}/bin:{project.env['PATH']}",
        MOCK_GPUS=str(nodes),
        MOCK_GPU=str(nodes / "login"),
        LD_PRELOAD=os.environ["MOCK_DRIVER"],
        HSA_DISABLE_IMAGE="1",
    )
    return checkout.path


def add_earlier_results(workplace):
    for name in "nightly/1", "nightly/2", "runs/942", "runs/950", "runs/950-again":
        shutil.copytree(REPOSITORY / "tests/samples/format-1", workplace / name)
    for name in "cuda", "rocm":
        shutil.copytree(REPOSITORY / "tests/data/sources", workplace / "reports" / name)


def add_builds(project, workplace):
    """test_attention.py began to abort after the tag. A stand-in for pip checks it out."""
    git, test = project.git_in(workplace), workplace / "test/inductor/test_attention.py"
    aborting = test.read_text()
    git("init", "-q")
    for tag, text in ("v2.6.0", aborting.replace("os.abort()", "pass")), ("v2.7.0", aborting):
        test.write_text(text)
        git("add", ".")
        git("commit", "-qm", tag)
        git("tag", tag)
    project.write("pytorch/nightlies.txt", "2.6.0\n2.7.0\n")
    project.write("bin/pip", '#!/bin/sh\ngit checkout -q "v${3#torch==}" -- test').chmod(0o755)


@pytest.mark.parametrize("page", filter(commands_of, PAGES), ids=lambda page: page.name)
def test_the_examples_of(project, slurm, workplace, page):
    """Each must get as far as verdicts. The README makes the run that other pages begin with."""
    commands = commands_of(page)
    if any("--git" in command for command in commands):
        add_builds(project, workplace)
    add_earlier_results(workplace)
    script = ["set -o pipefail"]
    for command in commands if page.name == "README.md" else [FIRST, *commands]:
        has_verdicts = re.match(r"outlast (run|resume|rerun|pytorch|diff) ", command)
        statuses = "134" if "repro.sh" in command else "[01]" if has_verdicts else "0"
        script += ["set -v", command, f"[[ $? == {statuses} ]] || exit 1"]
    options = dict(cwd=workplace, env=project.env, text=True, timeout=600)
    done = subprocess.run(["bash", "-c", "\n".join(script)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    slurm.await_quiet()
