"""These tests need what `make gpu-deps test-gpu` installs and builds."""

import os
from pathlib import Path

import pytest
from harness import SANITIZED
from rig import Rig

HIP = {
    5: "libamdhip64.so.5",
    6: os.environ["HIP6"] + "/lib/libamdhip64.so.6",
    7: "libamdhip64.so.7",
}
HIP7 = Path(os.environ["HIP7"], "usr")


@pytest.fixture
def install(project, tmp_path_factory):
    """Gives the project's machine mock GPUs, of the architectures named."""

    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared

    def install(*architectures, hip=5, **options):
        rig = Rig(project.path / "machine").install(*architectures, **options)
        del project.env["ROCR_VISIBLE_DEVICES"]
        if hip == 7:
            if not HIP7.exists():
                pytest.skip("`make gpu-deps` could not get HIP 7")
            project.wrapper = project.mounting(f"-t overlay overlay -o lowerdir={HIP7}:/usr /usr")
        project.env.update(
            MOCK_GPU=str(rig.root),
            LD_PRELOAD=os.environ["MOCK_DRIVER"],
            TESTED_HIP=HIP[hip],
            LD_LIBRARY_PATH=str(Path(HIP[6]).parent) if hip == 6 else "",
            HSA_DISABLE_IMAGE="1",
            XDG_CACHE_HOME=str(shared / "cache"),
            PYTHONPATH=str(Path(__file__).parent),
        )
        if SANITIZED:  # tracking HIP's own allocations would take a third of a probe's time
            project.env["ASAN_OPTIONS"] += ":quarantine_size_mb=8:malloc_context_size=0"
        project.prelude += (
            "import compute; from rig import Rig; rig = Rig()\n"
            "GPU = int(os.environ.get('ROCR_VISIBLE_DEVICES', '').split(',')[0] or -1)\n"
        )
        return rig

    return install


@pytest.fixture
def brief(project):
    """Flags for tests that are not about HIP: the probe then stops short of it."""
    return project.policy("{ health = { waive = { library = 'to save time' } } }", "brief.lua")
