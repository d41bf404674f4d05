--- Decides which events in a run trigger a health check, and the depth of that check.
local GpuState = require "outlast.engine.health.gpu_state"
local PendingAttempts = require "outlast.engine.health.pending"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

--- A file on a healthy GPU is collected again at most this many times in a row, even if other GPUs
--- keep being reset.
local MAX_RECOLLECTS = 3

---@class outlast.CheckTriggers
---@field private launch outlast.Launch
---@field private gpu_set outlast.GpuSet
---@field private recollects table<string, integer?> by file: repeated collections in a row
---@field private faulted table<string, outlast.GpuTrouble?> by node, of the tests that were retried
---@field private next_look number
local CheckTriggers = {}
CheckTriggers.__index = CheckTriggers

---@param launch outlast.Launch
---@return outlast.CheckTriggers
function CheckTriggers.new(launch)
  local self = { launch = launch, gpu_set = launch.gpu_set, recollects = {}, faulted = {} }
  self.next_look = system.steady() + (launch.policy.health.interval or math.huge)
  return setmetatable(self, CheckTriggers)
end

--- The check that a failed attempt or an incident needs, if any.
---@param record table
---@return outlast.Depth? depth
---@return string occasion
function CheckTriggers:check_for(record)
  local gpu_set, crashed = self.gpu_set, record.signal or record.exit_status
  local occasion = gpu_set:problem_of(record.signature) and "fault"
    or (record.state == "timedout" or record.event == "incident" and not crashed) and "timeout"
    or tables.any(gpu_set:find(record.gpu), GpuState.has_warning) and "kernel-log"
  if occasion and gpu_set:can_check() then
    return "checks", occasion
  end
  return crashed and record.gpu and "probe" or nil, crashed and "crash" or "other-gpu"
end

--- A file that finds no GPU may silently collect fewer tests, or mark its tests as skipped. If
--- there is any sign of that, the GPU is checked and the file is collected again. If a second
--- collection also finds fewer tests, it is accepted.
---@private
---@param listing table has `suspect` if tests are missing
---@param own outlast.GpuState[]
---@param is_gpu_lost boolean
---@param started_at number
---@return boolean
function CheckTriggers:collection_needs_check(listing, own, is_gpu_lost, started_at)
  local gpu_set, suite = self.gpu_set, listing.suite
  local recollects = self.recollects[suite] or 0
  local unrelated = listing.state == "error" and not gpu_set:problem_of(listing.signature)
  local lacks_tests = listing.suspect and not unrelated and recollects == 0
  local was_disturbed = gpu_set:was_disturbed_since(started_at) and recollects < MAX_RECOLLECTS
  if not (is_gpu_lost or lacks_tests or was_disturbed) then
    self.recollects[suite] = listing.suspect and recollects or nil
    return false
  end
  self.recollects[suite] = is_gpu_lost and recollects or recollects + 1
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
function CheckTriggers:attempt_needs_check(attempt, own, started_at)
  local gpu_set = self.gpu_set
  for _, state in ipairs(own) do
    state:note_attempt(attempt.state == "passed")
  end
  if attempt.state == "passed" then
    return gpu_set.has_gpus and tables.any(own, GpuState.is_warned)
  elseif not states.is_failure(attempt) then
    return gpu_set:was_disturbed_since(started_at)
  end
  if gpu_set.has_gpus and tables.any(own, GpuState.is_checking) or self:check_for(attempt) then
    return true
  end
  for _, state in ipairs(own) do
    if state:note_failure(attempt.node) then
      gpu_set:start_checks({ state }, "checks", "failures", attempt.node)
    end
  end
  return self.launch.pending:may_share_memory(attempt)
end

--- Called by the supervisor.
---@param record table an attempt, or a collection
---@param conditions outlast.Conditions
---@return boolean
function CheckTriggers:needs_check(record, conditions)
  local own, vanished = self.gpu_set:find(record.gpu), self.gpu_set:find_vanished()
  if vanished[1] then
    self.gpu_set:start_checks(vanished, "probe", "visibility")
  end
  local is_gone = tables.set(vanished)
  local is_gpu_lost = tables.any(own, function(state)
    return state.gpu and (state:is_lost() or is_gone[state])
  end)
  if record.event == "collected" then
    return self:collection_needs_check(record, own, is_gpu_lost, conditions.started_at)
  end
  self:discard_unsafe_standbys(record)
  self.launch.pending:note(record, conditions.began)
  return is_gpu_lost
    or PendingAttempts.lacked_memory(record, conditions)
    or self:attempt_needs_check(record, own, conditions.started_at)
end

--- Which kind of process a retry needs. A GPU fault may silently damage a standby, so the last
--- retry after a fault gets a new process. Standbys also use GPU memory, so a retry after running
--- out of memory gets no standbys.
---@param attempt outlast.Attempt
---@return outlast.Freshness?
function CheckTriggers:freshness(attempt)
  if attempt.signature == "out-of-memory" then
    return "no-standbys"
  end
  local may_be_last = attempt.number >= self.launch.evaluator:guaranteed_retries()
  local faulted = self.faulted[attempt.node] or self.gpu_set:problem_of(attempt.signature)
  self.faulted[attempt.node] = faulted
  return faulted and may_be_last and "new" or nil
end

--- A GPU that hangs may be reset, which affects every process on the host. A trial is never
--- retried, so it must not use a standby that was alive during another trial's fault.
---@private
---@param record table an attempt, an incident or a mishap
function CheckTriggers:discard_unsafe_standbys(record)
  local kind = self.gpu_set:problem_of(record.signature)
  if kind == "reset" or kind == "absent" or record.gpu and record.state == "timedout" then
    self.launch.supervisor:discard_standbys()
  elseif kind and record.trial and record.gpu then
    for _, state in ipairs(self.gpu_set:find(record.gpu)) do
      self.launch.supervisor:discard_standbys(state.device)
    end
  end
end

--- Handles an incident or a mishap from the supervisor.
---@param incident table
function CheckTriggers:incident(incident)
  local own = self.gpu_set:find(incident.gpu)
  local depth, occasion = self:check_for(incident)
  self:discard_unsafe_standbys(incident)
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

--- Checks at intervals that each GPU is still present.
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
