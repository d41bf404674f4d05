"""The steps of an explanation, on simulated faults: how often they claim what is not so."""

import json

import pytest
from scipy import stats

# Takes the real steps for `times` faults. `rate` is Lua that gives a trial's chance of failing.
SIMULATE = """
local CauseSearch = require "outlast.features.explain.search"
local json, steps = require "outlast.core.json", require "outlast.features.explain.steps"
local policy = require("outlast.policy").load({}).policy
local times, before, runnable, all = %d, {}, { ["a::t"] = true }, {}
for index = 1, %d do
  before[index], runnable["a::" .. index] = "a::" .. index, true
end
local function rate(env, after, count) return %s end
math.randomseed(1)
for index = 1, times do
  local runner, count = { runnable = runnable, default_env = { variables = {} } }, 0
  function runner:outcome(series, number)
    series.outcomes = series.outcomes or {}
    if not series.outcomes[number] then
      local after = require("outlast.util.tables").set(series.before)
      count, series.used = count + 1, number
      local chance = rate(series.arm_env, after, count)
      local state = chance == "other" and "error" or math.random() < chance and "failed" or "passed"
      series.outcomes[number] = { state = state, cause_id = state == "failed" and "c" or nil }
    end
    return series.outcomes[number]
  end
  function runner:describe_gpus() end
  function runner:pin_for() return {} end
  function runner:shell_command() return "line", "line" end
  local host = { runner = runner, policy = policy, processes = { before } }
  function host.env_for(arm) return arm.env or {} end
  function host.variables_of() return {}, {} end
  local candidate = { node = "a::t", search = "s", process = 1, earlier = #before }
  local target = { cause_id = "c", candidates = { candidate } }
  steps.take(CauseSearch.new(host, target), function(found) all[index] = found end)
  all[index].evidence = nil
end
print(json.encode(all))
"""


@pytest.fixture
def simulate(project):
    def simulate(rate, times=1, before=0):
        return json.loads(project.script(SIMULATE % (times, before, rate)).stdout)

    return simulate


def share(causes, field):
    return sum(field in cause for cause in causes) / len(causes)


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95])
def test_a_fault_that_nothing_affects_seldom_gets_a_false_claim(simulate, rate):
    causes = simulate(rate, times=300, before=8)
    found = {
        field: share(causes, field)
        for field in ("helps", "hidden_by_serialising", "backend", "culprits")
    }
    print(rate, found)
    assert found["helps"] + found["hidden_by_serialising"] <= 0.05
    assert found["backend"] <= 0.01 and found["culprits"] <= 0.02


@pytest.mark.parametrize("rate", [0.3, 0.6, 0.8])
def test_settings_that_make_a_fault_certain_do_not_make_the_others_look_like_cures(simulate, rate):
    worse = "env.PYTORCH_NO_HIP_MEMORY_CACHING or env.HSA_XNACK or env.DISABLE_LLVM_OPT"
    found = share(simulate(f"({worse}) and 1 or {rate}", times=300), "helps")
    print(rate, found)
    assert found <= 0.05


@pytest.mark.parametrize("rate", [1, 0.5, 0.2])
def test_a_true_cure_is_found(simulate, rate):
    causes = simulate(f"env.HSA_ENABLE_SDMA and 0 or {rate}", times=100)
    found = sum("no_sdma" in cause.get("helps", []) for cause in causes)
    print(rate, found, sorted(cause["cost"] for cause in causes)[50])
    assert found >= 90


def test_a_fault_that_goes_away_by_itself_is_not_cured(simulate):
    for trials in range(5, 16):
        (cause,) = simulate(f"count <= {trials} and 1 or 0")
        assert not {"helps", "hidden_by_serialising", "backend"} & set(cause), trials


STAGE = "({ eager = 1, aot_eager = 2, aot_eager_decomp_partition = 3, inductor = 4 })"
BACKEND = f"{STAGE}[env.TORCH_BISECT_BACKEND or 'inductor']"


def from_stage(number, subsystem="none"):
    passes = f"env.TORCHDYNAMO_DISABLE or env.TORCH_BISECT_SUBSYSTEM == '{subsystem}'"
    return f"({passes}) and 0 or not {BACKEND} and 'other' or {BACKEND} >= {number} and 1 or 0"


@pytest.mark.parametrize(
    "rate, backend, subsystem",
    [
        (from_stage(4, "lowerings"), "inductor", "lowerings"),
        (from_stage(4, "pre_grad_passes"), "inductor", "pre_grad_passes"),
        (from_stage(4), "inductor", None),
        (from_stage(3, "decomposition"), "aot_eager_decomp_partition", "decomposition"),
        (from_stage(2), "aot_eager", None),
        (from_stage(1), "eager", None),
        ("1", None, None),
        # It calls Inductor directly.
        ("env.TORCHDYNAMO_DISABLE and 0 or 1", None, None),
        (
            "(env.TORCHDYNAMO_DISABLE or env.TORCH_BISECT_SUBSYSTEM == 'lowerings') and 0 or 1",
            "inductor",
            "lowerings",
        ),
        # The fault is in a backend of its own.
        ("env.TORCH_BISECT_BACKEND and 0 or 1", None, None),
    ],
)
def test_the_compiler_stage(simulate, rate, backend, subsystem):
    (cause,) = simulate(rate)
    assert (cause.get("backend"), cause.get("subsystem")) == (backend, subsystem)
    assert cause["cost"] <= 25


def test_a_steady_fault_with_a_compiler_stage_and_any_one_cure_costs_at_most_25_trials(simulate):
    for name in "HSA_XNACK", "HSA_ENABLE_SDMA", "DISABLE_LLVM_OPT", "PYTORCH_NO_HIP_MEMORY_CACHING":
        (cause,) = simulate(f"env.{name} and 0 or {from_stage(4, 'lowerings')}")
        assert len(cause["helps"]) == 1 and cause["subsystem"] and cause["cost"] <= 25


def test_the_passes_that_a_cure_needs_are_those_of_fishers_test(project):
    cases = [
        (f, n, alpha) for f, n in ((5, 5), (5, 17), (2, 3), (1, 1)) for alpha in (0.07, 0.0043)
    ]
    calls = (f"needed({{ failures = {f}, trials = {n} }}, {alpha}, 300)" for f, n, alpha in cases)
    script = (
        f"local needed = require('outlast.core.stats').passes_needed; print({', '.join(calls)})"
    )
    for (failures, trials, alpha), passes in zip(
        cases, map(int, project.script(script).stdout.split())
    ):
        p = [
            stats.fisher_exact([[failures, trials - failures], [0, count]], "greater")[1]
            for count in (passes - 1, passes)
        ]
        assert p[0] > alpha >= p[1] - 1e-12
