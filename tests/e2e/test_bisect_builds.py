"""`bisect --builds` and `--git`."""

import json
import signal
import subprocess

import pytest
from harness import PYTHON, REPOSITORY, extra

NODE = "check.sh::main"
INSTALL = 'echo "$OUTLAST_BUILD" >> installs; cp "builds/$OUTLAST_BUILD" library'
BUILDS = {
    ".": "exit 0",
    "F": "echo 'Error: the sum is wrong'; exit 1",
    "o": "echo 'Error: something else'; exit 1",
    "s": "exit 77",
    "H": "echo x >> count; [ $(($(wc -l < count) % 2)) = 1 ] || exit 0; "
    "echo 'Error: the sum is wrong'; exit 1",
}


def prepare(project, letters):
    """A build for each letter, named by its position. A build with `i` will not install."""
    for position, letter in enumerate(letters):
        if letter != "i":
            project.write(f"builds/{position}", BUILDS[letter])
    project.write("builds.txt", "".join(f"{position}\n" for position in range(len(letters))))
    project.write("library", BUILDS["F"])
    project.write("check.sh", "#!/bin/sh\n. ./library").chmod(0o755)
    project.outlast("run", "check.sh", "--adapter", "command", "--out", "first", expect=1)
    flags = "--builds", "builds.txt", "--install", INSTALL, "--confidence", "0.9", "--trials", "4"
    return "bisect", "first", "--node", NODE, "--out", "run", *flags


def installs(project):
    return (project.path / "installs").read_text().split()


@pytest.mark.parametrize(
    "letters, verdict, candidates",
    [
        ("..FF", "found", "2"),
        ("FFF", "not-a-regression", ""),
        ("F..", "not-reproduced", ""),
        pytest.param(".isFF", "range", "123", marks=pytest.mark.slow),
        pytest.param("..HH", "found", "2", marks=pytest.mark.slow),
        pytest.param("o.oF", "range", "23", marks=pytest.mark.slow),
        extra(".i.Fi", "found", "3"),
        extra("oooFF", "found", "3"),
        extra("iFF", "range", "01"),
        extra("iii", "blocked", ""),
        extra("o.FFoFoF", "found", "2"),
        extra("i.Fiii", "found", "2"),
    ],
)
def test_the_verdict(project, letters, verdict, candidates):
    done = project.outlast(*prepare(project, letters), expect=int(not candidates))
    found = project.findings("bisect")
    assert (found["verdict"], done.stdout.split()) == (verdict, list(candidates))
    assert found.get("first_bad") == (candidates if verdict == "found" else None)
    assert found["installs"] == len(installs(project))
    assert found["trials"] == len(project.journal("attempt"))
    assert not candidates or 0.9 <= found["confidence"] <= 1
    assert f"install command last ran for {installs(project)[-1]}" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, extra(signal.SIGINT)])
def test_it_resumes_after_an_install_was_cut_short(project, how):
    command = list(prepare(project, "..FF"))
    hold = "if [ $(wc -l < installs) = 3 ]; then rm library; echo $$ > held.notes; sleep 99; fi"
    command[command.index(INSTALL)] += "; " + hold
    runner = project.start(*command)
    project.await_note("held")
    runner.send_signal(how)
    runner.wait()
    project.await_no_processes()
    before = project.journal("attempt")
    assert "installs so far" in project.outlast("status", "run").stdout
    said = (project.path / "stderr.log").read_text()
    assert how == signal.SIGKILL or f"{installs(project)[-1]}, and was interrupted" in said
    assert project.outlast("resume", project.run_folder, cwd="/").stdout == "2\n"
    assert not any("passed_over" in build for build in project.findings("bisect")["builds"])
    assert project.journal("attempt")[: len(before)] == before and installs(project).count("3") == 1
    count = len(installs(project))
    assert project.resume().stdout == "2\n" and len(installs(project)) == count
    command[command.index("0.9")] = "0.99"
    assert "another --confidence" in project.outlast(*command, "--resume", expect=2).stderr


