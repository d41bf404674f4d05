"""A retry never erases a failure."""

import pytest

LEAKS = """
    LEFT = []
    def test_bystander(): note("bystander")
    def test_leaks(): note("leaks"); LEFT.append(1)
    def test_victim(): note("victim"); assert not LEFT
    def test_after(): note("after")
"""


def result_of(project, name):
    return project.results()[f"test_a.py::{name}"]


@pytest.mark.agent
@pytest.mark.parametrize("escape", ["skip", "xfail"])
def test_only_a_pass_recovers_a_test(project, escape):
    project.write_cases("test_a.py", f"note('ran') > 1 and pytest.{escape}('gone'); assert 1 == 2")
    project.run("test_a.py", expect=1)
    result = result_of(project, "test_0")
    assert (result["state"], result["flaky"], result["attempts"]) == ("failed", False, 2)
    assert result["message"] == "assert 1 == 2"


def test_nor_does_a_skip_after_a_resume(project):
    body = "n = note('ran'); n == 2 and time.sleep(60); n == 3 and pytest.skip(); os.abort()"
    project.write_cases("test_a.py", body)
    runner = project.start_run("test_a.py")
    project.await_note("ran", 2)
    project.kill(runner)
    project.resume(expect=1)
    assert project.states() == ["failed"]


def test_nor_a_retry_that_finds_no_such_test(project):
    project.write(
        "test_a.py", "if not (HOME / 'ran.notes').exists():\n def test_0(): assert not note('ran')"
    )
    project.run("test_a.py", expect=1)
    assert project.states() == ["failed"]


@pytest.mark.agent
@pytest.mark.parametrize(
    "owner, fault",
    [
        (
            "@pytest.fixture(scope='module', autouse=True)\ndef check():\n    yield",
            "assert not LEFT",
        ),
        (
            "@pytest.fixture(scope='session', autouse=True)\ndef check():\n    yield",
            "LEFT and os.abort()",
        ),
        ("def teardown_module():", "assert not LEFT"),
    ],
    ids=["fixture", "crash", "module"],
)
def test_a_shared_teardown_stands(project, owner, fault):
    tests = "def test_0(): LEFT.append(1)\ndef test_1(): pass"
    project.write("test_a.py", f"LEFT = []\n{owner}\n    {fault}\n{tests}")
    project.run("test_a.py", *project.policy("{ replay = false }"), expect=1)
    assert project.states() == ["passed", "error"] and result_of(project, "test_1")["attempts"] == 1


def test_a_failure_before_a_sound_shared_teardown_is_retried(project):
    tests = "def test_0(): pass\ndef test_1(): assert note('ran') > 1"
    project.write("test_a.py", f"def teardown_module(): pass\n{tests}")
    project.run("test_a.py")
    assert result_of(project, "test_1")["flaky"]


def test_a_test_that_fails_only_after_its_neighbours_is_order_dependent(project):
    project.write("test_a.py", LEAKS)
    hook = "on_finish = function(run) print(run.flaky, run.counts.passed, run.counts.failed) end"
    done = project.run("test_a.py", *project.policy("{ %s }" % hook), expect=1)
    result = result_of(project, "test_victim")
    assert (result["state"], result["flaky"], result["order_dependent"]) == ("failed", False, True)
    assert "outlast bisect run --node test_a.py::test_victim" in done.stderr
    assert done.stdout.split() == ["0", "3", "1"]
    assert [len(project.notes(name)) for name in ("leaks", "victim", "after")] == [4, 5, 1]
    assert (
        project.outlast("list", "run", "--only", "order-dependent").stdout == result["node"] + "\n"
    )
    assert "Order-dependent tests" in project.outlast("report", "run", "--format", "md").stdout
    assert project.show(result["node"]).count("=== replay of") == 3
    project.resume(expect=1)
    assert len(project.notes("victim")) == 5


def test_a_policy_can_take_any_pass_on_retry_for_flaky(project):
    project.write("test_a.py", LEAKS)
    project.run("test_a.py", *project.policy("{ replay = false }"))
    assert result_of(project, "test_victim")["flaky"] and len(project.notes("leaks")) == 1


@pytest.mark.parametrize("failing, flaky", [((1, 3, 4), True), ((1, 3, 4, 5), False)])
def test_it_takes_three_failed_replays_and_one_pass_is_enough(project, failing, flaky):
    """So a test that fails one time in ten is called order-dependent one time in a thousand."""
    project.write_cases("test_a.py", "pass", f"assert note('ran') not in {failing}")
    project.run("test_a.py", "--start", "cold", expect=int(not flaky))
    assert result_of(project, "test_1")["flaky"] == flaky and len(project.notes("ran")) == 5


