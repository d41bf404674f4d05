"""How a fault ends on HIP 7, where that depends on the core limit."""

import resource

import pytest
from bundles import pack

# It exits with 6 if it can catch the error of a fault that it has caused on purpose.
CHILD = """
    def catch():
        try: compute.launch("fault")
        except AssertionError: os._exit(6)
    if __name__ == "__main__": catch()
"""
PARENT = """
    import child, multiprocessing, subprocess
    COMMAND = [sys.executable, child.__file__]
    def by_multiprocessing(how):
        process = multiprocessing.get_context(how).Process(target=child.catch)
        process.start(); process.join()
        return process.exitcode
    def test_fork(): assert by_multiprocessing("fork") == 6
    def test_spawn(): assert by_multiprocessing("spawn") == 6
    def test_subprocess(): assert subprocess.run(COMMAND).returncode == 6
    def test_posix_spawn():
        assert os.waitpid(os.posix_spawn(COMMAND[0], COMMAND, os.environ), 0)[1] == 6 << 8
    def test_system(): assert os.system(" ".join(COMMAND)) == 6 << 8
    def test_real_fault(): compute.launch("fault", wait=False)
"""


def forbid_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.long
@pytest.mark.parametrize("architecture, limit", [("gfx942", None), ("gfx950", forbid_cores)])
def test_a_child_can_catch_a_fault_and_a_real_one_aborts(project, install, architecture, limit):
    install(architecture, hip=7)
    project.write("child.py", CHILD)
    project.write("test_a.py", PARENT)
    project.run_once("test_a.py", expect=1, preexec_fn=limit)
    assert project.states() == ["passed"] * 5 + ["failed"]
    fault = project.results()["test_a.py::test_real_fault"]
    assert fault["signals"] == ["SIGABRT"] and fault["message"].startswith("Memory access fault")
    assert list(project.path.glob("*core*")) == []


def test_it_is_the_same_in_a_bundle(project, install):
    install("gfx942", hip=7)
    project.write("child.py", CHILD)
    status = "__import__('subprocess').run([sys.executable, 'child.py']).returncode"
    project.write_cases("test_a.py", f"print('child:', {status}); compute.launch('fault')")
    project.run_once("test_a.py", expect=1)
    mock = {name: project.env[name] for name in ("MOCK_GPU", "TESTED_HIP", "XDG_CACHE_HOME")}
    printed = pack(project).repro(expect=134, env=mock)
    assert "child: 6" in printed and "Memory access fault" in printed


def test_a_sticky_error_that_was_asked_for_is_charged_to_its_own_test(project, install):
    install("gfx950", hip=7).emulate()
    project.write_cases("test_a.py", "compute.launch('fault', wait=False)", "compute.launch()")
    project.run_once("test_a.py", "--env", "HIP_SKIP_ABORT_ON_GPU_ERROR=1", expect=1)
    faulted, after = project.results().values()
    assert (faulted["signature"], faulted["signals"]) == ("memory-fault", [])
    assert "hipErrorIllegalAddress" in faulted["message"] and after["state"] == "passed"
