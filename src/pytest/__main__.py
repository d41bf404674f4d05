"""The agent: runs pytest inside a worker, as the supervisor commands.

Usage: python -u AGENT survey|file|coverage REQUEST_JSON [PYTEST_ARGUMENT...]
       python -u AGENT/__main__.py script REQUEST_JSON [PYTEST_ARGUMENT...]

The agent needs only the standard library and pytest. It must never cause a warning, because suites
turn warnings into errors. This file also parses on old Pythons, so it can report a wrong version.
"""

import gc
import importlib
import json
import os
import sys

PLUGINS = {
    "survey": ("outlast_survey", "Survey"),
    "file": ("outlast_runner", "Runner"),
    "script": ("outlast_main_block", "Script"),
    "coverage": ("outlast_coverage", "CoverageTotal"),
}


def main() -> None:
    if sys.version_info < (3, 9):
        sys.exit("outlast: the tests need Python 3.9 or later, not " + sys.version.split()[0])

    has_safe_path = getattr(sys.flags, "safe_path", False)
    if has_safe_path and sys.argv[1] == "script":
        sys.path.insert(0, os.path.dirname(__file__))

    gc.disable()  # importing pytest makes many objects, and no garbage
    from outlast_channel import Channel

    channel = Channel()

    def report_usage_error(advice: str) -> None:
        channel.send("collected", state="error", reason="usage", message=advice)

    try:
        import pytest
    except ImportError as error:
        advice = "{} cannot import pytest ({}): install pytest, or give --python another Python"
        report_usage_error(advice.format(sys.executable, error))
        return
    if int(pytest.__version__.split(".")[0]) < 7:
        report_usage_error("the tests need pytest 7 or later, not " + pytest.__version__)
        return

    mode, request, arguments = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3:]
    module, name = PLUGINS[mode]
    plugin = getattr(importlib.import_module(module), name)(channel, request)
    gc.freeze()  # garbage collection at exit then scans only the suite's objects
    gc.enable()

    # From here on, sys.argv and sys.path are the same as under `python -m pytest`.
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py")] + arguments
    del sys.path[0]
    if not has_safe_path:
        sys.path.insert(0, os.getcwd())
    plugin.run(arguments)


if __name__ == "__main__":
    main()
