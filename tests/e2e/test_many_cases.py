"""GoogleTest and Catch2 programs, with many cases in each process."""

import json
import os
import signal
import subprocess

import pytest
from bundles import pack
from harness import REPOSITORY, wait_until

GTEST = "--adapter", "gtest"
CATCH2 = "--adapter", "catch2"
ROCM = "--policy", "rocm-libraries"


@pytest.fixture
def many(project):
    """Sets up data/many_test.cc, and returns the arguments that run it."""

    def many(cases, does="", built="many_test", name="many_test", **settings):
        project.env.update({key.upper(): str(value) for key, value in settings.items()})
        project.env.update(CASES=str(cases), DOES=does, NOTES="1")
        return *GTEST, project.program(built, name)

    return many


def node(number):
    return f"many_test::Suite0.Case{number}"


def unusual(project, *sources):
    """The verdicts that are not passes, by the number of the case."""
    verdicts = project.verdicts(*sources).values()
    return {number: verdict for number, verdict in enumerate(verdicts) if verdict != "passed"}


def test_one_listing_and_one_process_serve_all_the_cases(project, many):
    project.run(*many(3000, prints=1, silent=1, per_suite=7))
    assert project.states() == ["passed"] * 3000
    assert project.notes("case") == list(range(3000)) and len(project.notes("list")) == 1
    assert len({attempt["worker"] for attempt in project.journal("attempt")}) == 1
    assert len(list((project.run_folder / "output").iterdir())) == 1
    for number, attempt in enumerate(project.journal("attempt")):
        assert project.output_of(attempt) == f"the output of case {number}.\n"
    last = "many_test::Suite428.Case2999"
    project.outlast("merge", "run", "--out", "merged")
    assert len(list((project.path / "merged/output").iterdir())) == 1
    project.outlast("bundle", "run", "--out", "all.tar.zst")
    for source in "run", "merged", "all.tar.zst":
        shown = project.outlast("show", source, "--node", last).stdout
        assert "case 2999." in shown and "case 2998." not in shown


@pytest.mark.parametrize("start", ["auto", "cold"])
def test_a_crash_a_hang_or_an_exit_costs_one_case(project, many, start):
    does = "100=abort 200=segv 300=exit 400=hang 500=fail 501=skip 502=abort 599=exit"
    flags = "--per-test-timeout", "1", "--start", start
    project.run_once(*many(600, does, prints=1, silent=1), *flags, expect=1)
    failed = dict.fromkeys([100, 200, 300, 500, 502, 599], "failed")
    assert unusual(project) == {**failed, 400: "timedout", 501: "skipped"}
    assert project.notes("case") == list(range(600)) and len(project.notes("list")) == 1
    fault = project.results()[node(100)]
    assert (fault["signals"], fault["signature"]) == (["SIGABRT"], "memory-fault")
    for number in 100, 200, 400:
        shown = project.show(node(number))
        assert f"case {number}." in shown and f"case {number - 1}." not in shown
    assert project.journal("incident") == []


@pytest.mark.parametrize("built", ["many_test", "many_test_static", "many_test_old_abi"])
@pytest.mark.parametrize("silent", [0, 1])
def test_a_verdict_depends_on_no_printed_text_and_no_listener(project, many, built, silent):
    does = "1=lie 2=odd-skip 3=fail-and-skip 4=succeed 5=skip 6=abort 7=disabled 8=dash 9=exit "
    project.run_once(*many(13, does + "10=death 11=binary", built, silent=silent), expect=1)
    failed = dict.fromkeys([1, 3, 6, 9], "failed")
    assert unusual(project) == {**failed, **dict.fromkeys([2, 5, 7], "skipped")}
    results = project.results()
    assert results[node(5)]["message"].startswith("not on this GPU (many_test.cc:")
    assert node("8?é") in results and project.journal("incident") == []
    assert "é bytes" in project.outlast("show", "run", "--node", node(11), errors="replace").stdout


def test_a_program_can_run_its_cases_in_a_child_that_closes_descriptors(project, many):
    project.run_once(*many(3, "0=close 1=fail", forks=1), expect=1)
    assert unusual(project) == {1: "failed"}


