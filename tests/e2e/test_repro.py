"""What an engineer does with a bundle: read its README, and run repro.sh."""

import json
import re
import shutil
import subprocess

import pytest
from bundles import pack

pytestmark = pytest.mark.slow

FAULT = "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x7f00."
ABORT = f"print({FAULT!r}, file=sys.stderr); os.abort()"


@pytest.mark.agent
def test_unpacked_with_plain_tar_elsewhere_it_reproduces_the_abort(project, tmp_path_factory):
    project.write("suite/pytest.ini", "[pytest]\n")
    project.write_cases("suite/test_a.py", "pass", ABORT)
    project.run_once("suite", "--image", "rocm/pytorch@sha256:0123", expect=1)
    bundle = pack(project)
    for said in "memory-fault", "SIGABRT, exit 134", "docker run", "rocm/pytorch@sha256:0123":
        assert said in bundle.readme

    checkout = tmp_path_factory.mktemp("their checkout")
    shutil.move(project.path / "suite", checkout)
    assert "give the checkout's path" in bundle.repro(expect=64)
    printed = bundle.repro(checkout, expect=134)
    assert FAULT in printed and "step 1 FAILED AGAIN: SIGABRT, exit 134" in printed
    assert list(checkout.rglob("core*")) == []

    (checkout / "suite/test_a.py").write_text("def test_0(): pass\ndef test_1(): pass\n")
    assert "step 1 passed: test_a.py::test_1" in bundle.repro(checkout, expect=0)


def test_the_environment_is_the_runs_whatever_the_engineer_has_exported(project):
    odd = "a b'c\"d $(touch pwned) `touch pwned` \\ ; * \n=é"
    seen = "dict(os.environ, limit=resource.getrlimit(resource.RLIMIT_CORE)[0])"
    body = f"import json, resource; json.dump({seen}, open(HOME / 'seen', 'w')); assert False"
    project.write_cases("test_a.py", body)
    project.env.update(HSA_XNACK="1", MINE="exported", HF_TOKEN="the run's own")
    project.run_once("test_a.py", "--env", f"ODD={odd}", "--unset", "MINE", expect=1)
    bundle = pack(project)
    theirs = dict(HSA_XNACK="0", HIP_FORCE_DEV_KERNARG="1", MINE="1", HF_TOKEN="theirs")
    bundle.repro(env=theirs, expect=1)
    seen = json.loads((project.path / "seen").read_text())
    assert [seen.get(name) for name in theirs] == ["1", None, None, "theirs"]
    assert (seen["ODD"], seen["limit"], seen["HSA_DISABLE_COREDUMP_ON_EXCEPTION"]) == (odd, 1, "1")
    assert list(project.path.parent.rglob("pwned")) == []

    bundle.repro("--keep", "HSA_XNACK", env=theirs, expect=1)
    assert json.loads((project.path / "seen").read_text())["HSA_XNACK"] == "0"


def test_so_are_the_variables_that_the_tests_read_and_no_others_are_recorded(project):
    seen = "os.getenv('FAST'), 'SLOW' in os.environ, os.environ.get('HOME')"
    project.write_cases("test_a.py", f"print('saw', {seen}); assert False")
    project.env.update(FAST="yes", DIARY="private", HOME="/home/sender")
    project.run_once("test_a.py", expect=1)
    bundle = pack(project)
    assert "saw yes False /tmp" in bundle.repro(env=dict(SLOW="1", HOME="/tmp"), expect=1)
    assert bundle.holding("DIARY") == []


@pytest.mark.agent
def test_any_id_stays_one_word(project):
    ids = ["a b", "it's", '"q"', "$(touch pwned)", "`touch pwned`", "*", "-k", "a;b|c", "é\n", "%1"]
    project.write(
        "odd folder/test_a.py",
        f"""
        @pytest.mark.parametrize("text", {ids!r})
        def test_odd(text): note("odd"); assert False
        """,
    )
    project.run_once("odd folder", *project.policy("{ restart = false }"), expect=1)
    printed = pack(project).repro("--all", "--alone", expect=1)
    failed = re.findall(r"^step \d+ FAILED AGAIN: exit 1: (.*)", printed, re.M)
    assert sorted(failed) == sorted(project.results())
    assert len(project.notes("odd")) == 2 * len(ids) and not list(
        project.path.parent.rglob("pwned")
    )


