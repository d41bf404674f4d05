"""The policy that a GPU's architecture brings with it."""

import subprocess

import pytest

WEDGES = "test_layer_norm_bwd_with_dynamic_shape_dynamic_dims2"
LOSES_GPU = "test_builtin_score_mods_different_block_size_score_mod6_BLOCK_SIZE3_cuda_float16"


@pytest.mark.parametrize("name", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_each_is_chosen_by_the_gpu_and_comes_before_the_users(project, install, brief, name):
    install(name)
    checked = project.outlast("policy", "check", *brief).stdout
    assert checked == f"ok: default, then {name}, then brief.lua\n"


def write_inductor(project):
    project.write("pytest.ini", "[pytest]\npython_classes = *Test*")
    project.write(
        "test/inductor/test_flex_attention.py",
        f"""
        class TestFlexAttentionCUDA:
            def {LOSES_GPU}(self): pass
            def test_create_block_mask_recompile_persistent_reduction_oob_cuda(self):
                time.sleep(600)
        """,
    )
    project.write(
        "test/inductor/test_mix_order_reduction.py",
        f"""
        class MixOrderReductionTest:
            def {WEDGES}(self): pass
            def test_environment(self):
                names = "HSA_ENABLE_SDMA", "HSA_OVERRIDE_GFX_VERSION", "HIP_FORCE_DEV_KERNARG"
                assert [os.environ[name] for name in names] == ["0", "12.5.0", "0"]
            def test_no_kernel(self): raise RuntimeError("HIP error: invalid device function")
            def test_after(self): pass
        """,
    )


def test_gfx1250_sets_excludes_labels_and_stops(project, install, brief):
    install("gfx1250")
    write_inductor(project)
    assert "timeouts.test gfx1250 120" in " ".join(
        project.outlast("policy", "show", *brief).stdout.split()
    )
    said = project.run("test", "--per-test-timeout", "1", *brief, expect=5).stderr
    assert "under policy gfx1250" in said and "known issue: hangs until the watchdog" in said
    assert project.states() == ["excluded", "timedout", "excluded", "passed", "failed", "pending"]
    assert project.stop()["rule"] == "no_kernel"
    assert list(project.results().values())[4]["attempts"] == 1


@pytest.mark.parametrize(
    "version, excluded", [(71526304, True), (71526305, False), (80000000, False)]
)
def test_gfx1250_runs_the_flex_attention_test_from_the_hip_that_passes_it(
    project, install, version, excluded
):
    """No HIP that can be installed here is that new, so this one only says that it is."""
    install("gfx1250")
    absent = """GetErrorName GetErrorString GetDeviceCount DeviceGetPCIBusId Malloc Free Memcpy
        ModuleLoadData ModuleGetFunction ModuleLaunchKernel DeviceSynchronize""".split()
    source = project.write(
        "hip.c",
        f"int hipRuntimeGetVersion(int *version) {{ *version = {version}; return 0; }}\n"
        + "".join(f"int hip{name}() {{ return 0; }}\n" for name in absent),
    )
    subprocess.check_call(["cc", "-shared", "-fPIC", "-o", source.with_suffix(".so"), source])
    shown = project.outlast("policy", "show", "--hip-library", "./hip.so").stdout
    assert WEDGES in shown and (LOSES_GPU in shown) is excluded


def test_a_policy_is_told_of_the_gpus(project, install):
    install("gfx90a", "gfx90a")
    policy = project.policy(
        """function(host) return { env = { FACTS = ('%s %d %s %s %s'):format(
            host.architecture, host.gpus, host.hip_version,
            host.hip_older_than '5.2', host.hip_older_than '5.10') } } end"""
    )
    project.write_cases(
        "test_a.py", "assert os.environ['FACTS'] == 'gfx90a 2 5.2.21153 false true'"
    )
    project.run("test_a.py", *policy)


def test_a_sites_file_for_an_architecture_adds_to_the_built_in_one_and_is_frozen(
    project, install, brief
):
    install("gfx1250")
    site = project.write("site/gfx1250.lua", "return { env = { HSA_ENABLE_SDMA = '1' } }")
    project.env["OUTLAST_POLICY_PATH"] = str(site.parent)
    project.write_cases(
        "test_a.py",
        "assert os.environ['HSA_ENABLE_SDMA'] + os.environ['HIP_FORCE_DEV_KERNARG'] == '10'",
    )
    said = project.run("test_a.py", "--collect-only", *brief).stderr
    assert f"under policy gfx1250 and {site}" in said
    site.unlink()
    project.resume()


def test_a_resume_on_another_architecture_takes_that_ones_policy(project, install, brief):
    install("gfx1250", "gfx942")
    project.write_cases("test_a.py", "assert 'HSA_OVERRIDE_GFX_VERSION' not in os.environ")
    project.run("test_a.py", "--collect-only", *brief)
    assert "under policy gfx942" in project.resume("--gpus", "1").stderr
    names = [policy["name"] for policy in project.journal("launch")[-1]["policies"]]
    assert names == ["default", "gfx942", "brief.lua"]


def test_an_architecture_with_no_policy_is_said_to_have_none(project, install, brief):
    install("gfx1036")
    project.write_cases("test_a.py", "pass")
    assert "gfx1036 GPU (0), for which there is no policy" in project.run(".", *brief).stderr