def test_a_case_sees_the_filter_and_the_preload_that_it_would_see_by_itself(project, many):
    project.run(*many(2, "0=environment 1=filter"), "--env", "LD_PRELOAD=libm.so.6")
    assert "<libm.so.6>" in project.show(node(0))
    assert "<*>" in project.show(node(1))


def test_a_wrapper_script_changes_nothing(project, many):
    many(50, "20=abort 30=skip", name="real")
    project.write("many_test", '#!/bin/sh\necho "Suite9."; echo "  Ghost"\nexec ./real "$@"\n')
    (project.path / "many_test").chmod(0o755)
    project.run_once(*GTEST, "many_test", "--start", "cold", expect=1)
    assert unusual(project) == {20: "failed", 30: "skipped"} and len(project.notes("start")) == 2


def test_a_wrapper_that_starts_two_ranks_gets_a_process_for_each_case(project, many):
    many(4, "2=fail", name="real")
    project.write("many_test", '#!/bin/sh\n./real "$@" & ./real "$@" && wait $!\n').chmod(0o755)
    project.run_once(*GTEST, "many_test", expect=1)
    assert unusual(project) == {2: "failed"}


def test_inherited_variables_and_repeating_flags_drop_no_case(project, many):
    project.env.update(GTEST_TOTAL_SHARDS="4", GTEST_SHARD_INDEX="1", GTEST_FILTER="*1")
    project.env.update(GTEST_FAIL_FAST="1", GTEST_REPEAT="0", TESTBRIDGE_TEST_ONLY="*2")
    flags = "--", "--gtest_shuffle", "--gtest_fail_fast", "--gtest_repeat=3"
    said = project.run(*many(9, "2=fail"), *ROCM, *flags, expect=1).stderr
    assert unusual(project) == {2: "failed"} and project.notes("case") == list(range(9))
    assert "ignoring GTEST_FILTER, GTEST_TOTAL_SHARDS" in said
    project.run(*many(9), "--env", "GTEST_FILTER=*3", "--out", "chosen")
    assert list(project.results("chosen")) == [node(3)]


def test_disabled_cases_run_when_that_is_asked_for(project, many):
    project.run(*many(3, "1=disabled"), "--", "--gtest_also_run_disabled_tests")
    assert unusual(project) == {} and project.notes("case") == [0, 1, 2]


def test_cases_of_one_name_are_one_test_with_the_worst_verdict(project, many):
    project.run_once(*many(5, "3=twin"), expect=1)
    assert unusual(project) == {0: "failed"} and len(project.results()) == 4


def test_a_program_that_sets_its_own_filter_gets_true_verdicts(project, many):
    project.run_once(*many(5, "1=fail 3=skip", own_filter="-*Case4"), expect=1)
    assert unusual(project) == {1: "failed", 3: "skipped"} and len(project.results()) == 4


def test_a_failure_after_the_last_case_is_not_lost(project, many):
    project.run_once(*many(3, exit_status=3), expect=1)
    (incident,) = project.journal("incident")
    assert (incident["reason"], incident["exit_status"]) == ("exit", 3) and unusual(project) == {}
    project.run_once(*many(4, exit_status=0, bad_teardown=1, per_suite=2), "--out", "2", expect=1)
    assert unusual(project, "2") == {1: "error", 3: "error"}


def test_a_program_that_draws_its_cases_gets_one_seed(project, many):
    project.run_once(*many(20, "5=abort", name="rocfft-test", seeded=1), expect=1)
    assert unusual(project) == {5: "failed"} and "rocfft-test::Suite0.Case0_1" in project.results()
    assert "FAILED AGAIN: SIGABRT" in pack(project).repro(expect=134, env=project.env)
    project.run(*many(2, name="rocfft-test"), "--out", "own", "--", "--seed", "7")
    assert "rocfft-test::Suite0.Case0_7" in project.results("own")
    project.run(*many(2), "--out", "unknown", expect=1)
    assert set(project.verdicts("unknown").values()) == {"not-collected"}


