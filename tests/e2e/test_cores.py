"""The few core dumps that a policy budgets for, and those that tests leave behind."""

import json
import os
import re
import resource
import shutil
import struct
from pathlib import Path

import pytest
from bundles import Bundle, pack

pytestmark = pytest.mark.slow

PATTERN = Path("/proc/sys/kernel/core_pattern")
SEGFAULT = "import ctypes; ctypes.string_at(8)"

dumping = pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY
    or not PATTERN.read_text().startswith("core"),
    reason="this host puts no core into the working directory",
)


def cores(project, fields):
    return project.policy(f"{{ cores = {{ min_free = 0, {fields} }} }}")


def index(project):
    return json.loads((project.run_folder / "cores/cores.json").read_text())


@dumping
def test_one_test_of_each_signature_is_run_again_for_a_core_and_a_backtrace(project):
    project.write("core", "the user's own")
    project.write("data", "needed")
    abort = "open('data'); note('abort'); os.abort()"
    project.write_cases("test_a.py", abort, abort, SEGFAULT, "assert False")
    project.env["HF_TOKEN"] = "in-every-process"
    project.run_once("test_a.py", *cores(project, "keep = 5"), expect=1)
    tried = index(project)["tried"]
    assert [(each["signature"], each["node"]) for each in tried] == [
        ("SIGABRT", "test_a.py::test_0"),
        ("host-segfault", "test_a.py::test_2"),
    ]
    assert [result["attempts"] for result in project.results().values()] == [1] * 4
    assert (project.path / "core").read_text() == "the user's own"
    assert [path.name for path in project.path.glob("core*")] == ["core"]

    project.resume(expect=1)
    assert len(project.notes("abort")) == 3
    del project.env["HF_TOKEN"]
    bundle = pack(project)
    (dump,) = tried[0]["dumps"]
    assert (bundle.top / dump["file"]).read_bytes().startswith(b"\x7fELF")
    assert dump["file"] in bundle.readme and not bundle.holding("in-every-process")
    if shutil.which("gdb"):
        assert "abort ()" in bundle.read(dump["backtrace"])
    listed = project.outlast("bundle", "run", "--dry-run", "--only", "host-segfault").stdout
    assert re.findall(r"^ *[\d.]+ \w+ +cores/(\d)", listed, re.M)[0] == "2"


@dumping
def test_cores_stay_within_their_number_and_their_bytes(project):
    big = "ballast = b'x' * (64 << 20); "
    project.write_cases("test_a.py", big + "os.abort()", SEGFAULT)
    done = project.run_once("test_a.py", *cores(project, "keep = 2, max_bytes = '8M'"), expect=1)
    assert "truncated by the budget" in done.stderr and "max_bytes is used up" in done.stderr
    (dump,) = index(project)["tried"][0]["dumps"]
    assert 0 < os.stat(project.run_folder / dump["file"]).st_blocks * 512 <= 8 << 20

    project.resume(*cores(project, "keep = 1, max_bytes = '1G'"), expect=1)
    assert len(index(project)["tried"]) == 1


@dumping
@pytest.mark.parametrize(
    "kind, length, is_cut", [(1, 100, False), (1, 20 << 30, True), (0, 0, True)]
)
def test_a_gpus_dump_that_stops_far_below_its_limit_is_known_to_be_cut(
    project, kind, length, is_cut
):
    """As ROCr writes one: whole, less a segment, and less that segment's header too."""
    header = b"\x7fELF\2\1".ljust(16, b"\0") + struct.pack("<HH12xq14xHH6x", 4, 224, 64, 56, 1)
    dump = header + struct.pack("<I4xq16xq16x", kind, 120, length) + bytes(100)
    named = "os.environ.get('HSA_COREDUMP_PATTERN', '/dev/null')"
    body = f"open({named}.replace('.%p', '').replace('%%', '%'), 'wb').write({dump!r}); os.abort()"
    project.write_cases("test_a.py", body)
    project.run_folder = project.path / "50%done"
    project.run_once("test_a.py", "--out", "50%done", *cores(project, "keep = 1"), expect=1)
    dumps = {each["of"]: each.get("cut", False) for each in index(project)["tried"][0]["dumps"]}
    assert dumps == {"CPU": False, "GPU": is_cut}


@dumping
def test_a_crash_that_needs_its_predecessors_gets_them_and_one_that_is_gone_says_so(project):
    project.write_cases("test_a.py", "sys.spoilt = 1", "hasattr(sys, 'spoilt') and os.abort()")
    project.write_cases("test_b.py", "note('once') > 1 or os.kill(os.getpid(), signal.SIGBUS)")
    done = project.run("test_a.py", "test_b.py", *cores(project, "keep = 2"), expect=1)
    assert "kept a CPU core" in done.stderr
    assert "no core of SIGBUS: it did not crash again" in done.stderr


@dumping
def test_a_stops_bundle_is_made_before_any_try_and_again_after(project):
    project.write_cases("test_a.py", "os.abort()")
    policy = project.policy("{ cores = { keep = 1, min_free = 0 }, bundle = { at_stop = true } }")
    said = project.run_once("test_a.py", "--stop-on-failure", *policy, expect=5).stderr
    assert said.index("Wrote ") < said.index("to get a core of") < said.rindex("Wrote ")
    assert "1-SIGABRT/core" in Bundle(project, "run/bundles/stop-1.tar.zst").readme


@dumping
def test_the_disk_keeps_its_floor(project):
    project.write_cases("test_a.py", "note('ran'); os.abort()")
    policy = project.policy("{ cores = { keep = 1, min_free = '1000T' } }")
    assert "the disk must keep" in project.run_once("test_a.py", *policy, expect=1).stderr
    assert len(project.notes("ran")) == 1


@pytest.mark.parametrize("pattern", ["|/usr/share/apport/apport %p", "/var/crash/core.%p"])
def test_it_says_when_the_hosts_core_pattern_makes_them_impossible(project, pattern):
    project.write("pattern", pattern + "\n")
    prefix = project.mounting(f"--bind pattern {PATTERN}")
    project.write_cases("test_a.py", "note('ran'); os.abort()")
    done = project.run_once("test_a.py", *cores(project, "keep = 1"), prefix=prefix, expect=1)
    assert pattern in done.stderr and "sysctl kernel.core_pattern=core" in done.stderr
    assert len(project.notes("ran")) == 1 and pattern in pack(project).readme


def test_it_says_when_the_hard_limit_does(project):
    project.write_cases("test_a.py", "os.abort()")
    prefix = ["prlimit", "--core=0"]
    done = project.run_once("test_a.py", *cores(project, "keep = 1"), prefix=prefix, expect=1)
    assert "--ulimit core=-1" in done.stderr


@dumping
def test_the_summary_points_out_stray_cores_and_deletes_none(project):
    project.write("core.py", "")
    child = "os.system(\"ulimit -c unlimited; sh -c 'kill -ABRT $$'\")"
    project.write_cases("test_a.py", child)
    done = project.run_once("test_a.py")
    (stray,) = set(project.path.glob("core*")) - {project.path / "core.py"}
    assert f"outlast deletes none: {stray}\n" in done.stderr and "1 core dump of " in done.stderr
