"""The `pytorch` and `jax` policies, and the keys that they are made of."""

from pathlib import Path

import pytest
from bundles import pack
from checkout import JAX
from harness import PYTHON

ON_GPU = {
    "PYTORCH_TEST_WITH_ROCM",
    "HSA_FORCE_FINE_GRAIN_PCIE",
    "HSA_TOOLS_DISABLE_REGISTER",
    "PYTORCH_TESTING_DEVICE_ONLY_FOR",
}
LAUNCHER = "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER"


def shown(project, *flags, **options):
    rows = project.outlast("policy", "show", *flags, "--python", PYTHON, **options).stdout
    return {row.split()[0]: row.split(None, 2)[2] for row in rows.splitlines()}


@pytest.mark.parametrize(
    "version, launcher",
    [("2.9.1+rocm7.1", "0"), ("2.12.0", "0"), ("2.13.0a0", None), ("3.0", None)],
)
def test_the_static_launcher_is_off_before_torch_2_13(project, checkout, version, launcher):
    checkout.install("site", version)
    settings = shown(project, "pytorch", "--no-gpu", cwd=checkout.path)
    assert settings.get(f"env.{LAUNCHER}") == launcher
    assert not {f"env.{name}" for name in ON_GPU} & set(settings)


def test_rocm_is_found_where_pip_or_the_user_has_put_it(project, checkout):
    def home():
        return shown(project, "pytorch").get("env.ROCM_HOME")

    project.env["ROCM_PATH"] = "/by/path"
    assert home() == "/by/path"
    project.write("site/_rocm_sdk_core/__init__.py", "")
    assert home() == str(project.path / "site/_rocm_sdk_core")
    project.env["ROCM_HOME"] = "/exported"
    assert home() == "/exported"
    project.write("site/_rocm_sdk_devel/bin/hipcc", "")
    assert home() == str(project.path / "site/_rocm_sdk_devel")


def test_the_serial_lists_are_read_from_the_checkout(project, checkout):
    for name in "test_blocked", "inductor/test_serial", "distributed/fsdp/test_a", "test_free":
        checkout.write_cases(name + ".py", "pass")
    for name in "test_apart", "test_by_rule":
        checkout.write_cases(name + ".py", "pass")
    settings = shown(project, "pytorch", cwd=checkout.path / "test")
    assert [key for key in settings if key.startswith("serial")] == [
        'serial["@serial"]',
        'serial["test/distributed"]',
        'serial["test/inductor/test_serial.py"]',
        'serial["test/test_apart.py"]',
        'serial["test/test_blocked.py"]',
        'serial["test/test_by_rule.py"]',
    ]
    assert not list(checkout.path.rglob("it_ran"))
    assert "never recovered" in settings["retry.futile"]


@pytest.mark.slow
def test_a_folder_gives_its_registered_files_and_a_name_gives_any(project, checkout):
    checkout.write_cases("inductor/test_a.py", "pass")
    checkout.write_cases("inductor/test_helper.py", "pass")
    checkout.write_cases("helpers/test_b.py", "pass")

    def listed(*targets):
        flags = "--policy", "pytorch", "--python", PYTHON, "--collect-only"
        done = project.outlast("run", *(f"pytorch/test/{each}" for each in targets), *flags)
        return sorted(Path(node).name.partition("::")[0] for node in done.stdout.split())

    assert listed("") == ["test_a.py"]
    assert listed("helpers") == ["test_b.py"]
    assert "test_helper.py" in listed("inductor/test_helper.py", "inductor")


CHILDREN = """
    import subprocess, torch
    def child(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True).strip()
    def test_itself(): assert torch.__version__
    def test_dash_c(): assert "site" in child("-c", "import torch; print(torch.__file__)")
    def test_script(): assert child("tools/script.py") == "beside"
    def test_the_sites_own_sitecustomize(): assert child("-c", "print(customised)") == "yes"
    def test_fails(): assert not child("-c", "import torch; print(torch.__version__)")
"""


@pytest.mark.parametrize("out", ["run", pytest.param("at 10:00", marks=pytest.mark.slow)])
def test_an_unbuilt_checkout_never_shadows_torch_nor_does_it_in_a_bundle(project, checkout, out):
    project.write("pytorch/test/test_a.py", CHILDREN)
    project.write("pytorch/tools/sibling.py", "WORD = 'beside'")
    project.write("pytorch/tools/script.py", "import sibling, torch; print(sibling.WORD)")
    (project.path / "site/sitecustomize.py").write_text("__builtins__['customised'] = 'yes'")
    checkout.run("-i", "test_a.py", "--reruns", "0", "--out", out, expect=1)
    assert list(checkout.verdicts(out).values()) == ["passed"] * 4 + ["failed"]
    assert "assert not '2.13.0a0+gitabc'" in pack(project, source=out).repro(expect=1)


@pytest.mark.slow
def test_a_built_checkout_is_imported_as_it_would_be(project, checkout):
    checkout.install("pytorch", "2.14.0")
    checkout.write_cases("test_a.py", "import torch; assert torch.__version__ == '2.14.0'")
    checkout.run("-i", "test_a.py")


