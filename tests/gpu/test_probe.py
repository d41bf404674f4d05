"""`outlast probe`, through the real HIP and hiprtc."""

import errno
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import PYTHON, REPOSITORY, wait_until

HIP6 = Path(os.environ["HIP6"], "lib")
HIP7 = Path(os.environ["HIP7"], "usr")
STAGES = (
    "device topology holders library init copy compile load vector-add reduction atomics memory"
)


def probe(project, *arguments, expect=0):
    done = project.outlast("probe", "--json", "--python", PYTHON, *arguments, expect=expect)
    verdict = json.loads(done.stdout)
    assert verdict["healthy"] is (expect == 0) and ("stage" in verdict) is (expect == 3)
    return verdict


def steps(verdict):
    return {step["stage"]: step for step in verdict["gpus"][0]["stages"]}


@pytest.mark.parametrize(
    "hip, architecture",
    [(5, "gfx90a"), (6, "gfx942"), (6, "gfx1100"), (6, "gfx1201"), (7, "gfx942"), (7, "gfx950")],
)
def test_a_healthy_gpu_passes_every_stage_with_kernels_compiled_for_it(
    project, install, hip, architecture
):
    rig = install(architecture, hip=hip)
    project.env["XDG_CACHE_HOME"] = str(project.path / "cache")
    verdict = probe(project)
    assert [stage for stage, step in steps(verdict).items() if step["ok"]] == STAGES.split()
    assert steps(verdict)["compile"]["message"] == "by hiprtc"
    assert verdict["hip"]["version"].startswith(f"{hip}.")
    gpu = verdict["gpus"][0]
    assert (gpu["architecture"], gpu["pci"], gpu["name"]) == (architecture, rig.pci(0), "Mock GPU")
    assert gpu["target"].split(":")[0] == architecture
    (cached,) = (project.path / "cache/outlast").iterdir()
    assert f"amdgcn-amd-amdhsa--{architecture}".encode() in cached.read_bytes()


def test_the_cache_is_used_unless_it_is_damaged_or_unwritable(project, install):
    install("gfx90a")
    project.env["XDG_CACHE_HOME"] = str(project.path / "cache")
    probe(project)
    assert steps(probe(project))["compile"]["message"] == "from the cache"
    (cached,) = (project.path / "cache/outlast").iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert steps(probe(project))["compile"]["message"] == "by hiprtc"
    project.env["XDG_CACHE_HOME"] = "/dev/null/cache"
    probe(project)


@pytest.mark.parametrize(
    "kernel, stage",
    [
        ("vector_add", "vector-add"),
        ("reduction", "reduction"),
        ("atomics", "atomics"),
        ("memory_pattern", "memory"),
    ],
)
def test_one_wrong_bit_fails_its_stage(project, install, kernel, stage):
    install("gfx90a").behave(0, "wrong " + kernel)
    verdict = probe(project, expect=3)
    assert verdict["stage"] == stage
    assert re.match(r"wrong result in 1 of \d+ words: word 3 is", verdict["message"])


@pytest.mark.parametrize("hip", [5, 6, 7])
def test_a_fault_is_a_diagnosis(project, install, hip):
    install("gfx90a", hip=hip).behave(0, "fault")
    verdict = probe(project, expect=3)
    assert verdict["stage"] == "vector-add"
    assert verdict["message"].startswith("the probe died of SIGABRT: Memory access fault by GPU")


def test_a_hang_is_a_diagnosis(project, install):
    install("gfx90a").behave(0, "hang")
    verdict = probe(project, "--timeout", "8", expect=3)
    assert (verdict["stage"], verdict["message"]) == ("vector-add", "the probe hung for 8 s")
    assert verdict["gpus"][0]["repeated"]


def test_so_is_a_device_that_never_opens(project, install):
    install("gfx90a").path("/dev/kfd.hang").touch()
    verdict = probe(project, "--timeout", "0.5", expect=3)
    assert (verdict["stage"], verdict["message"]) == ("device", "the probe hung for 0.5 s")


def test_an_interrupted_probe_leaves_nothing_behind(project, install):
    install("gfx90a").path("/dev/kfd.hang").touch()
    prober = project.start("probe")
    wait_until(project.probes, "the probe")
    prober.send_signal(signal.SIGINT)
    assert prober.wait(60) == 130


def test_each_gpu_is_judged_apart(project, install):
    install("gfx90a", "gfx90a").behave(1, "wrong atomics")
    verdict = probe(project, expect=3)
    assert [gpu["healthy"] for gpu in verdict["gpus"]] == [True, False]
    assert "GPU 1 failed at stage 'atomics'" in project.outlast("probe", expect=3).stdout
    probe(project, "--gpus", "0")


