--- Applies a policy's stop, retry and restart rules to records, live or replayed. It has no
--- effects: what fires is kept until the caller takes it.
local RunTotals = require "outlast.policy.run_totals"
local rule = require "outlast.policy.rule"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"

--- However keen the rules are, so that no run is endless.
local MAX_ATTEMPTS = 1000

---@class outlast.Firing: outlast.Stop
---@field action? "stop"|"defer"

---@class outlast.Watch
---@field name string
---@field label string such as "stop.aborts"
---@field rule outlast.Rule
---@field watcher outlast.Watcher

---@class outlast.Evaluator
---@field totals outlast.RunTotals
---@field stops outlast.Watch[]
---@field firings outlast.Firing[]
---@field broken? boolean a hook has thrown or looped
---@field private policy outlast.Policy
---@field private retries outlast.Watch[]
local Evaluator = {}
Evaluator.__index = Evaluator

---@param entries table<string, outlast.Rule|function>
---@param kind "stop"|"retry"
---@param totals outlast.RunTotals
---@return outlast.Watch[]
local function start_watches(entries, kind, totals)
  local watches = {}
  for name, entry in tables.sorted(entries) do
    local made = rule.from(entry, kind)
    watches[#watches + 1] =
      { name = name, label = kind .. "." .. name, rule = made, watcher = made.start(totals) }
  end
  return watches
end

---@param policy outlast.Policy
---@return outlast.Evaluator
function Evaluator.new(policy)
  local totals = RunTotals.new()
  return setmetatable({
    policy = policy,
    totals = totals,
    firings = {},
    stops = start_watches(policy.stop, "stop", totals),
    retries = start_watches(policy.retry, "retry", totals),
  }, Evaluator)
end

--- After a stop: the stop rules forget all, and see nothing more until the next launch.
function Evaluator:halt()
  self.stops = {}
end

--- Starts the stop rules afresh.
function Evaluator:restart()
  self.stops = start_watches(self.policy.stop, "stop", self.totals)
end

--- Calls a policy's code. If that throws or loops, it fires a stop and returns nothing.
---@param label string
---@param hook function
---@param record? table
---@return any answer
---@return any detail
function Evaluator:call(label, hook, record)
  local problem, answer, detail =
    source.call(label, self.policy.timeouts.hook, hook, record or self.totals, self.totals)
  if not problem then
    return answer, detail
  end
  self.broken = true
  self.firings[#self.firings + 1] = {
    rule = label,
    action = "stop",
    broken = true,
    reason = ("the hook %s is broken: %s"):format(label, problem.message),
    traceback = problem.traceback,
    node = record and record.node,
  }
  return nil, nil
end

---@private
---@param moment "attempt"|"result"|"tick"
---@param record? table
function Evaluator:show(moment, record)
  for _, watch in ipairs(self.retries) do
    if watch.watcher[moment] then
      self:call(watch.label, watch.watcher[moment], record)
    end
  end
  for _, watch in ipairs(self.stops) do
    local hook, reason, nodes = watch.watcher[moment], nil, nil
    if hook and watch.rule.is_safe then
      reason, nodes = hook(record or self.totals, self.totals)
    elseif hook then
      reason, nodes = self:call(watch.label, hook, record)
    end
    if reason then
      self.firings[#self.firings + 1] = {
        rule = watch.name,
        action = watch.rule.action or "stop",
        reason = type(reason) == "string" and reason or "its function asked for a stop",
        node = record and record.node,
        nodes = watch.rule.action and nodes,
      }
    end
  end
end

--- Shows the rules any record of the journal.
---@param record table
function Evaluator:add(record)
  self.totals:add(record)
  if record.event == "attempt" or RunTotals.completes(record) then
    self:show(record.event, record)
  end
end

---@param time number
function Evaluator:tick(time)
  self.totals:advance(time)
  self:show "tick"
end

--- Whether a bad attempt, already added, gets another. One on which a rule fired does not, nor one
--- that a new process could not repeat.
---@param attempt outlast.Attempt
---@return boolean
function Evaluator:wants_retry(attempt)
  if attempt.inherited or attempt.quarantined then
    return false
  end
  -- With no rules at all, "every rule agrees" would retry for ever.
  if #self.firings > 0 or #self.retries == 0 or attempt.number >= MAX_ATTEMPTS then
    return false
  end
  for _, watch in ipairs(self.retries) do
    if not self:call(watch.label, watch.watcher.agrees, attempt) then
      return false
    end
  end
  return true
end

--- How many retries a test is sure to get, if it gets any and needs them all. A function may
--- refuse at any time.
---@return number
function Evaluator:assured_retries()
  local assured = math.huge
  for _, watch in ipairs(self.retries) do
    assured = math.min(assured, watch.rule.assured or 0)
  end
  return assured
end

--- Whether the worker of a bad attempt goes on to its next test.
---@param attempt outlast.Attempt
---@return boolean
function Evaluator:keeps_worker(attempt)
  return self.policy.restart ~= nil and not self:call("restart", self.policy.restart, attempt)
end

--- What has fired since the last call.
---@return outlast.Firing[]
function Evaluator:take_firings()
  local firings = self.firings
  self.firings = {}
  return firings
end

return Evaluator
