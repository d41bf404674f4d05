"""Stop and retry rules, on live runs."""

import pytest

pytestmark = pytest.mark.both_ways

ABORT, HANG, FAIL = "os.abort()", "time.sleep(600)", "assert False"


def test_five_adjacent_aborts_stop_the_run_before_another_test_starts(project):
    project.write_cases("test_a.py", *[ABORT] * 3)
    project.write_cases("test_b.py", "note('flaky') > 1 or os.abort()", ABORT, "note('next')")
    project.run(".", "--retry-attempts", "1", expect=5)
    assert project.states() == ["failed"] * 3 + ["passed", "failed", "pending"]
    assert project.notes("next") == []
    stop = project.stop()
    assert (stop["rule"], stop["node"]) == ("aborts", "test_b.py::test_1")
    assert stop["reason"] == "5 adjacent tests with signal SIGABRT"
    assert stop["nodes"] == list(project.results())[:5]


def test_three_adjacent_timeouts_stop_the_run(project):
    project.write_cases("test_a.py", *[HANG] * 4)
    project.run_once("test_a.py", "--per-test-timeout", "0.5", expect=5)
    assert project.states() == ["timedout"] * 3 + ["pending"]
    assert project.stop()["rule"] == "timeouts"


def test_a_stop_clears_the_streak_and_no_stop_turns_the_rule_off(project):
    project.write_cases("test_a.py", *[ABORT] * 7)
    policy = project.policy("{ stop = { aborts = stop.adjacent(2, { signal = 'SIGABRT' }) } }")
    project.run_once("test_a.py", *policy, expect=5)
    project.resume(expect=5)
    assert project.states() == ["failed"] * 4 + ["pending"] * 3
    project.resume("--no-stop", "aborts", expect=1)
    assert project.states() == ["failed"] * 7


def test_a_streak_survives_a_killed_runner(project):
    project.write_cases("test_a.py", ABORT, "note('ran') > 1 or wait_for('never'); os.abort()", "0")
    policy = project.policy("{ stop = { aborts = stop.adjacent(2, { signal = 'SIGABRT' }) } }")
    runner = project.start_run("test_a.py", "--retry-attempts", "0", *policy)
    project.await_note("ran")
    runner.kill()
    runner.wait()
    project.resume(expect=5)
    assert project.states() == ["failed", "failed", "pending"]


def test_a_stop_that_a_kill_kept_out_of_the_journal_still_happens(project):
    project.write_cases("test_a.py", FAIL, "pass")
    project.run_once("test_a.py", "--stop-on-failure", expect=5)
    project.rewrite_journal(r for r in project.journal() if r["event"] not in ("stop", "finish"))
    project.resume(expect=5)
    assert project.states() == ["failed", "pending"]
    project.resume(expect=1)


def test_tests_in_progress_at_a_stop_get_their_verdicts(project):
    project.write_cases("test_a.py", "wait_for('began.notes'); assert False", "pass")
    project.write_cases("test_b.py", "note('began'); wait_for('run/stop.json')", "pass")
    project.run_once(".", "--jobs", "2", "--stop-on-failure", expect=5)
    assert project.states() == ["failed", "pending", "passed", "pending"]


def test_stop_on_failure_lets_a_flaky_test_recover(project):
    project.write_cases("test_a.py", "assert note('ran') > 1", FAIL, "pass")
    project.run("test_a.py", "--stop-on-failure", "--retry-attempts", "1", expect=5)
    assert project.states() == ["passed", "failed", "pending"]


@pytest.mark.parametrize("mode", ["file", "test"])
@pytest.mark.slow
def test_a_rule_can_defer_the_rest_of_a_file(project, mode):
    project.write_cases("test_a.py", *[ABORT] * 4)
    project.write_cases("test_b.py", ABORT, "pass")
    rule = "stop.adjacent(2, { signal = 'SIGABRT' }, { action = 'defer' })"
    policy = project.policy(f"{{ stop = {{ aborts = {rule} }} }}")
    project.run_once(".", "--batch-mode", mode, *policy, expect=1)
    project.resume(expect=1)
    assert project.states() == ["failed", "failed", "deferred", "deferred", "failed", "passed"]
    project.resume("--include-deferred", expect=1)
    assert project.states() == ["failed"] * 5 + ["passed"]


def test_stop_on_judges_an_attempt_before_any_retry(project):
    project.write_cases(
        "test_a.py", "raise RuntimeError('HIP error: invalid device function')", "0"
    )
    rule = "stop.on { signature = 'invalid-device-function' }"
    project.run("test_a.py", *project.policy(f"{{ stop = {{ no_kernel = {rule} }} }}"), expect=5)
    assert [r["attempts"] for r in project.results().values()] == [1, 0]
    assert project.states() == ["failed", "pending"]


