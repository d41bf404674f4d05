"""What the benchmarks share: a scratch folder, and the verdict on their targets."""

import sys
import tempfile
from pathlib import Path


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
