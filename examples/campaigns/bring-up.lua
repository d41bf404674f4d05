-- A whole bring-up campaign. After a reboot, run the same command again.
--   outlast script examples/campaigns/bring-up.lua examples/bringup runs/campaign [POLICY...]
-- Export PYTHON if the tests' interpreter is not the python3 on PATH.
local outlast = require "outlast"

local target, out = ...
assert(out, "usage: bring-up.lua TARGET FOLDER [POLICY...]")
local python, policy = os.getenv "PYTHON", { select(3, ...) }

-- If there is no GPU, the run prints a message and uses the CPU.
local probe = outlast.probe { python = python, policy = policy }
assert(probe.healthy or not probe.gpus[1], probe.message)

-- A stop rule may end this run early. The next step runs the remaining tests.
local full =
  outlast.run { targets = target, out = out .. "/full", python = python, policy = policy }

local rest = outlast.rerun(full, {
  only = "missed",
  out = out .. "/rest",
  batch_mode = "shard",
  shard_size = 50,
  until_settled = true,
})

-- Are the aborts reproducible? This is only for comparison, and changes no verdict.
local aborts = outlast.rerun(full, { only = "SIGABRT", out = out .. "/aborts", no_stop = "aborts" })
if aborts.folder then
  print(("Of %d aborting tests, %d are bad again"):format(aborts.totals.total, aborts.bad))
end

local all = outlast.merge({ full, rest }, { out = out .. "/all" })

-- For each cause: its kernel, its owner and its least command. why/explain.md has the bug reports.
local why = outlast.explain(all, { out = out .. "/why", budget = 8 * 3600 })
outlast.report({ all, why }, { update = out .. "/REPORT.md" })

-- For engineering: those commands as steps, the evidence of both runs, and no secrets.
outlast.bundle({ all, why }, { out = out .. "/repro.tar.zst", image = os.getenv "IMAGE" })

-- The policy with which later runs can use --allow-known.
local known <close> = assert(io.open(out .. "/known.lua", "w"))
known:write((select(2, outlast.learn(all))))
return all.bad == 0
