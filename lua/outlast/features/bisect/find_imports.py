"""Prints the folders of a copy of a checkout that must come first on Python's path. An editable
install would otherwise import the code of the checkout itself, whatever commit the copy has."""

import importlib.util
import sys
from pathlib import Path
from typing import Iterator


def import_folders(copy: Path) -> Iterator[Path]:
    """Where Python would find each package or module near the top of the copy."""
    yield from map(Path, sys.path)
    packages = (
        path.parent for depth in range(1, 4) for path in copy.glob("*/" * depth + "__init__.py")
    )
    modules = (path for pattern in ("*.py", "*/*.py") for path in copy.glob(pattern))
    for name in sorted({path.stem for path in (*packages, *modules)} - set(sys.modules)):
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
        if spec and spec.submodule_search_locations:
            yield from (Path(folder).parent for folder in spec.submodule_search_locations)
        elif spec and spec.origin and spec.has_location:
            yield Path(spec.origin).parent


def main() -> None:
    checkout, copy = map(Path, sys.argv[1:])
    sys.path[:] = filter(None, sys.path)
    for folder in dict.fromkeys(folder.resolve() for folder in import_folders(copy)):
        if folder.is_relative_to(checkout) and not folder.is_relative_to(copy):
            moved = copy / folder.relative_to(checkout)
            if moved.is_dir():
                print("folder:", moved)


main()
