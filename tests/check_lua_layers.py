"""Usage: check_lua_layers.py lua/outlast

Fails if a Lua module requires a later layer, if one feature requires another, or if a `require`
does not say which layer it means. docs/architecture.md describes the layers.
"""

import re
import sys
from pathlib import Path

LAYERS = "util model store text policy gpu query report engine features api cli".split()

# The public modules, whose names never change, and the layer that each belongs to.
PUBLIC = {"init": "api", "stop": "policy", "retry": "policy"}

# A string or a comment, and then the word `require` with its argument if that begins with a string.
TOKEN = re.compile(
    r"""--\[(=*)\[.*?\]\1\] | --[^\n]* | \[(=*)\[.*?\]\2\] | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | (?P<require>\brequire\b) \s* \(? \s* (?:["'](?P<name>[\w.]*)["'] (?P<computed>\s*\.\.)?)?""",
    re.X | re.S,
)


def place_of(parts):
    """Returns a module's layer and, within `features`, its feature."""
    layer = PUBLIC.get(parts[0], parts[0]) if len(parts) == 1 else parts[0]
    return layer, parts[1] if layer == "features" and parts[1:] not in ([], ["init"]) else None


def problem_with(own, name, is_computed):
    if name is None or is_computed and name.count(".") < 2:
        return "a require must begin with a string that names its layer"
    if name.startswith("outlast.core.") or name.split(".")[0] != "outlast":
        return None
    layer, feature = place_of(name.split(".")[1:] or ["init"])
    if layer not in LAYERS:
        return f"{name} is in no layer"
    if LAYERS.index(layer) > LAYERS.index(own[0]):
        return f"{own[0]} requires {name}, which is in the later layer {layer}"
    if own[1] and layer == "features" and feature != own[1]:
        return f"the feature {own[1]} requires {name}: move what they share to an earlier layer"
    return None


def find_problems(root):
    for path in sorted(root.rglob("*.lua")):
        own, text = place_of(list(path.relative_to(root).with_suffix("").parts)), path.read_text()
        if own[0] not in LAYERS:
            yield f"{path}: it is in no layer"
            continue
        for token in TOKEN.finditer(text):
            problem = token["require"] and problem_with(own, token["name"], token["computed"])
            if problem:
                line = text.count("\n", 0, token.start()) + 1
                yield f"{path}:{line}: {problem}"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "init.lua").exists():
        sys.exit(__doc__)
    sys.exit("\n".join(find_problems(Path(sys.argv[1]))) or 0)
