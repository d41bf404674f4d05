--- Resolves a pending attempt: checks the GPUs, gathers the facts, and asks blame.lua for a
--- decision.
local blame = require "outlast.engine.health.blame"
local core = require "outlast.core.gpu"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- An attempt that hung, or saw a reset.
---@class outlast.AffectedAttempt
---@field began number
---@field ended number
---@field culprit? boolean the attempt was blamed for a reset

---@class outlast.PendingAttempts
---@field private reruns table<string, integer?> by node, or by trial
---@field private launch outlast.Launch
---@field private affected table<string, outlast.AffectedAttempt?> by worker
---@field private ended table<string, number?> when each worker's last attempt ended
local PendingAttempts = {}
PendingAttempts.__index = PendingAttempts

---@param launch outlast.Launch
---@return outlast.PendingAttempts
function PendingAttempts.new(launch)
  return setmetatable({ launch = launch, reruns = {}, affected = {}, ended = {} }, PendingAttempts)
end

---@param suspects table<string, true> tests that an earlier launch has already given a rerun
function PendingAttempts:note_suspects(suspects)
  for node in pairs(suspects) do
    self.reruns[node] = 1
  end
end

--- Whether standbys may have used the memory that the attempt needed.
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
---@return boolean
function PendingAttempts.lacked_memory(attempt, conditions)
  return attempt.signature == "out-of-memory" and conditions.standbys
end

--- Whether another program, started after the launch began, may have used the memory that the
--- attempt needed.
---@param attempt outlast.Attempt
---@return boolean
function PendingAttempts:may_share_memory(attempt)
  local is_shared = self.launch.policy.health.waive.holders
  return attempt.signature == "out-of-memory" and attempt.gpu ~= nil and not is_shared
end

--- Records an attempt as soon as it ends, since it affects other attempts that are resolved first.
---@param attempt outlast.Attempt
---@param began number
function PendingAttempts:note(attempt, began)
  local gpu_set = self.launch.gpu_set
  local saw_reset = gpu_set:problem_of(attempt.signature) == "reset"
  if saw_reset then
    gpu_set:note_reset()
  end
  self.ended[attempt.worker] = attempt.gpu and system.steady()
  if attempt.gpu and (saw_reset or attempt.state == "timedout") then
    self.affected[attempt.worker] = { began = began, ended = system.steady() }
  end
end

---@private
---@param facts outlast.BlameFacts
---@param own outlast.GpuState[]
---@param began number
function PendingAttempts:add_losses(facts, own, began)
  local is_own = tables.set(own)
  for _, state in ipairs(self.launch.gpu_set.all) do
    local lost = (state.lost_at or 0) >= began
    if is_own[state] and (lost or state:is_lost()) then
      facts.lost, facts.explained = true, facts.explained or state.is_loss_explained
    elseif lost then
      facts.cause_elsewhere, facts.lost_others = true, true
    end
  end
end

---@private
---@param facts outlast.BlameFacts
---@param own outlast.GpuState[]
---@param began number
function PendingAttempts:add_resets(facts, own, began)
  facts.evicted = self.launch.kernel_log.evicted_at >= facts.started_at
  for pci, time in pairs(self.launch.kernel_log.resets) do
    local here = tables.any(own, function(state)
      return core.same_card(pci, state.gpu.pci)
    end)
    facts.reset_here = facts.reset_here or here and time >= began
    facts.cause_elsewhere = facts.cause_elsewhere or not here and time >= began
  end
end

---@private
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
---@return outlast.BlameFacts
function PendingAttempts:gather_facts(attempt, conditions)
  local gpu_set, began = self.launch.gpu_set, conditions.began
  local reruns = self.reruns[test_ids.trial_key(attempt)] or 0
  local facts = tables.overlay(conditions, { state = attempt.state, reruns = reruns })
  facts.lacked_memory = PendingAttempts.lacked_memory(attempt, conditions)
  if not attempt.gpu then
    return facts
  end
  facts.kind, facts.disturbed =
    gpu_set:problem_of(attempt.signature), gpu_set:was_disturbed_since(facts.started_at)
  local own = gpu_set:find(attempt.gpu)
  self:add_losses(facts, own, began)
  self:add_resets(facts, own, began)
  local ended = self.ended[attempt.worker] or system.steady()
  for worker, entry in pairs(self.affected) do
    if worker ~= attempt.worker and entry.ended >= began and entry.began <= ended then
      facts.others_affected, facts.cause_elsewhere = true, facts.cause_elsewhere or entry.culprit
      facts.caused_by_other = facts.caused_by_other or entry.culprit
    end
  end
  return facts
end

---@private
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
function PendingAttempts:resolve(attempt, conditions)
  local facts = self:gather_facts(attempt, conditions)
  if self.launch.supervisor:interruption() and not (facts.lost or facts.wedged) then
    return -- the check may not have run, so the test runs again on resume
  end
  local resolution, entry = blame.decide(facts), self.affected[attempt.worker]
  local is_quarantined = resolution == "quarantine"
  local is_blamed = is_quarantined or resolution == "counts"
  if not is_blamed then
    self.reruns[test_ids.trial_key(attempt)] = facts.reruns + 1
  end
  if entry then
    entry.culprit = is_blamed and (facts.kind == "reset" or facts.reset_here)
  end
  for _, state in ipairs(self.launch.gpu_set:find(attempt.gpu)) do
    state:note_suspect(is_quarantined and attempt.node or nil, is_quarantined)
  end
  self.launch.supervisor:resolve_attempt(attempt.worker, resolution)
end

--- Called by the supervisor.
---@param attempt outlast.Attempt
---@param conditions outlast.Conditions
function PendingAttempts:on_pending_attempt(attempt, conditions)
  local launch, gpu_set = self.launch, self.launch.gpu_set
  local own = gpu_set:find(attempt.gpu)
  local depth, occasion = launch.triggers:check_for(attempt)
  local kind = attempt.gpu and gpu_set:problem_of(attempt.signature)
  for _, state in ipairs(own) do
    state:note_suspect(attempt.node)
  end
  local lacked_memory = PendingAttempts.lacked_memory(attempt, conditions)
  local checks_holders = not lacked_memory and self:may_share_memory(attempt)
  launch.helpers:start(function()
    if checks_holders then
      gpu_set:check_all(own, "holders", "out-of-memory", attempt.node)
    end
    if depth or not (lacked_memory or checks_holders) then
      gpu_set:check_all(own, depth or "probe", occasion, attempt.node)
    end
    if kind == "reset" or kind == "absent" then
      gpu_set:check_all(gpu_set:others(attempt.gpu), "probe", "other-gpu")
    end
    launch.helpers:wait(function()
      return gpu_set.open_losses == 0
    end)
    self:resolve(attempt, conditions)
  end)
end

return PendingAttempts
