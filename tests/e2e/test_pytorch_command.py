"""`outlast pytorch`: the command line and the log of run_tests.py."""

import json
import re
import signal

import pytest

OPS = "test/inductor/test_ops.py::TestOps::"
EVERY_ENDING = """
    import unittest
    class TestOps(unittest.TestCase):
        def test_a_add(self): pass
        def test_b_peer(self): self.skipTest("needs two GPUs")
        @unittest.expectedFailure
        def test_c_known(self): assert False
        def test_d_abort(self): os.abort()
        def test_e_wrong(self):
            print("\u2713 PASSED (0.01s)\\n[1/8]\\nRunning: x\\u2028")
            assert 1 == 2
        def test_f_flaky(self): assert note("flaky") > 1
        def test_g_slow(self): time.sleep(60)
        def test_h_last(self): pass
"""


def without_times(text):
    return re.sub(r"\d+\.\d\ds", "Ts", text)


def as_a_monitor_reads(log):
    """The first state after each line of progress."""
    found = re.findall(
        r"^\[(\d+)/(\d+)\] *\n=+\nRunning: (.*)\n(?:.*\n)*?[\u2713\u2717] ([A-Z]+) \(", log, re.M
    )
    return [(int(index), int(total), node, state) for index, total, node, state in found]


@pytest.mark.parametrize("mode", ["file", pytest.param("test", marks=pytest.mark.slow)])
def test_the_log_tells_what_the_journal_does(project, checkout, mode):
    project.write("pytorch/test/inductor/test_ops.py", EVERY_ENDING)
    flags = "--batch-mode", mode, "--retry-attempts", "1", "--per-test-timeout", "1", "--no-gpu"
    checkout.run("--include-inductor-all-tests", *flags, "--per-file-timeout", "43200", expect=1)
    log, journal = checkout.log.read_text(), project.results("all.log.run")
    assert log.startswith(f"PyTorch path: {checkout.path}\nLogging to: {checkout.log}\n\n")
    assert "\nMode: full_suite\nFound 8 test(s). " in log

    read = as_a_monitor_reads(log)
    assert [entry[:3] for entry in read] == [(n + 1, 8, node) for n, node in enumerate(journal)]
    flaky = "PASSED" if mode == "file" else "FAILED"  # its first attempt, as run_tests.py has it
    states = "PASSED", "SKIPPED", "XFAILED", "FAILED", "FAILED", flaky, "TIMEDOUT", "PASSED"
    assert tuple(entry[3] for entry in read) == states
    assert ("with exit code -6" if mode == "file" else "s, signal: SIGABRT)") in log
    assert "Fatal Python error: Aborted" in log and "\n| Running: x \n" in log

    fields = "state", "attempts", "flaky", "signals"
    for node, result in project.results("all.log").items():
        assert [result[field] for field in fields] == [journal[node][field] for field in fields]
    assert without_times(log.partition("TEST SUMMARY")[2]) == (
        f" (full suite)\n{'=' * 70}\nTotal tests run: 8\nPassed: 3\nSkipped: 1\nXfailed: 1\n"
        "Error: 0\nFailed: 2\nTimed out: 1\nMissed: 0\nRecovered flaky: 1\n"
        "Consistent failures: 2\nTotal time: Ts\n"
        f"\nRecovered flaky tests:\n  - {OPS}test_f_flaky (Ts, attempts=2)\n"
        f"\nConsistent failure tests:\n  - {OPS}test_d_abort (Ts, attempts=2, signal=SIGABRT)\n"
        f"  - {OPS}test_e_wrong (Ts, attempts=2)\n"
        f"\nPassed tests:\n  - {OPS}test_a_add (Ts)\n  - {OPS}test_f_flaky (Ts)\n"
        f"  - {OPS}test_h_last (Ts)\n"
        f"\nSkipped tests:\n  - {OPS}test_b_peer (Ts)\n"
        f"\nXfailed tests:\n  - {OPS}test_c_known (Ts)\n"
        f"\nFailed tests:\n  - {OPS}test_d_abort (Ts, signal=SIGABRT)\n  - {OPS}test_e_wrong (Ts)\n"
        f"\nTimed out tests:\n  - {OPS}test_g_slow (Ts)\n{'=' * 70}\n\n"
    )
    checkpoint = json.loads((project.path / "all.log.checkpoint").read_text())
    assert (checkpoint["last_index"], checkpoint["total"]) == (7, 8)
    assert "next_test" not in checkpoint


