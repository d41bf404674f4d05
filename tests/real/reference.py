"""PyTorch's own way of running a file, with no part of outlast, to hold outlast's verdicts against.

Its answers are saved, so that a later comparison costs half as much.
"""

import contextlib
import hashlib
import json
import os
import random
import re
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A file that takes longer is passed over in a draw.
MOST_SECONDS = 60

# What run_test.py's handlers do in PyTorch 2.6.
PER_TEST = re.compile(r"test_c10d_(gloo|common|nccl|ucc|spawn)|test_store|test_pg_wrapper|rpc/")
PER_BACKEND = re.compile(r"test_distributed_spawn|algorithms/quantization/test_quantization")


class Reference:
    def __init__(self, checkout, python, env, saved):
        self.checkout, self.python, self.env = checkout, python, env
        self.saved = saved / hashlib.sha256(f"{checkout} {python}".encode()).hexdigest()[:12]
        self.saved.mkdir(parents=True, exist_ok=True)

    def registered(self):
        script = self.checkout / "tools/testing/discover_tests.py"
        names = re.findall(r"'(.+?)'", subprocess.check_output([self.python, script], text=True))
        files = (f"test/{name}.py" for name in names)
        return [file for file in files if (self.checkout / file).exists()]

    def command(self, file, *arguments):
        path = self.checkout / file
        if not re.search(r"(?m)^if __name__ == .__main__.", path.read_text()):
            return [self.python, "-m", "pytest", path, *arguments]
        return [self.python, path, "--use-pytest", *arguments]

    def run(self, command, variables, seconds):
        """The exit status, or None if it took too long."""
        options = dict(stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT, start_new_session=True)
        env = {**self.env, **variables}
        with subprocess.Popen(command, cwd=self.checkout / "test", env=env, **options) as child:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(seconds)
            status = child.returncode
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        return status

    def can_collect(self, file):
        return self.run(self.command(file, "--collect-only"), {}, 600) in (0, 5)

    def verdicts(self, file, seconds=MOST_SECONDS):
        """By node, or None if it took too long. A file that ran no test is its own node."""
        saved = self.saved / f"{file.replace('/', '.')}.{seconds}.json"
        if not saved.exists():
            saved.write_text(json.dumps(self._find_verdicts(file, seconds)))
        return json.loads(saved.read_text())

    def _find_verdicts(self, file, seconds):
        with tempfile.TemporaryDirectory() as folder:
            log, arguments = Path(folder, "log"), ["-p", "report_log"]
            log.touch()
            variables = dict(REPORT_LOG=log, REPORT_SUFFIX="", PYTHONPATH=Path(folder, "plugin"))
            variables["PYTHONPATH"].mkdir()
            Path(folder, "plugin/report_log.py").symlink_to(Path(__file__).parent / "report_log.py")
            if PER_TEST.search(file) or PER_BACKEND.search(file):
                arguments.append("--subprocess")
            if PER_BACKEND.search(file):
                variables.update(BACKEND="gloo", WORLD_SIZE="2", TEMP_DIR=folder)
                variables.update(REPORT_SUFFIX="[gloo]")
                for name in "barrier", "test_dir":
                    Path(folder, name).mkdir()
            status = self.run(self.command(file, *arguments), variables, seconds)
            found = {}
            for case, state in map(json.loads, log.read_text().splitlines()):
                node = f"{file}::{case}" if case else file
                if found.get(node) not in ("failed", "error"):
                    found[node] = state
        if status is None:
            return None
        return found or {file: "skipped" if status in (0, 5) else "error"}

    def draw(self, seed, count, besides=()):
        """The verdicts of each of `count` files, of which a fifth are distributed ones, and the
        files that were passed over."""
        files = [file for file in self.registered() if file not in besides]
        files = [file for file in files if not re.match("test/onnx|.*sanity_check_fail", file)]
        random.Random(seed).shuffle(files)
        drawn, slow = {}, []
        for is_distributed, total in (True, count // 5), (False, count):
            left = [f for f in files if f.startswith("test/distributed/") == is_distributed]
            while len(drawn) < total:
                taken, left = left[: total - len(drawn)], left[total - len(drawn) :]
                with ThreadPoolExecutor(2) as threads:
                    for file, verdicts in zip(taken, threads.map(self.verdicts, taken)):
                        drawn.update({file: verdicts} if verdicts else {})
                        slow += [] if verdicts else [file]
        return drawn, slow
