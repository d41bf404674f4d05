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
---@field newly_skipped outlast.Change[]
---@field added outlast.Change[]
---@field gone outlast.Change[]
---@field unchanged integer
---@field not_rerun integer
---@field regressions integer

diff.KINDS = {
  "newly_failing", "newly_missed", "failing_differently", "flaky", "fixed", "newly_skipped",
  "added", "gone",
}

--- Tools word one failure differently, and some leave out signals. So only what both sides state is
--- compared: the signatures if both have one, and otherwise the messages less their particulars.
---@param old outlast.Merged
---@param new outlast.Merged
---@return fun(before: outlast.Result, after: outlast.Result): boolean
local function failure_comparer(old, new)
  return function(before, after)
    -- To run_tests.py, a crash or a RuntimeError can be an `error`.
    local blurred = before.runner or after.runner
    local either_timed_out = before.state == "timedout" or after.state == "timedout"
    if before.state ~= after.state and (either_timed_out or not blurred) then
      return false
    elseif before.signature and after.signature then
      return before.signature == after.signature
    elseif before.signals[1] and after.signals[1] then
      return tables.equal(tables.set(before.signals), tables.set(after.signals))
    elseif before.runner ~= after.runner or either_timed_out then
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
    local is_worse = vocabulary.is_bad(after) and not vocabulary.is_bad(before) and not before.flaky
    local lost_host = after.reason == "host-lost" and before.reason ~= after.reason
    return (before.state ~= "missed" or is_worse or lost_host) and "newly_missed" or nil, is_worse
  elseif after.flaky or before.flaky and fails then
    return not (before.flaky and after.flaky) and "flaky" or nil
  elseif failed and fails then
    return not fail_alike(before, after) and "failing_differently" or nil
  elseif fails then
    return "newly_failing", true
  elseif before.state == "missed" then
    return "added"
  elseif after.state == "skipped" then
    return (failed or before.state == "passed") and "newly_skipped" or nil
  end
  return failed and "fixed" or nil
end

--- Where the new side was cut short, or is empty, a test's absence means that it never ran.
---@param new outlast.Merged
---@return fun(before: outlast.Result): string, boolean?
local function absence_classifier(new)
  local cut_short = not new:list()[1]
    or tables.any(new.accounts, function(account)
      return account.cut_short
    end)
  return function(before)
    if vocabulary.is_failure(before) and new:list("all", before.node)[1] then
      return "fixed" -- a file's own error, and the file now has tests
    elseif cut_short and before.state ~= "missed" then
      return "newly_missed", not vocabulary.is_bad(before) and not before.flaky
    end
    return "gone"
  end
end

---@param old outlast.Merged
---@param new outlast.Merged
---@return outlast.Diff
function diff.of(old, new)
  ---@type table<string, any>
  local made = { unchanged = 0, not_rerun = 0, regressions = 0 }
  local fail_alike = failure_comparer(old, new)
  for _, kind in ipairs(diff.KINDS) do
    made[kind] = {}
  end
  local function add(before, after, kind, is_worse)
    local change = { node = (after or before).node, old = before, new = after }
    change.regression = is_worse and not (after or before).known or false
    table.insert(made[kind], change)
    made.regressions = made.regressions + (change.regression and 1 or 0)
  end
  for after in new:each() do
    local before = old:get(after.node)
    local kind, is_worse = classify(before, after, fail_alike)
    if kind then
      add(before, after, kind, is_worse)
    else
      made.unchanged = made.unchanged + 1
    end
  end
  local classify_absence = absence_classifier(new)
  for before in old:each() do
    if not new:get(before.node) then
      local kind, is_worse = classify_absence(before)
      if new:is_rerun() and kind == "gone" then
        made.not_rerun = made.not_rerun + 1
      else
        add(before, nil, kind, is_worse)
      end
    end
  end
  return made
end

return diff
