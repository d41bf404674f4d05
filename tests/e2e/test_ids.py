"""An ID means the same test in every process."""

import subprocess

import pytest

# Each process puts the objects at other addresses, and so a set of them in another order.
OBJECTS = """
    import random
    class Op:
        def __init__(self, name): self.name = name
        def __hash__(self): return random.Random(f"{os.getpid()} {self.name}").getrandbits(60)
    def make(): return {Op(name) for name in "abcdef"}
    OPS = make()
"""
RECORDS = """
    def test_op(op, request):
        name = getattr(op, "name", None) or op[0]
        print(request.node.name, name, file=open(HOME / "ran", "a"), flush=True)
        assert name != "c"
"""


def ran(project):
    return [line.split() for line in (project.path / "ran").read_text().splitlines()]


def write_ops(project, values):
    project.write("test_a.py", f"{OBJECTS}    @pytest.mark.parametrize('op', {values}){RECORDS}")


@pytest.mark.agent
@pytest.mark.parametrize(
    "values",
    ["{(c, 1) for c in 'abcdef'}", "make()", "[op for op in OPS]", "OPS, ids=list('uvwxyz')"],
)
def test_parameters_from_a_set_keep_their_ids_in_every_shard(project, values):
    write_ops(project, values)
    for shard in "1/2", "2/2":
        flags = "--out", shard[0], "--shard", shard, "--batch-mode", "shard", "--shard-size", "2"
        project.start_run("test_a.py", "--retry-attempts", "0", *flags).wait()
    assert sorted(name for _, name in ran(project)) == list("abcdef")
    failed = [node for node, state in project.verdicts("1", "2").items() if state == "failed"]
    assert failed == ["test_a.py::" + next(case for case, name in ran(project) if name == "c")]


@pytest.mark.parametrize("ids", ["", ", ids=list('uvwxyz')"])
@pytest.mark.slow
def test_an_order_that_nothing_gives_away_is_kept_in_a_run_and_its_rerun(project, ids):
    write_ops(project, "sorted(make(), key=hash)" + ids)
    project.run("test_a.py", "--start", "cold", expect=1)
    assert sorted(name for _, name in ran(project)) == list("abcccdef")
    project.outlast("rerun", "run", "--only", "failed", "--out", "again", expect=1)
    assert [name for _, name in ran(project)[8:]] == list("ccc")


def test_parameters_that_cannot_be_told_apart_are_missed(project):
    project.write(
        "test_a.py", "@pytest.mark.parametrize('x', {object(), object()})\ndef test_0(x): pass"
    )
    project.run("test_a.py", expect=1)
    assert project.states() == ["not-collected"] * 2
    assert "cannot be distinguished" in project.show("test_a.py::test_0[x0]")


def test_a_retry_with_an_object_that_may_be_another_recovers_nothing(project):
    marks = "@pytest.mark.parametrize('x', [object(), object()])\n"
    project.write("test_a.py", marks + "def test_0(x): assert note('ran') > 1")
    project.run("test_a.py", expect=1)
    assert project.states() == ["failed", "passed"]


def test_ordinary_parameters_can_recover(project):
    marks = (
        "@pytest.mark.parametrize('x', [None, 1, int, len, [None], {'a': range(2)}, lambda: 1])\n"
    )
    body = "def test_0(x, request): assert note(request.node.name) > 1"
    project.write("test_a.py", marks + body)
    project.run("test_a.py", "--start", "cold", *project.policy("{ replay = false }"))


def test_a_list_keeps_pytests_ids(project):
    write_ops(project, "[Op(name) for name in 'fedcba']")
    project.run_once("test_a.py", expect=1)
    assert project.verdicts()["test_a.py::test_op[op3]"] == "failed"


def test_a_hash_seed_that_is_given_is_kept(project):
    project.write_cases("test_a.py", "assert os.environ['PYTHONHASHSEED'] == '7'")
    project.env["PYTHONHASHSEED"] = "7"
    project.run_once("test_a.py")