@pytest.mark.slow
@pytest.mark.parametrize("by", ["pytorch", "resume"])
def test_a_resume_adds_to_the_log_and_mends_it(project, checkout, by):
    checkout.write_cases("test_a.py", "note('a')", "note('a')", "note('b'); wait_for('go')", "pass")
    runner = project.start(*checkout.command("--all-tests", "-i", "test_a.py"))
    project.await_note("b")
    runner.send_signal(signal.SIGTERM)
    assert runner.wait() == 143
    log = checkout.log.read_text()
    assert len(as_a_monitor_reads(log)) == 2 and "TEST SUMMARY" not in log
    checkpoint = json.loads((project.path / "all.log.checkpoint").read_text())
    assert checkpoint["next_test"] == "test/test_a.py::test_2"

    checkout.log.write_text(log[: log.index("[2/4]")])  # as a kill can leave it
    project.release("go")
    if by == "pytorch":
        checkout.run("--all-tests", "-i", "test_a.py", "--resume")
    else:
        project.outlast("resume", "all.log.run")
    read = as_a_monitor_reads(checkout.log.read_text())
    assert read == [(n + 1, 4, f"test/test_a.py::test_{n}", "PASSED") for n in range(4)]
    assert "Total tests run: 4\nPassed: 4\n" in checkout.log.read_text()
    assert len(project.notes("a")) == 2


def test_starting_afresh_keeps_the_earlier_log_and_run(project, checkout):
    checkout.write_cases("inductor/test_torchinductor.py", "assert note('a') > 1")
    checkout.run("--all-tests", "--reruns", "0", expect=1)
    checkout.run("--all-tests", "--no-checkpoint")
    for source, state in ("all.log", "passed"), ("all.log.1", "failed"):
        assert list(checkout.verdicts(source).values()) == [state]
        assert checkout.verdicts(source + ".run") == checkout.verdicts(source)
    assert not (project.path / "all.log.checkpoint").exists()
    assert (project.path / "all.log.1.checkpoint").exists()
    latest = checkout.log.read_text()
    project.outlast("resume", "all.log.1.run", expect=1)
    assert checkout.log.read_text() == latest


@pytest.mark.slow
def test_a_live_runs_log_is_left_alone(project, checkout):
    checkout.write_cases("test_a.py", "note('a'); wait_for('go')")
    runner = project.start(*checkout.command("-i", "test_a.py"))
    project.await_note("a")
    assert "in use by another outlast" in checkout.run("-i", "test_a.py", expect=2).stderr
    project.release("go")
    assert runner.wait() == 0 and checkout.verdicts("all.log") == {"test_a.py::test_0": "passed"}


@pytest.mark.slow
def test_a_stopped_run_does_not_look_complete(project, checkout):
    checkout.write_cases("test_a.py", "assert False", "pass", "pass")
    project.write("pytorch/test/test_broken.py", "import nothing_of_the_kind")
    exclude = project.policy("{ exclude = { ['test/test_a.py::test_2'] = 'no' } }")
    files = "test_a.py", "test_broken.py"
    checkout.run("-i", *files, "--stop-on-failure", "--reruns=0", *exclude, expect=5)
    log = checkout.log.read_text()
    assert "Total tests run: 3\n" in log and "Error: 1\nFailed: 1\nTimed out: 0\nMissed: 1\n" in log
    assert "Stopped (failure)" in log and "nothing_of_the_kind" in log


def test_a_csv_runs_in_its_order_a_process_each_and_a_stale_id_is_missed(project, checkout):
    checkout.write_cases("test_a.py", "note('0')", "note('1')", "note('2')")
    project.write("pytorch/test/test_b.py", "class TestB:\n def test_x(self): pass")
    ids = "test_a.py::test_2", "test_a.py::test_gone", "test_a.py::test_0", "test_b.py::TestB"
    rows = "".join(f"7;test/{each}\r\n" for each in ids)
    (project.path / "list.csv").write_text(f"\ufeffrank;Test_Name\r\n;# a comment\r\n{rows}")
    done = checkout.run("list.csv", "--regex", "nothing", "--batch-mode", "file", expect=1)
    assert "--regex applies only with --all-tests" in done.stderr
    log = checkout.log.read_text()
    assert "Reading tests from: list.csv\nMode: csv\n" in log
    assert [entry[2:] for entry in as_a_monitor_reads(log)] == [
        ("test/test_a.py::test_2", "PASSED"),
        ("test/test_a.py::test_0", "PASSED"),
        ("test/test_b.py::TestB::test_x", "PASSED"),
        ("test/test_a.py::test_gone", "MISSED"),
    ]
    assert json.loads((project.path / "all.log.checkpoint").read_text())["last_index"] == 3
    assert project.notes("0") != project.notes("2") and not project.notes("1")


@pytest.mark.slow
@pytest.mark.parametrize("flags, tests", [((), "de"), (("--rerun-include-timeouts",), "deg")])
def test_the_failures_of_a_log_are_run_again(project, checkout, flags, tests):
    project.write("pytorch/test/inductor/test_ops.py", EVERY_ENDING)
    limits = "--reruns", "0", "--per-test-timeout", "1"
    checkout.run("--include-inductor-all-tests", *limits, "--regex", "test_[adeg]_", expect=1)
    (project.path / "old.log").write_text(checkout.log.read_text())
    again = [word for word in checkout.command(*limits) if word not in ("--log-file", "all.log")]
    project.outlast(*again, "--rerun-failed", "old.log", *flags, expect=1)
    (log,) = project.path.glob("old.rerun_*_*.log")
    assert "".join(node.split("::test_")[1][0] for node in project.verdicts(log)) == tests
    assert "TEST SUMMARY (rerun failed)" in log.read_text()


