"""No secret is in anything that any command prints or writes, except private.json."""

import base64
import hashlib
import json
import shutil
import stat
import subprocess

import pytest
from bundles import pack
from harness import PYTHON, REPOSITORY

# All are made up. They are joined here so that no test's own text has one.
PLANTED = {
    "exported": "Qe7exported" + "value1",
    "short": "Qs4r" + "t",
    "in an ID": "Qi3inan" + "identif7er",
    "argument": "Qa5argu" + "ment",
    "--env": "Qf6fromflag" + "value",
    "addopts": "Qo8add" + "opts",
    "PYTEST_ADDOPTS": "Qv2add" + "variable7",
    "set by a conftest": "Qc9con" + "ftest",
    "URL password": "Qu1p@ss" + "Qu1w@rd",
    "signed URL": "Qg2signature" + "0a1b2c3d4e5f6g7h",
    "uncommitted": "Qd4uncom" + "m1tt3d",
    "uncommitted, unquoted": "Qy5unqu" + "0t3d",
    "login": "Qr6lab" + "l0g1n",
    "policy": "Qp7in" + "policy",
    "named by the policy": "Qn8lic" + "ence",
    "shape": "hf_" + "Qh9" * 12,
}

SUITE = """
    import base64, settings

    def known(config):
        names = "HF_TOKEN DB_PASSWORD SERVICE_KEY LOADED_SECRET MY_AUTH LICENCE".split()
        values = [os.environ[name] for name in names] + [settings.password]
        values += map(config.getoption, ["--hub-token", "--ini-token", "--other-token"])
        values.append((HOME / "app.yaml").read_text().split()[-1])
        return values + (HOME.parent / (HOME.name + ".fetched")).read_text().split()

    def test_fails(pytestconfig, record_property):
        os.environ["LAB_LOGIN"]
        values = known(pytestconfig)
        record_property("used", " ".join(values))
        print(*values)
        for value in values[:3]:
            print(*(base64.b64encode((lead + value).encode()).decode() for lead in ["", "bob:"]))
        raise OSError(" ".join(values))

    def test_crashes(pytestconfig):
        print("Memory access fault by GPU", *known(pytestconfig))
        os.abort()

    def test_skips(pytestconfig): pytest.skip(" ".join(known(pytestconfig)))

    @pytest.mark.parametrize("key", [os.environ["ID_KEY"]])
    def test_named(key): assert False
"""

CONFTEST = """
    os.environ["LOADED_SECRET"] = (HOME.parent / (HOME.name + ".dotenv")).read_text()
    def pytest_addoption(parser):
        for name in "hub", "ini", "other":
            parser.addoption(f"--{name}-token")
"""

POLICY = """{{
    env = {{ MY_AUTH = "{policy}" }}, quarantine = "out/quarantine.txt",
    bundle = {{ at_stop = true, secrets = {{ "LICENCE" }}, commands = {{ all = {{ "env" }} }} }},
    stop = {{ crash = stop.count(1, {{ signal = "SIGABRT" }}) }},
    on_finish = function(run)
        local given = require("outlast.core.json").encode(run.stop or {{}})
        return {{ "sh", "-c", 'echo "$0" >> out/hook.txt', given }}
    end,
}}"""


def spellings(secret):
    """Itself, the two halves of a long one, and its base64."""
    raw = secret.encode()
    found = [raw, *([raw[:8], raw[-8:]] if len(raw) > 11 else [])]
    return found + [
        base64.b64encode(lead + raw)[len(lead) * 2 : -2] for lead in (b"", b"b") if len(raw) > 6
    ]


def leaks(folder):
    """Which secrets are in which files' names or bytes. Archives are unpacked."""
    found = []
    for path in folder.rglob("*"):
        if path.is_file() and path.name != "private.json":
            data = bytes(path) + path.read_bytes()
            if path.name.endswith(".tar.zst"):
                data += subprocess.check_output(["zstd", "-dc", path])
            for way, secret in PLANTED.items():
                if any(spelling in data for spelling in spellings(secret)):
                    found.append(f"{way} in {path.relative_to(folder)}")
    return found


