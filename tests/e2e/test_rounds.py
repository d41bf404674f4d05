"""A campaign's rounds: reruns of merges, and a report that can be posted as it is."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from harness import OUTLAST, PYTHON, REPOSITORY
from test_reports import large_source, markdown, section
from test_resume import block_in_second_test

SAMPLES = REPOSITORY / "tests/samples"
FIXABLE = "assert os.environ.get('FIX')"
FIX = "--env", "FIX=1"


def run(project, out, *arguments, expect=1, **options):
    flags = "--out", project.path / out, "--python", PYTHON, "--retry-attempts", "0"
    return project.outlast("run", *flags, *arguments, expect=expect, **options)


def merge(project, out, *sources, then_remove=False):
    project.outlast("merge", *sources, "--out", out)
    for source in sources if then_remove else ():
        shutil.rmtree(project.path / source)


def rerun(project, source, *flags, only="bad", out="again", **options):
    return project.outlast("rerun", source, "--only", only, "--out", out, *flags, **options)


def execute(project, report):
    script = section(report, "To reproduce").split("```")[1].removeprefix("sh")
    define = f'outlast() {{ {shlex.quote(OUTLAST)} "$@"; }}'
    subprocess.run(["bash", "-c", define + script], env=project.env)


@pytest.mark.parametrize("removed", [False, True])
def test_a_rerun_of_a_merge_has_every_runs_tests_and_the_latest_settings(project, removed):
    noting = f"note(os.environ['A'] + os.environ['B']); {FIXABLE}"
    project.write_cases("one/test_a.py", noting, "pass")
    project.write_cases("two/test_b.py", noting, "pass", "pass")
    project.write_cases("test_c.py", noting)
    project.write("pytest.ini", "")
    project.write("list.txt", "two/test_b.py")
    run(project, "first", "test_a.py", "--env", "A=1", "--env", "B=1", cwd=project.path / "one")
    policy = project.policy("{ env = { B = 'policy' } }")
    narrow = "two/test_b.py::test_0", "--regex", "test_b", "--select", "list.txt"
    run(project, "second", *narrow, *policy, "--env", "A=2")
    (project.path / "policy.lua").unlink()
    others = ("test_c.py::test_0", "failed", 1), ("two/test_b.py::test_2", "failed", 1)
    merge(project, "inner", "second", "first", then_remove=removed)
    merge(project, "all", "inner", project.write_results("ci.jsonl", *others))
    shutil.rmtree(project.path / "inner")

    said = rerun(project, "all", *FIX).stderr
    assert "using the settings of second, the latest run of all\n" in said
    assert f"first had --env A=1, --env B=1, the directory {project.path}/one" in said
    assert "; did not have --policy policy.lua, --env A=2" in said
    bad = project.outlast("list", "all", "--only", "bad").stdout.split()
    assert project.verdicts("again") == dict.fromkeys(bad, "passed") and len(bad) == 4
    assert len(project.notes("2policy")) == 4
    merge(project, "last", "all", "again")
    assert set(project.verdicts("last").values()) == {"passed"}
    assert "no test that matches" in rerun(project, "last", out="none", expect=4).stderr


def test_shards_rerun_as_one_and_a_shared_filter_narrows_a_fixed_file(project):
    project.write_cases("test_a.py", *[FIXABLE] * 6)
    project.write("test_b.py", "import nothing_of_that_name")
    for index in 1, 2:
        run(project, f"s{index}", ".", "--shard", f"{index}/2", "--regex", "_[0-4]")
    merge(project, "all", "s1", "s2")
    project.write_cases("test_b.py", *["pass"] * 6)
    assert "unlike" not in rerun(project, "all", *FIX).stderr
    nodes = [f"test_{file}.py::test_{n}" for file in "ab" for n in range(5)]
    assert project.verdicts("again") == dict.fromkeys(nodes, "passed")


def test_a_test_that_the_latest_settings_cannot_run_is_bad(project):
    project.write("check.sh", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.write_cases("test_a.py", FIXABLE, FIXABLE)
    run(project, "programs", "check.sh", "--adapter", "command")
    run(project, "first", "test_a.py")
    run(project, "second", "test_a.py", "--", "-k", "test_0")
    merge(project, "all", "programs", "first", "second")
    said = rerun(project, "all", *FIX, expect=1).stderr
    assert "any tests of programs will be not-collected" in said
    assert "first did not have -- -k test_0" in said
    assert project.verdicts("again") == {
        "check.sh::main": "not-collected",
        "test_a.py::test_0": "passed",
        "test_a.py::test_1": "not-collected",
    }


def write_two_suites(project):
    """Both have the IDs test_ops.py::test_0 and test_1, which only `a` fails."""
    for name, body in ("a", FIXABLE), ("b", "pass"):
        project.write_cases(f"{name}/test_ops.py", body, body)
        project.write(f"{name}/pytest.ini", "")


@pytest.mark.parametrize("how", ["from above", "from inside", "removed", "same name", "pending"])
def test_a_test_is_not_rerun_under_the_root_of_another_suite(project, how):
    write_two_suites(project)
    if how == "from inside":
        run(project, "first", ".", "--regex", "_0", cwd=project.path / "a")
        run(project, "second", ".", "--regex", "_1", cwd=project.path / "b", expect=0)
    elif how == "pending":
        run(project, "first", "a", "--stop-on-failure", expect=5)
        run(project, "second", "b/test_ops.py::test_0", expect=0)
    else:
        run(project, "first", "a/test_ops.py::test_0")
        run(project, "second", "b/test_ops.py::test_1", expect=0)
    if how == "removed":
        shutil.rmtree(project.path / "a")
    if how == "same name":
        merge(project, "inner", "first", then_remove=True)
        (project.path / "second").rename(project.path / "first")
        merge(project, "all", "inner", "first")
    else:
        merge(project, "all", "first", "second")
    said = rerun(project, "all", expect=2).stderr
    assert f"first ran it under the root {project.path}/a, " in said
    assert "Rerun first on its own" in said and not (project.path / "again").exists()
    if how == "from above":
        rerun(project, "all", only="passed")
        assert project.verdicts("again") == {"test_ops.py::test_1": "passed"}


@pytest.mark.parametrize("how", ["shards", "removed", "rerun"])
def test_a_test_is_rerun_in_another_copy_of_its_suite(project, how):
    project.write_cases("a/test_ops.py", *[FIXABLE] * 6)
    shutil.copytree(project.path / "a", project.path / "b")
    one, two = (["--shard", f"{n}/2"] if how == "shards" else ["--regex", f"_{n}"] for n in (1, 2))
    run(project, "first", ".", *one, cwd=project.path / "a")
    if how == "rerun":
        rerun(project, "first", "--directory", "b", "--regex", "_1", out="second", expect=1)
        run(project, "third", ".", *two, cwd=project.path / "a")
        rerun(project, "second", out="fourth", expect=1)
        merge(project, "all", "first", "third", "fourth")
    else:
        run(project, "second", ".", *two, cwd=project.path / "b")
        merge(project, "all", "first", "second")
    if how == "removed":
        shutil.rmtree(project.path / "a")
    rerun(project, "all", *FIX)
    assert project.verdicts("again") == dict.fromkeys(project.verdicts("all"), "passed")


@pytest.mark.parametrize("narrowing", [("--env", "PYTEST_ADDOPTS=-k _0"), ("--", "-k", "_0")])
def test_a_file_with_an_error_is_not_rerun_with_another_runs_arguments(project, narrowing):
    project.write("test_a.py", "import nothing_of_that_name")
    project.write_cases("test_b.py", "pass")
    run(project, "first", "test_a.py")
    run(project, "second", "test_b.py", *narrowing, expect=0)
    project.write_cases("test_a.py", "pass", "assert 0")
    merge(project, "all", "first", "second")
    said = rerun(project, "all", expect=2).stderr
    assert "cannot rerun test_a.py from all" in said and "Rerun first on its own" in said
    merge(project, "ci", project.write_results("ci.jsonl", ("test_a.py", "error", 1)), "second")
    assert "Give the file to `outlast run`" in rerun(project, "ci", expect=2).stderr
    run(project, "verbose", "test_b.py", "--", "-v", expect=0)
    merge(project, "more", "all", "verbose")
    rerun(project, "more", expect=1)
    assert project.verdicts("again")["test_a.py::test_1"] == "failed"


def test_a_root_is_a_difference_only_if_it_differs(project):
    project.write_cases("tests/test_a.py", "assert 0")
    project.write("pytest.ini", "")
    run(project, "first", "tests")
    run(project, "second", ".", cwd=project.path / "tests")
    merge(project, "all", "first", "second")
    said = rerun(project, "all", expect=1).stderr
    assert "first had the directory" in said and "the root" not in said


def test_a_reports_commands_work_for_a_packed_bundle_and_beside_a_merge(project):
    project.write_cases("test_a.py", "assert 0")
    run(project, "first", "test_a.py")
    project.outlast("bundle", "first", "--out", "b.tar.zst")
    (cause,) = project.report("b.tar.zst")["causes"]
    assert project.outlast(*shlex.split(cause["command"])[1:]).stdout == "test_a.py::test_0\n"
    merge(project, "merged", "first")
    report = project.report("merged", "first")
    project.outlast(*shlex.split(report["merge_command"])[1:])
    assert report["causes"][0]["command"].startswith("outlast rerun merged-2 ")
    project.outlast(*shlex.split(report["causes"][0]["command"])[1:], "--out", "again", expect=1)


def test_the_name_of_a_policys_entry_selects_all_of_its_causes(project):
    errors = "no lowering for add", "no lowering for mul", "something else"
    project.write_cases("test_a.py", *[f"raise ValueError('{text}')" for text in errors])
    run(project, "first", "test_a.py")
    policy = project.policy(r"{ causes = { lowering = [[no lowering for (\w+)]] } }")
    for only, numbers in ("lowering", [0, 1]), ("lowering: mul", [1]):
        listed = project.outlast("list", "first", *policy, "--only", only).stdout.split()
        assert listed == [f"test_a.py::test_{n}" for n in numbers]


def test_a_test_that_its_own_run_excluded_stays_excluded(project):
    project.write_cases("test_a.py", "note('ran')")
    project.write_cases("test_b.py", "pass")
    project.write("out.txt", "test_a.py")
    run(project, "first", "test_a.py", "--exclude", "out.txt", expect=0)
    run(project, "second", "test_b.py", expect=0)
    merge(project, "all", "first", "second")
    rerun(project, "all", only="missed")
    assert project.verdicts("again") == {"test_a.py::test_0": "excluded"}
    rerun(project, "all", "--include-excluded", only="missed", out="third")
    assert len(project.notes("ran")) == 1


def test_a_quarantine_outlasts_an_older_verdict_and_ends_with_a_newer(project):
    project.write_results("old.jsonl", ("test_a.py::test_1", "failed", 1))
    project.kill(block_in_second_test(project))
    project.reboot()
    project.release("go")
    held = {"test_a.py::test_1": "quarantined"}
    merge(project, "all", "old.jsonl", "run")
    rerun(project, "all", only="failed", expect=1)
    assert project.verdicts("again") == held
    merge(project, "more", "all", "again", "run", then_remove=True)
    assert "run was killed" in rerun(project, "more", only="failed", out="third", expect=1).stderr
    assert project.verdicts("third") == held and len(project.notes("blocked")) == 1
    rerun(project, "more", "--include-excluded", only="failed", out="fourth")
    merge(project, "last", "more", "fourth")
    rerun(project, "last", "--regex", "_1", only="passed", out="fifth")
    assert project.verdicts("fifth") == {"test_a.py::test_1": "passed"}


def test_secrets_stay_in_their_run_and_out_of_the_merge(project):
    secret = "hunter2-hunter2"
    project.write_cases("test_a.py", f"assert len(os.environ['HUB_TOKEN']) == 15; {FIXABLE}")
    run(project, "first", "test_a.py", *project.policy(f"{{ env = {{ HUB_TOKEN = '{secret}' }} }}"))
    merge(project, "all", "first")
    files = [path for path in (project.path / "all").rglob("*") if path.is_file()]
    assert not any(secret.encode() in path.read_bytes() for path in files)
    rerun(project, "all", *FIX)
    (project.path / "first").rename(project.path / "moved")
    said = rerun(project, "all", out="third", expect=2).stderr
    assert "all lacks the secrets in the settings of its latest run, first" in said


def test_a_merge_with_no_run_has_no_settings(project):
    merge(project, "all", project.write_results("a.jsonl", ("t.py::a", "failed", 1)))
    assert "no run among its sources" in rerun(project, "all", expect=2).stderr
    assert not (project.path / "again").exists()


@pytest.mark.parametrize("source", ["first", "all"])
def test_an_unpacked_bundle_runs_in_another_checkout(project, source):
    project.write_cases("here/tests/test_a.py", FIXABLE, "pass")
    run(project, "first", project.path / "here/tests", cwd=project.path / "here")
    merge(project, "all", "first")
    project.outlast("bundle", source, "--out", "b.tar.gz")
    for name in "first", "all":
        shutil.rmtree(project.path / name)
    (project.path / "here").rename(project.path / "there")
    subprocess.run(["tar", "-xf", "b.tar.gz"], cwd=project.path, check=True)
    (unpacked,) = project.path.glob("outlast-bundle-*")
    assert "give --directory" in rerun(project, unpacked, expect=2).stderr
    rerun(project, unpacked, "--directory", "there", *FIX)
    assert project.verdicts("again") == {"tests/test_a.py::test_0": "passed"}
    arms = "--only", "bad", "--vary", "FIX=unset,1", "--trials", "1", "--directory", "there"
    project.experiment(unpacked, *arms)
    assert [arm["failures"] for arm in project.findings()["arms"]] == [1, 0]
    merge(project, "packed", "b.tar.gz")
    rerun(project, "packed", "--directory", "there", *FIX, out="third")


def test_a_merge_of_the_first_release_needs_its_runs_folder(project):
    shutil.copytree(SAMPLES / "format-1-merged", project.path / "all")
    journal = project.path / "all/journal.jsonl"
    journal.write_text(journal.read_text().replace("/srv/first", str(project.run_folder)))
    project.write("test_kernels.py", "def test_attention_faults(): pass")
    flags = "--directory", ".", "--python", PYTHON, "--regex", "attention_faults"
    said = rerun(project, "all", *flags, expect=2).stderr
    assert f"no longer in {project.run_folder}: restore" in said
    shutil.copytree(SAMPLES / "format-1", project.run_folder)
    rerun(project, "all", *flags, only="failed")
    assert project.verdicts("again") == {"test_kernels.py::test_attention_faults": "passed"}


def test_a_merge_of_format_2_reruns_its_programs_cases(project):
    shutil.copytree(SAMPLES / "format-2-merged", project.path / "all")
    shutil.copytree(SAMPLES / "format-2/frozen", project.path / "all/frozen")
    project.program("many_test", "blas-test")
    rerun(project, "all", "--directory", ".", "--unset", "DOES")
    cases = "blas-test::Suite0.Case20", "blas-test::Suite1.Case30"
    assert project.verdicts("again") == dict.fromkeys(cases, "passed")


def test_a_campaign_is_one_round_with_one_command_and_can_be_run_again(project):
    shutil.copytree(SAMPLES / "format-1-campaign", project.path / "wide")
    for source in "wide", "wide/merged":
        text = markdown(project, source)
        assert "Unfinished: 3 of 6 tests done in" in text
        command = "outlast run . --adapter command --no-gpu --stop-on-failure"
        assert re.findall("^outlast run.*", text, re.M) == [command]
    names = "gemm", "peer", "scan", "sort"
    for name in names:
        project.write(f"suite/{name}.sh", "#!/bin/sh\n").chmod(0o755)
    rerun(project, "wide", "--directory", "suite")
    assert project.verdicts("again") == {f"{name}.sh::main": "passed" for name in names}
    assert "Complete: 6 of 6" in markdown(project, "wide", "again")
    project.experiment("wide", "--only", "failed", "--trials", "2", "--directory", "suite")
    assert project.status()["totals"]["passed"] == 2


def test_blocks_share_a_file_and_its_limit(project):
    project.write_cases("test_a.py", "pass")
    project.experiment("test_a.py", "--trials", "1")
    typed = "<!--outlast:begin   Night Run-->\nold\n  <!-- Outlast: END -->\n"
    path = project.write("issue.md", f"{'notes ' * 3000}\n{typed}the end\n")
    update = "--update", "issue.md"
    project.outlast("report", large_source(project), *update)
    project.outlast("report", "run", *update)
    project.outlast("report", SAMPLES / "format-1", *update, "--block", "night run")
    text = path.read_text()
    blocks = dict(
        re.findall(r"<!-- ?outlast:begin *(.*?) ?-->\n(.*?)outlast: ?end", text, re.I | re.S)
    )
    assert list(blocks) == ["Night Run", "", "experiment"] and len(text.encode()) <= 65536
    assert "12 tests" in blocks["Night Run"] and "3,000 tests" in blocks[""]
    assert "Experiment" in blocks["experiment"] and "\nold\n" not in text and "the end" in text
    project.outlast("report", "run", *update)
    assert path.read_text() == text


@pytest.mark.parametrize(
    "markers, flags, advice",
    [
        (["begin a", "begin b", "end b", "end a"], [], "issue.md:2: this marker"),
        (["begin a", "end b"], [], "issue.md:2: this marker"),
        (["begin a", "end a", "begin A", "end A"], [], "issue.md:3: this marker"),
        ([], ["--block", "a --> b"], "--block takes a name"),
        ([], ["--block", " "], "--block takes a name"),
    ],
)
def test_doubtful_blocks_change_nothing(project, markers, flags, advice):
    text = "".join(f"<!-- outlast:{marker} -->\n" for marker in markers)
    path = project.write("issue.md", text)
    done = project.outlast("report", SAMPLES / "format-1", "--update", path, *flags, expect=2)
    assert advice in done.stderr and path.read_text() == text


def test_the_headline_has_an_unfinished_rerun_until_its_tests_have_run(project):
    blocks = f"{FIXABLE}; note('blocked'); wait_for('go')"
    project.write_cases("test_a.py", FIXABLE, blocks, FIXABLE, "pass")
    run(project, "first", "test_a.py")
    runner = project.start("rerun", "first", "--only", "bad", "--out", "again", *FIX)
    project.await_note("blocked")
    assert "Still running: 1 of 3 reruns done in `again`, ETA " in markdown(
        project, "first", "again"
    )
    project.kill(runner)
    merge(project, "all", "first", "again", then_remove=True)
    for format in "text", "md", "html":
        text = project.outlast("report", "all", "--format", format).stdout
        assert "Unfinished: 1 of 3 reruns done in " in text
        assert not re.search(r"Complete\b[:,]", text) and "ETA" not in text
    project.release("go")
    rerun(project, "all", out="third")
    text = markdown(project, "all", "third")
    assert "Unfinished" not in text and "Complete: 4 of 4" in text


def test_a_second_full_run_that_stopped_is_unfinished(project):
    project.write_cases("test_a.py", "assert 0", "pass")
    run(project, "first", "test_a.py", "--stop-on-failure", expect=5)
    rerun(project, "first", only="missed")
    assert project.report("first", "again")["unfinished"] == []
    run(project, "second", "test_a.py", "--stop-on-failure", expect=5)
    assert project.report("first", "again", "second")["unfinished"] == [
        dict(name="second", is_rerun=False, live=False, total=2, done=1)
    ]


def test_pending_tests_fail_only_once_nothing_will_run_them(project):
    runner = block_in_second_test(project)
    status, report = project.status(), project.report()
    assert (status["bad"], status["pending"]) == (0, 2) and status["eta"] > 0
    assert (report["pass_rate"], report["failing_rate"], report["waiting"]) == (100, 0, 2)
    assert "1 of 3 tests done: 1 passed; ETA " in project.outlast("status", "run").stdout
    text = project.outlast("report", "run").stdout
    assert "\n3 tests: 1 passed, 2 pending\n" in text and "Missed" not in text
    assert "/ (total - pending) = 0 / 1" in markdown(project, "run")
    project.kill(runner)
    status, report = project.status(), project.report()
    assert status["bad"] == 2 and "eta" not in status
    assert (round(report["failing_rate"]), report["waiting"]) == (67, 0)


def test_a_scripts_runs_are_given_as_commands_and_its_bundle_has_the_script(project):
    project.write_cases("test_a.py", f"note(os.environ['MODE']); {FIXABLE}", "pass", "assert 0")
    project.policy("{ retry = false }")
    project.script(
        """
        local first = outlast.run { targets = "test_a.py", python = python, out = "first",
          env = { MODE = "it's" }, image = "rocm/pytorch:7", policy = "policy.lua",
          per_test_timeout = 90, pytest_args = { "-k", "not test_2" } }
        outlast.resume(first, { jobs = 2 })
        local all = outlast.merge(first, { out = "all" })
        outlast.rerun(all, { only = "bad", out = "again", env = { FIX = "1" } })
        local api_token = "hunter2-hunter2"
        """
    )
    merge(project, "last", "first", "again")
    text = markdown(project, "last")
    flags = f"--policy policy.lua --jobs 2 --per-test-timeout 90 --python {PYTHON}"
    flags += " --image rocm/pytorch:7"
    mode, rest, home = "--env 'MODE=it'\\''s'", "-- -k 'not test_2'", project.path
    assert re.findall("^outlast .*", text, re.M) == [
        f"outlast run test_a.py {flags} {mode} --out {home}/first {rest}",
        f"outlast run test_a.py {flags} --env FIX=1 {mode} --out {home}/again"
        f" --select <(outlast list {home}/all --only bad) {rest}",
        "outlast script script.lua",
    ]
    assert text.count("# in the container image rocm/pytorch:7\n") == 1
    before = project.verdicts("first"), project.verdicts("again")
    for name in "first", "again":
        shutil.rmtree(project.path / name)
    project.outlast("bundle", "last", "--out", "b.tar.gz")
    packed = ["tar", "-xOf", "b.tar.gz", "--wildcards", "*/frozen/script-*.lua"]
    script = subprocess.check_output(packed, cwd=project.path, text=True)
    assert "outlast.rerun(all" in script and "hunter2" not in script
    execute(project, text)
    assert (project.verdicts("first"), project.verdicts("again")) == before
    assert len(project.notes("it's")) == 4


def test_a_known_issue_that_matches_nothing_gets_a_warning(project):
    project.write_cases("test/test_a.py", "assert 0")
    project.write_cases("test/test_other.py", "pass")
    project.write("test/pytest.ini", "")
    wrong = ["gone/test_b.py", "test/test_a.py", "test_0", "test_a.py::test_9"]
    entries = ", ".join(f"['{key}'] = 'a'" for key in [*wrong, "test_a.py", "test_other.py"])
    policy = project.policy(f"{{ known = {{ {entries} }} }}")
    said = project.run_once("test/test_a.py", *policy, "--policy", "gfx942", expect=1).stderr
    assert "4 IDs in the policy's `known` match no test" in said
    assert [entry["ids"] for entry in project.report()["unmatched"]] == [wrong]
    done = project.outlast("report", "run", *policy, "--policy", "gfx942", "--format", "json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert warning.endswith(", ".join([*wrong, "test_other.py"])) and warning in done.stderr


def test_runs_that_start_in_the_same_second_have_different_seeds(project):
    """Runs with one seed count as one suite. Lua's own seed is the time and an address."""
    fixed_addresses = ["setarch", "--addr-no-randomize"]
    if subprocess.run([*fixed_addresses, "true"]).returncode != 0:
        pytest.skip("this machine does not let a process fix its addresses")
    project.write("check.sh", "#!/bin/sh").chmod(0o755)
    seeds = set()
    for name in "abcd":
        run(project, name, "check.sh", "--adapter", "command", prefix=fixed_addresses, expect=0)
        with open(project.path / name / "journal.jsonl") as journal:
            seeds.add(json.loads(journal.readline())["seed"])
    assert len(seeds) == 4
