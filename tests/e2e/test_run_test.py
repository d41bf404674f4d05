"""What the pytorch policy reads in run_test.py, and the keys that it follows that with."""

import json

import pytest
from bundles import pack

VARIANTS = "{ variants = { ['test_a.py'] = { one = { N = '1' }, two = { N = '2' }, off = {} } } }"
VARIED = """
    if "N" not in os.environ: pytest.skip("no number", allow_module_level=True)
    @pytest.mark.parametrize("n", [1])
    def test_equal(n): assert os.environ["N"] == str(n), "N is " + os.environ["N"]
    def test_plain(): pass
"""


@pytest.mark.agent
def test_each_variant_has_ids_of_its_own(project):
    project.write("test_a.py", VARIED)
    project.write_cases("test_b.py", "assert 'N' not in os.environ")
    project.run(".", *project.policy(VARIANTS), expect=1)
    expected = {
        "test_a.py::[off]": "skipped",
        "test_a.py::test_equal[1][one]": "passed",
        "test_a.py::test_plain[one]": "passed",
        "test_a.py::test_equal[1][two]": "failed",
        "test_a.py::test_plain[two]": "passed",
        "test_b.py::test_0": "passed",
    }
    assert project.verdicts() == expected
    assert [each["message"] for each in project.report()["skipped_files"]] == ["no number"]
    project.outlast("rerun", "run", "--only", "bad", "--out", "again", expect=1)
    assert project.verdicts("again") == {"test_a.py::test_equal[1][two]": "failed"}
    project.write("all.xml", project.outlast("report", "run", "--format", "junit").stdout)
    assert project.verdicts("all.xml") == expected
    assert "N is 2" in pack(project).repro(expect=1)


def test_a_target_takes_in_every_variant_and_a_broken_variant_is_its_files_error(project):
    project.write("test_a.py", VARIED)
    project.run_once("test_a.py::test_equal[1]", *project.policy(VARIANTS), expect=1)
    assert list(project.verdicts()) == [f"test_a.py::test_equal[1][{n}]" for n in ("one", "two")]
    project.write("test_a.py", "assert os.getenv('N') != '2', 'broken'\ndef test_0(): pass")
    project.run("test_a.py", *project.policy(VARIANTS), "--out", "broken", expect=1)
    assert project.results("broken")["test_a.py"]["message"].startswith("[two] AssertionError: br")


@pytest.mark.parametrize(
    "table, said",
    [
        ("variants = { ['a.py'] = { ['a b'] = {} } }", "a variant's name has"),
        ("variants = { ['a.py'] = { a = { N = 1 } } }", "env.N must be a string"),
        ("variants = { ['a.py::t'] = { a = {} } }", "name a file"),
        ("script = true", "script must be a table"),
        ("script = { arguments = '-v' }", "must be a list of strings"),
        ("pin = 'GPU'", "pin must be ROCR_VISIBLE_DEVICES"),
        ("needs_gpus = { a = '(' }", "bad regular expression"),
        ("needs_gpus = { a = { 'x', gpus = 0 } }", "its `gpus` must be"),
    ],
)
def test_a_wrong_value_is_refused(project, table, said):
    assert (
        said
        in project.outlast("policy", "check", *project.policy(f"{{ {table} }}"), expect=2).stderr
    )


def test_the_handlers_are_followed(project, checkout):
    checkout.write_cases("test_apart.py", "note('apart')", "note('apart')")
    checkout.write_cases("test_together.py", "note('together')", "note('together')")
    folders = "sorted(os.listdir(os.environ['TEMP_DIR'])) == ['barrier', 'test_dir']"
    checkout.write_cases(
        "distributed/test_spawn.py",
        f"assert {folders} and (os.environ['BACKEND'], os.environ['WORLD_SIZE']) == ('gloo', '2')",
    )
    for name in "test_ci_sanity_check_fail.py", "onnx/test_a.py":
        checkout.write_cases(name, "assert 0")
    for name in "example.py", "distributed/rpc/test_not_on_rocm.py":
        checkout.write_cases(name, "pass")
    checkout.run_policy("test")
    verdicts = checkout.verdicts("run")
    assert {node for node in verdicts if verdicts[node] == "excluded"} == {
        "test_ci_sanity_check_fail.py::test_0",
        "test_a.py::test_0",
    }
    assert {"test_spawn.py::test_0[gloo]", "example.py::test_0"} < set(verdicts)
    assert (len(set(project.notes("apart"))), len(set(project.notes("together")))) == (2, 1)


def test_what_is_left_out_runs_if_it_is_named_and_under_run_tests_py(project, checkout):
    checkout.write_cases("onnx/test_a.py", "pass")
    checkout.write_cases("test_b.py", "pass")
    checkout.run_policy("test/onnx")
    assert project.states() == ["passed"]
    checkout.run("-i", ".")
    assert list(checkout.verdicts().values()) == ["passed"] * 2


@pytest.mark.slow
def test_tests_marked_serial_run_with_no_other(project, checkout):
    for name in "test_a.py", "test_b.py":
        held = "os.mkdir(HOME / 'held'); time.sleep(1); os.rmdir(HOME / 'held')"
        project.write(f"pytorch/test/{name}", f"@pytest.mark.serial\ndef test_0(): {held}")
    checkout.run_policy("test", "--jobs", "2")


def test_the_slow_and_disabled_lists_reach_the_main_block(project, checkout):
    project.write(
        "pytorch/test/test_a.py",
        """
        def test_0(): (HOME / "argv").write_text(__import__("json").dumps(sys.argv[1:]))
        if __name__ == "__main__": pytest.main()
        """,
    )
    project.env.update(DISABLED_TESTS_FILE="disabled.json", CI="1")
    assert (
        "DISABLED_TESTS_FILE: PyTorch cannot read" in checkout.run_policy("test", expect=2).stderr
    )
    disabled = project.write("pytorch/disabled.json", "{}")
    slow = project.write("pytorch/test/.pytorch-slow-tests.json", "{}")
    checkout.run_policy("test")
    assert json.loads((project.path / "argv").read_text()) == [
        "--use-pytest",
        f"--import-slow-tests={slow}",
        f"--import-disabled-tests={disabled}",
    ]
