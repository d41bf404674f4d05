"""What becomes of a test's child processes is the test's, if the test fails."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PYTHON

pytestmark = pytest.mark.agent

RANKS = """
    import ctypes, multiprocessing, subprocess

    def bad_read(): ctypes.string_at(0)
    def bad_exit(): os._exit(3)
    def bad_wait(): time.sleep(600)
    def bad_state(): raise ValueError("the RNG state did not change")
    def bad_gpu(): os.write(2, b"Memory access fault by GPU node-2\\n"); os.abort()

    def rank(ends, number, fault):
        ends[1 - number].close()
        if number == 1:
            fault()
        try:
            ends[0].recv()
        except EOFError:
            raise RuntimeError("Connection closed by peer") from None

    def run_ranks(fault, way="spawn"):
        context = multiprocessing.get_context(way)
        ends = context.Pipe()
        ranks = [context.Process(target=rank, args=(ends, n, fault)) for n in range(2)]
        for each in ranks: each.start()
        for each in ends: each.close()
        for each in ranks: each.join()
        assert [each.exitcode for each in ranks] == [0, 0]

    def python(code, **options):
        return subprocess.run([sys.executable, "-c", code], **options)
"""
NO_STOPS = "{ stop = false, timeouts = { terminate = 0.3 } }"


def run_cases(project, *bodies, flags=(), policy=NO_STOPS, expect=1):
    tests = "".join(f"    def test_{n}(): {body}\n" for n, body in enumerate(bodies))
    project.write("test_a.py", RANKS + tests)
    project.run_once("test_a.py", *project.policy(policy), *flags, expect=expect)
    return list(project.results().values())


def test_the_rank_that_went_wrong_first_is_named_with_its_signal(project):
    faults = "bad_read", "os.abort", "bad_state", "bad_gpu", "bad_read, 'fork'", "bad_exit"
    results = run_cases(project, *(f"run_ranks({fault})" for fault in faults))
    assert [(r["rank"], r["signals"], r["cause"]) for r in results] == [
        (1, ["SIGSEGV"], "a child process died of SIGSEGV in bad_read (test_a.py)"),
        (1, ["SIGABRT"], "a child process died of SIGABRT in rank (test_a.py)"),
        (1, [], "ValueError: the RNG state did not change"),
        (1, ["SIGABRT"], "Memory access fault by GPU node-2"),
        (1, ["SIGSEGV"], "a child process died of SIGSEGV in bad_read (test_a.py)"),
        (1, [], "a child process exited with status 3"),
    ]
    assert results[3]["signature"] == "memory-fault"


def test_any_childs_fatal_signal_counts_only_if_the_test_fails(project):
    abort, sleep = "python('import os; os.abort()'", "subprocess.Popen(['sleep', '600'])"
    results = run_cases(
        project,
        f"assert {abort}).returncode == -6",
        "1 / 0",
        f"python(''); {abort}, capture_output=True); assert False",
        "os.waitpid(os.fork() or os.kill(os.getpid(), signal.SIGBUS), 0); assert False",
        "p = subprocess.Popen(['sh', '-c', 'kill -9 $$']); "
        "os.waitid(os.P_PID, p.pid, os.WEXITED | os.WNOWAIT); assert False",
        f"p = {sleep}; p.kill(); p.wait(); assert False",
        f"p = {sleep}; p.terminate(); p.wait(); assert False",
        f"{abort}); pytest.xfail()",
    )
    assert [(r["state"], r["signals"], r.get("rank")) for r in results] == [
        ("passed", [], None),
        ("failed", [], None),
        ("failed", ["SIGABRT"], 1),
        ("failed", ["SIGBUS"], None),
        ("failed", ["SIGKILL"], 0),
        ("failed", [], None),
        ("failed", [], None),
        ("xfailed", [], None),
    ]
    assert "cause_id" not in results[0] and "child processes" not in project.show(
        results[1]["node"]
    )


def test_a_death_that_a_test_expected_hides_no_other_fault(project):
    wait = "os.waitid(os.P_PID, p.pid, os.WEXITED | os.WNOWAIT)"
    results = run_cases(
        project,
        f"p = multiprocessing.Process(target=bad_read); p.start(); {wait}",
        "p = multiprocessing.Process(); p.start(); p.join(); assert False",
        "python('import os; os.abort()'); bad_state()",
        "bad_state()",
        "p = subprocess.Popen(['sleep', '9'], start_new_session=True); "
        "os.killpg(p.pid, 6); p.wait()",
        "python('import os; os.abort()'); raise RuntimeError('the compiler exited early')",
    )
    assert [r["signals"] for r in results] == [[], [], ["SIGABRT"], [], [], ["SIGABRT"]]
    assert results[2]["cause_id"] == results[3]["cause_id"]
    assert results[2]["message"] == "ValueError: the RNG state did not change"
    assert results[5]["cause"] == "a child process died of SIGABRT"


def test_ranks_keep_their_numbers_in_a_second_group_and_in_a_later_test(project):
    start = (
        "global ps; ps = [multiprocessing.Process(target=bad_wait, daemon=True) for _ in 'ab']; "
        "[p.start() for p in ps]"
    )
    results = run_cases(
        project,
        "p = multiprocessing.Process(); p.start(); p.join(); run_ranks(bad_read)",
        start,
        "os.system(f'kill -BUS {ps[1].pid}'); ps[1].join(); assert False",
    )
    assert [r.get("rank") for r in results] == [1, None, 1]


def test_watching_children_changes_no_verdict(project):
    source = """
        import ctypes, multiprocessing, pickle
        class Reaper:
            kill = os.kill
        def test_not_a_method(): Reaper().kill(os.getpid(), 0)
        def test_pickled(): assert pickle.loads(pickle.dumps(os.kill)) is os.kill
        def test_silent(capfd):
            child = multiprocessing.get_context("spawn").Process(target=os.abort)
            child.start(); child.join()
            assert (child.exitcode, capfd.readouterr().err) == (-6, "")
    """
    project.write("test_a.py", source)
    project.run_once("test_a.py")
    assert project.states() == ["passed"] * 3


def test_stop_rules_count_the_signals_of_children(project):
    policy = "{ stop = { aborts = stop.adjacent(2, { signal = 'SIGABRT' }) } }"
    run_cases(
        project, *["python('import os; os.abort()', check=True)"] * 3, policy=policy, expect=5
    )
    assert project.states() == ["failed", "failed", "pending"]


@pytest.mark.slow
def test_a_deadline_names_the_rank_that_hangs_or_that_has_died_unnoticed(project):
    unnoticed = "p = subprocess.Popen(['sh', '-c', 'kill -SEGV $$']); time.sleep(600)"
    idle = "p = subprocess.Popen([sys.executable, '-c', 'input()'], stdin=-1)"
    bodies = f"{idle}; run_ranks(bad_wait, 'fork')", unnoticed, f"{idle}; bad_wait()"
    results = run_cases(project, *bodies, flags=("--per-test-timeout", "2"))
    assert [(r["state"], r.get("rank"), r["signals"], r["cause"]) for r in results] == [
        ("timedout", 1, [], "timed out after 2 s in bad_wait (test_a.py)"),
        ("timedout", None, ["SIGSEGV"], "a child process died of SIGSEGV"),
        ("timedout", None, [], "timed out after 2 s in bad_wait (test_a.py)"),
    ]


@pytest.mark.slow
def test_a_deadline_saves_the_stacks_of_the_whole_tree_as_python_would_print_them(project):
    """The grandchild is below a shell, ignores the environment, and its output goes nowhere."""
    source = """
        import faulthandler, threading, time
        def größe():
            faulthandler.dump_traceback_later(0.2, file=open("own.txt", "w"))
            for _ in range(3):
                time.sleep(
                    600)
        def values(): yield größe()
        threading.Thread(target=time.sleep, args=[600]).start()
        list(values())
    """
    project.write("deep.py", source)
    command = f"{PYTHON} -I deep.py > /dev/null 2>&1; true"
    run_cases(
        project, f"subprocess.run({command!r}, shell=True)", flags=("--per-test-timeout", "3")
    )
    shown, own = project.show("test_a.py::test_0"), (project.path / "own.txt").read_text()
    own = own.partition("\n")[2].encode().decode("unicode_escape")
    assert "in größe" in own and own in shown.partition("Python stacks of process")[2]
    assert "timed out after 3 s in größe (deep.py)" in shown


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_native_stacks_are_saved_where_a_debugger_is_installed(project):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > 0:
        pytest.skip("a debugger may not attach to a test's child here")
    project.write(
        "h.c",
        "#include <unistd.h>\nvoid wait_for_gpu() { pause(); }\nint main() { wait_for_gpu(); }",
    )
    subprocess.run(["cc", "h.c", "-o", "h"], cwd=project.path, check=True)
    project.run_once("h", "--adapter", "command", "--per-test-timeout", "1", expect=1)
    (result,) = project.results().values()
    assert result["cause"] == "timed out after 1 s in wait_for_gpu"
