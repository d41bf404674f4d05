"""Which failures have the same cause, and how every feature uses that."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
from harness import PYTHON, REPOSITORY

KEEP = "restart = function() return false end, retry = false"
SAY = "def say(text): os.write(2, (text + '\\n').encode())\n"
FAULT = "Memory access fault by GPU node-{} (Agent handle: 0x55d0c0a8{}0) on address 0x7f00{}000."
RANK = "Process {} exited with error code 10 and exception:\nTraceback (most recent call last):\n"
RANK += '  File "x.py", line 1, in f\n    g()\n{}\n'
CLOSE = "Tensor-likes are not close!\n\nMismatched elements: 1 / 9 (11.1%)\n"
CLOSE += "Greatest absolute difference: {} at index (0,) (up to 1e-05 allowed)\n"
CLOSE += "Greatest relative difference: {} at index (4,) (up to 1.3e-06 allowed)"
PASS = "k.py:4:0: note: Pipeline failed while executing [`{}` on 'tt.func' operation: @kernel]"


def raises(text, kind="RuntimeError"):
    return f"raise {kind}({text!r})"


def says(text, then):
    return f"say({text!r}); {then}"


def triton(first, name):
    return says(first + "\n" + PASS.format(name), raises("PassManager::run failed"))


def in_kernel(name, number):
    log = f":3:rocvirtual.cpp :3: 1 us: ShaderName : other\n:3:a.cpp :3: 2 us: ShaderName : {name}"
    return says(f"{log}\n{FAULT.format(number, number, number)} Reason: Unknown.", "1 / 0")


# By a part of the cause's line: the bodies of all the tests that have that cause.
EXCEPTIONS = {
    "no lowering for scaled_mm": [
        raises("no lowering for scaled_mm", "NotImplementedError"),
        "try: raise NotImplementedError('no lowering for scaled_mm')\n    except Exception as e: "
        "raise Exception('Caused by sample input at index 3: SampleInput(input=1)') from e",
        raises(
            "backend='inductor' raised:\nLoweringException: NotImplementedError: no lowering for "
            "scaled_mm\n  target: aten.mm",
            "type('BackendCompilerFailed', (Exception,), {})",
        ),
        raises(RANK.format(3, "NotImplementedError: no lowering for scaled_mm")),
        raises(
            RANK.format(0, "RuntimeError: Connection closed by peer [127.0.0.1]:2968")
            + RANK.format(1, "NotImplementedError: no lowering for scaled_mm")
        ),
    ],
    "cannot be multiplied": [
        raises(f"shapes {shapes} cannot be multiplied in {place}, buf{n}")
        for n, (shapes, place) in enumerate(
            [("[2, 3] and (3,)", "/a/b.py"), ("[] and (5x10, 7)", "c/d"), ("[s0] and ()", "0x7f")]
        )
    ],
    "number of elements": [
        raises(f"Verification failed:\nerror: {place}: number of elements of <{shape}f32> differs")
        for place, shape in [
            ('"jit(f)/a"(callsite("g"("/a.py":1:2) at "h"))', "2x3x"),
            ('"b"("k")', ""),
        ]
    ],
    "is not reachable": [
        raises(f"{count} on host {host} is not reachable from [{devices}], strict={strict}")
        for count, host, devices, strict in [
            ("1 device", "mi.lab", "cpu", True),
            ("2 devices", "ci-gpu-7f", "cpu, cpu", False),
        ]
    ],
    "bad pointer": [raises(f"bad pointer {at}") for at in ("0xb4722d92c0", "0x7f32", "0xdeadbeef")],
    "hipMalloc returned 2": [raises(f"hipMalloc returned 2 for {n} bytes") for n in (1, 4096)],
    "hipMalloc returned 719": [raises("hipMalloc returned 719 for 8 bytes")],
    "invalid argument": [
        raises("HIP error: invalid argument"),
        raises("CUDA error: invalid argument\nSearch for `hipErrorInvalidValue'"),
        raises("HIP error: hipErrorInvalidValue"),
    ],
    "file not found": [raises("CUDA error: file not found")],
    "HIPBLAS_STATUS_NOT_SUPPORTED": [raises("CUDA error: HIPBLAS_STATUS_NOT_SUPPORTED")],
    "error code 3": [raises(f"plan {n} gave error code 3") for n in (1, 22)],
    "error code 4": [raises("plan 1 gave error code 4")],
    "for float16": [raises("no kernel for float16")],
    "for float32": [raises("no kernel for float32")],
    "(NaN or infinite values)": [
        raises(CLOSE.format("nan", "nan"), "AssertionError"),
        raises(CLOSE.format("inf", "inf"), "AssertionError"),
        "assert float('nan') == pytest.approx(1)",
    ],
    "(marginal error)": [
        raises(CLOSE.format("2e-05", "inf"), "AssertionError"),
        raises(CLOSE.format("64.0", "4e-06"), "AssertionError"),
        "assert 1.00001 == pytest.approx(1)",
    ],
    "(gross error)": [
        raises(CLOSE.format("1.0", "inf"), "AssertionError"),
        "assert 3.0 == pytest.approx(1)",
    ],
    "assert len(": ["size = 1\n    assert len([]) == size", "size = 7\n    assert len([]) == size"],
    "assert total": ["total = 2\n    assert total == 3"],
    "(in the pass TritonAMDGPUPipeline)": [
        triton(f"k.py:{n}:4: error: operand #{n} does not dominate", "TritonAMDGPUPipeline")
        for n in (1, 2)
    ],
    "(in the pass Other)": [triton("k.py:1:4: error: operand #1 does not dominate", "Other")],
    "No space left on device": [
        says(
            'h:1:1 [0] NCCL WARN Missing "iommu=pt" from kernel command line\n'
            f"h:1:2 [0] NCCL WARN Error: failed to extend /dev/shm/nccl-{name} to 9 bytes, error: "
            "No space left on device (28)",
            raises("NCCL error in: /src/a.cpp:94, unhandled system error"),
        )
        for name in ("Ab12Cd", "zzzzzz")
    ],
    "No suitable algorithm": [
        says("MIOpen Error: /a.cpp:8: No suitable algorithm", raises("miopenStatusUnknownError"))
    ],
    "its own fault": [
        says("MIOpen Error: /a.cpp:8: No suitable algorithm", raises("its own fault")),
        "text = 'Memory access fault by GPU'\n    " + raises("its own fault"),
        "try: {}[1]\n    except KeyError: " + raises("its own fault"),
    ],
    "node-1 ": [in_kernel("triton_poi_fused_add_3", 1), in_kernel("triton_poi_fused_add_12", 2)],
    "node-3 ": [in_kernel("void at::native::fill<float, 4>(int)", 3)],
}

CRASHES = {
    "llvm.amdgcn.wmma": [says("LLVM ERROR: Cannot select: %llvm.amdgcn.wmma.f16", "os.abort()")],
    "llvm.nvvm": [says("LLVM ERROR: Cannot select: %llvm.nvvm.wait", "os.abort()")],
    "is_pool(p)": [
        says(f"{name}: p.c:{len(name)}: cast: Assertion `is_pool(p)' failed.", "os.abort()")
        for name in ("python", "python3.11")
    ],
    "map::at": [says("terminate called after throwing\n  what():  map::at", "os.abort()")],
    "without an active": [says("terminate called without an active exception", "os.abort()")],
    "SIGSEGV in read_null": ["read_null()", "(lambda: read_null())()"],
    "SIGSEGV in read_low": ["read_low()"],
    "SIGABRT": ["os.abort()", "print('warning: error ahead'); os.abort()"],
}


def write_faults(project, faults):
    bodies = [body for bodies in faults.values() for body in bodies]
    helpers = "def read_null(): ctypes.string_at(0)\ndef read_low(): ctypes.string_at(8)\n"
    tests = "".join(f"def test_{n}():\n    {body}\n" for n, body in enumerate(bodies))
    project.write("test_a.py", "import ctypes\n" + SAY + helpers + tests)


def assert_grouped(results, faults):
    left, ids = list(results.values()), []
    for line, bodies in faults.items():
        own, left = left[: len(bodies)], left[len(bodies) :]
        assert line in own[0]["cause"], own[0]
        assert {result["cause_id"] for result in own} == {own[0]["cause_id"]}, own
        ids.append(own[0]["cause_id"])
    assert len(set(ids)) == len(faults) and not left


def ids_of(results):
    return {node: result.get("cause_id") for node, result in results.items()}


@pytest.mark.agent
def test_one_fault_is_one_cause_in_any_style_of_traceback_and_from_junit(project):
    write_faults(project, EXCEPTIONS)
    project.run("test_a.py", *project.policy(f"{{ {KEEP} }}"), expect=1)
    results = project.results()
    assert_grouped(results, EXCEPTIONS)
    assert [r["kernel"] for r in results.values() if "kernel" in r] == [
        "triton_poi_fused_add_3",
        "triton_poi_fused_add_12",
        "void at::native::fill<float, 4>(int)",
    ]
    assert [r["rank"] for r in results.values() if "rank" in r] == [3, 1]
    assert ids_of({r["node"]: r for r in project.journal("attempt")}) == ids_of(results)
    for style in "auto", "short", "native":
        flags = f"--tb={style}", "--junitxml=plain.xml", "-o", "junit_logging=all", "test_a.py"
        options = dict(cwd=project.path, env=project.env, capture_output=True)
        subprocess.run([PYTHON, "-m", "pytest", *flags], **options)
        assert ids_of(project.results("plain.xml")) == ids_of(results), style


@pytest.mark.agent
def test_a_crash_is_known_by_its_last_words_or_else_by_its_stack(project):
    write_faults(project, CRASHES)
    project.run_once("test_a.py", *project.policy("{ stop = false }"), expect=1)
    assert_grouped(project.results(), CRASHES)


def test_a_programs_crash_is_known_by_its_stack_and_its_assertions_by_their_code(project):
    source = """
        #include <gtest/gtest.h>
        int *volatile nowhere;
        extern "C" void gemm() { *nowhere = 1; }
        void fft() { *nowhere = 1; }
        TEST(A, Gemm) { gemm(); }
        TEST(B, Gemm) { gemm(); }
        TEST(C, Fft) { fft(); }
        TEST(D, Sum) { int sum = 4; EXPECT_EQ(sum, 5); }
        TEST(E, Sum) { int sum = 6; EXPECT_EQ(sum, 7); }
        TEST(F, Status) { int status = 2; EXPECT_EQ(status, 0); }
        TEST(G, Status) { int status = 3; EXPECT_EQ(status, 0); }
        TEST(H, Near) { EXPECT_NEAR(1.0, 1.002, 0.001); }
        TEST(I, Near) { EXPECT_NEAR(1.0, 9.0, 0.001); }
    """
    project.write("t.cc", source)
    build = "g++", "t.cc", "-o", "t", "-rdynamic", "-lgtest", "-lgtest_main"
    subprocess.run(build, cwd=project.path, check=True)
    project.run_once("t", "--adapter", "gtest", expect=1)
    sizes = {"SIGSEGV in gemm": 2, "SIGSEGV in _Z3fftv": 1, "sum": 2, "is: 2": 1, "is: 3": 1}
    sizes.update({"(marginal error)": 1, "(gross error)": 1})
    results = project.results()
    assert_grouped(results, {line: [None] * size for line, size in sizes.items()})
    assert results["t::A.Gemm"]["signals"] == ["SIGSEGV"]
    subprocess.run(
        ["./t", "--gtest_output=xml:t.xml", "--gtest_filter=-A*:B*:C*"], cwd=project.path
    )
    assert list(ids_of(project.results("t.xml")).values()) == list(ids_of(results).values())[3:]


@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"]])
def test_a_program_sees_its_own_signal_handlers_and_not_the_one_that_prints_a_stack(project, flags):
    source = """
        #include <gtest/gtest.h>
        #include <signal.h>
        TEST(A, Reads) { struct sigaction s; sigaction(SIGILL, 0, &s); EXPECT_FALSE(s.sa_handler); }
        TEST(A, Restores) { EXPECT_EQ(signal(SIGILL, signal(SIGILL, SIG_IGN)), SIG_IGN); }
        extern "C" void gemm() { __builtin_trap(); }
        TEST(A, Crashes) { gemm(); }
    """
    project.write("t.cc", source)
    build = "g++", "t.cc", "-o", "t", "-rdynamic", "-lgtest", "-lgtest_main", *flags
    subprocess.run(build, cwd=project.path, check=True)
    project.run_once("t", "--adapter", "gtest", expect=1)
    assert project.states() == ["passed", "passed", "failed"]
    assert project.results()["t::A.Crashes"]["cause"] == "the process died of SIGILL in gemm"


def test_a_group_of_exceptions_is_known_by_its_first(project):
    """Python 3.11 added groups."""
    group = "ExceptionGroup('errors in a TaskGroup', [{}, OSError()])"
    inner = "ValueError('no stream')", "KeyError('weight')"
    errors = inner[0], group.format(inner[0]), group.format(group.format(inner[0]))
    project.write_cases("test_a.py", *(f"raise {e}" for e in (*errors, group.format(inner[1]))))
    project.run_once("test_a.py", expect=1)
    assert_grouped(project.results(), {"no stream": errors, "weight": inner[1:]})


def test_the_written_corpus_is_grouped_as_it_is_labelled(project, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "tests/causes")
    monkeypatch.setattr("os.environ", project.env)
    import corpus

    command = sys.executable, corpus.__file__, "generate", "tuning", "t", "--sources", "written"
    subprocess.run(command, cwd=project.path, env=project.env, check=True)
    score = corpus.score(corpus.read("tuning", project.path / "t", ["written"]))
    assert score.failures > 240 and score.precision == score.recall == 1, score


def test_ids_do_not_change_and_old_runs_get_them(project):
    """Users save IDs in policies, scripts and bug reports."""
    results = project.results(REPOSITORY / "tests/samples/format-1")
    assert results["test_broken.py"]["cause_id"] == "c96d7111053"
    project.write_results(
        "a.jsonl", ("t.py::a", "failed", 1, {"message": "RuntimeError: PassManager::run failed"})
    )
    assert project.results("a.jsonl")["t.py::a"]["cause_id"] == "c06e3d6d2f6"


@pytest.fixture
def failing(project):
    """Two causes: one in every bfloat16 test of two files, and one in a single test."""
    source = """
        @pytest.mark.parametrize("size", [1, 2])
        @pytest.mark.parametrize("dtype", ["float32", "int8", "bfloat16"])
        def test_{}_cuda(dtype, size):
            if dtype == "bfloat16":
                raise RuntimeError(f"HIP error: invalid device function (launch {{size}})")
    """
    project.write("test_a.py", source.format("add"))
    project.write("test_b.py", source.format("mul"))
    skips = [f"pytest.skip('need {n} GPUs in /dev/{p}')" for n, p in ((2, "a"), (2, "b"), (8, "a"))]
    skips += [f"pytest.skip('multi-gpu-{n}')" for n in (2, 4)]
    project.write_cases("test_c.py", "raise OSError('no lowering for mm')", *skips)
    flags = project.policy(f"{{ {KEEP}, needs_gpus = false }}")
    project.summary = project.run(".", *flags, expect=1).stderr
    project.large, project.small = project.report()["causes"]
    return project


def test_every_format_leads_with_the_causes_and_their_commands_work(failing):
    cause = failing.large
    assert (cause["tests"], cause["parameters"]) == (4, ["bfloat16"])
    assert cause["files"] == [{"suite": f"test_{name}.py", "tests": 2} for name in "ab"]
    assert [(skip["tests"], skip["reason"]) for skip in failing.report()["skips"]] == [
        (2, "need 2 GPUs in /dev/a"),
        (1, "multi-gpu-2"),
        (1, "multi-gpu-4"),
        (1, "need 8 GPUs in /dev/a"),
    ]
    formats = {"text": "Failures (", "md": "### Completeness", "html": "<h2>Tests<"}
    texts = {failing.outlast("report", "run", "--format", f).stdout: formats[f] for f in formats}
    for text, later in {failing.summary: "Failures (", **texts}.items():
        start = text.partition(later)[0]
        for part in cause["command"], "invalid device function", "test_b.py", "bfloat16":
            assert part in start and later in text
        assert "need 2 GPUs" in text
    failing.outlast(*shlex.split(cause["command"])[1:], "--out", "again", expect=1)
    assert set(ids_of(failing.results("again")).items()) == {
        each for each in ids_of(failing.results()).items() if each[1] == cause["cause_id"]
    }
    both = failing.report("run", "again")
    failing.outlast(*shlex.split(both["merge_command"])[1:])
    failing.outlast(*shlex.split(both["causes"][1]["command"])[1:], "--out", "third", expect=1)
    assert list(failing.results("third")) == ["test_c.py::test_0"]


def test_an_id_is_the_same_from_every_source_that_a_run_makes(failing):
    failing.outlast("merge", "run", "--out", "merged")
    failing.outlast("bundle", "run", "--out", "b.tar.zst")
    failing.write("run.xml", failing.outlast("report", "run", "--format", "junit").stdout)
    failing.write("run.jsonl", failing.outlast("list", "run", "--format", "jsonl").stdout)
    expected = ids_of(failing.results())
    failing.rewrite_journal(
        [{k: v for k, v in each.items() if "cause" not in k} for each in failing.journal()]
    )
    failing.outlast("bundle", "run", "--out", "old.tar.zst")
    for source in "run", "merged", "b.tar.zst", "old.tar.zst", "run.xml", "run.jsonl":
        assert ids_of(failing.results(source)) == expected, source


def test_only_takes_a_cause_and_what_a_later_policy_defines(failing):
    policy = failing.policy(
        "{ signatures = { launch = 'launch 2' }, causes = { mm = 'for mm' } }", "later.lua"
    )
    second = [f"test_{a}.py::test_{b}_cuda[bfloat16-2]" for a, b in (("a", "add"), ("b", "mul"))]
    wanted = {
        (failing.small["cause_id"].upper(),): ["test_c.py::test_0"],
        ("mm", *policy): ["test_c.py::test_0"],
        ("launch", *policy): second,
    }
    for number, (which, nodes) in enumerate(wanted.items()):
        assert failing.outlast("list", "run", "--only", *which).stdout.split() == nodes
        failing.outlast("rerun", "run", "--only", *which, "--out", f"r{number}", expect=1)
        assert list(failing.results(f"r{number}")) == nodes
        failing.outlast("bundle", "run", "--only", *which, "--out", f"{number}.tar.gz")
        read = "tar", "-xOf", f"{number}.tar.gz", "--wildcards", "*/README.md"
        readme = subprocess.check_output(read, cwd=failing.path, text=True)
        assert readme.count("### Step") == len(nodes) and all(node in readme for node in nodes)
    failing.outlast(
        "experiment", "--from", "run", "--only", "mm", *policy, "--trials", "1", "--out", "e"
    )
    assert json.loads((failing.path / "e/experiment.json").read_text())["totals"]["total"] == 1
    assert failing.outlast("list", "run", "--only", "c0000000000").stdout == ""
    assert "c00000" in failing.outlast("list", "run", "--only", "c00000", expect=2).stderr


def test_a_policy_names_joins_and_splits_causes(failing):
    def causes(table):
        report = failing.report("run", *failing.policy(f"{{ causes = {table} }}", "later.lua"))
        return [
            (cause.get("name"), cause["tests"], cause["cause_id"]) for cause in report["causes"]
        ]

    large, small = failing.large["cause_id"], failing.small["cause_id"]
    assert causes(f"{{ bf16 = {{ id = '{large}' }} }}") == [("bf16", 4, large), (None, 1, small)]
    assert causes(f"{{ all = {{ id = {{ '{small}', '{large}' }} }} }}") == [("all", 5, small)]
    assert [c[:2] for c in causes("{ all = { 'for mm', 'invalid device' } }")] == [("all", 5)]
    by_op = causes(f"{{ op = {{ id = '{large}', node = '::test_([a-z]+)' }} }}")
    assert sorted(c[:2] for c in by_op[:2]) == [("op: add", 2), ("op: mul", 2)]
    assert [c[0] for c in causes("{ source = 'if dtype ==' }")] == [None, None]
    by_size = causes("{ size = [[launch (\\d)]] }")
    assert sorted(c[:2] for c in by_size[:2]) == [("size: 1", 2), ("size: 2", 2)]

    # A run and a merge keep the rules that they were given.
    failing.outlast("merge", "run", "--policy", "later.lua", "--out", "merged")
    failing.outlast(
        "rerun", "run", "--only", "bad", "--policy", "later.lua", "--out", "r", expect=1
    )
    (failing.path / "later.lua").unlink()
    for source in "merged", "r":
        assert [cause["cause_id"] for cause in failing.report(source)["causes"]] == [
            cause[2] for cause in by_size
        ]


@pytest.mark.parametrize(
    "entry, problem",
    [
        ("'('", "bad regular expression"),
        ("{ id = 'abc' }", "like c0123456789"),
        ("{ ids = 'c0123456789' }", "not `ids`"),
        ("{}", "a regular expression"),
        ("7", "a pattern must be a string"),
    ],
)
def test_a_bad_entry_is_refused(project, entry, problem):
    project.policy(f"{{ causes = {{ a = {entry} }} }}")
    assert problem in project.outlast("policy", "check", "policy.lua", expect=2).stderr


def test_a_runs_signatures_do_not_change_its_causes(project):
    endings = "1 / 0", "os.abort()", "os._exit(3)"
    project.write_cases("test_a.py", *(f"print('seed 1'); {ending}" for ending in endings))
    project.run_once("test_a.py", expect=1)
    flags = project.policy("{ signatures = { seeded = 'seed' } }")
    project.run_once("test_a.py", *flags, "--out", "named", expect=1)
    assert [result["message"] for result in project.results("named").values()] == ["seed 1"] * 3
    assert ids_of(project.results("named")) == ids_of(project.results())
    project.run_folder = project.path / "named"  # as an earlier release wrote it
    kept = "event", "node", "state", "time", "attempts", "signals", "message"
    records = project.journal()
    old = [{k: r[k] for k in kept} if r["event"] == "result" else r for r in records]
    project.rewrite_journal(old)
    assert ids_of(project.results("named")) == ids_of(project.results())


def test_retries_are_futile_only_for_the_same_cause(project):
    steady, rare = (RANK.format(1, last) for last in ("OSError: no devices", "OSError: bad RNG"))
    bodies = [raises(steady)] * 3 + [f"note('rng') > 1 or exec({raises(rare)!r})"]
    project.write_cases("test_a.py", *bodies)
    rules = "limit = retry.upto(1), futile = retry.unless_futile { after = 2 }"
    project.run(
        "test_a.py", *project.policy(f"{{ retry = {{ {rules} }}, replay = false }}"), expect=1
    )
    outcomes = [(result["state"], result["attempts"]) for result in project.results().values()]
    assert outcomes == [("failed", 2), ("failed", 2), ("failed", 1), ("passed", 2)]


def test_diff_compares_causes(project):
    def run(name, first, second):
        project.write_cases("test_a.py", raises(first), raises(second))
        shutil.rmtree(project.path / "__pycache__", ignore_errors=True)
        project.run_once("test_a.py", "--out", name, expect=1)

    run("old", "HIP error: invalid argument", "HIP error: invalid argument")
    run("new", RANK.format(1, "RuntimeError: CUDA error: invalid argument"), "HIP error: no file")
    changes = json.loads(project.outlast("diff", "old", "new", "--format", "json").stdout)
    assert [change["node"] for change in changes["failing_differently"]] == ["test_a.py::test_1"]
    assert changes["unchanged"] == 1