def test_the_rocm_policy_keeps_a_process_after_a_wrong_result(project, many):
    does = "10=fail 11=fail 20=hip-skip 30=abort"
    project.run(*many(40, does), *ROCM, "--start", "cold", expect=1)
    assert unusual(project) == {10: "failed", 11: "failed", 20: "skipped", 30: "failed"}
    assert (
        project.notes("case") == [*range(31), *range(30, 40)] and len(project.notes("start")) == 3
    )


def test_a_stop_rule_fires_at_its_case_and_a_resume_goes_on(project, many):
    does = " ".join(f"{number}=abort" for number in range(300, 306))
    project.run_once(*many(900, does), expect=5)
    assert project.stop()["node"] == node(304) and project.notes("case") == list(range(305))
    project.resume(expect=1)
    assert project.notes("case") == list(range(900)) and len(project.notes("list")) == 1


def test_a_stop_on_a_pass_loses_no_case_that_ran_ahead(project, many):
    rule = "{ stop = { enough = function(_, run) return run.completed == 500 end } }"
    project.run(*many(9000, microseconds=50), *project.policy(rule), expect=5)
    ran = project.notes("case")
    assert 500 <= len(ran) < 9000 and project.states().count("passed") == len(ran)


def test_several_workers_run_each_case_once(project, many):
    project.run_once(*many(4000, "1000=abort 3000=fail", microseconds=50), "--jobs", "3", expect=1)
    assert sorted(project.notes("case")) == list(range(4000))
    assert unusual(project) == {1000: "failed", 3000: "failed"}


def test_batch_mode_test_gives_each_case_a_process(project, many):
    project.run(*many(4, "0=poison 2=victim"), "--batch-mode", "test")
    assert len({attempt["worker"] for attempt in project.journal("attempt")}) == 4


def test_retries_replays_bisect_and_bundles_know_the_cases_before(project, many):
    project.run(*many(40, "7=poison 30=victim 35=flaky"), expect=1)
    results = project.results()
    assert results[node(30)]["order_dependent"] and results[node(35)]["flaky"]
    bundle = pack(project, "--only", "order-dependent")
    assert "FAILED AGAIN: exit 1" in bundle.repro(expect=1, env=project.env)
    assert "step 1 passed" in bundle.repro("--alone", expect=0, env=project.env)
    assert (
        project.outlast("bisect", "run", "--node", node(30), "--out", "b").stdout == node(7) + "\n"
    )
    command = json.loads((project.path / "b/bisect.json").read_text())["command"]
    done = subprocess.run(["bash", "-c", command], env=project.env, capture_output=True, text=True)
    assert done.returncode == 1 and "2 tests from 1 test suite ran" in done.stdout


def test_an_id_with_a_secret_still_runs(project, many):
    project.env["HUB_TOKEN"] = secret = "zyxwvutsrqponmlkjihgfeJIHGFEDCBA"
    project.run_once(*many(3, "1=fail"), "--", "--seed", secret, expect=1)
    assert unusual(project) == {1: "failed"}
    assert secret not in (project.run_folder / "journal.jsonl").read_text()


@pytest.mark.slow
def test_a_standby_has_registered_its_cases_before_it_is_needed(project, many):
    """After the first crash a standby is started, and the hang gives it the time."""
    runner = project.start_run(
        *many(50, "1=abort 2=hang", start_seconds=1), "--retry-attempts", "0"
    )
    project.await_note("hang")
    project.await_note("registered", 3)
    ready = project.processes()  # several standbys can start at once, and finish in any order
    os.kill(project.notes("hang")[0], signal.SIGSEGV)
    assert runner.wait() == 1 and unusual(project) == {1: "failed", 2: "failed"}
    assert project.notes("process")[-1] in ready


def lose_host(project, runner, note, count=1, lost_records=0):
    project.await_note(note, count)
    project.kill(runner)
    for path in project.run_folder.glob("workers/outlived-*"):
        path.unlink()
    records = project.journal()
    last_grant = max(n for n, record in enumerate(records) if record["event"] in ("grant", "plan"))
    project.rewrite_journal(records[: max(len(records) - lost_records, last_grant + 1)])
    project.reboot()


