"""A small stand-in for a PyTorch checkout that has not been built, and for torch and jax."""

import json
import re

from harness import PYTHON

TORCH = """
    from .version import __version__
    class tensor(list):
        def __init__(self, values, device): self.extend(values)
        def __add__(self, other): return tensor([a + b for a, b in zip(self, other)], None)
        def tolist(self): return list(self)
"""

JAX = """
    default_backend = lambda: os.environ.get("BACKEND", "gpu")
    class numpy:
        class array(list):
            def __add__(self, other): return type(self)(a + b for a, b in zip(self, other))
            def tolist(self): return list(self)
"""

RUN_TEST = """
    import torch.that_is_not_there
    ROOT = Path(__file__).parents[1]
    FSDP_TEST = [test for test in TESTS if test.startswith("distributed/fsdp")]
    RUN_PARALLEL_BLOCKLIST = ["test_blocked", "test_that_is_gone"] + FSDP_TEST
    CI_SERIAL_LIST = ["inductor/test_serial"]
    ROCM_BLOCKLIST = ["distributed/rpc/test_not"]
    DISTRIBUTED_TESTS_CONFIG = {}
    for_all = {"WORLD_SIZE": f"{torch.cuda.device_count()}"}
    if dist.is_available():
        if dist.is_mpi_available(): DISTRIBUTED_TESTS_CONFIG["mpi"] = for_all
        if dist.is_nccl_available(): DISTRIBUTED_TESTS_CONFIG["nccl"] = for_all
        if dist.is_gloo_available(): DISTRIBUTED_TESTS_CONFIG["gloo"] = for_all

    def one_by_one(test: ShardedTest): run_test(test, extra_unittest_args=["--subprocess"])
    def test_distributed(test): pass
    def run_ci_sanity_check(test): pass
    CUSTOM_HANDLERS = {
        "test_apart": one_by_one,
        "distributed/test_spawn": test_distributed,
        "test_ci_sanity_check_fail": run_ci_sanity_check,
    }

    def must_serial(name): return name.endswith("_by_rule") or NUM_PROCS == 1
    def get_selected_tests(options):
        if not options.onnx: options.exclude.append("onnx")
        return [test for test in options.include if not test.startswith(tuple(options.exclude))]
    if __name__ == "__main__":
        open("it_ran", "w")
"""

DISCOVERY = """
    TEST = pathlib.Path(__file__).parents[2] / "test"
    FOUND = (str(path.relative_to(TEST))[:-3] for path in TEST.rglob("test_*.py"))
    TESTS = [name for name in FOUND if "helper" not in name] + ["doctests", "example"]
"""


class Checkout:
    def __init__(self, project):
        self.project, self.path = project, project.path / "pytorch"
        self.log = project.path / "all.log"
        project.run_folder = project.path / "all.log.run"
        project.write("pytorch/pytest.ini", "[pytest]\naddopts = -p no:cacheprovider\n")
        project.write("pytorch/torch/__init__.py", "from .version import __version__\n")
        project.write("pytorch/test/run_test.py", RUN_TEST)
        project.write("pytorch/tools/testing/discover_tests.py", DISCOVERY)
        project.env.update(PYTHONPATH=str(self.install("site", "2.13.0a0+gitabc")))
        for name in list(project.env):
            if name.startswith(("ROCM_", "TORCH", "TRITON_", "PYTORCH_")):
                del project.env[name]

    def install(self, site, version, **others):
        self.project.write(f"{site}/torch/__init__.py", TORCH)
        self.project.write(f"{site}/torch/version.py", f"__version__ = {version!r}\n")
        for name, its in {"torch": version, **others}.items():
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {its}\n"
            self.project.write(f"{site}/{name}-0.dist-info/METADATA", metadata)
        return self.project.path / site

    def write_cases(self, name, *bodies):
        self.project.write_cases(f"pytorch/test/{name}", *bodies)

    def command(self, *arguments):
        ours = "--pytorch-path", "pytorch", "--python", PYTHON, "--log-file", "all.log"
        return "pytorch", *ours, *arguments

    def run(self, *arguments, **options):
        return self.project.outlast(*self.command(*arguments), **options)

    def run_policy(self, *arguments, **options):
        """`outlast run` in the checkout, with no retries."""
        self.project.run_folder = self.project.path / "run"
        flags = "--policy", "pytorch", "--out", self.project.run_folder
        arguments = [self.project.path / a if a.endswith(".lua") else a for a in arguments]
        return self.project.run_once(*arguments, *flags, cwd=self.path, **options)

    def verdicts(self, source="all.log.run"):
        """By file name and test."""
        found = self.project.verdicts(source)
        return {re.sub(".*/", "", node): verdict for node, verdict in found.items()}

    def variables(self, *flags):
        """What a test sees."""
        dump = "import json; (HOME / 'seen.json').write_text(json.dumps(dict(os.environ)))"
        self.write_cases("test_env.py", dump)
        self.run("-i", "test_env.py", *flags)
        return json.loads((self.project.path / "seen.json").read_text())
