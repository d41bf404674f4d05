"""Each attempt keeps its own output, within a cap."""

import resource

import pytest
from harness import SANITIZED

pytestmark = pytest.mark.both_ways


@pytest.mark.agent
def test_each_attempt_keeps_its_own_output_up_to_its_last_words(project):
    project.write(
        "test_a.py",
        """
        import ctypes
        print("while importing")
        def test_before(): print("from before")
        def test_dies():
            print("python", note("attempt"), end="; ")
            ctypes.CDLL(None).printf(b"c stdout; ")
            os.write(2, b"native stderr\\n")
            os.abort()
        """,
    )
    project.run("test_a.py", "--retry-attempts", "1", expect=1)
    _, first, second = project.show("test_a.py::test_dies").split("\n=== attempt ")
    assert "\npython 1; c stdout; native stderr\nFatal Python error: Aborted" in first
    assert "\npython 2; c stdout; native stderr\n" in second
    assert project.show("test_a.py::test_before").endswith("===\nfrom before\n")
    assert "while importing" not in first + second


@pytest.mark.agent
def test_a_failure_keeps_its_traceback_and_log(project):
    project.write_cases("test_a.py", "import logging; logging.warning('logged'); assert 1 == 2")
    project.run_once("test_a.py", expect=1)
    shown = project.show("test_a.py::test_0")
    assert "E   assert 1 == 2" in shown.replace("E       ", "E   ")
    assert "Captured log call:\nWARNING" in shown


@pytest.mark.memory
@pytest.mark.skipif(SANITIZED, reason="it is about limits, which `make test-memory` can set")
@pytest.mark.slow
def test_gigabytes_of_output_fill_neither_disk_nor_memory(project):
    project.write(
        "test_a.py",
        """
        def test_floods():
            print("the head")
            for _ in range(2048):
                sys.stdout.write("x" * (1 << 20))
            os.write(2, b"HW Exception by GPU node-1 (Agent handle: 0x1) reason :GPU Hang\\n")
            os.abort()
        """,
    )

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    project.run_once("test_a.py", expect=1, preexec_fn=cap)
    (result,) = project.results().values()
    assert (result["signals"], result["signature"]) == (["SIGABRT"], "gpu-hang")
    assert result["message"].startswith("HW Exception by GPU")
    (output,) = (project.run_folder / "output").iterdir()
    assert output.stat().st_size < 257 * 1024
    assert output.read_text().startswith("the head\n")
    assert "bytes of output dropped here]" in output.read_text()


def test_the_cap_keeps_exactly_the_head_and_the_tail(project):
    project.write_cases("test_a.py", "print('0123456789' * 9, end='')", "print('1234567', end='')")
    project.run("test_a.py", *project.policy("{ output = { head = 3, tail = 4 } }"))
    outputs = [project.output_of(attempt) for attempt in project.journal("attempt")]
    assert outputs == ["012\n[outlast: 83 bytes of output dropped here]\n6789", "1234567"]


def test_any_bytes_stay_text_in_the_journal_and_on_the_terminal(project):
    fault = r"b'\xff\x00\x1b]0;title\x07 corrupted double-linked list\n'"
    project.write_cases("test_a.py", f"os.write(2, {fault}); os.abort()")
    done = project.run_once("test_a.py", expect=1)
    plain = "\ufffd\\x00\\x1b]0;title\\x07 corrupted double-linked list"
    assert project.journal("result")[0]["message"] == plain
    for text in done.stderr, project.show("test_a.py::test_0"):
        assert plain in text and "\x1b" not in text
