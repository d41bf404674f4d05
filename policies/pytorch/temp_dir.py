"""Gives a process of a distributed variant the empty TEMP_DIR that run_test.py would make."""


def _make_temp_dir() -> None:
    import os

    if os.environ.get("TEMP_DIR") != "" or "BACKEND" not in os.environ:
        return
    import atexit
    import shutil
    import tempfile

    folder = os.environ["TEMP_DIR"] = tempfile.mkdtemp(prefix="outlast-")
    for name in "barrier", "test_dir":
        os.mkdir(os.path.join(folder, name))
    owner = os.getpid()
    atexit.register(lambda: shutil.rmtree(folder, True) if os.getpid() == owner else None)


_make_temp_dir()
