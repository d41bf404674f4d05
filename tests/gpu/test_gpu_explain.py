"""Explanations through the real HIP."""

import json

import pytest
from harness import extra

STEPS = "{ explain = { steps = { settings = false } } }"


def explain(project, *flags):
    project.run_once("test_a.py", "--out", "first", *flags, expect=1)
    done = project.outlast("explain", "first", "--out", "run", "--format", "json")
    return json.loads(done.stdout)


@pytest.mark.parametrize("hip", [extra(5), extra(6), 7])
def test_the_kernel_is_found_among_others_that_were_launched_after_it(project, install, hip):
    install("gfx90a", hip=hip)
    launches = (
        f"compute.launch(wait=False, name='{name}')"
        for name in ("vector_add", "wild_store", "atomics")
    )
    project.write_cases("test_a.py", "; ".join(launches) + "; compute.call('hipDeviceSynchronize')")
    found = explain(project, *project.policy(STEPS))
    (cause,) = found["causes"]
    assert (cause["kernel"], cause["failures"]) == ("wild_store", 5) and "command" in cause
    assert "gfx90a" in found["system"]["gpu"] and found["system"]["hip"].startswith(str(hip))
    faults = sum(row["failures"] for row in cause["evidence"])
    checks = [check["occasion"] for check in project.journal("health")]
    assert checks[0] == "start" and checks.count("fault") == faults


def test_causes_share_the_gpus_and_a_fault_of_one_gpu_is_not_cured_by_another(
    project, install, brief
):
    install("gfx90a", "gfx90a")
    project.write("where", "")
    body = f"grep -q $ROCR_VISIBLE_DEVICES {project.path}/where && exit 0; echo error: {{}}; exit 1"
    for name in "ab":
        project.write(name, "#!/bin/sh\n" + body.format(name * 3)).chmod(0o755)
    project.run_once("--adapter", "command", "a", "b", "--out", "first", *brief, expect=1)
    project.outlast("explain", "first", "--out", "both")
    records = map(json.loads, (project.path / "both/journal.jsonl").read_text().splitlines())
    places = {(r["node"], r["gpu"]) for r in records if r["event"] == "attempt"}
    assert len(places) == 2 and {gpu for _, gpu in places} == {"0", "1"}

    node, result = next((n, r) for n, r in project.results("first").items() if r["gpu"] == "1")
    project.write("where", "0")
    project.outlast("explain", "first", "--node", node, "--out", "run")
    (cause,) = project.findings("explain")["causes"]
    assert cause["reproduces"] == "alone" and "helps" not in cause
    assert "ROCR_VISIBLE_DEVICES=1" in cause["command"] and "0000:84:00.0" in cause["gpu"]


def test_a_test_that_loses_its_gpu_in_a_trial_is_not_run_again(project, install):
    install("gfx90a", "gfx90a")
    project.write_cases("test_a.py", "note('ran') == 3 and rig.vanish(GPU); os.abort()")
    (cause,) = explain(project)["causes"]
    assert cause["quarantined"] and cause["not_tried"]["settings"] == "quarantined"
    assert cause["reproduces"] == "alone" and len(project.notes("ran")) == 3
