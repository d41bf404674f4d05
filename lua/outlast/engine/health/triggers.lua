--- What calls for a health check in the course of a run, and for which.
local GpuState = require "outlast.engine.health.gpu_state"
local PendingAttempts = require "outlast.engine.health.pending"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

--- After this many in a row a collection on a sound GPU stands, however often others are reset.
local MAX_DOUBTS = 3

---@class outlast.CheckTriggers
---@field private launch outlast.Launch
---@field private gpu_set outlast.GpuSet
---@field private doubts table<string, integer?> of each file's collection, in a row
---@field private faulted table<string, outlast.GpuTrouble?> by node, of the tests that were retried
---@field private next_look number
local CheckTriggers = {}
CheckTriggers.__index = CheckTriggers

---@param launch outlast.Launch
---@return outlast.CheckTriggers
function CheckTriggers.new(launch)
  local next_look = system.steady() + (launch.policy.health.interval or math.huge)
  local self =
    { launch = launch, gpu_set = launch.gpu_set, doubts = {}, faulted = {}, next_look = next_look }
  return setmetatable(self, CheckTriggers)
end

--- The check that a failed attempt or an incident calls for, if any.
---@param record table
---@return outlast.Depth? depth
---@return string occasion
function CheckTriggers:indication(record)
  local gpu_set, crashed = self.gpu_set, record.signal or record.exit_status
  local occasion = gpu_set:trouble_of(record.signature) and "fault"
    or (record.state == "timedout" or record.event == "incident" and not crashed) and "timeout"
    or tables.any(gpu_set:on(record.gpu), GpuState.has_warning) and "kernel-log"
  if occasion and gpu_set:can_check() then
    return "checks", occasion
  end
  return crashed and record.gpu and "probe" or nil, crashed and "crash" or "other-gpu"
end

--- A file that finds no GPU may quietly collect less, or mark its tests to be skipped. So it is
--- collected again, after a check, if there is any sign of that. Falling short is believed the
--- second time.
---@private
---@param listing table with `suspect` if it fell short
---@param own outlast.GpuState[]
---@param unsound boolean
---@param started_at number
---@return boolean
function CheckTriggers:doubts_collection(listing, own, unsound, started_at)
  local gpu_set, suite = self.gpu_set, listing.suite
  local doubts = self.doubts[suite] or 0
  local unrelated = listing.state == "error" and not gpu_set:trouble_of(listing.signature)
  local short = listing.suspect and not unrelated and doubts == 0
  if not (unsound or short or gpu_set:has_disturbed(started_at) and doubts < MAX_DOUBTS) then
    self.doubts[suite] = listing.suspect and doubts or nil
    return false
  end
  self.doubts[suite] = unsound and doubts or doubts + 1
  for _, state in ipairs(own) do
    state:note_failed_start(suite)
  end
  self.gpu_set:start_checks(own, "probe", "collection", suite)
  return true
end

---@private
---@param attempt outlast.Attempt
---@param own outlast.GpuState[]
---@param started_at number
---@return boolean
function CheckTriggers:doubts_attempt(attempt, own, started_at)
  local gpu_set = self.gpu_set
  for _, state in ipairs(own) do
    state:note_attempt(attempt.state == "passed")
  end
  if attempt.state == "passed" then
    return gpu_set.has_gpus and tables.any(own, GpuState.is_warned)
  elseif not states.is_failure(attempt) then
    return gpu_set:has_disturbed(started_at)
  end
  if gpu_set.has_gpus and tables.any(own, GpuState.is_checking) or self:indication(attempt) then
    return true
  end
  for _, state in ipairs(own) do
    if state:note_failure(attempt.node) then
      gpu_set:start_checks({ state }, "checks", "failures", attempt.node)
    end
  end
  return self.launch.pending:may_have_met_others(attempt)
end

--- The supervisor's hook.
---@param record table an attempt, or a collection
---@param conditions outlast.Conditions
---@return boolean
function CheckTriggers:needs_check(record, conditions)
  local own, vanished = self.gpu_set:on(record.gpu), self.gpu_set:find_vanished()
  if vanished[1] then
    self.gpu_set:start_checks(vanished, "probe", "visibility")
  end
  local is_gone = tables.set(vanished)
  local unsound = tables.any(own, function(state)
    return state.gpu and (state:is_lost() or is_gone[state])
  end)
  if record.event == "collected" then
    return self:doubts_collection(record, own, unsound, conditions.started_at)
  end
  self:distrust_standbys(record)
  self.launch.pending:note(record, conditions.began)
  return unsound
    or PendingAttempts.is_starved(record, conditions)
    or self:doubts_attempt(record, own, conditions.started_at)
end

--- What process a retry needs. A standby was on the GPU when it faulted, which may have harmed it
--- in ways that nothing shows, so the last word goes to one that was not. And standbys hold some
--- of the GPU's memory.
---@param attempt outlast.Attempt
---@return outlast.Freshness?
function CheckTriggers:freshness(attempt)
  if attempt.signature == "out-of-memory" then
    return "no-standbys"
  end
  local may_be_last = attempt.number >= self.launch.evaluator:assured_retries()
  local faulted = self.faulted[attempt.node] or self.gpu_set:trouble_of(attempt.signature)
  self.faulted[attempt.node] = faulted
  return faulted and may_be_last and "new" or nil
end

--- A GPU that hangs is reset, or soon may be, and that reaches every process on the host. And every
--- trial is a last word, which a fault under another arm must not have touched.
---@private
---@param record table an attempt, an incident or a mishap
function CheckTriggers:distrust_standbys(record)
  local kind = self.gpu_set:trouble_of(record.signature)
  if kind == "reset" or kind == "absent" or record.gpu and record.state == "timedout" then
    self.launch.supervisor:discard_standbys()
  elseif kind and record.trial and record.gpu then
    for _, state in ipairs(self.gpu_set:on(record.gpu)) do
      self.launch.supervisor:discard_standbys(state.device)
    end
  end
end

--- Acts on an incident or a mishap of the supervisor's.
---@param incident table
function CheckTriggers:incident(incident)
  local own = self.gpu_set:on(incident.gpu)
  local depth, occasion = self:indication(incident)
  self:distrust_standbys(incident)
  local at_start = incident.reason == "start" or incident.phase == "start"
  if incident.suite and at_start and (depth or incident.event == "incident") then
    for _, state in ipairs(own) do
      state:note_failed_start(incident.suite)
    end
  end
  if incident.reason == "wedge" then
    self.gpu_set:mark_lost(own, incident)
  elseif depth then
    self.gpu_set:start_checks(own, depth, occasion, incident.suite)
  end
end

--- Now and then, looks whether each GPU is still there.
function CheckTriggers:tick()
  if system.steady() < self.next_look then
    return
  end
  self.next_look = system.steady() + self.launch.policy.health.interval
  for _, state in ipairs(self.gpu_set.all) do
    if state.gpu and not (state:is_checking() or state.is_probing or state:is_lost()) then
      self.gpu_set:start_checks({ state }, "look", "visibility")
    end
  end
end

return CheckTriggers