@pytest.mark.slow
def test_a_resume_tries_a_failed_install_again(project):
    said = project.outlast(*prepare(project, ".iF")).stderr
    assert "1: passed over: its install exited with status 1 (cp: cannot stat" in said
    project.write("builds/1", BUILDS["F"])
    assert project.resume().stdout == "1\n"


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, extra(2)])
def test_an_order_dependent_test_is_tried_after_the_tests_before_it(project, jobs):
    leak = "os.environ['LEAK'] = pathlib.Path('version').read_text()"
    project.write_cases("test_a.py", leak, "assert int(os.environ.get('LEAK', 0)) < 2")
    project.write("version", "3")
    project.write("builds.txt", "1\n2\n3\n")
    project.outlast("run", "test_a.py", "--python", PYTHON, "--out", "first", expect=1)
    flags = "--builds", "builds.txt", "--install", "echo $OUTLAST_BUILD > version", "--jobs", jobs
    command = "bisect", "first", "--node", "test_a.py::test_1", "--confidence", "0.8", *flags
    assert project.outlast(*command).stdout == "2\n"


def test_a_build_is_text_for_the_shell_and_a_list_can_be_saved_on_windows(project):
    command = prepare(project, ".F")
    (project.path / "builds/1").rename(project.path / "builds/2.1+rocm $(touch bad)")
    text = "# oldest first\r\n 0 \r\n\r\n2.1+rocm $(touch bad)\r\n"
    (project.path / "builds.txt").write_bytes(text.encode("utf-16"))
    assert project.outlast(*command).stdout == "2.1+rocm $(touch bad)\n"
    assert not (project.path / "bad").exists()


@pytest.mark.parametrize(
    "flags, said",
    [
        (["--builds", "builds.txt"], "--builds needs --install"),
        (["--install", "true"], "need --builds or --git"),
        (["--builds", "builds.txt", "--git", "a..b"], "not both"),
        (["--builds", "one", "--install", "true"], "one has 1 build"),
        (["--builds", "twice", "--install", "true"], "has the build a twice"),
        (["--git", "HEAD"], "--git takes GOOD..BAD"),
        (["--git", "a..b"], "are in a git repository"),
        (["--git", "a..b", "--confidence", "99"], "from 0.5 to 0.999999"),
    ],
)
def test_wrong_usage_runs_nothing(project, flags, said):
    project.write("one", "a\n")
    project.write("twice", "a\nb\na\n")
    assert said in project.outlast(*prepare(project, ".F")[:6], *flags, expect=2).stderr
    assert not project.run_folder.exists()


class Repository:
    def __init__(self, project, name="repository"):
        self.project, self.name, self.path = project, name, project.path / name
        self.path.mkdir()
        self.git = project.git_in(self.path)
        self.git("init", "-q", "-b", "main")

    def commit(self, subject, **files):
        for name, text in files.items():
            self.project.write(f"{self.name}/{name}", text)
        self.git("add", ".")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD").strip()

    def state(self):
        return {path: path.is_file() and path.read_bytes() for path in self.path.rglob("*")}

    def bisect(self, node, range, *flags, **options):
        command = "bisect", "../first", "--node", node, "--out", "../run", "--git", range
        return self.project.outlast(
            *command, "--confidence", "0.9", *flags, cwd=self.path, **options
        )


@pytest.mark.slow
def test_a_bug_in_one_commit_is_found_through_its_pytest_suite(project):
    """The package is installed as by `pip install -e`, the test is not committed, the checkout has
    other changes, and the bug leaves its file the same size."""
    repository = Repository(project)
    library = "def add(a, b): return a {} b".format
    repository.commit(
        "begin", **{"src/calc/__init__.py": library("+"), ".gitignore": "__pycache__"}
    )
    for number in range(1, 8):
        files = {"src/calc/__init__.py": library("-")} if number == 5 else {}
        repository.commit(f"number {number}", notes=str(number), **files)
    project.write("repository/notes", "not committed")
    project.write("repository/test_add.py", "import calc\ndef test_0(): assert calc.add(1, 2) == 3")
    project.write("site/sitecustomize.py", f"sys.path.append('{repository.path}/src')")
    project.env["PYTHONPATH"] = str(project.path / "site")
    flags = "--out", "../first", "--python", PYTHON, "--retry-attempts", "0"
    project.outlast("run", repository.path / "test_add.py", *flags, cwd=repository.path, expect=1)
    repository.git("clean", "-qfdx", "-e", "test_add.py")
    before = repository.state()
    done = repository.bisect("test_add.py::test_0", "HEAD~7..main")
    assert done.stdout == repository.git("rev-parse", "HEAD~2") and '("number 5")' in done.stderr
    assert repository.state() == before and not (project.run_folder / "checkout").exists()
    said = repository.bisect("test_add.py::test_0", "main..HEAD~7", expect=2).stderr
    assert "takes the older commit first" in said


