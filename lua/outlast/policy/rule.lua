--- The rule objects of outlast.stop and outlast.retry. A rule has no state: `start` creates a
--- watcher that keeps the state, so that a stop can clear it and a replay can rebuild it.
local rule = {}

--- Every function is optional. A stop rule fires when one of its functions returns a reason.
---@class outlast.Watcher
---@field attempt? fun(attempt: outlast.Attempt, run: outlast.RunTotals): any
---@field result? fun(result: outlast.Result, run: outlast.RunTotals): any, string[]?
---@field tick? fun(run: outlast.RunTotals): any
---@field agrees? fun(attempt: outlast.Attempt, run: outlast.RunTotals): any whether to retry
---@field longest? outlast.Streak

---@class outlast.Streak
---@field length integer
---@field first? string
---@field last? string

---@class outlast.Rule
---@field kind "stop"|"retry"
---@field description string
---@field start fun(run: outlast.RunTotals): outlast.Watcher
---@field action? "stop"|"defer"
---@field is_safe? boolean it runs none of a policy's code, and so needs no guard
---@field ignores_good? boolean of a stop rule: it needs only the first of consecutive good tests
---@field is_streak? boolean of a stop rule: it counts tests in a row
---@field is_first_failure? boolean of a stop rule: it is `stop.on_failure`
---@field is_limit? boolean of a stop rule: it is about time or disk space, and not about tests
---@field floor? integer of a stop rule: the minimum free disk space, in bytes
---@field guaranteed? number of a retry rule: how many retries it always allows after allowing one
---@field signatures? string[] the signatures that it names, which the policy must define
---@field causes? string[] the causes that it names
local Rule = {}

function Rule:__tostring()
  return self.description
end

---@param fields outlast.Rule
---@return outlast.Rule
function rule.new(fields)
  return setmetatable(fields, Rule)
end

---@param value any
---@param kind? "stop"|"retry"
---@return boolean
function rule.is(value, kind)
  return getmetatable(value) == Rule and (not kind or value.kind == kind)
end

--- Any entry of a policy's `stop` or `retry` table, as a rule.
---@param entry outlast.Rule|function
---@param kind "stop"|"retry"
---@return outlast.Rule
function rule.from(entry, kind)
  if type(entry) ~= "function" then
    return entry
  end
  return rule.new {
    kind = kind,
    description = "a function",
    start = function()
      return kind == "stop" and { result = entry } or { agrees = entry }
    end,
  }
end

return rule
