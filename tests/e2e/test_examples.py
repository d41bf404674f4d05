"""The examples of campaigns, experiments and hooks, on the suite in examples/bringup."""

import http.server
import json
import re
import shutil
import socketserver
import tempfile
import threading

import pytest
from bundles import Bundle
from harness import PYTHON, REPOSITORY, wait_until

pytestmark = pytest.mark.slow

# Each process gets the next seed, so that with one job the suite does the same every time.
SEEDED = """
import random
@pytest.fixture(autouse=True)
def seeded(): random.seed(note('seeds'))
"""


@pytest.fixture(autouse=True)
def examples(project):
    shutil.copytree(REPOSITORY / "examples", project.path / "examples")
    project.write("examples/bringup/conftest.py", SEEDED)
    project.env.update(PYTHON=PYTHON, PYTHONDONTWRITEBYTECODE="1")


@pytest.mark.long
def test_the_bring_up_campaign(project):
    command = "script", "examples/campaigns/bring-up.lua", "examples/bringup", "out"
    done = project.outlast(*command, expect=1)
    assert project.report("out/full")["stop"]["rule"] == "aborts"
    totals = project.report("out/all")["totals"]
    assert (totals["total"], totals["missed"]) == (19, 0) and "Of 5 aborting tests" in done.stdout
    report = (project.path / "out/REPORT.md").read_text()
    assert "memory-fault" in report and "It passes with `dev_kernarg`" in report
    assert "Memory access fault" in Bundle(project, "out/repro.tar.zst").repro(expect=134)
    attempts = len(project.notes("seeds"))
    assert project.outlast(*command, expect=1).stdout == done.stdout
    assert len(project.notes("seeds")) == attempts


def test_the_kernarg_experiment(project):
    project.experiment("examples/experiments/kernarg.lua")
    assert [arm["verdict"] for arm in project.findings()["arms"]] == ["baseline"] + ["better"] * 2


@pytest.mark.long
def test_the_flake_hunt(project):
    done = project.outlast(
        "script", "examples/campaigns/flake-hunt.lua", "examples/bringup", "out", 8
    )
    assert "test_decode[1] fails " in done.stdout
    assert "is broken by examples/bringup/test_streams.py::test_capture[5]\n" in done.stdout


@pytest.fixture
def github(project):
    """The requests that the real gh makes, of a server on a socket of our own."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self, value):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def do_GET(self):
            ours = [{"id": 4000000042, "body": body} for _, _, body in requests[:1]]
            self.answer([{"id": 7, "body": "Another's"}, *ours])

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
            requests.append((self.command, self.path, body))
            if self.command == "PATCH" or not (project.path / "mute").exists():
                self.answer({"id": 4000000042})

        do_PATCH = do_POST

        def log_message(self, *_):
            pass

    with tempfile.TemporaryDirectory() as short:
        project.write("gh/config.yml", f"version: 1\nhttp_unix_socket: {short}/socket\n")
        project.env = {k: v for k, v in project.env.items() if not k.lower().endswith("_proxy")}
        project.env.update(GH_CONFIG_DIR=str(project.path / "gh"), GH_NO_UPDATE_NOTIFIER="1")
        project.env.update(GH_TOKEN="made-up", GH_REPO="team/gpu", ISSUE="12")
        with socketserver.UnixStreamServer(f"{short}/socket", Handler) as server:
            threading.Thread(target=server.serve_forever).start()
            yield requests
            server.shutdown()


@pytest.mark.parametrize("answer", ["given", "mute"])
def test_one_github_comment_is_kept_up_to_date(project, github, answer):
    project.release(answer)
    project.write_cases("test_a.py", "pass", "wait_for('go'); assert False")
    policies = "--policy", "examples/policies/github-comment.lua"
    policies += project.policy("{ progress_interval = 0.1 }")
    runner = project.start_run("test_a.py", *policies)
    wait_until(lambda: github, "the comment")
    project.release("go")
    assert runner.wait(60) == 1
    assert github[0][:2] == ("POST", "/repos/team/gpu/issues/12/comments")
    assert {each[:2] for each in github[1:]} == {
        ("PATCH", "/repos/team/gpu/issues/comments/4000000042")
    }
    assert "Still running" in github[0][2] and "Still running" not in github[-1][2]
    assert project.outlast("report", project.run_folder, "--format", "md").stdout in github[-1][2]


def test_the_script_in_the_reference(project):
    script, _ = re.findall(r"```lua\n(.*?)```", (REPOSITORY / "docs/lua.md").read_text(), re.S)
    project.write("config/outlast/policies/default.lua", f"return {{ python = '{PYTHON}' }}")
    project.write_cases("test_first.py", "1 / 0")
    done = project.script(script, "test_first.py", "examples/bringup/test_attention.py")
    assert "test_0\tZeroDivisionError" in done.stdout
    assert "test_decode[2]\tmemory-fault\n" in done.stdout
