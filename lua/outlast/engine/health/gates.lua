--- The health checks between a launch's steps: before anything, after collection, and at the end.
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
local function announce(launch)
  local found, record = launch.settings.machine, launch.record
  local notices = {}
  if found.absence and launch.policy.gpu ~= "none" then
    notices[1] = found.absence .. ": running on the CPU"
  elseif found.gpus[1] then
    notices = tables.join({ "using " .. gpus.summary(record) }, gpus.caveats(record))
  end
  notices = tables.join(notices, found.notices or {})
  local options = launch.settings.options
  local is_kept = options.out or not options.collect_only
  notices[#notices + 1] = is_kept and hosts.volume_warning(launch.folder) or nil
  for _, notice in ipairs(notices) do
    launch.progress:say(notice)
  end
end

--- Examines every GPU. Returns the diagnoses of those that failed.
---@param launch outlast.Launch
---@return outlast.CheckResult[]
function gates.open(launch)
  announce(launch)
  local failed, gpu_set = {}, launch.gpu_set
  launch.progress:begin "checking health"
  launch.helpers:start(function()
    for _, diagnosis in ipairs(gpu_set.prober:admit_all()) do
      if diagnosis.stages[1] then
        gpu_set:record(diagnosis, "start")
      end
      failed[#failed + 1] = diagnosis.healthy == false and diagnosis or nil
    end
  end)
  launch:supervise(0)
  return failed
end

--- Whether the GPU that was at a PCI address is gone, or has failed the probe itself.
---@param launch outlast.Launch
---@param failed outlast.CheckResult[]
---@param pci string
---@param same_place boolean it was used from this very host or container
---@return boolean
function gates.is_lost(launch, failed, pci, same_place)
  for _, diagnosis in ipairs(failed) do
    local state = diagnosis.gpu and launch.gpu_set:on(diagnosis.gpu)[1]
    if state and state.gpu.pci == pci then
      return not (stages.is_inconclusive(diagnosis) or diagnosis.stage:find "^checks%.")
    end
  end
  return not tables.any(inventory.listed(), function(gpu)
    -- Nothing is known of one that a cgroup bars, and another container may have other nodes.
    return gpu.denied == "EPERM" or gpu.pci == pci and not (gpu.denied and same_place)
  end)
end

--- Fails with the evidence.
---@param launch outlast.Launch
---@param failed outlast.CheckResult[]
function gates.refuse(launch, failed)
  local text, sick, sound = { "nothing was run: a health check failed" }, {}, {}
  for _, diagnosis in ipairs(failed) do
    text = tables.join(text, gpus.explanation(diagnosis))
    sick[diagnosis.gpu or ""] = true
  end
  for _, gpu in ipairs(launch.settings.machine.gpus) do
    sound[#sound + 1] = not sick[gpu.name] and gpu.name or nil
  end
  local lost = launch.results:last "lost"
  if lost and lost.message then
    local advice = lost.reason == "wedge" and " Only a reset or a reboot ends a wedge." or ""
    text[#text + 1] = ("Earlier in this run: %s.%s"):format(lost.message, advice)
  end
  if sound[1] then
    text[#text + 1] = "To use only the others: --gpus " .. table.concat(sound, ",")
  elseif not launch.settings.machine.absence then
    text[#text + 1] = "To run on the CPU instead: --no-gpu"
  end
  error(failure.new(table.concat(text, "\n"), failure.status.gpu))
end

--- Probes the GPUs that are in use, between two steps.
---@param launch outlast.Launch
---@param occasion string
---@param is_due? fun(state: outlast.GpuState): any all are, unless this is given
function gates.probe(launch, occasion, is_due)
  local gpu_set, due = launch.gpu_set, {}
  for _, state in ipairs(gpu_set.all) do
    due[#due + 1] = state.gpu and (not is_due or is_due(state)) and state or nil
  end
  if due[1] and not launch:is_stopping() then
    gpu_set:start_checks(
      due,
      tables.any(due, GpuState.has_warning) and "checks" or "probe",
      occasion
    )
    launch:supervise(0)
  end
end

--- Probes the GPUs on which tests have failed since the last check, while those can run again.
---@param launch outlast.Launch
function gates.after_failures(launch)
  gates.probe(launch, "end", function(state)
    return next(state.failed)
  end)
end

--- A GPU can go bad with no crash and no word in any log. The run must not then end as if all
--- were well.
---@param launch outlast.Launch
function gates.after_tests(launch)
  launch.gpu_set:end_tests()
  gates.probe(launch, "end", function(state)
    return state.warning or not state.passed_last_check
  end)
end

--- A bundle is made later, when the kernel log has moved on or the host has been rebooted. So a
--- launch that met with trouble saves the host's facts as it ends, unless a loss just has.
---@param launch outlast.Launch
function gates.save_evidence(launch)
  local totals, stop = launch.evaluator.totals, launch.stop
  local counts = totals.counts
  local troubles = counts.failed
    + counts.error
    + counts.timedout
    + totals.flaky
    + totals.incidents
  local is_saved = launch.gpu_set.losses > 0 and stops.is_final(stop)
  local is_hurried = launch.supervisor:interruption() or launch.settings.options.is_nested
  if (stop or troubles > 0 and launch.testing) and not is_saved and not is_hurried then
    launch.helpers:start(
      loss.save_evidence,
      launch,
      ("evidence/%d.end"):format(launch.record.number)
    )
    launch:supervise(0)
  end
end

--- Says whether the stop has left the GPUs fit for a resume.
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
