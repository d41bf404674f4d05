--- Hearing a doubted attempt: checking the GPUs, gathering the facts, and having them ruled on.
local blame = require "outlast.engine.health.blame"
local core = require "outlast.core.gpu"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- An attempt that hung, or saw a reset.
---@class outlast.Victim
---@field began number
---@field ended number
---@field culprit? boolean it answered for a reset

---@class outlast.PendingAttempts
---@field private excuses table<string, integer?> by node, or by trial
---@field private launch outlast.Launch
---@field private victims table<string, outlast.Victim?> by worker
---@field private ended table<string, number?> when each worker's last attempt did
local PendingAttempts = {}
PendingAttempts.__index = PendingAttempts

---@param launch outlast.Launch
---@return outlast.PendingAttempts
function PendingAttempts.new(launch)
  return setmetatable({ launch = launch, excuses = {}, victims = {}, ended = {} }, PendingAttempts)
end

---@param suspects table<string, true> that an earlier launch has already let run again
function PendingAttempts:note_suspects(suspects)
  for node in pairs(suspects) do
    self.excuses[node] = 1
  end
end

--- Whether standbys may have held the memory that an attempt lacked.
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
---@return boolean
function PendingAttempts.is_starved(attempt, conditions)
  return attempt.signature == "out-of-memory" and conditions.standbys
end

--- Whether a process that arrived after the launch began may have held that memory.
---@param attempt outlast.Attempt
---@return boolean
function PendingAttempts:may_have_met_others(attempt)
  local is_shared = self.launch.policy.health.waive.holders
  return attempt.signature == "out-of-memory" and attempt.gpu ~= nil and not is_shared
end

--- Notes an attempt as soon as it ends, since it bears on others that are heard before it.
---@param attempt outlast.Attempt
---@param began number
function PendingAttempts:note(attempt, began)
  local gpu_set = self.launch.gpu_set
  local saw_reset = gpu_set:trouble_of(attempt.signature) == "reset"
  if saw_reset then
    gpu_set:note_reset()
  end
  self.ended[attempt.worker] = attempt.gpu and system.steady()
  if attempt.gpu and (saw_reset or attempt.state == "timedout") then
    self.victims[attempt.worker] = { began = began, ended = system.steady() }
  end
end

---@private
---@param case outlast.BlameFacts
---@param own outlast.GpuState[]
---@param began number
function PendingAttempts:add_losses(case, own, began)
  local is_own = tables.set(own)
  for _, state in ipairs(self.launch.gpu_set.all) do
    local lost = (state.lost_at or 0) >= began
    if is_own[state] and (lost or state:is_lost()) then
      case.lost, case.explained = true, case.explained or state.is_loss_explained
    elseif lost then
      case.cause_elsewhere, case.lost_others = true, true
    end
  end
end

---@private
---@param case outlast.BlameFacts
---@param own outlast.GpuState[]
---@param began number
function PendingAttempts:add_resets(case, own, began)
  case.evicted = self.launch.kernel_log.evicted_at >= case.started_at
  for pci, time in pairs(self.launch.kernel_log.resets) do
    local here = tables.any(own, function(state)
      return core.same_card(pci, state.gpu.pci)
    end)
    case.reset_here = case.reset_here or here and time >= began
    case.cause_elsewhere = case.cause_elsewhere or not here and time >= began
  end
end

---@private
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
---@return outlast.BlameFacts
function PendingAttempts:make_case(attempt, conditions)
  local gpu_set, began = self.launch.gpu_set, conditions.began
  local excuses = self.excuses[test_ids.trial_key(attempt)] or 0
  local case = tables.overlay(conditions, { state = attempt.state, excuses = excuses })
  case.starved = PendingAttempts.is_starved(attempt, conditions)
  if not attempt.gpu then
    return case
  end
  case.kind, case.disturbed =
    gpu_set:trouble_of(attempt.signature), gpu_set:has_disturbed(case.started_at)
  local own = gpu_set:on(attempt.gpu)
  self:add_losses(case, own, began)
  self:add_resets(case, own, began)
  local ended = self.ended[attempt.worker] or system.steady()
  for worker, victim in pairs(self.victims) do
    if worker ~= attempt.worker and victim.ended >= began and victim.began <= ended then
      case.fellow_victims, case.cause_elsewhere = true, case.cause_elsewhere or victim.culprit
      case.caused_by_other = case.caused_by_other or victim.culprit
    end
  end
  return case
end

---@private
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
function PendingAttempts:rule(attempt, conditions)
  local case = self:make_case(attempt, conditions)
  if self.launch.supervisor:interruption() and not (case.lost or case.wedged) then
    return -- the check may not have been made, so the test runs again on resume
  end
  local resolution, victim = blame(case), self.victims[attempt.worker]
  local stands = resolution == "counts" or resolution == "quarantine"
  local subject = test_ids.trial_key(attempt)
  self.excuses[subject] = not stands and case.excuses + 1 or self.excuses[subject]
  if victim then
    victim.culprit = stands and (case.kind == "reset" or case.reset_here)
  end
  for _, state in ipairs(self.launch.gpu_set:on(attempt.gpu)) do
    state:note_suspect(
      resolution == "quarantine" and attempt.node or nil,
      resolution == "quarantine"
    )
  end
  self.launch.supervisor:resolve_attempt(attempt.worker, resolution)
end

--- The supervisor's hook.
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
function PendingAttempts:on_pending_attempt(attempt, conditions)
  local launch, gpu_set = self.launch, self.launch.gpu_set
  local own, others = gpu_set:on(attempt.gpu), gpu_set:besides(attempt.gpu)
  local depth, occasion = launch.triggers:indication(attempt)
  local kind = attempt.gpu and gpu_set:trouble_of(attempt.signature)
  for _, state in ipairs(own) do
    state:note_suspect(attempt.node)
  end
  local is_starved = PendingAttempts.is_starved(attempt, conditions)
  local looks_around = not is_starved and self:may_have_met_others(attempt)
  local needs_check = depth or not (is_starved or looks_around)
  launch.helpers:start(function()
    gpu_set:check_all(looks_around and own or {}, "holders", "out-of-memory", attempt.node)
    gpu_set:check_all(needs_check and own or {}, depth or "probe", occasion, attempt.node)
    gpu_set:check_all((kind == "reset" or kind == "absent") and others or {}, "probe", "other-gpu")
    launch.helpers:wait(function()
      return gpu_set.open_losses == 0
    end)
    self:rule(attempt, conditions)
  end)
end

return PendingAttempts
