"""Keeps each fuzzer's corpus as text, an input on each line, and makes seeded changes to it.

usage: corpus.py unpack|mutate|save TARGET FOLDER
"""

import ast
import hashlib
import random
import sys
from pathlib import Path

TESTS = Path(__file__).parent.parent
SAMPLES = {"scanner": "data/sources", "sources": "data/sources", "kernel": "data/kernel"}
MOST_SAVED_BYTES = 16_000
MUTANTS = {"journal": 300}
USUAL_MUTANTS = 1500


def path_of(target):
    return TESTS / "fuzz/corpus" / f"{target}.txt"


def load(target):
    lines = path_of(target).read_text().splitlines() if path_of(target).exists() else []
    samples = sorted((TESTS / SAMPLES[target]).iterdir()) if target in SAMPLES else []
    if target == "journal":
        samples = [
            TESTS / f"samples/format-{kind}/journal.jsonl" for kind in ("1", "1-merged", "2")
        ]
    return [*map(ast.literal_eval, lines), *map(Path.read_bytes, samples)]


def write(folder, inputs):
    folder.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def mutant(chance, inputs):
    data = bytearray(chance.choice(inputs))
    for _ in range(chance.randint(1, 4)):
        other = chance.choice(inputs)
        at, start = chance.randint(0, len(data)), chance.randint(0, len(other))
        piece = other[start : start + chance.randint(0, 40)]
        new = chance.choice([b"", piece, piece, chance.randbytes(1), b"9" * 20, b"-"])
        data[at : at + chance.choice([0, 1, 1, 4, 40])] = new
    return bytes(data)


def save(target, folder):
    """The shortest first, as many as fit."""
    inputs = sorted((path.read_bytes() for path in folder.iterdir()), key=lambda d: (len(d), d))
    lines, room = [], MOST_SAVED_BYTES
    for line in map(repr, inputs):
        room -= len(line)
        lines += [line + "\n"] * (room >= 0)
    path_of(target).parent.mkdir(exist_ok=True)
    path_of(target).write_text("".join(lines))


def main(action, target, folder):
    if action == "save":
        return save(target, Path(folder))
    inputs, chance = load(target), random.Random(target)
    count = MUTANTS.get(target, USUAL_MUTANTS) if action == "mutate" else 0
    write(Path(folder), [*inputs, *(mutant(chance, inputs) for _ in range(count))])


main(*sys.argv[1:])
