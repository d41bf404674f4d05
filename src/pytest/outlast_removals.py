"""Noticing a conftest that removes a folder of a fixed name as pytest starts or ends.

Two processes of such a suite cannot be alive at once: each would take the folder from under the
other's tests. The survey starts and ends pytest like any worker, so that is where it shows.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Any


def watch(conftests: set[Path], record: str) -> None:
    """Writes such a folder's name to the file `record`, since the survey may have answered."""
    temporary: list[str] = []
    unique = re.compile(rf"{os.getpid()}|[0-9a-f]{{8}}")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "tempfile.mkdtemp":
            temporary.append(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "shutil.rmtree" and Path(sys._getframe(2).f_code.co_filename) in conftests:
            folder = os.path.abspath(os.fsdecode(arguments[0]))
            if not folder.startswith(tuple(temporary)) and not unique.search(Path(folder).name):
                Path(record).write_bytes(os.fsencode(folder))

    sys.addaudithook(audit)
