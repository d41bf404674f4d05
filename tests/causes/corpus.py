"""Generates failures whose causes are known, and scores `cause_id` against their labels.

The labels are model-labelled. README.md has the commands and the variables.
"""

import argparse
import collections
import itertools
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
PARTS = ("tuning", "held_out")
SOURCES = ("pytorch", "jax", "gtest", "written")
BAD = ("failed", "error", "timedout")
POLICY = "return { restart = function() return false end }"

Failure = collections.namedtuple("Failure", "label node cause_id message")
Score = collections.namedtuple("Score", "failures faults causes precision recall")


class CorpusError(Exception):
    pass


def variable(name):
    if name not in os.environ:
        raise CorpusError(f"{name} is not set: see {HERE / 'README.md'}")
    return os.path.abspath(os.environ[name])


def outlast():
    return os.path.abspath(os.environ.get("OUTLAST", HERE.parent.parent / "build" / "outlast"))


def labels(part, source):
    """By label: the IDs of the tests that the fault makes fail."""
    return json.loads((HERE / part / "tests.json").read_text())[source]


def run(out, work, nodes, *arguments, cwd, env, timeout=120):
    """One run of the listed tests, in one process at a time."""
    (work / "policy.lua").write_text(POLICY)
    (work / "select.txt").write_text("\n".join(nodes) + "\n")
    command = [outlast(), "run", *sorted({node.split("::")[0] for node in nodes})]
    command += ["--out", out, "--policy", work / "policy.lua", "--select", work / "select.txt"]
    command += ["--no-gpu", "--jobs", 1, "--retry-attempts", 0, "--per-test-timeout", timeout]
    command += ["--no-stop", "aborts", "--no-stop", "timeouts"]
    for name, value in env.items():
        command += ["--env", f"{name}={value}"]
    command = [str(word) for word in (*command, *arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise CorpusError(f"the run {out} exited with {done.returncode}:\n{done.stderr}")


def python_variables(part, source):
    return dict(
        CAUSES_PART=HERE / part,
        CAUSES_SOURCE=source,
        PYTHONPATH=HERE,
        PYTHONDONTWRITEBYTECODE=1,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD=1,
    )


def run_injected(part, source, folder, work, clean):
    python = variable(f"{source.upper()}_PYTHON")
    env = python_variables(part, source)
    env.update(OMP_NUM_THREADS=1, JAX_NUM_GENERATED_CASES=3, TORCHINDUCTOR_COMPILE_THREADS=1)
    env.update(TORCHINDUCTOR_CACHE_DIR=work / "inductor", ATEN_CPU_CAPABILITY="default")
    if clean:
        env.update(CAUSES_CLEAN=1)
    # A fault whose label starts with `hang_` runs apart, with a short timeout.
    groups = collections.defaultdict(list)
    for label, nodes in labels(part, source).items():
        groups[label.startswith("hang_") and not clean] += nodes
    for number, (hangs, nodes) in enumerate(sorted(groups.items())):
        arguments = ["--python", python, "--start", "cold", "--", "-p", "inject"]
        arguments += ["-p", "no:cacheprovider"]
        options = dict(cwd=variable(source.upper()), env=env, timeout=3 if hangs else 120)
        run(folder / str(number), work, nodes, *arguments, **options)


def run_gtest(part, source, folder, work, clean):
    """A run for each fault, with a library preloaded that replaces one operator."""
    programs = os.environ.get("LIBTORCH_TESTS", "/usr/lib/libtorch-test")
    faults = runpy.run_path(str(HERE / part / "gtest_faults.py"))
    for number, (label, nodes) in enumerate(labels(part, source).items()):
        env = {}
        if not clean:
            env["LD_PRELOAD"] = build_fault(faults[label], work / str(number), programs, nodes)
        run(folder / str(number), work, nodes, "--adapter", "gtest", cwd=programs, env=env)


def build_fault(code, stem, programs, nodes):
    """Compiles a fault's C++, and returns the library to preload."""
    operator = re.search(r"REPLACE\((\w+)\)", code)[1]
    program = Path(programs, nodes[0].split("::")[0])
    libtorch = re.search(r"/\S+/libtorch_cpu\.so\S*", output_of("ldd", program))[0]
    symbols = output_of("nm", "-D", "--defined-only", "--no-sort", libtorch)
    symbol = re.search(rf"_ZN2at4_ops\d+{operator}4callE\w+", symbols)[0]
    source, library = stem.with_suffix(".cc"), stem.with_suffix(".so")
    source.write_text(f'#include "preload.h"\n{code}\nint main() {{ kernel(0, 0); }}\n')
    command = ["g++", "-std=c++17", "-g", "-w", f"-I{HERE}", f'-DSYMBOL="{symbol}"', source]
    sanitizers = re.findall(r"-fsanitize=\S+", code)
    if sanitizers:
        output_of(*command, *sanitizers, "-fno-sanitize-recover=all", "-o", stem)
        command.append(f'-DSANITIZED_PROGRAM="{stem}"')
    output_of(*command, "-shared", "-fPIC", "-o", library)
    return library


def output_of(*command):
    return subprocess.check_output(command, text=True)


def run_written(part, source, folder, work, clean):
    shutil.copy(HERE / "replay_cases.py", work / "test_replay.py")
    (work / "pytest.ini").write_text("[pytest]\naddopts = --capture=sys --tb=native\n")
    nodes = list(itertools.chain(*labels(part, source).values()))
    env = python_variables(part, source)
    del env["PYTHONDONTWRITEBYTECODE"]
    env.update(PYTHONPATH=work, **({"CAUSES_CLEAN": 1} if clean else {}))
    shutil.copy(HERE / "replay.py", work)
    python = os.environ.get("TESTED_PYTHON", sys.executable)
    run(folder / "0", work, nodes, "--python", python, cwd=work, env=env)


def generate(part, folder, sources=SOURCES, clean=False):
    """Writes runs to FOLDER/SOURCE/N, and checks that each labelled test failed.

    With `clean`, no fault is injected, and each test must pass.
    """
    runners = dict(pytorch=run_injected, jax=run_injected, gtest=run_gtest, written=run_written)
    folder = Path(folder).resolve()
    for source in sources:
        if (folder / source).exists():
            raise CorpusError(f"{folder / source} exists: remove it, or choose another folder")
        (folder / source).mkdir(parents=True)
        with tempfile.TemporaryDirectory() as work:
            runners[source](part, source, folder / source, Path(work), clean)
        labelled_results(part, folder, source, ("passed",) if clean else BAD)


def results_in(folder):
    """By ID: the results of the runs below the folder."""
    results = {}
    for each in sorted(Path(folder).iterdir()):
        lines = output_of(outlast(), "list", each, "--format", "jsonl").split("\n")[:-1]
        results.update((result["node"], result) for result in map(json.loads, lines))
    return results


def labelled_results(part, folder, source, states=BAD):
    """Pairs of a label and a result, which must be in one of the states."""
    results = results_in(Path(folder, source))
    pairs, wrong = [], []
    for label, nodes in labels(part, source).items():
        for node in nodes:
            state = results.get(node, {}).get("state", "absent")
            if state in states:
                pairs.append((f"{source}/{label}", results[node]))
            else:
                wrong.append(f"{node}: {state}")
    if wrong:
        expected = " or ".join(states)
        raise CorpusError(f"in {folder}, these tests should be {expected}:\n" + "\n".join(wrong))
    return pairs


def read(part, folder, sources=SOURCES):
    """The failures of a part that `generate` wrote to the folder."""
    failures = []
    for source in sources:
        if not Path(folder, source).is_dir():
            raise CorpusError(f"{folder} has no runs of {source}: generate them, or give --sources")
        for label, result in labelled_results(part, folder, source):
            if not result.get("cause_id"):
                raise CorpusError(f"in {folder}, {result['node']} has no cause_id")
            message = result.get("message", "")
            failures.append(Failure(label, result["node"], result["cause_id"], message))
    return failures


def score(failures):
    """Precision: the share of pairs with one cause_id that have one label. Recall: the reverse."""

    def pairs(keys):
        return sum(n * (n - 1) // 2 for n in collections.Counter(keys).values())

    faults = [failure.label for failure in failures]
    causes = [failure.cause_id for failure in failures]
    right = pairs(zip(faults, causes))
    precision = right / pairs(causes) if pairs(causes) else 1.0
    recall = right / pairs(faults) if pairs(faults) else 1.0
    return Score(len(failures), len(set(faults)), len(set(causes)), precision, recall)


def wrong_pairs(failures):
    """By one label that was split, or two that were joined: the pairs of failures."""
    wrong = collections.defaultdict(list)
    for a, b in itertools.combinations(failures, 2):
        if (a.label == b.label) != (a.cause_id == b.cause_id):
            wrong[tuple(sorted({a.label, b.label}))].append((a, b))
    return wrong


def print_wrong_pairs(failures):
    for names, pairs in sorted(wrong_pairs(failures).items()):
        what = "split" if len(names) == 1 else "joined"
        print(f"\n{what}: {' and '.join(names)} ({len(pairs)} pairs)")
        for failure in sorted(set(itertools.chain(*pairs))):
            print(f"  {failure.cause_id} {failure.node}\n    {failure.message[:300]!r}")


def generate_command(options):
    for source in options.sources:
        start = time.monotonic()
        generate(options.part, options.folder, [source], options.clean)
        print(f"{source}: {time.monotonic() - start:.0f} s", flush=True)


def score_command(options):
    folders = {part: getattr(options, part) for part in PARTS if getattr(options, part)}
    if not folders:
        raise CorpusError("nothing to score: give --tuning, --held-out or both")
    parts = {part: read(part, folder, options.sources) for part, folder in folders.items()}
    everything = list(itertools.chain(*parts.values()))
    if len(parts) > 1:
        parts["both"] = everything
    line = "{}: {} failures, {} faults, {} causes, precision {:.3f}, recall {:.3f}"
    for name, failures in parts.items():
        print(line.format(name, *score(failures)))
    if options.wrong_pairs:
        print_wrong_pairs(everything)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    generating = commands.add_parser("generate", help="run a part's tests with their faults")
    generating.add_argument("part", choices=PARTS)
    generating.add_argument("folder")
    generating.add_argument("--clean", action="store_true", help="no faults: all tests must pass")
    generating.set_defaults(action=generate_command)
    scoring = commands.add_parser("score", help="compare cause_id with the labels")
    scoring.add_argument("--tuning", metavar="FOLDER")
    scoring.add_argument("--held-out", metavar="FOLDER")
    scoring.add_argument("--wrong-pairs", action="store_true", help="shows labels and messages")
    scoring.set_defaults(action=score_command)
    for each in (generating, scoring):
        each.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    options = parser.parse_args()
    try:
        options.action(options)
    except CorpusError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