@pytest.mark.parametrize(
    "path, number, stage, advice",
    [
        ("/dev/kfd", errno.ENOENT, "device", "--device=/dev/kfd"),
        ("/dev/kfd", errno.EACCES, "device", "Join the group"),
        ("/dev/kfd", errno.EINVAL, "device", "being reset"),
        ("/dev/dri/renderD128", errno.EACCES, "device", "Join the group"),
        ("/dev/dri/renderD128", errno.ENOENT, "topology", "--device=/dev/dri"),
        ("/sys/class/kfd/kfd/topology/nodes/1/properties", errno.EPERM, "topology", "Slurm"),
    ],
)
def test_a_device_out_of_reach_gets_advice(project, install, path, number, stage, advice):
    install("gfx90a").refuse(path, number)
    verdict = probe(project, "--timeout", "2", expect=3)
    assert verdict["stage"] == stage and advice in verdict["advice"]
    assert os.strerror(number) in verdict["message"]


def test_a_reset_is_waited_for(project, install, brief):
    rig = install("gfx90a")
    rig.refuse("/dev/kfd", errno.EINVAL)
    ending = threading.Timer(1.5, rig.refuse, ["/dev/kfd", 0])
    ending.start()
    probe(project, *brief)
    assert rig.path("/dev/kfd.errno").read_text() == "0"


def test_a_gpu_with_no_driver_is_a_broken_one(project, install):
    rig = install("gfx90a")
    rig.unload_driver()
    card = rig.path("/sys/bus/pci/devices/" + rig.pci(0))
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x1002\n")
    (card / "class").write_text("0x120000\n")
    assert "modprobe amdgpu" in probe(project, expect=3)["advice"]
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", expect=3)
    (card / "driver").symlink_to("../vfio-pci")
    assert "no AMD GPU: running on the CPU" in project.run("test_a.py").stderr


def test_another_user_of_the_gpu_is_named(project, install, brief):
    install("gfx90a", "gfx90a")
    script = "import compute; compute.launch(); print(flush=True); input()"
    environment = {**project.env, "ROCR_VISIBLE_DEVICES": "1"}
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as other:
        other.stdout.readline()
        verdict = probe(project, *brief, expect=3)
        assert verdict["stage"] == "holders" and f"{other.pid}" in verdict["message"]
        assert [gpu["healthy"] for gpu in verdict["gpus"]] == [True, False]
        assert probe(project, *brief, "--share-gpus")["waived"]["holders"] == "--share-gpus"
        other.communicate(b"\n")
    probe(project, *brief)


@pytest.mark.parametrize("death", ["__builtin_trap()", "__builtin_exit(0)"])
def test_a_compiler_that_dies_can_be_waived(project, install, death):
    install("gfx90a", hip=6)
    folder = project.path / "lib"
    folder.mkdir()
    (folder / "libamdhip64.so.6").symlink_to(HIP6 / "libamdhip64.so.6")
    (folder / "dies.c").write_text(f"__attribute__((constructor)) void f() {{ {death}; }}")
    subprocess.check_call("cc -shared -fPIC -o libhiprtc.so.6 dies.c".split(), cwd=folder)
    library = "--hip-library", "lib/libamdhip64.so.6"
    verdict = probe(project, *library, expect=3)
    assert verdict["stage"] == "compile" and "waive" in verdict["advice"]

    policy = project.policy("{ health = { waive = { compile = 'too new' } } }")
    verdict = probe(project, *library, *policy)
    assert [stage for stage, step in steps(verdict).items() if "ok" in step] == STAGES.split()[:6]
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", *library, *policy)
    assert project.report()["waived"] == {"compile": "too new"}
    assert "compile stage is waived: too new" in project.outlast("report", "run").stdout


def link_to_hip6(library):
    library.parent.mkdir(parents=True)
    link = ["-Wl,--no-as-needed", HIP6 / "libamdhip64.so.6", f"-Wl,-rpath,{HIP6}"]
    subprocess.check_call(
        ["cc", "-shared", "-x", "c", os.devnull, "-x", "none", "-o", library, *link]
    )


@pytest.mark.parametrize(
    "path",
    [
        "torch/lib/libamdhip64.so",
        "_rocm_sdk_core/lib/libamdhip64.so.6",
        "torch/lib/libc10_hip.so",
        "jax_plugins/xla_rocm7/xla_rocm_plugin.so",
    ],
)
def test_the_hip_that_the_tests_would_load_is_preferred(project, install, path):
    install("gfx90a", hip=5)
    site, package = project.path / "site", path.split("/")[0]
    if "libamdhip64" in path:
        (site / package).mkdir(parents=True)
        (site / package / "lib").symlink_to(HIP6)
    else:
        link_to_hip6(site / path)
    (site / package / "__init__.py").write_text("raise SystemExit('it was imported')")
    hip = probe(project, "--env", f"PYTHONPATH={site}")["hip"]
    assert hip["version"].startswith("6.3.")


