--- Applies a policy's stop, retry and restart rules to records, live or replayed. It has no
--- effects: the rules that fire are queued until the caller takes them.
local RunTotals = require "outlast.policy.run_totals"
local rule = require "outlast.policy.rule"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"

--- A limit that overrides the retry rules, so that every run ends.
local MAX_ATTEMPTS = 1000

---@class outlast.Firing: outlast.Stop
---@field action? "stop"|"defer"

---@class outlast.ActiveRule
---@field name string
---@field label string such as "stop.aborts"
---@field rule outlast.Rule
---@field watcher outlast.Watcher

---@class outlast.Evaluator
---@field totals outlast.RunTotals
---@field stops outlast.ActiveRule[]
---@field firings outlast.Firing[]
---@field broken? boolean a hook raised an error or timed out
---@field private policy outlast.Policy
---@field private allows_known? boolean
---@field private retries outlast.ActiveRule[]
local Evaluator = {}
Evaluator.__index = Evaluator

---@param entries table<string, outlast.Rule|function>
---@param kind "stop"|"retry"
---@param totals outlast.RunTotals
---@return outlast.ActiveRule[]
local function start_rules(entries, kind, totals)
  return tables.map(tables.keys(entries), function(name)
    local made = rule.from(entries[name], kind)
    return { name = name, label = kind .. "." .. name, rule = made, watcher = made.start(totals) }
  end)
end

---@param policy outlast.Policy
---@param allows_known? boolean stop rules do not see known failures
---@return outlast.Evaluator
function Evaluator.new(policy, allows_known)
  local totals = RunTotals.new()
  return setmetatable({
    policy = policy,
    allows_known = allows_known,
    totals = totals,
    firings = {},
    stops = start_rules(policy.stop, "stop", totals),
    retries = start_rules(policy.retry, "retry", totals),
  }, Evaluator)
end

--- After a stop: discards the stop rules and their state until the next launch.
function Evaluator:halt()
  self.stops = {}
end

--- Starts the stop rules again, with empty state.
function Evaluator:restart()
  self.stops = start_rules(self.policy.stop, "stop", self.totals)
end

--- Whether a replay must pass every good test to the rules.
---@return boolean
function Evaluator:needs_good_results()
  return tables.any(tables.keys(self.policy.stop), function(name)
    return not rule.from(self.policy.stop[name], "stop").ignores_good
  end)
end

--- Calls a policy's code. An error or a timeout fires a stop, and nothing is returned.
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
function Evaluator:notify_rules(moment, record)
  for _, active in ipairs(self.retries) do
    if active.watcher[moment] then
      self:call(active.label, active.watcher[moment], record)
    end
  end
  if self.allows_known and record and record.known and not record.quarantined then
    return
  end
  for _, active in ipairs(self.stops) do
    local hook, reason, nodes = active.watcher[moment], nil, nil
    if hook and active.rule.is_safe then
      reason, nodes = hook(record or self.totals, self.totals)
    elseif hook then
      reason, nodes = self:call(active.label, hook, record)
    end
    if reason then
      self.firings[#self.firings + 1] = {
        rule = active.name,
        action = active.rule.action or "stop",
        reason = type(reason) == "string" and reason or "its function asked for a stop",
        node = record and record.node,
        nodes = active.rule.action and nodes,
      }
    end
  end
end

--- Passes any journal record to the rules.
---@param record table
function Evaluator:add(record)
  self.totals:add(record)
  if record.event == "attempt" or RunTotals.completes(record) then
    self:notify_rules(record.event, record)
  end
end

---@param time number
function Evaluator:tick(time)
  self.totals:advance(time)
  self:notify_rules "tick"
end

--- Whether to retry a bad attempt, which must already be added. An attempt is not retried if a stop
--- rule fired on it, or if a new process could not repeat it.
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
  for _, active in ipairs(self.retries) do
    if not self:call(active.label, active.watcher.agrees, attempt) then
      return false
    end
  end
  return true
end

--- How many retries a test is guaranteed, if it gets a first retry and keeps failing. A rule that
--- is a function guarantees none.
---@return number
function Evaluator:guaranteed_retries()
  local guaranteed = math.huge
  for _, active in ipairs(self.retries) do
    guaranteed = math.min(guaranteed, active.rule.guaranteed or 0)
  end
  return guaranteed
end

--- Whether the worker of a bad attempt continues with its next test.
---@param attempt outlast.Attempt
---@return boolean
function Evaluator:keeps_worker(attempt)
  return self.policy.restart ~= nil and not self:call("restart", self.policy.restart, attempt)
end

--- Returns and clears the queue of rules that fired.
---@return outlast.Firing[]
function Evaluator:take_firings()
  local firings = self.firings
  self.firings = {}
  return firings
end

return Evaluator
