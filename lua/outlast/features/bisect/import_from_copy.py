"""A part of sitecustomize while commits are tried. What Python would import from the user's
checkout, as after `pip install -e`, is imported from the same folder of the copy."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Optional


class _ImportFromCopy:
    def __init__(self, checkout: str, copy: str) -> None:
        self.checkout, self.copy = checkout + os.sep, copy + os.sep

    def moved_folder(self, spec: ModuleSpec) -> Optional[str]:
        """None if the copy lacks the folder, which may then be a virtual environment."""
        origin = spec.origin if spec.has_location else None
        place = next(iter(spec.submodule_search_locations or []), origin)
        folder = os.path.realpath(os.path.dirname(place)) + os.sep if place else ""
        if not folder.startswith(self.checkout) or folder.startswith(self.copy):
            return None
        moved = folder.replace(self.checkout, self.copy, 1)
        return moved if os.path.isdir(moved) else None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, found), None)
        folder = spec and self.moved_folder(spec)
        if not folder:
            return spec
        spec = PathFinder.find_spec(name, [folder])
        if not spec:
            raise ModuleNotFoundError(f"No module named {name!r} in this commit", name=name)
        return spec


if "OUTLAST_COPY" in os.environ:
    sys.meta_path.insert(
        0, _ImportFromCopy(os.environ["OUTLAST_CHECKOUT"], os.environ["OUTLAST_COPY"])
    )
