"""What the benchmarks share: a scratch folder, timing, and the verdict on their targets."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(command, scratch):
    """Seconds, peak megabytes, and the JSON that it printed. time(1) gives the peak, since a child
    inherits ours."""
    with open(scratch / "out", "w+") as out:
        began = time.perf_counter()
        timed = ["/usr/bin/time", "-f", "%M", "-o", scratch / "peak", *command]
        subprocess.run(timed, stdout=out, check=True)
        seconds = time.perf_counter() - began
        out.seek(0)
        return seconds, int((scratch / "peak").read_text()) * 1024 / 1e6, json.load(out)


def conduct(*benchmarks):
    """Each takes an empty folder, prints its figures, and returns whether each target is met.
    Names on the command line choose among them. Exits 1 if a target is missed."""
    missed = False
    for benchmark in benchmarks:
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            print(f"\n{benchmark.__name__}: {benchmark.__doc__}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                for target, met in benchmark(Path(folder)).items():
                    print("met:   " if met else "MISSED:", target, flush=True)
                    missed = missed or not met
    sys.exit(int(missed))
