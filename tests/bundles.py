"""A bundle as the engineer who gets it has it: unpacked with plain tar, in another folder."""

import json
import subprocess
import tempfile
from pathlib import Path

from harness import PYTHON


def pack(project, *flags, source="run", out="repro.tar.zst", **options):
    done = project.outlast("bundle", source, "--out", out, *flags, **options)
    return Bundle(project, out, done.stderr)


class Bundle:
    def __init__(self, project, name, said=""):
        self.project, self.file, self.said = project, project.path / name, said
        desk = Path(tempfile.mkdtemp(prefix="desk", dir=project.path.parent))
        subprocess.run(["tar", "-xf", self.file], cwd=desk, check=True)
        (self.top,) = desk.iterdir()
        self.manifest = json.loads(self.read("manifest.json"))
        self.files = {listed["path"]: listed for listed in self.manifest["files"]}
        self.left_out = {each["path"]: each["reason"] for each in self.manifest["left_out"]}
        self.readme = self.read("README.md")

    def read(self, glob):
        """The one file that fits."""
        (path,) = self.top.glob(glob)
        return path.read_text()

    def under(self, folder):
        return sorted(name[len(folder) :] for name in self.files if name.startswith(folder))

    def holding(self, text):
        """The files that have it in their name or their contents."""
        return [
            path
            for path in self.top.rglob("*")
            if path.is_file() and text.encode() in bytes(path) + path.read_bytes()
        ]

    def repro(self, *arguments, expect, env=None):
        """What it printed. The shell has nothing of the run's environment."""
        shell = {"PATH": "/usr/bin:/bin", "PYTHON": PYTHON, **(env or {})}
        shell["OUTLAST_TEST_MARK"] = self.project.env["OUTLAST_TEST_MARK"]
        done = subprocess.run(
            [*self.project.wrapper, "./repro.sh", *arguments],
            cwd=self.top,
            env=shell,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert done.returncode == expect, done.stdout
        return done.stdout

    def repack(self, name="changed.tar.gz"):
        """With plain tar, as it now is."""
        command = ["tar", "-caf", self.project.path / name, self.top.name]
        subprocess.run(command, cwd=self.top.parent, check=True)
        return name
