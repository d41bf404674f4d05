"""Usage: check_c_cycles.py OBJECT...

Fails if C files use each other's symbols in a circle, or if a folder uses a folder above it.
"""

import subprocess
import sys
from pathlib import Path

LAYERS = (
    "main bind run native report history merge cause stats journal gpu archive proc base".split()
)


def read_uses(objects):
    """Returns {file: {file that it uses: a symbol that it uses there}}."""
    definers, needs = {}, {}
    for path in map(Path, objects):
        name = path.stem if path.parent.name == "src" else f"{path.parent.name}/{path.stem}"
        needs[name] = []
        for line in subprocess.check_output(["nm", "-gP", path], text=True).splitlines():
            symbol, kind = line.split()[:2]
            if kind == "U":
                needs[name].append(symbol)
            else:
                definers[symbol] = name
    return {name: {definers[s]: s for s in needs[name] if s in definers} for name in needs}


def find_circles(uses, path, finished):
    """Searches depth first from the last file of `path`."""
    for used in uses[path[-1]]:
        if used in path:
            yield path[path.index(used) :] + [used]
        elif used not in finished:
            yield from find_circles(uses, path + [used], finished)
    finished.add(path[-1])


def find_problems(uses):
    def describe(path):
        return path[0] + "".join(f" -> {b} ({uses[a][b]})" for a, b in zip(path, path[1:]))

    level = {name: LAYERS.index(name.split("/")[0]) for name in uses}
    finished = set()
    for name in sorted(uses):
        if name not in finished:
            for circle in find_circles(uses, [name], finished):
                yield f"circle: {describe(circle)}"
        for used in uses[name]:
            if level[used] < level[name]:
                yield f"uses a higher folder: {describe([name, used])}"


def main(objects):
    if not objects:
        return __doc__
    uses = read_uses(objects)
    unknown = {name.split("/")[0] for name in uses} - set(LAYERS)
    if unknown:
        return f"add these folders to LAYERS in {__file__}: {', '.join(sorted(unknown))}"
    return "\n".join(find_problems(uses)) or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