def plant(project, tests="."):
    """Returns the arguments of a run."""
    beside = project.path.parent / project.path.name
    signed = "https://bucket.example.com/w?X-Amz-Signature=" + PLANTED["signed URL"]
    fetched = signed, f"https://bob:{PLANTED['URL password']}@example.com/x", PLANTED["shape"]
    beside.with_suffix(".fetched").write_text(" ".join(fetched))
    beside.with_suffix(".dotenv").write_text(PLANTED["set by a conftest"])
    project.write(f"{tests}/test_a.py", SUITE)
    project.write(f"{tests}/conftest.py", CONFTEST)
    project.write(f"{tests}/settings.py", "password = None\n")
    project.write("app.yaml", "host: db\n")
    git = project.git_in(project.path)
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    project.write(f"{tests}/settings.py", f"password = {PLANTED['uncommitted']!r}\n")
    project.write("app.yaml", f"host: db\ndb_password: {PLANTED['uncommitted, unquoted']}\n")
    ini = project.path / tests / "pytest.ini"
    ini.write_text(f"[pytest]\naddopts = --ini-token={PLANTED['addopts']}\n")
    project.env.update(
        HF_TOKEN=PLANTED["exported"],
        DB_PASSWORD=PLANTED["short"],
        ID_KEY=PLANTED["in an ID"],
        LAB_LOGIN="bob:" + PLANTED["login"],
        LICENCE=PLANTED["named by the policy"],
        PYTEST_ADDOPTS="--other-token=" + PLANTED["PYTEST_ADDOPTS"],
    )
    (project.path / "out").mkdir()
    return [
        *project.policy(POLICY.format(policy=PLANTED["policy"])),
        *("--env", "SERVICE_KEY=" + PLANTED["--env"], "--python", PYTHON),
        *("--", "--hub-token=" + PLANTED["argument"]),
    ]


def recorder(project):
    """A function that runs a command, and saves what it printed in the folder `out`."""

    def record(*arguments, expect=0):
        done = project.outlast(*arguments, expect=expect)
        with open(project.path / "out" / f"{arguments[0]}.printed", "a") as printed:
            printed.write(done.stdout + done.stderr)
        return done.stdout

    return record


@pytest.mark.long
def test_every_byte_of_every_command(project):
    arguments, outlast = plant(project), recorder(project)
    again = "--env", "SERVICE_KEY=" + PLANTED["--env"], "--no-stop", "crash"
    once = "--retry-attempts", "0"
    reports = "--junitxml=out/pytest.xml", "--log-file=log.txt"
    outlast("run", "test_a.py", "--out", "out/run", *once, *arguments, *reports, expect=5)
    outlast("resume", "out/run", *again, expect=1)
    outlast("rerun", "out/run", "--only", "failed", "--out", "out/rerun", *again, expect=1)
    named = f"test_a.py::test_named[{PLANTED['in an ID']}]"
    trials = "--trials", "1", *again
    outlast("bisect", "out/run", "--node", named, "--out", "out/bisect", *trials, expect=1)
    project.write("builds.txt", f"old\nhttps://{PLANTED['exported']}@example.com/new\n")
    builds = "--builds", "builds.txt", "--install", f"echo $OUTLAST_BUILD {PLANTED['shape']}"
    outlast("bisect", "out/run", "--node", named, "--out", "out/builds", *builds, *trials, expect=1)
    vary = "--vary", f"HF_TOKEN={PLANTED['exported']},{PLANTED['shape']}"
    outlast("experiment", named, *vary, "--trials", "1", "--out", "out/experiment", *arguments)
    outlast("submit", "test_a.py", "--shards", "2", "--dry-run", *arguments)
    outlast("policy", "show", *arguments[:2])
    outlast("bundle", "out/run", "--out", "out/at-home.tar.zst")
    assert "OSError: ****" in outlast("show", "out/run", "--node", "test_a.py::test_fails")
    assert "assert False" in outlast("show", "out/run", "--node", named)

    for name in "HF_TOKEN", "DB_PASSWORD", "ID_KEY", "LAB_LOGIN", "LICENCE", "PYTEST_ADDOPTS":
        del project.env[name]
    outlast("merge", "out/run", "out/rerun", "--out", "out/merged")
    for source in "out/run", "out/merged", "out/experiment", "out/bisect", "out/builds":
        for form in "text", "md", "html", "json":
            outlast("report", source, "--format", form)
        outlast("status", source, "--json")
    outlast("report", "out/run", "--format", "junit")
    outlast("report", "out/run", "--update", "out/STATUS.md")
    for form in "ids", "jsonl", "csv":
        outlast("list", "out/merged", "--format", form)
    outlast("diff", "out/run", "out/rerun")
    for form in "text", "html", "json":
        outlast("history", "out/run", "out/rerun", "--format", form)
        outlast("compare", "a=out/run", "b=out/rerun", "--format", form)
    outlast("history", "out/run", "out/rerun", "--node", "test_a.py::test_fails")
    outlast("policy", "replay", "out/run")
    project.write_script("for r in outlast.read('out/run'):each() do print(r.message) end")
    outlast("script", "script.lua")

    assert leaks(project.path / "out") == []
    assert list(project.verdicts("out/run").values()) == ["failed", "failed", "skipped", "failed"]
    assert "crash" in (project.path / "out/hook.txt").read_text()
    assert list((project.path / "out/run/reports").glob("*/log.txt"))
    assert list((project.path / "out/run/bundles").iterdir())
    unreadable = [
        str(path.relative_to(project.path / "out"))
        for path in (project.path / "out").rglob("*")
        if not path.stat().st_mode & stat.S_IROTH
    ]
    runs = "bisect", "builds", "experiment", "rerun", "run"
    assert sorted(unreadable) == [f"{run}/private.json" for run in runs]
    assert (project.path / "out/run/private.json").stat().st_mode & 0o777 == 0o600