@pytest.mark.slow
def test_caches_are_kept_for_each_build_or_start_empty(project, checkout):
    def caches(*flags):
        seen = checkout.variables(*flags)
        return Path(seen["TORCHINDUCTOR_CACHE_DIR"]), Path(seen["TRITON_CACHE_DIR"])

    first = caches()
    (first[0] / "kernel").touch()
    assert first[0] != first[1] and caches() == first
    checkout.install("site", "2.13.0a0+gitabc", triton="3.5.0")
    assert not set(caches()) & set(first)
    assert project.report("all.log.run")["provenance"][0]["framework"] == (
        "torch 2.13.0a0+gitabc, triton 3.5.0"
    )
    project.env["TRITON_CACHE_DIR"] = str(first[0])
    assert caches()[1] == first[0]
    for fresh in caches("--fresh-caches"):
        assert project.run_folder in fresh.parents and not list(fresh.iterdir())
    assert (first[0] / "kernel").exists()


@pytest.mark.slow
def test_opinfo_is_run_in_shards_even_in_file_mode(project, checkout):
    for name in "torchinductor_opinfo", "other":
        checkout.write_cases(f"inductor/test_{name}.py", *[f"note('{name}')"] * 201)
    checkout.run("--include-inductor-all-tests", "--batch-mode", "file")
    processes = project.notes("torchinductor_opinfo")
    assert [processes.count(pid) for pid in dict.fromkeys(processes)] == [100, 100, 1]
    assert len(set(project.notes("other"))) == 1


@pytest.mark.slow
def test_each_arms_interpreter_gets_the_settings_of_its_own_torch(project, checkout):
    old = checkout.install("old", "2.8.0")
    wrapper = project.write("old-python", f'#!/bin/sh\nPYTHONPATH={old} exec {PYTHON} "$@"\n')
    wrapper.chmod(0o755)
    checkout.write_cases("test_a.py", f"assert '{LAUNCHER}' not in os.environ")
    arms = "{ { name = 'new' }, { name = 'old', python = './old-python' } }"
    policy = project.policy(f"{{ extends = 'pytorch', trials = 1, arms = {arms} }}")
    project.run_folder = project.path / "run"
    done = project.experiment(policy[1], "pytorch/test/test_a.py")
    assert f"{LAUNCHER}: (unset) -> 0" in done.stderr
    assert [arm["failures"] for arm in project.findings()["arms"]] == [0, 1]


@pytest.mark.parametrize(
    "command, said",
    [
        ("echo broken; exit 3", "facts.mine: sh exited with status 3\nbroken"),
        ("echo words", "printed no line with a JSON object"),
        ("sleep 60", "hung"),
    ],
)
def test_a_command_that_gives_no_facts_stops_the_launch(project, command, said):
    limit = 0.2 if said == "hung" else 60
    facts = f"{{ mine = {{ 'sh', '-c', '{command}' }} }}"
    table = f"{{ timeouts = {{ check = {limit} }}, facts = {facts} }}"
    project.write_cases("test_a.py", "pass")
    assert said in project.run("test_a.py", *project.policy(table), expect=2).stderr
    assert not project.run_folder.exists()


MARKED = """
    def log(word):
        with open(HOME / "order", "a") as order: order.write(word + " ")
    @pytest.mark.multiaccelerator
    class TestSeveral:
        def test_0(self): log("several")
    def test_one(): log("one"); assert os.environ["JAX_SKIP_SLOW_TESTS"] == "true"
"""


@pytest.mark.agent
def test_jax_runs_its_multiaccelerator_tests_last_on_a_resume_too(project):
    project.write("jax.py", JAX)
    project.write("pytest.ini", "[pytest]\nmarkers = multiaccelerator\n")
    for name in "a_test.py", "b_test.py":
        project.write(name, MARKED)
    project.run(".", "--collect-only")
    project.resume("--policy", "jax")
    assert (project.path / "order").read_text().split() == ["one", "one", "several", "several"]
    assert project.journal("launch")[-1]["timeouts"]["test"] == 1800


@pytest.mark.parametrize(
    "gpus, gpu_gib, cpus, gib, jobs",
    [
        (8, 192, 128, 2048, 16),
        (1, 8, 64, 256, 4),
        (1, 192, 6, 256, 6),
        (1, 192, 64, 30, 5),
        (8, 64, 4, 64, 8),
    ],
)
def test_jax_gets_as_many_jobs_as_its_ci_would(project, gpus, gpu_gib, cpus, gib, jobs):
    host = f"gpus = {gpus}, gpu_memory = {gpu_gib << 30}, cpus = {cpus}, memory = {gib << 30}"
    loaded = f"require('outlast.policy').load({{ 'jax' }}, nil, nil, {{ {host} }})"
    assert project.script(f"print({loaded}.policy.jobs)").stdout == f"{jobs}\n"
