"""`outlast bundle` beside `tar | zstd`, on a run with 1 GB of output. Run by `make bench`.

The files are in the page cache. The tools take turns, and each figure is the median of its turns.
"""

import os
import random
import statistics
import subprocess
import sys
import time

from targets import conduct

OUTLAST = os.environ["OUTLAST"]
TOTAL, TURNS = 10**9, 5

# As much as a run keeps of one attempt.
ATTEMPT = 256 << 10

# What a developer's shell tends to hold. Each is looked for in every byte.
SECRETS = {"HF_TOKEN": "hf_" + "k" * 34, "GH_TOKEN": "ghp_" + "j" * 36, "DB_PASSWORD": "tr0ub4dor"}

LINES = [
    ":3:hip_memory.cpp :{line} : {time} us: [pid:{pid} tid:0x{thread:x}] hipMalloc(0x{at:x}, {n})",
    ":3:hip_module.cpp :{line} : {time} us: [pid:{pid}] hipLaunchKernel: Returned hipSuccess :",
    '  File "/opt/venv/lib/python3.12/site-packages/torch/_inductor/graph.py", line {line}, in run',
    "V1226 torch/_inductor/codecache.py:{line}] [0/0] Output code written to: /tmp/c{at:x}.py",
    "    tmp{line} = tl.load(in_ptr0 + (x0 + {n}*x1), xmask, eviction_policy='evict_last')",
    "Greatest absolute difference: 0.{at} at index ({line}, {n}) (up to 1e-05 allowed)",
    "UserWarning: see https://pytorch.org/docs/stable/notes/hip.html#{line} for details",
]


def logs(chance):
    """Blocks of 1 MiB or so. zstd looks back less far than it takes for one to come again."""
    blocks, clock = [], 10**11
    for _ in range(32):
        lines = []
        for _ in range(12_000):
            clock += chance.randrange(500)
            values = dict(time=clock, pid=4242, thread=0x7F3A5C1FF740, at=chance.getrandbits(40))
            values.update(line=chance.randrange(2000), n=1 << chance.randrange(24))
            lines.append(chance.choice(LINES).format(**values))
        blocks.append("\n".join(lines).encode() + b"\n")
    return b"".join(blocks)


def write_run(scratch, size):
    """A real run of one failing test, whose output folder is then filled up."""
    (scratch / "test_a.py").write_text("def test_a(): assert False\n")
    command = [OUTLAST, "run", "test_a.py", "--out", "run", "--no-gpu", "--python", sys.executable]
    assert subprocess.run(command, cwd=scratch, capture_output=True).returncode == 1
    text = logs(random.Random(1))
    for number, first in enumerate(range(0, TOTAL, size)):
        with open(scratch / f"run/output/1.9-{number}.log", "wb") as log:
            for at in range(first, min(first + size, TOTAL), ATTEMPT):
                offset = at % (len(text) - ATTEMPT)
                log.write(text[offset : offset + min(ATTEMPT, TOTAL - at)])


def measure(command, scratch):
    """Seconds, seconds of CPU, and the peak resident set in MB."""
    began = time.perf_counter()
    timed = ["/usr/bin/time", "-o", "usage", "-f", "%U %S %M", *command]
    subprocess.run(timed, cwd=scratch, env=os.environ | SECRETS, check=True, capture_output=True)
    user, system, peak = map(float, (scratch / "usage").read_text().split())
    return time.perf_counter() - began, user + system, peak * 1024 / 1e6


def compare(scratch, size):
    write_run(scratch, size)
    commands = {
        "outlast": [OUTLAST, "bundle", "run", "--out", "outlast.tar.zst"],
        "tar": ["sh", "-c", "tar -c run | zstd -q > tar.tar.zst"],
    }
    turns, sizes = {name: [] for name in commands}, {}
    for _ in range(TURNS):
        for name, command in commands.items():
            (scratch / f"{name}.tar.zst").unlink(missing_ok=True)
            os.sync()
            turns[name].append(measure(command, scratch))
            sizes[name] = (scratch / f"{name}.tar.zst").stat().st_size / 1e6
    listing = subprocess.check_output(["tar", "-tvf", "outlast.tar.zst"], cwd=scratch, text=True)
    assert sum(int(line.split()[2]) for line in listing.splitlines()) > TOTAL
    medians = {name: list(map(statistics.median, zip(*turns[name]))) for name in commands}
    for name, (seconds, cpu, peak) in medians.items():
        print(
            f"{name:8} {seconds:6.2f} s {cpu:6.2f} s of CPU {peak:5.0f} MB, to {sizes[name]:.0f} MB"
        )
    ratio = medians["outlast"][0] / medians["tar"][0]
    return {
        f"within twice the time of tar | zstd ({ratio:.2f})": ratio <= 2,
        "under 64 MB": max(peak for _, _, peak in turns["outlast"]) < 64,
    }


def bundle_many(scratch):
    """1 GB in files of 256 KiB"""
    return compare(scratch, ATTEMPT)


def bundle_one(scratch):
    """1 GB in one file"""
    return compare(scratch, TOTAL)


if __name__ == "__main__":
    conduct(bundle_many, bundle_one)