def test_an_order_dependent_failure_gets_its_predecessors(project):
    project.write_cases("test_a.py", "sys.spoilt = 1", "pass", "assert not hasattr(sys, 'spoilt')")
    project.run("test_a.py", expect=1)
    bundle = pack(project)
    assert "It passed alone, so the step begins with 2 earlier tests" in bundle.readme
    assert "1 failed, 2 passed" in bundle.repro(expect=1)
    bundle.repro("--alone", expect=0)


def test_each_cause_has_so_many_examples_and_the_rest_are_behind_a_flag(project):
    project.write_cases("test_a.py", *[f"note('ran'); {ABORT}"] * 3, "assert 1 == 2")
    project.run_once("test_a.py", *project.policy("{ bundle = { examples = 1 } }"), expect=1)
    bundle = pack(project)
    assert re.findall(r"^### Step (\d)", bundle.readme, re.M) == ["1", "2"]
    assert re.search(r"\| `\[memory-fault\] Memory access .*` \| 3 \|", bundle.readme)
    kinds = [line.split()[1] for line in bundle.repro("--list", expect=0).splitlines()]
    assert kinds == ["example", "example", "more", "more"]
    bundle.repro(expect=134)
    assert len(project.notes("ran")) == 3 + 1
    bundle.repro("--step", "2", expect=1)
    assert "there is no step 9" in bundle.repro("--step", "2", "--step", "9", expect=64)


def test_a_wedged_host_can_be_bundled_and_the_wedge_runs_only_behind_its_flag(project, wedge):
    project.write_cases("test_a.py", "assert False", f"note('wedged'); {wedge.code}")
    project.run_once("test_a.py", *wedge.policy, expect=5)
    bundle = pack(project)
    assert " D " in bundle.read("evidence/1.1/processes.txt")
    assert json.loads(bundle.read("stop.json"))["rule"] == "wedge"
    step = bundle.readme.partition("### Step 2")[2]
    assert step.index("can crash the host") < step.index("--include-quarantined")
    assert "can crash this host: 1" in bundle.repro("--all", expect=1)
    bundle.repro("--step", "2", expect=64)
    assert len(project.notes("wedged")) == 1

    wedge.release()
    bundle.repro("--step", "2", "--include-quarantined", expect=0)
    assert len(project.notes("wedged")) == 2


@pytest.mark.agent
def test_a_steps_verdict_is_its_own_tests_whatever_pytest_exits_with(project):
    project.write("pytest.ini", "[pytest]\naddopts = --lf")
    project.write_cases("test_a.py", *["assert False"] * 7)
    keep = project.policy("{ restart = function() return false end }")
    project.run_once("test_a.py", *keep, expect=1)
    bundle = pack(project)
    assert bundle.read("repro.sh").count("test_a.py::test_0") == 2
    bodies = "assert False", "pass", "pytest.skip()", "pytest.xfail()", "os._exit(0)"
    project.write_cases("test_a.py", *bodies, "pytest.exit('', returncode=0)")
    assert "1 failed, 1 passed" in bundle.repro("--step", "2", expect=0)
    verdicts = re.findall(r"^step \d (\w+)", bundle.repro("--all", "--alone", expect=1), re.M)
    assert verdicts == ["FAILED", "passed", "proves", "passed", "FAILED", "FAILED", "proves"]
    bundle.repro("--step", "3", expect=125)


def test_more_predecessors_than_a_command_line_holds(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("number", range(1200), ids=lambda number: f"{number:02000}")
        def test_many(number): sys.spoilt = 1
        def test_last(): assert not hasattr(sys, "spoilt")
        """,
    )
    project.run("test_a.py", *project.policy("{ replay = false }"))
    assert "1 failed, 1200 passed" in pack(project).repro(expect=1)


def test_a_crash_at_exit_is_a_step(project):
    project.write_cases("test_a.py", "import atexit; atexit.register(os.abort)", "pass")
    project.run("test_a.py", expect=1)
    bundle = pack(project)
    assert "after the test" in bundle.readme and "2 passed" in bundle.repro(expect=134)


@pytest.mark.agent
def test_ids_that_differ_only_in_a_secret_stay_two_tests_and_can_be_run(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("url", ["ftp://u:aaa@host", "ftp://u:bbb@host"])
        def test_url(url): assert "b" in url
        """,
    )
    project.run_once("test_a.py", expect=1)
    bundle = pack(project, "--node", "test_a.py::test_url[ftp://u:aaa@host]")
    assert list(project.verdicts("repro.tar.zst").values()) == ["failed", "passed"]
    assert bundle.holding("u:aaa") == [] and "1 failed in" in bundle.repro(expect=1)