@pytest.mark.parametrize(
    "library, message", [("/nowhere/libamdhip64.so", "No such file"), ("libm.so.6", "hipGet")]
)
def test_a_named_library_gets_no_substitute(project, install, library, message):
    install("gfx90a")
    verdict = probe(project, "--hip-library", library, expect=3)
    assert verdict["stage"] == "library" and message in verdict["message"]


@pytest.mark.parametrize("hip", [5, 6, 7])
def test_a_gpu_that_hip_does_not_know_calls_for_a_newer_rocm(project, install, hip):
    install("gfx1250", hip=hip)
    verdict = probe(project, expect=3)
    assert verdict["stage"] == "init" and "newer ROCm" in verdict["advice"]
    assert "gfx1250" in verdict["advice"] and "reboot" not in verdict["advice"]


def test_the_renamed_libraries_of_a_wheel_from_pytorch_org_will_do(project, install):
    install("gfx942", hip=7)
    system, wheel = "/usr/lib/x86_64-linux-gnu", project.path / "site/torch/lib"
    project.write("site/torch/__init__.py", "")
    wheel.mkdir()
    for name, version in ("amdhip64", 7), ("hiprtc", 7), ("amd_comgr", 3):
        (wheel / f"lib{name}.so").symlink_to(f"{HIP7}/lib/x86_64-linux-gnu/lib{name}.so.{version}")
    hide_comgr = f'mount --bind /dev/null {system}/libamd_comgr.so.3 && exec "$@"'
    project.wrapper += ["sh", "-c", hide_comgr, "-"]
    assert probe(project, expect=3)["stage"] in ("library", "init")
    verdict = probe(project, "--env", f"PYTHONPATH={project.path / 'site'}")
    assert verdict["hip"]["library"] == str(wheel / "libamdhip64.so")


def test_on_wsl2_hip_says_which_gpus_there_are(project, install):
    rig = install("gfx90a", "gfx90a")
    rig.become_wsl()
    verdict = probe(project)
    assert [(gpu["pci"], gpu["architecture"]) for gpu in verdict["gpus"]] == [
        (rig.pci(number), "gfx90a") for number in range(2)
    ]
    assert steps(verdict)["device"]["message"] == "/dev/dxg" and steps(verdict)["memory"]["ok"]
    project.write_cases(
        "test_a.py",
        f"assert compute.visible() == ['{rig.pci(1)}']",
        "compute.launch('fault', False)",
    )
    project.run_once("test_a.py", "--gpus", "1", expect=1)
    assert project.states() == ["passed", "failed"] and project.journal("lost") == []


def test_wsl2_with_no_amd_gpu_runs_on_the_cpu(project, install):
    install().become_wsl()
    project.write_cases("test_a.py", "pass")
    assert "no AMD GPU through WSL2: running on the CPU" in project.run("test_a.py").stderr


def test_a_policy_sees_the_silicon_revision(project, install, brief):
    install("gfx90a", revision=1)
    policy = project.policy("function(host) return { env = { STEP = 'r' .. host.revision } } end")
    project.write_cases("test_a.py", "assert os.environ['STEP'] == 'r1'")
    project.run("test_a.py", *brief, *policy)
    assert project.report()["gpus"][0]["revision"] == 1


def test_the_declarations_agree_with_hips_own_header(tmp_path):
    (tmp_path / "check.c").write_text(
        """
        #include "gpu/hip.h"
        #include <hip/hip_runtime_api.h>
        _Static_assert(offsetof(hipDeviceProp_t, gcnArchName) == HIP_OLD_TARGET_OFFSET, "");
        _Static_assert(offsetof(hipDeviceProp_t, totalGlobalMem) == HIP_OLD_MEMORY_OFFSET, "");
        _Static_assert(offsetof(hipDeviceProp_t, name) == 0, "");
        _Static_assert((int)hipMemcpyHostToDevice == (int)HIP_TO_DEVICE, "");
        _Static_assert((int)hipMemcpyDeviceToHost == (int)HIP_TO_HOST, "");
        """
    )
    flags = "-std=c11", "-D__HIP_PLATFORM_AMD__", f"-I{REPOSITORY}/src", "-fsyntax-only"
    subprocess.check_call(["cc", *flags, tmp_path / "check.c"])


@pytest.mark.long
def test_the_checks_for_real_hardware_pass_on_a_mock_of_the_emulator(project, install):
    install("gfx90a", "gfx90a").emulate()
    command = [sys.executable, "-m", "pytest", "-c", "tests/pytest.ini", "tests/real/hardware.py"]
    done = subprocess.run(command, cwd=REPOSITORY, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0 and "5 passed" in done.stdout, done.stdout
