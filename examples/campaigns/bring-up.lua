-- A whole bring-up campaign. After a reboot, run the same command again.
--   outlast script examples/campaigns/bring-up.lua examples/bringup runs/campaign [POLICY...]
local outlast = require "outlast"

local target, out = ...
assert(out, "usage: bring-up.lua TARGET FOLDER [POLICY...]")
local python, policy = os.getenv "PYTHON", { select(3, ...) }

-- Where there is no GPU at all, the run says so and uses the CPU.
local probe = outlast.probe { python = python, policy = policy }
assert(probe.healthy or not probe.gpus[1], probe.message)

-- A stop rule may end this early. The next step takes up what it leaves.
local full =
  outlast.run { targets = target, out = out .. "/full", python = python, policy = policy }

local rest = outlast.rerun(full, {
  only = "missed",
  out = out .. "/rest",
  batch_mode = "shard",
  shard_size = 50,
  until_settled = true,
})

-- Are the aborts steady? This is for comparison, and is kept out of the verdicts.
local aborts = outlast.rerun(full, { only = "SIGABRT", out = out .. "/aborts", no_stop = "aborts" })
if aborts.folder then
  print(("Of %d aborting tests, %d are bad again"):format(aborts.totals.total, aborts.bad))
end

local all = outlast.merge({ full, rest }, { out = out .. "/all" })
outlast.report(all, { update = out .. "/REPORT.md" })
local page <close> = assert(io.open(out .. "/report.html", "w"))
assert(page:write(outlast.report(all, { format = "html" }))):flush()

-- What engineering gets. Tests' output is packed as it is, with any secret that they printed.
local tar = { "tar", "czf", "results.tar.gz", "all", "REPORT.md", "report.html", directory = out }
local packed = outlast.command(tar)
assert(packed.ok, packed.problem)
return all.bad == 0
