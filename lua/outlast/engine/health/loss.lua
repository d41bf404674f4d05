--- The steps that follow when a GPU fails a check or wedges: see GpuSet:mark_lost.
local hosts = require "outlast.gpu.host"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"

local loss = {}

---@class outlast.Loss
---@field reason "wedge"|"health"
---@field message string
---@field keeper? integer of the process that outlived SIGKILL
---@field is_old? boolean the GPU went bad before the tests that are on it now
---@field blameless? boolean the check could not be made, which no test has caused
---@field node? string the test that was blamed, once that is known

---@param launch outlast.Launch
---@param event table a `lost` or `recovery` record
local function announce(launch, event)
  launch:append(event)
  launch.progress:say(phrases.gpu_event(event, launch.folder.name))
end

--- Takes one GPU out of use, and journals that.
---@param launch outlast.Launch
---@param state outlast.GpuState
---@param cause outlast.Loss
---@param evidence string its folder, within the run's
function loss.record(launch, state, cause, evidence)
  local has_suspects = not (state:is_lost() or cause.blameless)
  local importing = has_suspects and launch.import_faults:suspects(state) or nil
  local failed = has_suspects and state.gpu and next(state.failed) and tables.keys(state.failed)
  state:forget_failures()
  if not state:is_lost() then
    state:mark_lost(cause.blameless or cause.is_old)
  end
  announce(launch, {
    event = "lost",
    reason = cause.reason,
    message = cause.message,
    gpu = state.name,
    pci = state.gpu and state.gpu.pci,
    importing = importing,
    failed = failed or nil,
    evidence = evidence,
  })
  launch.import_faults:add(importing or {})
end

--- Within a task.
---@param launch outlast.Launch
---@param name string of a folder within the run's
---@param keeper? integer
function loss.save_evidence(launch, name, keeper)
  local problem = hosts.save_evidence(launch.helpers, launch.folder:path_of(name), keeper)
  if problem then
    launch.progress:say(problem)
  end
end

--- Within a task: runs the policy's recovery command, if it has one, and checks the GPU. A reset
--- affects every GPU, so the tests and checks in progress on any of them end first.
---@param launch outlast.Launch
---@param state outlast.GpuState
function loss.recover(launch, state)
  local gpu_set, timeout = launch.gpu_set, launch.policy.timeouts.recover
  local reset = launch.settings.machine.commands[state.gpu or "cpu"].recover
  if not reset or state.recoveries >= launch.policy.health.recoveries or launch:is_stopping() then
    return
  end
  launch.progress:say(("recovering GPU %s, once no test is in progress"):format(state.name))
  state:queue_recovery()
  launch.supervisor:drain()
  launch.helpers:wait(function()
    return not tables.any(gpu_set.all, function(each)
      return each.is_probing
    end)
  end)
  state:begin_check "checks"
  local outcome, problem = gpu_set.prober:run { command = reset, timeout = timeout, alone = true }
  local diagnosis = gpu_set:examine(state, "checks")
  gpu_set:record(diagnosis, "recovery")
  if outcome.cancelled then
    launch.progress:say(("the recovery of GPU %s was interrupted"):format(state.name))
  elseif diagnosis.healthy ~= nil then
    announce(launch, {
      event = "recovery",
      gpu = state.name,
      healthy = diagnosis.healthy,
      message = problem and gpu_set.prober:explain("its recovery command " .. problem, outcome),
      printed = outcome.output ~= "" and outcome.output or nil,
    })
  end
  state:end_recovery(diagnosis.healthy)
  gpu_set:check_all(gpu_set:besides(state.name), "probe", "recovery")
end

return loss
