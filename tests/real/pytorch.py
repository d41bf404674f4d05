"""PyTorch's own tests, on the CPU, beside its own way of running them: `make test-pytorch`."""

import os
from collections import Counter
from pathlib import Path

import pytest
from plain import plain_verdicts
from reference import Reference

FILES = [f"test/inductor/test_{name}.py" for name in ("indexing", "ordered_set", "config")]


@pytest.fixture
def pytorch(project):
    checkout, python = Path(os.environ["PYTORCH"]), Path(os.environ["PYTORCH_PYTHON"])
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    prefix = python.parent.parent
    if (prefix / "conda-meta").exists():
        project.env["CONDA_PREFIX"] = str(prefix)  # Inductor looks for its OpenMP there
    return checkout, python


@pytest.fixture
def reference(project, pytorch):
    return Reference(*pytorch, dict(project.env), Path(os.environ["REFERENCES"]))


def run_policy(project, pytorch, *arguments):
    checkout, python = pytorch
    flags = "--policy", "pytorch", "--no-gpu", "--python", python, "--out", project.run_folder
    done = project.run_once(
        *arguments, *flags, "--jobs", "2", cwd=checkout, expect=None, timeout=None
    )
    assert done.returncode in (0, 1), done.stderr


def test_every_registered_file_is_collected(project, pytorch, reference):
    run_policy(project, pytorch, "test", "--collect-only", "--include-excluded")
    collected = {each["suite"]: each for each in project.journal("collected")}
    assert sorted(collected) == sorted(reference.registered())
    states = Counter(each.get("state", "listed") for each in collected.values())
    print(f"\n{sum(each['tests'] for each in collected.values())} tests; files: {dict(states)}")
    errors = [file for file in collected if collected[file].get("state") == "error"]
    assert [file for file in errors if reference.can_collect(file)] == []


def differences(file, expected, verdicts):
    found = {node: state for node, state in verdicts.items() if node.partition("::")[0] == file}
    found = found or {file: "skipped"}  # it has no tests
    nodes = sorted({*found, *expected})
    return [(n, expected.get(n), found.get(n)) for n in nodes if expected.get(n) != found.get(n)]


def test_drawn_files_agree_test_for_test(project, pytorch, reference):
    """With $SEED, 20 other files are drawn."""
    drawn, slow = reference.draw(19, 60)
    if "SEED" in os.environ:
        drawn, slow = reference.draw(int(os.environ["SEED"]), 20, besides=drawn)
    run_policy(project, pytorch, *drawn)
    verdicts = project.verdicts()
    differing = {file: each for file in drawn if (each := differences(file, drawn[file], verdicts))}
    with_tests = [file for file in drawn if file not in drawn[file]]
    print(
        f"\n{len(drawn) - len(differing)} of {len(drawn)} files agree; {len(with_tests)} have tests"
    )
    print(f"{dict(Counter(verdicts.values()))}; {len(slow)} files were passed over as too slow")
    assert differing == {} and project.journal("incident") == []


def test_a_file_with_a_handler_agrees_for_each_backend(project, pytorch, reference):
    file = "test/distributed/algorithms/quantization/test_quantization.py"
    run_policy(project, pytorch, file)
    assert project.verdicts() == reference.verdicts(file, seconds=900)
    assert "passed" in project.states()


def test_ranks_that_a_main_block_starts_get_true_verdicts(project, pytorch):
    file = project.write(
        "test_ranks.py",
        """
        import torch
        from torch.testing._internal.common_distributed import MultiProcContinousTest
        class Gloo(MultiProcContinousTest):
            backend_str = classmethod(lambda cls: "gloo")
            def total(self):
                torch.distributed.all_reduce(total := torch.tensor(self.rank + 1))
                return total
            def test_right(self): self.assertEqual(self.total(), 3)
            def test_wrong_on_one_rank(self): self.assertEqual(self.total(), 3 + self.rank)
        if __name__ == "__main__":
            torch.multiprocessing.spawn(Gloo.run_rank, (2, f"{HOME}/{os.getpid()}.store"), 2)
        """,
    )
    project.run_once(file, "--policy", "pytorch", "--no-gpu", "--python", pytorch[1], expect=1)
    right, wrong = project.results().values()
    assert right["state"] == "passed" and "Scalars are not equal" in wrong["message"]


def test_the_command_line_of_run_tests_py_runs_inductor(project, pytorch):
    """Every registered file is collected, from the checkout's top. The three above are run."""
    checkout, python = pytorch
    expected = plain_verdicts(project, python, [checkout / f for f in FILES], checkout / "test")
    command = ["pytorch", "--include-inductor-all-tests", "--pytorch-path", checkout]
    command += "--batch-mode file --retry-attempts 2 --per-test-timeout 1200".split()
    command += "--per-file-timeout 43200 --log-file full_inductor.log".split()
    runner = project.start(*command, "--no-gpu", "--python", python, "--regex", "|".join(FILES))
    status = runner.wait()

    project.run_folder = project.path / "full_inductor.log.run"
    results = project.results("full_inductor.log.run")
    collected = project.journal("collected")
    broken = {each["suite"] for each in collected if each.get("state") == "error"}
    assert len(collected) > 50 and len(broken) < len(collected) / 10
    assert status == int(bool(broken or {"failed", "error"} & set(expected.values())))
    ran = {node: result["state"] for node, result in results.items() if node not in broken}
    assert Counter(ran.values()) == Counter(expected.values())
    assert project.verdicts("full_inductor.log") == project.verdicts("full_inductor.log.run")
    found = sum(each["tests"] for each in collected)
    print(f"\n{len(collected)} files, {found} tests, {len(ran)} run; broken: {sorted(broken)}")