def test_the_log_of_the_pytorch_command(project, checkout):
    arguments = plant(project, "pytorch/test")
    flags = "-i", "test_a.py", "--log-file", "out/all.log", "--no-stop", "crash", "--reruns", "0"
    recorder(project)(*checkout.command(*flags, *arguments), expect=1)
    assert "OSError: ****" in (project.path / "out/all.log").read_text()
    assert leaks(project.path / "out") == []


def test_a_resume_has_the_secrets_back_or_says_that_it_cannot(project):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--hub-token')")
    project.write(
        "test_a.py",
        """
        def test_it(pytestconfig):
            given = pytestconfig.getoption("--hub-token"), os.environ["MY_AUTH"]
            assert "*" not in "".join(given)
        """,
    )
    policy = project.policy(f"{{ env = {{ MY_AUTH = '{PLANTED['policy']}' }} }}")
    command = "test_a.py", *policy, "--resume", "--", "--hub-token", PLANTED["argument"]
    project.run("--collect-only", *command)
    shutil.copytree(project.run_folder, project.path / "shared")
    (project.path / "shared/private.json").unlink()
    assert "private.json" in project.outlast("resume", "shared", expect=2).stderr
    assert project.verdicts("shared") == {"test_a.py::test_it": "pending"}
    project.resume()
    project.run(*command)
    assert project.states() == ["passed"] and leaks(project.run_folder) == []


URLS = """
    @pytest.mark.parametrize("url", {urls!r})
    def test_url(url, record_property):
        record_property("size", len(url))
        assert "wrong" not in url
"""
WRONG, RIGHT = (f"test_a.py::test_url[db://u:{word}@h]" for word in ("wrong", "right"))


def hidden(node):
    return "test_a.py::test_url[db://*******@h]~" + hashlib.sha256(node.encode()).hexdigest()[:8]


def test_ids_that_differ_only_in_a_secret_are_the_same_two_tests_in_every_run(project):
    urls, truth = ["db://u:wrong@h", "db://u:right@h"], {hidden(WRONG): "failed"}
    truth[hidden(RIGHT)] = "passed"
    project.write("test_a.py", URLS.format(urls=urls))
    project.run_once("test_a.py", "--", "--junitxml=own.xml", expect=1)
    assert project.verdicts() == truth
    assert (project.path / "own.xml").read_text().count('name="size"') == 2
    project.write("test_a.py", URLS.format(urls=urls[::-1]))
    project.outlast("rerun", "run", "--only", "failed", "--out", "again", expect=1)
    assert project.verdicts("again") == {hidden(WRONG): "failed"}
    project.write_results("theirs.jsonl", (RIGHT, "passed", 2e9))
    project.write_results("both.jsonl", (WRONG, "failed", 1), (hidden(WRONG), "failed", 2))
    for sources in ("run", "theirs.jsonl"), ("both.jsonl", "theirs.jsonl"):
        assert project.verdicts(*sources) == truth
        assert project.report(*sources)["totals"]["total"] == 2
    assert "AssertionError" in project.show(WRONG)


