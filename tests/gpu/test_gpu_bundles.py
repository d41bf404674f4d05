"""Bundles of runs on GPUs."""

import json
import re
import shutil
from pathlib import Path

from bundles import pack


def test_it_has_the_gpu_and_the_host_as_they_were_when_it_was_lost(project, install):
    rig = install("gfx90a")
    rig.path("/sys/module/amdgpu").mkdir(parents=True)
    rig.path("/sys/module/amdgpu/version").write_text("6.14.14\n")
    lose = "rig.log('device lost from bus!', gpu=0); rig.vanish(0); os.abort()"
    project.write_cases("test_a.py", "assert GPU != 0", lose)
    project.run_once("test_a.py", *project.policy("{ bundle = { at_stop = true } }"), expect=5)
    assert (project.run_folder / "bundles/stop-1.tar.zst").exists()
    rig.path("/dev/kmsg").write_text("")
    rig.path("/sys/module/amdgpu/version").write_text("7.0.0\n")
    project.reboot()

    bundle = pack(project, "--image", "rocm/pytorch:7")
    assert f"GPU: `gfx90a at {rig.pci(0)}`" in bundle.readme and "amdgpu 6.14.14" in bundle.readme
    assert re.search(r"HIP: `5\.2\.\d+", bundle.readme) and "--device=/dev/kfd" in bundle.readme
    assert "device lost from bus!" in bundle.read("evidence/1.1/kernel.log")
    checks = json.loads(bundle.read("probe.json"))
    assert [check for check in checks if check["event"] == "health"] == project.journal("health")
    assert checks[0]["healthy"] and "lost" in [check["event"] for check in checks]

    mock = {name: project.env[name] for name in ("MOCK_GPU", "TESTED_HIP")}
    rig.reappear(0)
    assert "can crash this host: 1" in bundle.repro(env=mock, expect=1)
    bundle.repro("--gpus", "3", env=mock, expect=0)


def test_it_names_the_rocm_that_hip_is_from_and_warns_of_a_crash_on_a_gpu(project, install):
    install("gfx90a")
    project.write("rocm/.info/version", "6.4.1-83\n")
    (project.path / "rocm/lib").mkdir()
    (installed,) = Path("/usr/lib").glob("*/libamdhip64.so.5")
    library = shutil.copy(installed, project.path / "rocm/lib")
    project.write_cases("test_a.py", "os.abort()")
    project.run_once("test_a.py", "--hip-library", library, expect=1)
    readme = pack(project).readme
    assert "ROCm: `6.4.1-83`" in readme
    assert readme.index("crash the host") < readme.index("--step 1")
