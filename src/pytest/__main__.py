"""The agent: runs pytest inside a worker, on the supervisor's orders.

Usage: python -u AGENT survey|file|coverage REQUEST_JSON [PYTEST_ARGUMENT...]

It needs only the standard library and pytest, and must never cause a warning, since suites turn
those into errors. This file also parses under old Pythons, so that it can say they are too old.
"""

import json
import os
import sys


def main() -> None:
    if sys.version_info < (3, 9):
        sys.exit("outlast: the tests need Python 3.9 or later, not " + sys.version.split()[0])

    from outlast_channel import Channel

    channel = Channel()

    def refuse(advice: str) -> None:
        channel.send("collected", state="error", reason="usage", message=advice)

    try:
        import pytest
    except ImportError as error:
        advice = "{} cannot import pytest ({}): install it, or name another with --python"
        refuse(advice.format(sys.executable, error))
        return
    if int(pytest.__version__.split(".")[0]) < 7:
        refuse("the tests need pytest 7 or later, not " + pytest.__version__)
        return

    from outlast_coverage import Total
    from outlast_runner import Runner
    from outlast_survey import Survey

    mode, request, arguments = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3:]
    plugin = {"survey": Survey, "file": Runner, "coverage": Total}[mode](channel, request)

    # From here on, tests see what `python -m pytest` would show them.
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py")] + arguments
    del sys.path[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.getcwd())
    plugin.run(arguments)


if __name__ == "__main__":
    main()
