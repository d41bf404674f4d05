-- Which of the tests that failed in a run are flaky, and which are broken by other tests?
--   outlast script examples/campaigns/flake-hunt.lua examples/bringup runs/hunt [TRIALS]
-- Export PYTHON if the tests' interpreter is not the python3 on PATH.
local outlast = require "outlast"

local target, out, trials = ...
assert(out, "usage: flake-hunt.lua TARGET FOLDER [TRIALS]")

local run = outlast.run {
  targets = target,
  out = out .. "/run",
  python = os.getenv "PYTHON",
  no_stop = "aborts",
}
local rates =
  outlast.experiment { from = run, only = "flaky,failed", trials = trials, out = out .. "/rates" }

for index, test in ipairs(rates.tests or {}) do
  local rate = test.arms[1]
  if rate.failures > 0 then
    print(("%s fails %.0f%% to %.0f%% of the time alone"):format(test.node, rate.low, rate.high))
  else
    local found = outlast.bisect(run, { node = test.node, out = out .. "/bisect-" .. index })
    local culprits = table.concat(found.culprits, " and ")
    print(test.node .. (culprits ~= "" and " is broken by " .. culprits or ": " .. found.message))
  end
end
