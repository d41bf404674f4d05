--- The steps after a GPU fails a check or wedges. GpuSet:mark_lost calls them.
local hosts = require "outlast.gpu.host"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"

local loss = {}

---@class outlast.Loss
---@field reason "wedge"|"health"
---@field message string
---@field keeper? integer the keeper of the process that survived SIGKILL
---@field is_old? boolean the GPU failed before its current tests started
---@field blameless? boolean the check could not run, so no test is blamed
---@field node? string the test that was blamed, once that is known

---@param launch outlast.Launch
---@param event table a `lost` or `recovery` record
local function record_event(launch, event)
  launch:append(event)
  launch.progress:say(phrases.gpu_event(event, launch.folder.name))
end

--- Takes one GPU out of use, and journals the loss.
---@param launch outlast.Launch
---@param state outlast.GpuState
---@param cause outlast.Loss
---@param evidence string a path in the run folder
function loss.record(launch, state, cause, evidence)
  local has_suspects = not (state:is_lost() or cause.blameless)
  local importing = has_suspects and launch.import_faults:suspects(state) or nil
  local failed = has_suspects and state.gpu and next(state.failed) and tables.keys(state.failed)
  state:forget_failures()
  if not state:is_lost() then
    state:mark_lost(cause.blameless or cause.is_old)
  end
  record_event(launch, {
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

--- Call within a task.
---@param launch outlast.Launch
---@param name string a path in the run folder
---@param keeper? integer
function loss.save_evidence(launch, name, keeper)
  local problem = hosts.save_evidence(launch.helpers, launch.folder:path_of(name), keeper)
  if problem then
    launch.progress:say(problem)
  end
end

--- Call within a task. Runs the policy's recovery command, if any, and checks the GPU. A reset
--- affects every GPU, so this first waits for the running tests and checks on all GPUs.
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
  local result = gpu_set:run_check(state, "checks")
  gpu_set:record(result, "recovery")
  if outcome.cancelled then
    launch.progress:say(("the recovery of GPU %s was interrupted"):format(state.name))
  elseif result.healthy ~= nil then
    record_event(launch, {
      event = "recovery",
      gpu = state.name,
      healthy = result.healthy,
      message = problem and gpu_set.prober:explain("its recovery command " .. problem, outcome),
      printed = outcome.output ~= "" and outcome.output or nil,
    })
  end
  state:end_recovery(result.healthy)
  gpu_set:check_all(gpu_set:others(state.name), "probe", "recovery")
end

return loss