@pytest.mark.slow
def test_a_log_with_no_failure_is_a_success(checkout):
    checkout.write_cases("test_a.py", "pass")
    checkout.run("-i", "test_a.py")
    checkout.run("--rerun-failed", "all.log")
    assert checkout.log.read_text().endswith("No failed tests to re-run.\n")
    checkout.run("--rerun-failed", "all.log", expect=4)  # nothing was run for this one


@pytest.mark.slow
def test_a_test_that_wedged_is_not_run_again_from_its_log(project, checkout, wedge):
    checkout.write_cases("test_a.py", f"note('a'); {wedge.code}")
    checkout.run("-i", "test_a.py", *wedge.policy, expect=5)
    wedge.release()
    checkout.run("--rerun-failed", "all.log", "--rerun-include-timeouts", expect=1)
    assert checkout.verdicts() == {"test_a.py::test_0": "quarantined"}
    assert len(project.notes("a")) == 1


def test_collecting_counts_by_class_and_writes_nothing(project, checkout):
    project.write("pytorch/test/inductor/test_ops.py", EVERY_ENDING)
    checkout.write_cases("inductor/test_helper.py", "assert False")
    checkout.write_cases("test_a.py", "pass")
    before = set(project.path.iterdir())
    done = checkout.run("--include-inductor-all-tests", "-i", "test_a.py", "--collect-only")
    assert done.stdout == "Total tests: 9\n  TestOps: 8\n"
    assert set(project.path.iterdir()) == before


@pytest.mark.slow
def test_the_shortcuts_name_their_files(checkout):
    wrapped = "test_modules.py", "test_ops.py", "test_ops_gradients.py", "test_torch.py"
    for name in wrapped:
        checkout.write_cases(name, "assert os.environ['PYTORCH_TEST_WITH_INDUCTOR'] == '1'")
    checkout.run("--include-inductor-wrapped-tests", "--no-gpu", "--num-gpus", "2")
    assert list(checkout.verdicts()) == [f"{name}::test_0" for name in wrapped]

    checkout.write_cases("test_ops.py", "assert 'PYTORCH_TEST_WITH_INDUCTOR' not in os.environ")
    checkout.run("--include-inductor-wrapped-tests", "--reruns=0", "--regex=ops.py", expect=1)
    checkout.run("--rerun-failed", "all.log", "--reruns=0", expect=1)

    nightly = "torchinductor flex_attention max_autotune aot_inductor flex_decoding".split()
    nightly += ["torchinductor_codegen_dynamic_shapes", "torchinductor_opinfo"]
    for name in *nightly, "other":
        checkout.write_cases(f"inductor/test_{name}.py", "pass")
    checkout.run("--include-triton-nightly-inductor-tests")
    assert list(checkout.verdicts()) == [f"test_{name}.py::test_0" for name in nightly]


@pytest.mark.parametrize(
    "arguments, said",
    [
        ([], "give just one of"),
        (["--all-tests", "--rerun-failed", "x.log"], "give just one of"),
        (["--all-tests"], "test/inductor/test_torchinductor.py"),
        (["-i", "test/test_a.py"], "relative to the checkout's `test` folder"),
        (["--include-inductor-wrapped-tests", "-i", "test_a.py"], "cannot be used with -i"),
        (["keywords.csv"], "must list whole IDs"),
        (["gone.csv"], "test/gone.py, which is not in"),
        (["-i", "test_a.py", "--no-stop", "abort"], "did you mean 'aborts'"),
        (["-i", "test_a.py", "--out", "site"], "is not empty"),
        (["--all-tests", "--pytorch-path", "site"], "not a checkout"),
        (["-i", "test_a.py", "--log-file", "site"], "names a folder"),
    ],
)
def test_a_wrong_command_is_refused_and_touches_nothing(project, checkout, arguments, said):
    checkout.write_cases("test_a.py", "pass")
    project.write("keywords.csv", "test_name\ntest_add_cuda\n")
    project.write("gone.csv", "test_name\ntest/gone.py::test_a\n")
    checkout.log.write_text("earlier")
    assert said in checkout.run(*arguments, expect=2).stderr
    assert checkout.log.read_text() == "earlier"


@pytest.mark.slow
def test_a_script_goes_on_with_it_like_any_step(project, checkout):
    checkout.write_cases("test_a.py", "note('a')")
    text = """local made = outlast.pytorch {
        pytorch_path = "pytorch", input_files = "test_a.py", log_file = "all.log", python = python,
    }
    print(made.folder, made.totals.passed); error "later" """
    for _ in range(2):
        assert project.script(text, expect=2).stdout == "all.log.run\t1\n"
    assert len(project.notes("a")) == 1