@pytest.mark.agent
def test_a_pid_in_an_id_becomes_a_star(project):
    project.write(
        "test_a.py",
        """
        def test_restarts(): assert 0
        @pytest.mark.parametrize("size", [1, 2])
        @pytest.mark.parametrize("port", [20000 + os.getpid()])
        def test_port(port, size): assert size == 1 or note("ran") > 1
        @pytest.mark.parametrize("thing", [object(), object()], ids=repr)
        def test_address(thing): pass
        """,
    )
    project.run("test_a.py", expect=1)
    assert list(project.verdicts().items())[1:] == [
        ("test_a.py::test_port[*-1]", "passed"),
        ("test_a.py::test_port[*-2]", "failed"),  # a retry would have had another port
        ("test_a.py::test_address[<object object at *>#1]", "passed"),
        ("test_a.py::test_address[<object object at *>#2]", "passed"),
    ]


def test_so_does_its_test_run_if_the_pid_comes_from_another_module(project):
    project.write("helper.py", "NUMBER = 20000 + os.getpid()")
    marks = "import helper\n@pytest.mark.parametrize('n', [helper.NUMBER])\n"
    project.write("test_a.py", marks + "def test_0(n): pass")
    project.run("test_a.py", "--start", "cold")
    assert project.states() == ["passed"]


def test_other_parameters_under_other_names_are_missed(project):
    marks = "@pytest.mark.parametrize('dtype', ['float16' if note('seen') == 1 else 'float32'])\n"
    project.write("test_a.py", marks + "def test_0(dtype): pass")
    project.run("test_a.py", "--start", "cold", expect=1)
    assert project.verdicts() == {"test_a.py::test_0[float16]": "not-collected"}


def test_random_data_under_fixed_ids_runs(project):
    marks = "@pytest.mark.parametrize('x', [[os.urandom(8)], [os.urandom(8)]])\n"
    project.write("test_a.py", marks + "def test_0(x): pass")
    project.run("test_a.py", "--batch-mode", "test")
    assert project.states() == ["passed"] * 2


@pytest.mark.parametrize("how", ["policy", "--exclude", "--select"])
def test_lists_take_a_class_or_a_function_and_never_a_prefix(project, how):
    project.write(
        "test_a.py",
        """
        class TestA:
            def test_0(self): pass
        class TestAB:
            @pytest.mark.parametrize("n", [1, 2])
            def test_1(self, n): pass
            def test_10(self): pass
        """,
    )
    entries = "test_a.py::TestA", "test_a.py::TestAB::test_1", "test_a.py::Test"
    (project.path / "list.txt").write_text("  # why\n".join(entries))
    table = ", ".join(f"['{entry}'] = 'why'" for entry in entries)
    flags = project.policy("{ exclude = { %s } }" % table) if how == "policy" else (how, "list.txt")
    project.run("test_a.py", *flags)
    assert project.states() == (
        ["passed"] * 3 if how == "--select" else ["excluded"] * 3 + ["passed"]
    )
    assert [record["ids"] for record in project.journal("unmatched")] == [["test_a.py::Test"]]


@pytest.mark.slow
def test_a_bundle_reproduces_such_tests(project):
    write_ops(project, "make()")
    project.write(
        "test_b.py", "@pytest.mark.parametrize('n', [os.getpid()])\ndef test_0(n): raise KeyError"
    )
    project.run_once(".", expect=1)
    project.outlast("bundle", "run", "--out", "b.tar.gz")
    subprocess.run(["tar", "xf", "b.tar.gz"], cwd=project.path, check=True)
    (script,) = project.path.glob("*/repro.sh")
    done = subprocess.run([script], env=project.env, capture_output=True, text=True)
    assert done.stdout.count(" FAILED AGAIN") == 2, done.stdout