def test_any_function_can_stop_the_run(project):
    project.write_cases("test_a.py", "pass", "pytest.skip()", "pass")
    rule = (
        "function(r, run) return run.counts.skipped > 0 and run.completed .. ' to ' .. r.node end"
    )
    project.run("test_a.py", *project.policy(f"{{ stop = {{ mine = {rule} }} }}"), expect=5)
    assert project.stop()["reason"] == "2 to test_a.py::test_1"


def test_a_time_budget_fires_during_a_test_and_starts_afresh_after_the_stop(project):
    project.write_cases("test_a.py", "wait_for('run/stop.json')", "pass")
    project.run("test_a.py", *project.policy("{ stop = { time = stop.time_budget(5) } }"), expect=5)
    assert project.states() == ["passed", "pending"]
    project.resume()


def test_a_free_disk_floor(project):
    project.write_cases("test_a.py", "pass")
    project.run("test_a.py", *project.policy("{ stop = { d = stop.free_disk '900T' } }"), expect=5)
    assert "below the minimum of 900 TiB" in project.stop()["reason"]
    project.resume(*project.policy("{ stop = { d = stop.free_disk '1 KiB' } }"))


def test_a_retry_needs_every_rule_to_agree(project):
    project.write_cases("test_a.py", "raise OSError('HIP out of memory')", FAIL, "raise KeyError")
    policy = project.policy(
        """{ retry = {
          memory = retry.by_signature { ["out-of-memory"] = 1 },
          mine = function(attempt) return attempt.message ~= "KeyError" end,
        } }"""
    )
    project.run("test_a.py", *policy, "--retry-attempts", "3", expect=1)
    assert [r["attempts"] for r in project.results().values()] == [2, 4, 1]


@pytest.mark.slow
def test_futile_retries_stop_but_for_samples_until_one_recovers(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("n", range(10))
        def test_n(n):
            if n == 4: raise KeyError("another cause")
            if n != 8 or note("sampled") == 1: raise OSError(f"pid {os.getpid()} failed")
        """,
    )
    policy = project.policy("{ retry = { f = retry.unless_futile { after = 2, sample = 3 } } }")
    project.write("later.txt", "\n".join(f"test_a.py::test_n[{n}]" for n in range(3, 10)))
    project.run("test_a.py", *policy, "--retry-attempts", "1", "--defer", "later.txt", expect=1)
    project.resume("--include-deferred", expect=1)  # which must remember what was futile
    assert [r["attempts"] for r in project.results().values()] == [2, 2, 1, 1, 2, 2, 1, 1, 2, 2]


@pytest.mark.parametrize(
    "key, body",
    [
        ("stop = { mine = %s }", "error('oops')"),
        ("retry = { mine = %s }", "return nil + 1"),
        ("restart = %s", "while true do end"),
        ("stop = { mine = %s }", "while true do pcall(function() while true do end end) end"),
        ("stop = { mine = %s }", "coroutine.wrap(function() while true do end end)()"),
        ("stop = { mine = %s }", "os.execute('sleep 600')"),
        ("stop = { mine = %s }", "os.exit(0)"),
    ],
)
def test_a_broken_hook_stops_the_run_safely_and_is_named(project, key, body):
    project.write_cases("test_a.py", FAIL, "pass")
    hook = key % f"function() {body} end"
    policy = project.policy(f"{{ timeouts = {{ hook = 0.5 }}, {hook} }}")
    done = project.run("test_a.py", "--retry-attempts", "1", *policy, expect=5)
    name = key.split()[0] + (".mine" if "mine" in key else "")
    assert project.stop()["rule"] == name and name in done.stderr
    assert "policy.lua:1" in done.stderr or "execute" in body
    assert project.states() == ["failed", "pending"]
    project.resume(*project.policy("{}"), expect=1)  # mended
    assert project.states() == ["failed", "passed"]


def test_keeping_the_worker_does_not_make_retried_tests_adjacent(project):
    project.write_cases("test_a.py", FAIL, "pass", FAIL, "pass", FAIL, FAIL, "pass")
    policy = project.policy("{ restart = function() end, stop = { two = stop.adjacent(2) } }")
    project.run("test_a.py", "--retry-attempts", "1", *policy, expect=5)
    assert project.stop()["nodes"] == ["test_a.py::test_4", "test_a.py::test_5"]
    assert project.states()[-1] == "pending"


def test_a_hook_that_breaks_while_the_journal_is_replayed_is_called_only_once(project):
    project.write_cases("test_a.py", "pass", "pass", "pass")
    project.run("test_a.py")
    policy = project.policy("{ stop = { mine = function() print('called'); error('oops') end } }")
    assert project.resume(*policy, expect=5).stdout == "called\n"
    assert project.stop()["rule"] == "stop.mine"