@pytest.mark.slow
def test_an_import_that_broke_is_found_though_a_conftest_names_the_checkout(project):
    repository = Repository(project)
    conftest = f"sys.path.insert(0, '{repository.path}/lib')"
    test = "from gemm import tile\ndef test_0(): pass"
    repository.commit(
        "0", **{"conftest.py": conftest, "test_a.py": test, "lib/gemm.py": "tile = 1"}
    )
    culprit = repository.commit("1", **{"lib/gemm.py": "tiles = 1"})
    repository.commit("2")
    flags = "--out", "../first", "--python", PYTHON
    project.outlast("run", "test_a.py", *flags, cwd=repository.path, expect=1)
    assert repository.bisect("test_a.py", "HEAD~2..").stdout == culprit + "\n"
    said = project.outlast("bisect", "first", "--node", "test_a.py", expect=2).stderr
    assert "give --builds or --git" in said


@pytest.mark.slow
def test_commits_are_built_with_their_submodules_and_a_merge_is_one_build(project):
    library, repository = Repository(project, "library"), Repository(project)
    good, bad = (library.commit(letter, code=BUILDS[letter]) for letter in ".F")
    repository.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "a b"
    )
    pin = project.git_in(repository.path / "a b")
    pin("checkout", "-q", good)
    repository.commit("begin", **{".gitignore": "check.sh"})
    repository.git("checkout", "-q", "-b", "side")
    pin("checkout", "-q", bad)
    repository.commit("update the library")
    repository.git("checkout", "-q", "main")
    repository.git("merge", "-q", "--no-ff", "-m", "merge", "side")
    merge = repository.git("rev-parse", "HEAD")
    repository.commit("end")
    build = "(echo '#!/bin/sh'; cat 'a b/code') > check.sh && chmod +x check.sh"
    subprocess.run(build, shell=True, cwd=repository.path, check=True)
    run = "run", "check.sh", "--adapter", "command", "--out", "../first"
    project.outlast(*run, cwd=repository.path, expect=1)
    before = repository.state()
    project.env.update(GIT_DIR=f"{repository.path}/.git", GIT_WORK_TREE=str(repository.path))
    done = repository.bisect(NODE, "HEAD~2..", "--install", "git checkout -q --detach; " + build)
    assert done.stdout == merge and "It is a merge" in done.stderr
    assert repository.state() == before


def test_a_long_list_of_builds_that_fail_in_other_ways_gives_no_wrong_culprit(project):
    """The first bad build is 301. All others before 900 but 300 fail in another way."""
    script = """local tester = { builds = {}, installs = 0 }
        for n = 1, 1000 do tester.builds[n] = { failures = 0, trials = 0 } end
        function tester:costs() return 10, 1 end
        function tester:try(n)
          local build = self.builds[n]
          self.installs = self.installs + 1
          if n < 900 and n ~= 300 and n ~= 301 then build.passed_over, build.obstacle = "x", "cause"
          else build.trials, build.failures = build.trials + 1, n > 300 and 1 or 0 end
        end
        local find = require "outlast.features.bisect.find_build"
        local found = find(tester, { trials = 5, confidence = 0.99 })
        print(found.verdict, found.first <= 301 and found.last >= 301, tester.installs < 50)"""
    assert project.script(script).stdout.split() == ["range", "true", "true"]


@pytest.mark.parametrize("rate", [1, 0.5, 0.2])
def test_among_64_builds_it_is_right_with_fewer_trials_than_git_bisect(project, rate):
    simulation = REPOSITORY / "tests/data/simulate_builds.lua"
    found = json.loads(project.outlast("script", simulation, rate, 100, 3).stdout)
    repeats = 18  # with fewer, git bisect is right under 95% of the time at a rate of 0.2
    assert found["outlast"]["right"] >= 0.95
    assert found["outlast"]["trials"] < repeats * found["git"][repeats - 1]["installs"]


def test_a_saved_bisection_still_opens(project):
    sample = REPOSITORY / "tests/samples/format-2-builds"
    assert project.report(sample) == json.loads((sample / "bisect.json").read_text())