def test_a_slow_case_that_takes_the_host_down_is_blamed_at_once(project, many):
    runner = project.start_run(*many(2000, "1500=hang"))
    project.await_note("hang")

    wait_until(lambda: project.journal("withdraw"), "the withdrawal")
    assert [test["node"] for test in project.status()["running"]] == [node(1500)]
    lose_host(project, runner, "hang")
    project.resume(expect=1)
    assert unusual(project) == {1500: "host-lost"} and len(project.notes("hang")) == 1


def test_a_quick_case_that_takes_the_host_down_is_found_the_second_time(project, many):
    """The disk has the grant, but not the last starts."""
    arguments = project.run_command(*many(2000, "1500=stop"))
    as_supervisor = ["sh", "-c", 'export SUPERVISOR=$$; exec "$@"', "-"]
    lose_host(project, project.start(*arguments, prefix=as_supervisor), "stop", lost_records=30)
    resume = project.start("resume", "run", prefix=as_supervisor)
    lose_host(project, resume, "stop", 2)
    project.resume(expect=1)
    assert unusual(project) == {1500: "host-lost"} and len(project.notes("stop")) == 2


def test_a_large_run_has_the_same_status_and_rules_from_its_counts(project, many):
    """Its plan is in pieces, `status` skips most records, and so does the replay of the rules."""
    does = "100=abort 20000=skip 30000=abort 40000=fail 50000=hang 50010=abort"
    arguments = many(50_100, does, padding=20)
    del project.env["NOTES"]
    rules = (
        "{ stop = { total = stop.count(3, { signal = 'SIGABRT' }) }, retry = { limit = false } }"
    )
    runner = project.start_run(*arguments, *project.policy(rules))
    hung = node(50000) + "x" * 20
    journal = project.run_folder / "journal.jsonl"

    def is_hanging():
        return journal.exists() and project.status()["completed"] == 50_000

    wait_until(is_hanging, "the hang", pause=0.2)
    wait_until(
        lambda: [test["node"] for test in project.status()["running"]] == [hung], "its start"
    )
    project.kill(runner)
    quick, records = project.status(), project.journal()
    assert sum(record["event"] == "plan" for record in records) > 1
    assert any(record["event"] == "counts" for record in records)
    project.rewrite_journal(record for record in records if record["event"] != "counts")
    assert {**project.status(), "elapsed": 0} == {**quick, "elapsed": 0}
    assert (quick["state"], quick["bad"], quick["totals"]["skipped"]) == ("killed", 103, 1)

    project.env["DOES"] = "50010=abort"
    project.resume(expect=5)
    assert project.stop()["rule"] == "total" and len(project.stop()["nodes"]) == 3
    assert project.status()["completed"] == 50_011


def test_watch_reads_only_what_is_new(project, many):
    """So it does not notice that an earlier record has been damaged."""
    runner = project.start_run(*many(50, "30=hang"), "--retry-attempts", "0")
    project.await_note("hang")
    wait_until(lambda: len(project.journal("result")) == 30, "the results")
    watch = project.start("status", "run", "--watch", "--json", stdout=subprocess.PIPE)
    assert json.loads(watch.stdout.readline())["completed"] == 30
    with open(project.run_folder / "journal.jsonl", "r+b") as journal:
        journal.seek(journal.read().index(b'{"event":"result"'))
        journal.write(b"damage")
    os.kill(project.notes("hang")[0], signal.SIGSEGV)
    runner.wait()
    assert json.loads(watch.stdout.readlines()[-1])["completed"] == 50 and watch.wait() == 0


CATCH2_VERDICTS = {
    "Unit_copy - int": "passed",
    'Unit_copy - pair<a, b> [2] "x" \\ * ~ & more': "passed",
    "#1 begins with a hash": "passed",
    "Unit_wrong": "failed",
    "Unit_captures": "passed",
    "Unit_throws": "failed",
    "Unit_faults": "failed",
    "Unit_quits": "failed",
    "Unit_hangs": "timedout",
    "Unit_known": "xfailed",
    "Unit_mended": "failed",
    "Unit_hip_skip": "skipped",
    "Unit_last": "passed",
}


