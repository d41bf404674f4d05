"""Known issues, and policies that go by name."""

import pytest


def test_a_known_issue_labels_the_failures_that_fit_and_hides_none(project):
    project.write(
        "test_a.py",
        """
        class TestRandom:
            @pytest.mark.parametrize("n", ["a::b"])
            def test_fits(self, n): raise RuntimeError("Process 0 failed\\n\\nRNG did not change")
            def test_flakes(self): assert note("flakes") > 1, "RNG did not change"
            def test_fails_otherwise(self): assert 0
        class TestRandomness:
            def test_is_no_prefix(self): raise RuntimeError("RNG did not change")
        """,
    )
    policy = project.policy(
        """{ known = { ['test_a.py::TestRandom'] =
            { reason = 'flaky', link = 'http://x/1', message = 'RNG' } } }"""
    )
    project.run("test_a.py", "--retry-attempts", "1", *policy, expect=1)
    assert project.states() == ["failed", "passed", "failed", "failed"]
    labels = [(result.get("known"), result.get("link")) for result in project.results().values()]
    assert labels == [("flaky", "http://x/1")] * 2 + [(None, None)] * 2
    assert project.outlast("report", "run").stdout.count("known issue: flaky <http://x/1>") == 2
    assert len(project.outlast("list", "run", "--only", "known").stdout.splitlines()) == 2


FSDP = "test/distributed/_composable/fsdp/test_fully_shard_mixed_precision.py"
REPLICATE = "test/distributed/_composable/test_replicate_mixed_precision.py"
SEGFAULT = "os.kill(os.getpid(), signal.SIGSEGV)"
CORRUPT = "os.write(2, b'corrupted double-linked list'); os.abort()"
SHIPPED = {
    "gfx942": {
        "tests/pallas/gpu_ops_test.py::FusedAttentionTest::test_fused_attention_bwd8": SEGFAULT,
        f"{FSDP}::TestFullyShardMixedPrecisionCasts::test_norm_modules_fp16": CORRUPT,
        f"{FSDP}::TestFullyShardMixedPrecisionCasts::test_norm_modules_bf16": SEGFAULT,
        f"{REPLICATE}::TestReplicateMixedPrecisionCasts::test_norm_modules_fp16": SEGFAULT,
    },
    "gfx950": {
        "test/distributed/tensor/test_random_ops.py::DistTensorRandomOpCompileTest::test_any": (
            "assert 0, 'RNG state did not change between call 0 and 1'"
        ),
    },
}


@pytest.mark.parametrize("architecture", SHIPPED)
def test_the_shipped_known_issues_fit_their_failures(project, architecture):
    files = {}
    for node, body in SHIPPED[architecture].items():
        path, case, test = node.split("::")
        files.setdefault(path, f"import unittest\nclass {case}(unittest.TestCase):\n")
        files[path] += f"    def {test}(self): {body}\n"
    project.write("pytest.ini", "")
    for path, text in files.items():
        project.write(path, text)
    project.run_once(*files, "--policy", architecture, expect=1)
    linked = {node for node, result in project.results().items() if "github.com" in result["link"]}
    assert linked == set(SHIPPED[architecture])


@pytest.mark.parametrize(
    "table, words",
    [
        ("known = { a = { link = 'x' } }", "needs a `reason`"),
        ("known = { a = { reason = 'x', signatur = 'y' } }", "did you mean 'signature'?"),
        ("known = { a = { reason = 'x', signature = 'gpu-hung' } }", "did you mean 'gpu-hang'?"),
        ("serial = { './a.py' }", "is not a valid name"),
        ("multi_gpu = { a = 0 }", 'a number of GPUs from 1, or "all"'),
        ("signatures = { a = { 'x', gpu = true } }", '"fault", "reset" or "absent"'),
    ],
)
def test_a_wrong_entry_is_refused(project, table, words):
    assert (
        words
        in project.outlast("policy", "check", *project.policy(f"{{ {table} }}"), expect=2).stderr
    )


def test_a_name_stands_for_each_file_on_the_search_path(project):
    first = project.write("first/team.lua", "-- The first.\nreturn { extends = 'team', jobs = 3 }")
    second = project.write("second/team.lua", "return { jobs = 2, shard_size = 7 }")
    default = project.write("config/outlast/policies/default.lua", "return { start_attempts = 9 }")
    project.env["OUTLAST_POLICY_PATH"] = "first::absent:second"
    checked = project.outlast("policy", "check", "team").stdout
    assert checked.splitlines() == [
        "OUTLAST_POLICY_PATH names absent, which is not a folder",
        f"ok: default, then {default}, then {second}, then {first}",
    ]
    assert f"The first. ({first})" in project.outlast("policy", "list").stdout
    assert "did you mean 'team'?" in project.outlast("policy", "check", "teem", expect=2).stderr


def test_a_list_of_serial_files_replaces_and_a_table_merges(project):
    base = project.policy("{ serial = { ['a.py'] = 'needs all the memory' } }", "base.lua")
    for table, expected in ("{ 'b.py' }", ["b"]), ("{ ['b.py'] = true }", ["a", "b"]):
        shown = project.outlast("policy", "show", *base, *project.policy(f"{{ serial = {table} }}"))
        assert [
            line[8] for line in shown.stdout.splitlines() if line.startswith("serial")
        ] == expected


def test_a_target_that_looks_like_a_slip_is_pointed_out(project):
    project.write_cases("d/test_a.py", "pass")
    project.write("pytest.ini", "")
    policy = project.policy(
        """{ serial = { 'd/test_b.py', 'elsewhere/test_b.py', 'd/test_a.py::test_0' },
             known = { ['d/test_a.py::test_1'] = 'why' } }"""
    )
    project.run("d", *policy)
    unmatched = [entry["ids"] for entry in project.report()["unmatched"]]
    assert unmatched == [["d/test_a.py::test_1"], ["d/test_b.py"]]


def test_a_policys_exclusion_holds_where_the_root_is_below_the_checkout(project):
    project.write_cases("test/inductor/test_a.py", "assert 0", "pass")
    project.write("test/pytest.ini", "")
    project.run(
        "test", *project.policy("{ exclude = { ['test/inductor/test_a.py::test_0'] = 'x' } }")
    )
    assert project.verdicts()["inductor/test_a.py::test_0"] == "excluded"


def test_a_resume_says_which_policy_files_are_newer_than_its_own(project):
    project.write_cases("test_a.py", "pass")
    assert "newer" not in project.run("test_a.py", *project.policy("{}")).stderr
    project.policy("{ jobs = 2 }")
    site = project.write("config/outlast/policies/default.lua", "return {}")
    said = project.resume().stderr
    assert f"--policy {site}" in said and f"--policy {project.path}/policy.lua" in said
    assert "newer" not in project.resume("--policy", site, "--policy", "policy.lua").stderr