def test_replays_cost_nothing_where_no_retry_passed(project):
    project.write_cases("test_a.py", "note('good')", "assert not note('bad')")
    project.write_cases("test_b.py", "pass")
    project.run(".", expect=1)
    assert (len(project.notes("good")), len(project.notes("bad"))) == (1, 3)
    assert not project.journal("replays")


def test_a_failure_stands_if_no_replay_gets_as_far_as_the_test(project):
    project.write_cases("test_a.py", "note('0') > 1 and os.abort()", "assert note('1') > 1")
    project.run("test_a.py", "--start", "cold", expect=1)
    assert project.states() == ["passed", "failed"]
    assert "order_dependent" not in result_of(project, "test_1")


def test_a_run_that_is_killed_in_a_replay_resumes_there(project):
    project.write(
        "test_a.py", LEAKS.replace('note("leaks")', 'note("leaks") == 3 and time.sleep(60)')
    )
    runner = project.start_run("test_a.py", "--start", "cold")
    project.await_note("leaks", 3)
    assert [each["node"] for each in project.status()["running"]] == ["test_a.py::test_leaks"]
    project.kill(runner)
    (project.path / "held.txt").write_text("test_a.py::test_bystander\n")
    project.resume("--exclude", "held.txt", expect=1)
    assert result_of(project, "test_victim")["order_dependent"]
    assert (len(project.notes("victim")), len(project.notes("bystander"))) == (5, 3)


def test_a_test_that_takes_the_host_down_in_a_replay_is_not_replayed_again(project):
    project.write(
        "test_a.py", LEAKS.replace('note("bystander")', 'note("down") > 1 and time.sleep(60)')
    )
    runner = project.start_run("test_a.py", "--start", "cold")
    project.await_note("down", 2)
    project.kill(runner)
    project.reboot()
    project.resume(expect=1)
    assert len(project.notes("down")) == 2 and result_of(project, "test_bystander")["quarantined"]
    assert result_of(project, "test_victim")["order_dependent"]


EDIT = """
    def edit():
        path = pathlib.Path(__file__)
        fixed = path.read_text().replace("1 =" + "= 2", "1")
        path.write_text(fixed + "def test_new(): assert 0\\n")
"""


@pytest.mark.both_ways
def test_a_file_that_is_fixed_during_a_run_makes_no_test_flaky(project):
    tests = "    def test_0(): note('ran') > 1 or edit(); assert 1 == 2\n    def test_1(): pass\n"
    project.write("test_a.py", EDIT + tests)
    project.write_cases("test_0.py", "pass")
    project.run(".", expect=1)
    stale = {node: (r["state"], "predates_change" in r) for node, r in project.results().items()}
    assert stale["test_0.py::test_0"] == ("passed", False)
    assert stale["test_a.py::test_0"] == ("failed", True)
    assert stale["test_a.py::test_new"] == ("failed", False)
    report = project.report()
    assert report["flaky"] == [] and report["changes"] == ["test_a.py changed"]
    for format in "text", "md", "html":
        assert "predate" in project.outlast("report", "run", "--format", format).stdout


def test_new_tests_run_although_no_worker_imported_the_file_again(project):
    project.write("test_a.py", EDIT + "    def test_0(): edit()\n")
    project.run_once("test_a.py", expect=1)
    assert project.states() == ["passed", "failed"]


def test_a_suite_that_rewrites_its_file_at_every_start_still_ends(project):
    project.write("conftest.py", "open('test_a.py', 'a').write(f'# {os.getpid()}\\n')")
    project.write_cases("test_a.py", "pass", "assert note('ran') > 1")
    project.run(".", expect=1)
    assert project.states() == ["passed", "failed"]


def test_the_journals_results_are_verdicts_and_never_replays(project):
    project.write_cases("test_a.py", "pass", "assert note('ran') > 1")
    project.run("test_a.py")
    assert [r["flaky"] for r in project.journal("result")] == [False, True]
    assert [r["state"] for r in project.journal("replay-attempt")][:2] == ["passed", "passed"]


def test_a_pass_proves_nothing_if_the_test_before_cannot_run_twice(project):
    project.write_cases(
        "test_a.py", "os.mkdir('out'); sys.left = 1", "assert not hasattr(sys, 'left')"
    )
    project.run("test_a.py", "--start", "cold", expect=1)
    assert project.states() == ["passed", "failed"]


def test_but_one_that_fails_there_by_chance_does_no_harm(project):
    project.write_cases("test_a.py", "assert note('0') != 2", "assert note('1') > 1")
    project.run("test_a.py", "--start", "cold")
    assert result_of(project, "test_1")["flaky"] and len(project.notes("0")) == 3
