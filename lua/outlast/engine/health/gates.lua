--- The health checks between a launch's steps: at the start, after collection, and at the end.
local GpuState = require "outlast.engine.health.gpu_state"
local failure = require "outlast.util.failure"
local gpus = require "outlast.report.gpus"
local hosts = require "outlast.gpu.host"
local inventory = require "outlast.gpu.inventory"
local loss = require "outlast.engine.health.loss"
local stages = require "outlast.model.stages"
local stopping = require "outlast.engine.stopping"
local stops = require "outlast.model.stops"
local tables = require "outlast.util.tables"

local gates = {}

---@param launch outlast.Launch
local function show_machine(launch)
  local machine, record = launch.settings.machine, launch.record
  local notices = {}
  if machine.absence and launch.policy.gpu ~= "none" then
    notices[1] = machine.absence .. ": running on the CPU"
  elseif machine.gpus[1] then
    notices = tables.join({ "using " .. gpus.summary(record) }, gpus.caveats(record))
  end
  notices = tables.join(notices, machine.notices or {})
  local options = launch.settings.options
  local is_kept = options.out or not options.collect_only
  notices[#notices + 1] = is_kept and hosts.volume_warning(launch.folder) or nil
  for _, notice in ipairs(notices) do
    launch.progress:say(notice)
  end
end

--- Checks every GPU, and returns the failed checks.
---@param launch outlast.Launch
---@return outlast.CheckResult[]
function gates.at_start(launch)
  show_machine(launch)
  local failed, gpu_set = {}, launch.gpu_set
  launch.progress:begin "checking health"
  launch.helpers:start(function()
    for _, check in ipairs(gpu_set.prober:check_at_start()) do
      if check.stages[1] then
        gpu_set:record(check, "start")
      end
      if check.healthy == false then
        table.insert(failed, check)
      end
    end
  end)
  launch:supervise(0)
  return failed
end

--- Whether the GPU that was at a PCI address is gone, or has failed the probe itself.
---@param launch outlast.Launch
---@param failed outlast.CheckResult[]
---@param pci string
---@param same_place boolean the GPU was used from this host or container
---@return boolean
function gates.is_lost(launch, failed, pci, same_place)
  for _, check in ipairs(failed) do
    local state = check.gpu and launch.gpu_set:find(check.gpu)[1]
    if state and state.gpu.pci == pci then
      return not (stages.is_inconclusive(check) or check.stage:find "^checks%.")
    end
  end
  return not tables.any(inventory.listed(), function(gpu)
    -- A GPU that a cgroup blocks may be the one we look for. Another container may have had access
    -- to other device files.
    return gpu.denied == "EPERM" or gpu.pci == pci and not (gpu.denied and same_place)
  end)
end

--- Ends the launch with an error that explains the failed checks.
---@param launch outlast.Launch
---@param failed outlast.CheckResult[]
function gates.refuse(launch, failed)
  local text, has_failed = { "nothing was run: a health check failed" }, {}
  for _, check in ipairs(failed) do
    text = tables.join(text, gpus.explanation(check))
    has_failed[check.gpu or ""] = true
  end
  local healthy = tables.map(launch.settings.machine.gpus, function(gpu)
    return not has_failed[gpu.name] and gpu.name
  end)
  local lost = launch.results:last "lost"
  if lost and lost.message then
    local advice = lost.reason == "wedge" and " Only a reset or a reboot ends a wedge." or ""
    text[#text + 1] = ("Earlier in this run: %s.%s"):format(lost.message, advice)
  end
  if healthy[1] then
    text[#text + 1] = "To use only the others: --gpus " .. table.concat(healthy, ",")
  elseif not launch.settings.machine.absence then
    text[#text + 1] = "To run on the CPU instead: --no-gpu"
  end
  error(failure.new(table.concat(text, "\n"), failure.status.gpu))
end

--- Probes the GPUs that are in use, between two steps.
---@param launch outlast.Launch
---@param occasion string
---@param is_due? fun(state: outlast.GpuState): any selects the GPUs; the default is all
function gates.probe(launch, occasion, is_due)
  local due = tables.map(launch.gpu_set.all, function(state)
    return state.gpu and (not is_due or is_due(state)) and state
  end)
  if due[1] and not launch:is_stopping() then
    local depth = tables.any(due, GpuState.has_warning) and "checks" or "probe"
    launch.gpu_set:start_checks(due, depth, occasion)
    launch:supervise(0)
  end
end

--- Probes each GPU on which a test has failed since the last check, while such tests can still run
--- again.
---@param launch outlast.Launch
function gates.after_failures(launch)
  gates.probe(launch, "end", function(state)
    return next(state.failed)
  end)
end

--- A GPU can fail with no crash and no log message. This last probe keeps such a run from ending as
--- a success.
---@param launch outlast.Launch
function gates.after_tests(launch)
  launch.gpu_set:end_tests()
  gates.probe(launch, "end", function(state)
    return state.warning or not state.passed_last_check
  end)
end

--- A bundle is created later, when the kernel log may be overwritten or the host rebooted. So a
--- launch with failures saves the host's state at its end, unless a GPU loss has just saved it.
---@param launch outlast.Launch
function gates.save_evidence(launch)
  local totals, stop = launch.evaluator.totals, launch.stop
  local counts = totals.counts
  local problems = counts.failed + counts.error + counts.timedout + totals.flaky + totals.incidents
  local is_saved = launch.gpu_set.losses > 0 and stops.is_final(stop)
  local is_skipped = launch.supervisor:interruption() or launch.settings.options.is_nested
  if (stop or problems > 0 and launch.testing) and not is_saved and not is_skipped then
    local folder = ("evidence/%d.end"):format(launch.record.number)
    launch.helpers:start(loss.save_evidence, launch, folder)
    launch:supervise(0)
  end
end

--- Records in stop.json whether the GPUs are healthy enough for a resume.
---@param launch outlast.Launch
function gates.after_stop(launch)
  local gpu_set = launch.gpu_set
  if not gpu_set:can_check() then
    return
  end
  launch.progress:begin "checking health"
  gpu_set:start_checks(gpu_set.all, "checks", "stop")
  launch:supervise(0)
  if not launch.supervisor:interruption() then
    stopping.note_health(launch, #gpu_set:usable() == #gpu_set.all)
  end
end

return gates
