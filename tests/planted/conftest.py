"""These need what `make gpu-deps bench-explain` installs and builds."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "gpu"))

from gpu.conftest import brief, install  # noqa: E402, F401