@pytest.mark.parametrize("name", ["format-2", "format-2-merged", "format-2-bundle.tar.zst"])
def test_a_frozen_sample_of_format_2_opens_whole(project, name):
    sample = REPOSITORY / "tests/samples" / name
    assert unusual(project, sample) == {20: "failed", 30: "failed", 40: "skipped", 41: "skipped"}
    results = project.results(sample)
    fault = results["blas-test::Suite1.Case30"]
    assert (len(results), fault["attempts"], fault["signature"]) == (60, 2, "memory-fault")
    for case, text in ("Suite1.Case30", "Memory access fault"), ("Suite2.Case55", "case 55."):
        shown = project.outlast("show", sample, "--node", f"blas-test::{case}").stdout
        assert text in shown and "case 54." not in shown


both_versions = pytest.mark.parametrize("built", ["catch2_test", "catch3_test"])


@both_versions
def test_catch2_gets_a_true_verdict_for_every_case(project, built):
    project.program(built, "bin/unit")
    project.program("many_test", "bin/other")
    project.run_once(*ROCM, *CATCH2, "bin", "--per-test-timeout", "1", "--start", "cold", expect=1)
    results = {name.partition("::")[2]: result for name, result in project.results().items()}
    skips = {"Unit_skips": "skipped"} if built == "catch3_test" else {}
    assert {name: result["state"] for name, result in results.items()} == CATCH2_VERDICTS | skips
    assert results["Unit_faults"]["signature"] == "memory-fault"
    assert results["Unit_wrong"]["message"].startswith("CHECK 1 + 1 == 3 with expansion: 2 == 3 (")
    assert "with printf\ncopied with cout" in project.show("bin/unit::Unit_copy - int")
    assert len(project.notes("start")) == 5 and project.journal("incident") == []


@both_versions
def test_catch2_takes_the_users_selection_and_reproduces(project, built):
    project.program(built, "unit")
    selection = "--", "[quick],Unit_throws", "-r", "compact", "-s"
    project.run_once(*CATCH2, "unit", *selection, expect=1)
    assert project.states() == ["passed", "passed", "failed"]
    printed = pack(project).repro(expect=1)
    assert "FAILED AGAIN: exit 1" in printed and "test cases: 3 | 2 passed | 1 failed" in printed


@both_versions
def test_catch2_behind_a_script_and_with_no_preload(project, built):
    project.program(built, "real")
    project.write("unit", '#!/bin/sh\nLD_PRELOAD= exec ./real "$@"\n').chmod(0o755)
    project.run_once(*CATCH2, "unit", "--regex", "copy|wrong|known|faults", expect=1)
    assert project.states() == ["passed", "passed", "failed", "failed", "xfailed"]


@both_versions
def test_the_junit_file_of_catch2_merges_with_a_run(project, built):
    project.program(built, "bin/unit")
    project.run_once(*CATCH2, "bin/unit", "--regex", "copy|wrong|last", expect=1)
    junit = ["bin/unit", "-r", "junit", "-o", "unit.xml", "[quick],Unit_wrong,Unit_last"]
    subprocess.run(junit, cwd=project.path, capture_output=True)
    assert project.verdicts("run", "unit.xml", "--by-order") == project.verdicts()
    project.outlast("diff", "unit.xml", "run")


def test_the_xml_of_googletest_merges_with_a_run(project, many):
    project.run_once(*many(4, "1=fail 2=dash"), expect=1)
    project.env["DOES"] = "2=dash"
    command = ["./many_test", "--gtest_output=xml:xml/"]
    subprocess.run(command, cwd=project.path, env=project.env, capture_output=True)
    merged = project.verdicts("run", "xml/many_test.xml", "--by-order")
    assert merged == dict.fromkeys(project.verdicts(), "passed")