def test_a_step_that_begins_with_a_quarantined_test_is_held_back_too(project):
    project.write_cases("test_a.py", "note('risky')", "assert False")
    project.run_once("test_a.py", expect=1)
    lost = "test_a.py::test_0", "failed", 2e9, {"quarantined": True}
    project.outlast("merge", "run", project.write_results("lost.jsonl", lost), "--out", "all")
    bundle = pack(project, source="all")
    assert "can crash the host" in bundle.readme
    bundle.repro(expect=64)
    assert len(project.notes("risky")) == 1


def test_a_test_that_took_the_host_down_is_a_quarantined_step(project):
    project.write_cases("test_a.py", "note('began'); time.sleep(100)")
    runner = project.start_run("test_a.py")
    project.await_note("began")
    project.kill(runner)
    project.reboot()
    assert "quarantined  test_a.py::test_0: " in pack(project).repro("--list", expect=0)
    project.resume(expect=1)
    listed = pack(project).repro("--list", expect=0)
    assert listed.split(None, 2) == ["1", "quarantined", "test_a.py::test_0: the host goes down\n"]


@pytest.mark.agent
def test_a_file_that_cannot_be_collected_is_a_step(project):
    project.write("test_a.py", "import no_such_module")
    project.run_once("test_a.py", expect=1)
    bundle = pack(project)
    assert "an error in collecting the file, exit 1" in bundle.readme
    assert "no_such_module" in bundle.repro(expect=1)
    project.write("test_a.py", "")
    bundle.repro(expect=0)


def test_a_hang_is_ended_with_its_stack(project):
    project.write_cases("test_a.py", "time.sleep(100)")
    project.run_once("test_a.py", "--per-test-timeout", "0.5", expect=1)
    printed = pack(project).repro(expect=124)
    assert "in test_0" in printed and "FAILED AGAIN: hung" in printed


def test_the_readme_brings_another_checkout_to_the_runs_state(project, tmp_path_factory):
    git = project.git_in(project.path)
    project.prelude += "URL = 'https://user:password@example.com'\n"
    project.write_cases("test_a.py", "pass")
    project.write("a.bin", "\0")
    git("init", "-q"), git("add", "test_a.py", "a.bin"), git("commit", "-qm", "Pass")
    project.write_cases("test_a.py", "os.abort()")
    project.write("a.bin", "\0\0")
    project.run_once("test_a.py", expect=1)
    commit = git("rev-parse", "HEAD").strip()
    project.write_cases("test_a.py", "'mended since'")
    git("commit", "-qam", "Mend")
    bundle = pack(project)
    assert commit in bundle.readme and re.search(r"^pytest==\d", bundle.read("packages.txt"), re.M)

    clone = tmp_path_factory.mktemp("clone")
    git("clone", "-q", ".", clone)
    bundle.repro(clone, expect=0)
    script = "\n".join(re.findall(r"^git -C .*", bundle.readme, re.M))
    env = dict(project.env, CHECKOUT=str(clone))
    subprocess.run(["sh", "-ec", script], cwd=bundle.top, env=env, check=True)
    bundle.repro(clone, expect=134)


def test_a_file_in_a_merge_has_the_settings_of_the_run_that_could_not_collect_it(project):
    project.write("test_a.py", "assert os.environ['KNOB'] == 'off'")
    project.write_cases("test_b.py", "pass")
    project.run_once("test_a.py", "--env", "KNOB=on", expect=1)
    project.run_once("test_b.py", "--env", "KNOB=off", "--out", "later", "--image", "other")
    project.outlast("merge", "run", "later", "--out", "all")
    bundle = pack(project, source="all")
    assert "Output: `output/" in bundle.readme and "`other`" not in bundle.readme
    bundle.repro(expect=1)


