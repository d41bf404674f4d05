"""A machine with mock GPUs, as mock/mock.h describes it. The suites under test import this too, to
do to it what real tests do to real GPUs."""

import os
import shutil
from pathlib import Path

# gfx_target_version, and the width of a wavefront.
ARCHITECTURES = {
    "gfx90a": (90010, 64),
    "gfx942": (90402, 64),
    "gfx950": (90500, 64),
    "gfx1036": (100306, 32),
    "gfx1100": (110000, 32),
    "gfx1201": (120001, 32),
    "gfx1250": (120500, 32),
}
FIRST_SIMD = 0x80001000


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _write_properties(folder, **properties):
    _write(folder / "properties", "".join(f"{key} {value}\n" for key, value in properties.items()))


class Rig:
    """GPUs are numbered from 0 in the order in which they were installed."""

    def __init__(self, root=None):
        self.root = Path(root or os.environ["MOCK_GPU"])
        self.kfd = self.root / "sys/class/kfd/kfd"

    @staticmethod
    def gpu_id(gpu):
        return 41000 + gpu

    @staticmethod
    def pci(gpu):
        return f"0000:{0x83 + gpu:02x}:00.0"

    @staticmethod
    def uuid(gpu):
        return f"GPU-{0xABC0 + gpu:04x}00000000f00d"

    @staticmethod
    def render(gpu):
        return f"/dev/dri/renderD{128 + gpu}"

    def path(self, real):
        return self.root / real.lstrip("/")

    def install(self, *architectures, revision=0):
        for name in "dev/kfd", "dev/kmsg", "resets":
            _write(self.root / name, "")
        (self.kfd / "proc").mkdir(parents=True)
        topology = self.kfd / "topology"
        _write(topology / "generation_id", "1\n")
        _write(topology / "system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0\n")
        cpu = topology / "nodes/0"
        _write(cpu / "gpu_id", "0\n")
        (cpu / "caches").mkdir()
        _write_properties(
            cpu,
            cpu_cores_count=2,
            simd_count=0,
            mem_banks_count=1,
            io_links_count=len(architectures),
            gfx_target_version=0,
            max_engine_clk_ccompute=2400,
        )
        _write_properties(cpu / "mem_banks/0", heap_type=0, size_in_bytes=32 << 30, width=64)
        for gpu, architecture in enumerate(architectures):
            node = topology / f"nodes/{gpu + 1}"
            self._install_gpu(node, gpu, *ARCHITECTURES[architecture], revision)
            link = dict(type=2, weight=20, flags=1)
            _write_properties(cpu / f"io_links/{gpu}", node_from=0, node_to=gpu + 1, **link)
            _write_properties(node / "io_links/0", node_from=gpu + 1, node_to=0, **link)
        return self

    def _install_gpu(self, node, gpu, version, wavefront, revision):
        _write(node / "gpu_id", f"{self.gpu_id(gpu)}\n")
        _write(self.path(self.render(gpu)), "")
        per_unit = wavefront // 16
        _write_properties(
            node,
            cpu_cores_count=0,
            simd_count=4 * per_unit,
            mem_banks_count=1,
            caches_count=2,
            io_links_count=1,
            simd_id_base=FIRST_SIMD,
            max_waves_per_simd=8,
            lds_size_in_kb=64,
            wave_front_size=wavefront,
            array_count=1,
            simd_arrays_per_engine=1,
            cu_per_simd_array=4,
            simd_per_cu=per_unit,
            max_slots_scratch_cu=32,
            gfx_target_version=version,
            vendor_id=0x1002,
            device_id=0xFFF0,
            location_id=(0x83 + gpu) << 8,
            domain=0,
            drm_render_minor=128 + gpu,
            num_sdma_engines=2,
            num_sdma_queues_per_engine=8,
            num_cp_queues=24,
            max_engine_clk_fcompute=2100,
            fw_version=2000,
            capability=0x2807A280 | revision << 22,
            sdma_fw_version=20,
            unique_id=int(self.uuid(gpu)[4:], 16),
            num_xcc=1,
        )
        _write_properties(node / "mem_banks/0", heap_type=1, size_in_bytes=8 << 30, width=1024)
        for level in 1, 2:
            _write_properties(
                node / f"caches/{level - 1}",
                processor_id_low=FIRST_SIMD,
                level=level,
                size=16 * 64**level // 64,
                cache_line_size=128,
                type=9,
                sibling_map=1,
            )

    def behave(self, gpu, behaviour):
        _write(self.root / f"behaviour/{self.gpu_id(gpu)}", behaviour)

    def refuse(self, real, errno):
        """Makes opening a path fail. With 0, it works again."""
        _write(self.path(real + ".errno"), str(errno))

    def vanish(self, gpu):
        self.path(self.render(gpu)).unlink()

    def reappear(self, gpu):
        self.path(self.render(gpu)).touch()

    def unload_driver(self):
        shutil.rmtree(self.root / "sys/class/kfd")
        self.path("/dev/kfd").unlink()

    def log(self, text, gpu=None, level=3):
        prefix = "" if gpu is None else f"amdgpu {self.pci(gpu)}: amdgpu: "
        with open(self.path("/dev/kmsg"), "a") as log:
            log.write(f"{level},1,12345678,-;{prefix}{text}\n SUBSYSTEM=pci\n")

    def emulate(self):
        _write(self.root / "emulator", "")

    def become_wsl(self):
        _write(self.path("/dev/dxg"), "")

    def reset(self, is_ecc=False):
        """Every process that is using any GPU hears of it."""
        with open(self.root / "resets", "a") as resets:
            resets.write("e" if is_ecc else "x")