@pytest.mark.parametrize(
    "choice",
    [
        [WRONG],
        [hidden(WRONG)],
        ["test_a.py", "--exclude", "right.txt"],
        ["test_a.py", "--regex", "wro"],
    ],
)
def test_each_of_them_can_be_chosen_alone(project, choice):
    project.write("test_a.py", URLS.format(urls=["db://u:right@h", "db://u:wrong@h"]))
    project.write("right.txt", RIGHT)
    project.run_once(*choice, expect=1)
    assert {node for node, state in project.verdicts().items() if state != "excluded"} == {
        hidden(WRONG)
    }


def test_what_a_killed_launch_left_stays_private_until_its_secrets_are_known(project):
    logs = "import logging; logging.warning(os.environ['HF_TOKEN'])"
    project.write_cases("test_a.py", f"{logs}; note('logged') == 1 and wait_for('never')")
    project.env["HF_TOKEN"] = PLANTED["exported"]
    runner = project.start_run("test_a.py", "--", "--log-file=log.txt")
    project.await_note("logged")
    project.kill(runner)

    def readable():
        return {bool(path.stat().st_mode & stat.S_IROTH) for path in reports.iterdir()}

    reports = project.run_folder / "reports"
    project.env["HF_TOKEN"] = "rotated-since"
    project.resume()
    assert readable() == {False}
    project.env["OLD_TOKEN"] = PLANTED["exported"]
    project.resume()
    assert readable() == {True} and leaks(project.run_folder) == []


def test_other_tools_results_are_masked_as_they_are_read(project):
    secret = project.env["HF_TOKEN"] = PLANTED["exported"]
    message = f"401 for {secret} and {PLANTED['shape']}"
    project.write_results("a.jsonl", (f"a.py::t[{secret}]", "failed", 1, {"message": message}))
    case = f'<testcase classname="b" name="t[{secret}]"><failure message="{message}">{message}'
    project.write("b.xml", f'<testsuite name="pytest">{case}</failure></testcase></testsuite>')
    (project.path / "out").mkdir()
    outlast = recorder(project)
    outlast("merge", "a.jsonl", "b.xml", "--out", "out/merged")
    for form in "md", "html", "json", "junit":
        assert "401 for ****" in outlast("report", "a.jsonl", "b.xml", "--format", form)
    assert leaks(project.path / "out") == []


def test_a_folder_of_the_first_release_is_shown_without_the_secrets_that_it_has(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1", project.run_folder)
    records, secret = project.journal(), PLANTED["exported"]
    records[0]["pytest_args"] = ["--hub-token", PLANTED["argument"]]
    for record in records:
        if record.get("state") == "failed":
            record["message"] = f"{secret} {PLANTED['argument']}"
    records.insert(2, dict(event="exposure", time=records[1]["time"], values=[secret], places=[]))
    project.rewrite_journal(records)
    (project.path / "out").mkdir()
    outlast = recorder(project)
    assert "**** ****" in outlast("report", "run", "--format", "json")
    outlast("merge", "run", "--out", "out/merged")
    pack(project, out="out/all.tar.zst")
    assert leaks(project.path / "out") == []


def test_to_reproduce_has_the_settings_and_nothing_else(project):
    settings = dict(BATCH="32", USE_FLASH="true", ARCH="gfx942", MODE="eager", DATA=str(REPOSITORY))
    others = dict(LAB="bob:x7", PIN="48151623", TF_VAR_region="north", TF_LOG="DEBUG")
    project.env.update(settings, **others, TF_CPP_MIN_LOG_LEVEL="2", HSA_XNACK="1")
    reads = "; ".join(f"os.environ['{name}']" for name in [*settings, "LAB", "PIN"])
    project.write_cases("test_a.py", f"{reads}; assert os.environ.get('MODE') == 'eager'")
    project.run("test_a.py")
    exported = project.report()["sources"][0]["setup"]["environment"]
    assert exported.items() >= {**settings, "TF_CPP_MIN_LOG_LEVEL": "2", "HSA_XNACK": "1"}.items()
    assert not exported.keys() & {"PATH", *others}
    text = json.dumps(project.journal())
    assert [value for value in others.values() if f'"{value}"' in text] == []
    assert "export BATCH=32" in project.outlast("report", "run", "--format", "md").stdout