def test_a_merge_reproduces_each_failure_with_its_own_runs_settings(project):
    project.write_cases("test_a.py", *(f"assert os.environ['WHICH'] != '{n}'" for n in "01"))
    for number in "01":
        flags = "--out", f"run{number}", "--env", f"WHICH={number}"
        project.run_once(f"test_a.py::test_{number}", *flags, expect=1)
    other = project.write_results("other.jsonl", ("test_b.py::test_0", "failed", 5))
    project.outlast("merge", "run0", "run1", other, "--out", "all")
    shutil.rmtree(project.path / "run1")
    bundle = pack(project, source="all")
    assert bundle.repro(expect=1).count("FAILED AGAIN") == 2 and "test_b.py" in bundle.readme
    assert "evidence/1.end/system.txt" in bundle.under("runs/1-run0/")
    assert "no longer where it was merged from" in bundle.left_out["runs/2-run1/"]


def test_an_experiment_reproduces_the_arm_that_failed(project):
    project.write_cases("test_a.py", "assert os.environ.get('KNOB') != '1'")
    project.experiment("test_a.py", "--vary", "KNOB=unset,1", "--trials", "2")
    bundle = pack(project)
    assert "under `KNOB=1`" in bundle.readme
    assert bundle.repro(expect=1).count("FAILED AGAIN") == 1
    assert project.report("repro.tar.zst") == project.report()


@pytest.fixture
def cloned(project, tmp_path_factory):
    """A run whose failing test and its conftest are not in git, and a clone of its checkout."""
    git = project.git_in(project.path)
    project.write("pytest.ini", "")
    project.write_cases("test_tracked.py", "assert 0")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    clone = tmp_path_factory.mktemp("clone")
    git("clone", "-q", ".", clone)
    project.write("new/conftest.py", "@pytest.fixture\ndef size(): return 3")
    project.write("new/test_new.py", "password = 'made-up-9'\ndef test_it(size): assert size == 4")
    project.write_cases("new/test_fine.py", "pass")
    project.run_once(".", expect=1)
    return clone


def test_a_failing_test_that_git_does_not_track_comes_along(project, cloned):
    bundle = pack(project)
    names = [name.rpartition("/")[2] for name in bundle.under("untracked/")]
    assert sorted(names) == ["conftest.py", "test_new.py"] and bundle.holding("made-up-9") == []
    assert "git did not track" in bundle.readme
    assert "assert 3 == 4" in bundle.repro(cloned, expect=1)
    (cloned / "new/test_new.py").write_text("def test_it(): assert 'fixed' == 'not yet'")
    assert "not yet" in bundle.repro(cloned, expect=1)


def test_or_else_the_bundle_warns_of_it_by_name(project, cloned):
    project.write("new/test_new.py", "def test_it(): pass")
    (project.path / "new/conftest.py").unlink()
    bundle = pack(project)
    assert "git does not track new/test_new.py, and it has changed" in bundle.said
    assert "no longer there" in bundle.left_out["untracked/new/conftest.py"]


def test_so_does_one_in_a_submodule_and_a_program_is_named(project):
    project.write("pytest.ini", "")
    project.write_cases("inner/test_tracked.py", "assert 0")
    for folder in project.path / "inner", project.path:
        git = project.git_in(folder)
        git("init", "-q")
        if folder == project.path:
            git("submodule", "add", "-q", "./inner", "inner")
        git("add", "."), git("commit", "-qm", "first")
    project.write_cases("inner/test_new.py", "assert 0")
    project.run_once(".", expect=1)
    assert [name.rpartition("/")[2] for name in pack(project).under("untracked/")] == [
        "test_new.py"
    ]
    project.write("a.sh", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.run_once("--adapter", "command", "a.sh", "--out", "shell", expect=1)
    assert "packs: a.sh" in pack(project, source="shell", out="shell.tar.zst").said


def test_terminal_escapes_are_shown_as_text(project):
    option = "disable_test_id_escaping_and_forfeit_all_rights_to_community_support"
    project.write("pytest.ini", f"[pytest]\n{option} = true\n")
    project.write(
        "test_a.py",
        r"""
        @pytest.mark.parametrize("text", ["\x1b]0;title\x07"])
        def test_it(text): raise OSError("\x1b[2J")
        """,
    )
    project.run_once("test_a.py", expect=1)
    bundle = pack(project)
    table = project.outlast("list", "run", "--format", "csv").stdout
    for shown in table, bundle.repro("--list", expect=0):
        assert r"\x1b]0;title\x07" in shown and "\x1b" not in shown
    assert "FAILED AGAIN" in bundle.repro(expect=1)
