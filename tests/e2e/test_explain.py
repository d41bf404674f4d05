"""`outlast explain`, on the CPU. tests/gpu has it with HIP, and tests/planted is its benchmark."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from bundles import pack
from harness import PYTHON, REPOSITORY

STEPS = "culprits", "kernel", "sample", "command", "compiler", "settings"


def only_steps(project, *steps, more=""):
    left_out = ", ".join(f"{step} = false" for step in STEPS if step not in steps)
    return project.policy(f"{{ explain = {{ steps = {{ {left_out} }}, {more} }} }}", "explain.lua")


def first_run(project, *arguments):
    project.run_once("--out", "first", "--no-stop", "aborts", *arguments, expect=1)


def explain(project, *flags, source="first", **options):
    done = project.outlast("explain", source, "--out", "run", "--format", "json", *flags, **options)
    assert json.loads(done.stdout) == project.findings("explain")
    return json.loads(done.stdout)["causes"]


def by_name(causes):
    return {cause["node"].rpartition("::")[2]: cause for cause in causes}


def paste(project, command):
    return subprocess.run(
        ["/bin/sh", "-c", command], env=project.env, capture_output=True, text=True
    )


def write_script(project, name, body):
    """A test for `--adapter command`, whose trials take milliseconds."""
    project.write(name, f"#!/bin/sh\necho $$ >> {project.path}/{name}.notes\n{body}\n").chmod(0o755)
    return name


def run_scripts(project, **bodies):
    names = [write_script(project, name, body) for name, body in bodies.items()]
    first_run(project, "--adapter", "command", *names)


def by_script(causes):
    return {cause["node"].partition("::")[0]: cause for cause in causes}


def test_a_cause_is_explained_and_its_report_and_bundle_have_the_least_command(project):
    project.write(
        "test_a.py",
        """
        @pytest.mark.parametrize("size", [1, 2])
        @pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
        def test_mm(dtype, size):
            time.sleep(0.2 * (size == 1))
            if dtype == "bfloat16" and os.environ.get("LEVEL") == "2":
                assert os.environ.get("HSA_ENABLE_SDMA") == "0", "the copy is wrong"
        def test_add(): pass
        """,
    )
    project.env["LEVEL"] = "2"
    first_run(project, "test_a.py", "--env", "HSA_UNUSED=1")
    del project.env["LEVEL"]
    (cause,) = explain(project)
    node = "test_a.py::test_mm[bfloat16-2]"
    assert cause["cause_id"] == project.results("first")[node]["cause_id"]
    assert (cause["node"], cause["tests"], cause["reproduces"]) == (node, 2, "alone")
    assert (cause["failures"], cause["trials"], cause["helps"]) == (5, 5, ["no_sdma"])
    assert cause["parameters"] == ["bfloat16"]
    assert cause["neighbours"] == ["test_a.py::test_mm[float32-2]"]
    assert not {"kernel", "owner", "backend", "culprits", "hidden_by_serialising"} & set(cause)
    assert cause["cost"] == len(project.journal("attempt")) <= 25
    assert "LEVEL=2" in cause["command"] and "HSA_UNUSED" not in cause["command"]
    assert "the copy is wrong" in paste(project, cause["command"]).stdout

    section = (project.run_folder / "explain.md").read_text().partition("### Cause ")[2]
    for text in cause["command"], "| `alone` | 5 | 5 | 0 |", "- OS: ", "`HSA_UNUSED=1`":
        assert text in section
    assert project.report("first", "run")["causes"][0]["explanation"] == cause
    for name in "text", "md", "html":
        assert "no_sdma" in project.outlast("report", "first", "run", "--format", name).stdout
    bundle = pack(project, "run", source="first")
    assert cause["command"] in bundle.readme and cause["command"] in bundle.read("explain.md")
    assert bundle.repro(expect=1).count("=== step") == 1


def test_culprits_are_found_and_are_all_that_a_bundle_runs(project):
    victim = "assert not hasattr(sys, 'spoilt'), 'spoilt'"
    spoils = "os.environ.get('QUIET') and pytest.skip(); sys.spoilt = 1"
    project.write_cases("test_a.py", "note('other')", spoils, "pass", victim)
    first_run(project, "test_a.py")
    project.outlast("merge", "first", "--out", "merged")
    settings = "settings = { quiet = { QUIET = '1' } }"
    project.write("none.lua", "return { explain = { settings = false } }")
    flags = (
        "--policy",
        "none.lua",
        *only_steps(project, "culprits", "command", "settings", more=settings),
    )
    (cause,) = explain(project, *flags, source="merged")
    assert (cause["reproduces"], cause["culprits"]) == ("after-others", ["test_a.py::test_1"])
    assert "helps" not in cause, "the culprit only skipped"
    assert cause["command"].endswith("test_a.py::test_1 test_a.py::test_3")
    assert "spoilt" in paste(project, cause["command"]).stdout
    others = len(project.notes("other"))
    assert "spoilt" in pack(project).repro(expect=1)
    assert len(project.notes("other")) == others


@pytest.mark.slow
def test_no_culprit_is_named_if_an_earlier_test_leaves_a_file(project):
    project.write_cases(
        "test_a.py", "open('left', 'w')", "pass", "assert not os.path.exists('left')"
    )
    first_run(project, "test_a.py")
    (project.path / "left").unlink()
    (cause,) = explain(project, *only_steps(project, "culprits"))
    assert cause["left_by_earlier"] and cause["reproduces"] == "alone" and "culprits" not in cause


def test_what_is_no_cure(project):
    counted = "[ $(wc -l < heals.notes) -gt 7 ] && exit 0"
    run_scripts(
        project,
        skips='[ "$HSA_XNACK" = 1 ] && exit 77; echo error: one; exit 1',
        differs='[ "$HSA_XNACK" = 1 ] && echo error: other || echo error: two; exit 1',
        heals=f"{counted}; echo error: three; exit 1",
        gone="[ -e was ] && exit 0; touch was; echo error: four; exit 1",
        logs='[ -n "$AMD_LOG_LEVEL" ] || { echo error: six; exit 1; }',
        changed="[ -e has ] && echo error: new || echo error: five; touch has; exit 1",
    )
    found = by_script(explain(project, *only_steps(project, "culprits", "kernel", "settings")))
    assert not any("helps" in cause or "hidden_by_serialising" in cause for cause in found.values())
    xnack = {n: r for n, c in found.items() for r in c["evidence"] if r["tried"] == "xnack"}
    assert (xnack["skips"]["skipped"], xnack["differs"]["other"]) == (1, 1)
    assert found["heals"]["not_tried"]["settings"] == "fault-stopped"
    for name in "gone", "changed":
        assert (found[name]["reproduces"], found[name]["failures"]) == ("no", 0)
        assert found[name]["trials"] == len(project.notes(name)) - 1 == 20
        assert found[name]["not_tried"]["settings"] == "not-reproduced"
    assert "in another way in 20 trials" in project.outlast("report", "run").stdout


def test_a_random_fault_needs_more_passes_for_a_cure_from_a_policy(project):
    body = (
        '[ -n "$MINE" ] || [ $(($(wc -l < third.notes) % 3)) != 1 ] || { echo error: x; exit 1; }'
    )
    run_scripts(project, third=body)
    (cause,) = explain(
        project, *project.policy("{ explain = { settings = { mine = { MINE = '1' } } } }")
    )
    assert cause["helps"] == ["mine"] and cause["settings"] == {"mine": "MINE=1"}
    assert cause["failures"] == 5 and 13 <= cause["trials"] <= 17
    assert next(row for row in cause["evidence"] if row["tried"] == "mine")["passed"] > 20


LAUNCH = ":3:hip_module.cpp :442 : 1 us: \033[32m hipModuleLaunchKernel ( 0x1 ) \033[0m\n"
NAME = ":3:rocvirtual.cpp :3058: 2 us:  ShaderName : {}\n"
RETURNED = ":3:hip_module.cpp :462 : 3 us:  {}: Returned {} : \n"
DONE = RETURNED.format("hipModuleLaunchKernel", "hipSuccess")
INNOCENT = LAUNCH + NAME.format("innocent") + DONE
GEMM = LAUNCH + NAME.format("Cijk_Ailk_Bljk.kd")
BENCH = "./rocblas-bench -f gemm -m 8"

LOGS = {
    "running": (
        f"rocblas-bench -m 1\n{INNOCENT * 3000}{BENCH}\n{GEMM}",
        {
            "kernel": "Cijk_Ailk_Bljk",
            "owner": "Tensile (hipBLASLt or rocBLAS)",
            "library_call": BENCH,
        },
    ),
    "mangled": (
        "test's own text" + LAUNCH + NAME.format("_ZN2at6native4fillIN7rocprim1xEEEv"),
        {"kernel": "_ZN2at6native4fillIN7rocprim1xEEEv", "owner": "ATen"},
    ),
    "late": (
        INNOCENT + GEMM + DONE,
        {"kernel": "Cijk_Ailk_Bljk", "owner": "Tensile (hipBLASLt or rocBLAS)"},
    ),
    "bad-call": (
        RETURNED.format("hipStreamQuery", "hipErrorNotReady")
        + RETURNED.format("hipMalloc", "hipErrorOutOfMemory")
        + INNOCENT * 3000
        + GEMM,
        {"failed_call": "hipMalloc: Returned hipErrorOutOfMemory", "suspects": ["Cijk_Ailk_Bljk"]},
    ),
    "copy": (INNOCENT + ":3:hip_memory.cpp :1 : 4 us: \033[32mhipMemcpy ( 0x1 )\n", {}),
    "two-ranks": (GEMM + INNOCENT, {"suspects": ["innocent", "Cijk_Ailk_Bljk"]}),
}


@pytest.mark.parametrize("log, expected", LOGS.values(), ids=LOGS)
def test_the_kernel_is_read_from_the_log(project, log, expected):
    (project.path / "log").write_text(log)
    (project.path / "later").write_text(INNOCENT * 3000)
    logged = '[ "$AMD_LOG_LEVEL$AMD_SERIALIZE_KERNEL$ROCBLAS_LAYER" != 332 ] || cat'
    fault = "echo Memory access fault by GPU node-1 on address 0x1. Reason: Page not present."
    run_scripts(project, gemm=f"{logged} log; {fault}; {logged} later; kill -ABRT $$")
    (cause,) = explain(project, *only_steps(project, "kernel"))
    fields = "kernel", "owner", "suspects", "failed_call", "library_call"
    assert {field: cause[field] for field in fields if field in cause} == expected
    assert {attempt["cause_id"] for attempt in project.journal("attempt")} == {cause["cause_id"]}
    assert max(path.stat().st_size for path in project.run_folder.glob("output/*")) < 2000


def test_one_cause_with_two_kernels_and_a_race(project):
    fault = "echo Memory access fault by GPU node-1 on address 0x1.; kill -ABRT $$"
    logs = '[ -z "$AMD_LOG_LEVEL" ] || echo ":3:v.cpp :1 : ShaderName : {}"; '
    run_scripts(
        project,
        one=logs.format("mine_fwd") + fault,
        two="sleep 0.2;" + logs.format("other") + fault,
        race='[ -n "$AMD_SERIALIZE_KERNEL" ] || { echo error: wrong; exit 1; }',
    )
    flags = only_steps(project, "kernel", more="owners = { Me = '^mine_' }")
    fault, race = explain(project, *flags)
    assert (fault["kernel"], fault["owner"], fault["tests"]) == ("mine_fwd", "Me", 2)
    assert fault["other_kernel"]["kernel"] == "other"
    assert race["hidden_by_serialising"] and "kernel" not in race
    assert "suggests a race" in project.outlast("report", "run").stdout
    node = fault["other_kernel"]["node"]
    done = project.outlast("explain", "first", "--node", node, "--format", "json", *flags)
    assert [cause["kernel"] for cause in json.loads(done.stdout)["causes"]] == ["other"]


@pytest.mark.slow
def test_crashes_exits_and_files_that_cannot_be_collected_get_commands(project):
    project.write_cases("test_a.py", "import ctypes; ctypes.string_at(0)", "os._exit(3)")
    project.write("test_b.py", "import no_such_module")
    first_run(project, "test_a.py", "test_b.py", "--", "--junitxml", "out.xml")
    junit = (project.path / "out.xml").read_text()
    found = by_name(explain(project, "--jobs", "2", *only_steps(project, "command")))
    statuses = {name: paste(project, c["command"]).returncode for name, c in found.items()}
    assert statuses["test_0"] in (-11, 139) and (statuses["test_1"], statuses["test_b.py"]) == (
        3,
        2,
    )
    assert (project.path / "out.xml").read_text() == junit


@pytest.mark.slow
def test_a_native_traceback_and_a_hang_get_commands(project):
    project.write("helper.py", "def wait(): time.sleep(100)")
    project.write_cases("test_a.py", "raise KeyError('wrong')", "import helper; helper.wait()")
    project.env["PATH"] = "/nowhere"  # a debugger would only take time
    first_run(project, "test_a.py", "--per-test-timeout", "0.5", "--", "--tb=native")
    policy = project.policy("{ timeouts = { startup = 4 } }")
    found = by_name(explain(project, "--jobs", "2", *policy, *only_steps(project, "command")))
    assert "KeyError" in paste(project, found["test_0"]["command"]).stdout
    assert "in wait" in found["test_1"]["message"] and "command" in found["test_1"]


def test_the_command_of_ctest_is_judged_by_what_its_test_printed(project):
    tests = {"plain": "echo error: plain; exit 1", "silent": "exit 4", "crash": "kill -SEGV $$"}
    tests["other"] = "[ -z $CTEST_INTERACTIVE_DEBUG_MODE ] && echo one || echo two; exit 1"
    entries = (f'add_test({name} sh -c "{body}")\n' for name, body in tests.items())
    project.write("build/CTestTestfile.cmake", "".join(entries))
    first_run(project, "--adapter", "ctest", "build")
    found = by_name(explain(project, *only_steps(project, "command")))
    assert {name for name in tests if "command" in found[name]} == {"plain", "silent", "crash"}
    assert "error: plain" in paste(project, found["plain"]["command"]).stdout


@pytest.mark.slow
def test_a_command_has_the_arguments_that_it_needs_and_no_secret(project):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--api-key')")
    project.write(
        "test_a.py",
        """
        def test_key(pytestconfig): assert not pytestconfig.getoption('api_key'), 'refused'
        @pytest.mark.xfail(strict=True, reason='it is known')
        def test_strict(): pass
        """,
    )
    first_run(project, "test_a.py", "--", "--api-key=hunter2hunter2")
    found = by_name(explain(project, "--jobs", "2", *only_steps(project, "command")))
    assert " '--api-key=**************' " in found["test_key"]["command"]
    assert "api-key" not in found["test_strict"]["command"]


def test_a_crash_of_googletest_gets_the_command_of_the_program(project):
    project.env.update(CASES="4", DOES="2=segv")
    first_run(project, "--adapter", "gtest", project.program("many_test"))
    (cause,) = explain(project)
    assert cause["command"].endswith(" --gtest_filter=Suite0.Case2")
    assert cause["not_tried"] == {"compiler": "policy"} and "parameters" not in cause


def test_a_budget_goes_to_the_cheap_steps_of_every_cause_and_can_be_raised(project):
    slow = '[ -z "$HSA_XNACK$HSA_ENABLE_SDMA$DISABLE_LLVM_OPT" ] || [ -e quick ] || sleep 3; '
    run_scripts(project, a=slow + "echo error: a; exit 1", b=slow + "echo error: b; exit 1")
    causes = explain(project, "--budget", "3")
    arms = [
        attempt["arm"].partition("/")[2].split("-")[0] for attempt in project.journal("attempt")
    ]
    assert arms[:14] == ["alone"] * 10 + ["traced"] * 2 + ["command"] * 2
    assert len({attempt["node"] for attempt in project.journal("attempt")[:2]}) == 2
    assert all("command" in c and c["not_tried"]["settings"] == "budget" for c in causes)
    assert "because the budget was spent" in project.outlast("report", "run").stdout
    project.resume()
    assert len(project.journal("attempt")) == len(arms)
    project.release("quick")
    assert "2 cut short by the budget" in project.outlast("status", "run").stdout
    assert "takes no --budget" in project.outlast("resume", "first", "--budget", 1, expect=2).stderr
    project.resume("--budget", "600")
    causes = project.findings("explain")["causes"]
    assert not any("settings" in cause["not_tried"] for cause in causes)
    assert len(project.notes("a")) - 1 == causes[0]["cost"] == causes[1]["cost"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_it_is_resumed_without_repeating_a_trial(project, ending):
    wait = '[ -z "$HSA_XNACK" ] || [ -e go ] || { echo $$ > held.notes; sleep 100; }; '
    run_scripts(project, a=wait + '[ "$GPU_MAX_HW_QUEUES" = 1 ] || { echo error: a; exit 1; }')
    runner = project.start("explain", "first", "--out", "run")
    project.await_note("held")
    status = project.outlast("status", "run").stdout
    assert "0 of 1 cause done" in status and "/all_memory-" in status
    (so_far,) = project.report()["causes"]
    assert "command" in so_far and so_far["not_tried"]["settings"] == "unfinished"
    runner.send_signal(ending)
    runner.wait()
    project.await_no_processes()
    project.release("go")
    assert "It passes with one_hw_queue" in project.resume().stdout
    assert len(project.notes("a")) == 1 + project.findings("explain")["causes"][0]["cost"] + 1


def test_a_quarantined_test_is_not_run_unasked(project):
    run_scripts(project, a="echo error: a; exit 1")
    (node,) = project.results("first")
    project.write("held.txt", f"{node}  # it wedged\n")
    flags = *project.policy("{ quarantine = 'held.txt' }"), *only_steps(project)
    (cause,) = explain(project, *flags)
    assert (cause["reproduces"], cause["not_tried"]["reproduce"]) == ("not-tried", "quarantined")
    assert len(project.notes("a")) == 1
    (cause,) = explain(project, *flags, "--resume", "--include-excluded")
    assert cause["reproduces"] == "alone"


def test_a_secret_reaches_the_trials_and_no_file(project):
    secret = "hunter2hunter2hunter2"
    write_script(project, "a", '[ -z "$MY_TOKEN" ] || { echo "error: $MY_TOKEN"; exit 1; }')
    first_run(project, "--adapter", "command", "a", "--env", f"MY_TOKEN={secret}")
    project.env["MY_TOKEN"] = secret
    setting = "{ explain = { settings = { login = { API_KEY = 'abcdef0123456789abcdef' } } } }"
    (cause,) = explain(project, *project.policy(setting))
    assert cause["reproduces"] == "alone" and "MY_TOKEN" not in cause["command"]
    for path in filter(lambda path: path.is_file(), project.run_folder.rglob("*")):
        if path.name != "private.json":
            assert (
                secret.encode() not in path.read_bytes() and b"abcdef0123" not in path.read_bytes()
            )


def test_bad_requests(project):
    write_script(project, "good", "true")
    project.run("--adapter", "command", "good", "--out", "green")
    assert (
        json.loads(project.outlast("explain", "green", "--format", "json", expect=4).stdout)[
            "causes"
        ]
        == []
    )
    (node,) = project.results("green")
    assert "did not fail" in project.outlast("explain", "green", "--node", node, expect=2).stderr
    run_scripts(project, a="exit 1")
    for table, message in {
        "settings = { a = 'B=1' }": "a setting is a table of variables",
        "settings = { a = { HIP_VISIBLE_DEVICES = '0' } }": "cannot set HIP_VISIBLE_DEVICES",
        "owners = { a = '(' }": "explain.owners.a",
        "steps = { kernels = false }": "kernel",
        "steps = { kernel = function() error 'no' end }": "explain.steps.kernel is broken",
    }.items():
        flags = project.policy(f"{{ explain = {{ {table} }} }}")
        assert (
            message in project.outlast("explain", "first", "--out", "run", *flags, expect=2).stderr
        )
        assert not project.run_folder.exists()
    explain(project, *only_steps(project))
    assert "about none of these" in project.outlast("report", "green", "run").stderr
    assert "is an explanation" in project.outlast("explain", "run", expect=2).stderr


def test_the_frozen_sample_opens_whole(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-2-explain", project.run_folder)
    expected, found = project.findings("explain"), project.report()
    assert {field: found[field] for field in expected} == expected
    assert found["causes"][0]["helps"] == ["no_sdma"] and found["causes"][0]["kernel"]


@pytest.mark.skipif(os.path.exists("/sys/class/kfd"), reason="this machine has an AMD GPU")
@pytest.mark.slow
def test_a_run_of_the_first_release_gets_the_built_in_settings(project):
    shutil.copytree(REPOSITORY / "tests/samples/format-1", project.path / "first")
    node = "test_kernels.py::test_attention_faults"
    fault = project.results("first")[node]["cause"]
    body = f"os.getenv('HSA_XNACK') or (print({fault!r}), os.abort())"
    project.write("test_kernels.py", f"def test_attention_faults(): {body}")
    flags = "--node", node, "--directory", ".", "--python", PYTHON, *only_steps(project, "settings")
    (cause,) = explain(project, *flags)
    assert cause["helps"] == ["xnack"]
