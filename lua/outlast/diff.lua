--- What changed between two sets of results.
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

local diff = {}

--- A test that changed. It is in one list only.
---@class outlast.Change
---@field node string
---@field old? outlast.Result
---@field new? outlast.Result
---@field regression boolean

---@class outlast.Diff
---@field newly_failing outlast.Change[]
---@field newly_missed outlast.Change[]
---@field fixed outlast.Change[]
---@field failing_differently outlast.Change[]
---@field flaky outlast.Change[]
---@field added outlast.Change[]
---@field gone outlast.Change[]
---@field unchanged integer
---@field regressions integer

diff.KINDS =
  { "newly_failing", "newly_missed", "failing_differently", "flaky", "fixed", "added", "gone" }

--- Whether a result was first recorded by run_tests.py, whose `error` is any crash or RuntimeError.
---@param merged outlast.Merged
---@return fun(result: outlast.Result): boolean
local function blurs_errors(merged)
  local logs = {}
  for _, account in ipairs(merged.accounts) do
    logs[account.name] = account.kind == "run_tests" or nil
  end
  return function(result)
    return logs[result.source] == true
  end
end

--- Tools word one failure differently, and some leave out signals. So only what both sides state is
--- compared: the signatures if both have one, and otherwise the messages less their particulars.
---@param old outlast.Merged
---@param new outlast.Merged
---@return fun(before: outlast.Result, after: outlast.Result): boolean
local function failure_comparer(old, new)
  local old_blurs, new_blurs = blurs_errors(old), blurs_errors(new)
  return function(before, after)
    local blurred = old_blurs(before) or new_blurs(after)
    local either_timed_out = before.state == "timedout" or after.state == "timedout"
    if before.state ~= after.state and (either_timed_out or not blurred) then
      return false
    elseif before.signature and after.signature then
      return before.signature == after.signature
    elseif before.signals[1] and after.signals[1] then
      return tables.equal(tables.set(before.signals), tables.set(after.signals))
    elseif old_blurs(before) ~= new_blurs(after) or either_timed_out then
      return true
    elseif before.signature or after.signature or before.signals[1] or after.signals[1] then
      return before.message ~= nil and before.message == after.message
    end
    return not (before.message and after.message)
      or old.table:trait(before.node, "cause") == new.table:trait(after.node, "cause")
  end
end

---@param before? outlast.Result
---@param after outlast.Result
---@param fail_alike fun(before: outlast.Result, after: outlast.Result): boolean
---@return string? kind nil if it is unchanged
---@return boolean? is_worse
local function classify(before, after, fail_alike)
  if not before then
    return "added", vocabulary.is_bad(after)
  end
  local failed, fails = vocabulary.is_failure(before), vocabulary.is_failure(after)
  if after.state == "missed" then
    local is_worse = vocabulary.is_bad(after) and not failed
    return before.state ~= "missed" and "newly_missed" or nil, is_worse
  elseif after.flaky or before.flaky and fails then
    return not (before.flaky and after.flaky) and "flaky" or nil
  elseif failed and fails then
    return not fail_alike(before, after) and "failing_differently" or nil
  elseif fails then
    return "newly_failing", true
  end
  return vocabulary.is_bad(before) and "fixed" or nil
end

---@param old outlast.Merged
---@param new outlast.Merged
---@return outlast.Diff
function diff.of(old, new)
  ---@type table<string, any>
  local made = { unchanged = 0, regressions = 0 }
  local fail_alike = failure_comparer(old, new)
  for _, kind in ipairs(diff.KINDS) do
    made[kind] = {}
  end
  for after in new:each() do
    local before = old:get(after.node)
    local kind, is_worse = classify(before, after, fail_alike)
    if kind then
      local regression = is_worse and not after.known or false
      table.insert(
        made[kind],
        { node = after.node, old = before, new = after, regression = regression }
      )
      made.regressions = made.regressions + (regression and 1 or 0)
    else
      made.unchanged = made.unchanged + 1
    end
  end
  for before in old:each() do
    if not new:get(before.node) then
      table.insert(made.gone, { node = before.node, old = before, regression = false })
    end
  end
  return made
end

return diff
