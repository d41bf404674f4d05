--- What changed between two sets of results.
local expect = require "outlast.util.expect"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local diff = {}

---@class outlast.DiffOptions: outlast.MergeOptions
---@field format? "text"|"md"|"json"
---@field allow? string[] "gone" and "skipped", apart or with a comma between

--- The kind of change that each word of `allow` accepts.
local ALLOWANCES = { gone = "gone", skipped = "newly_skipped" }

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
---@field new_incidents table[] each is a regression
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
      or old.table:key_of(before.node, "cause") == new.table:key_of(after.node, "cause")
  end
end

--- Whether it ran, and ended well.
---@param result outlast.Result
---@return boolean
local function is_good(result)
  return result.state == "passed" or result.state == "xfailed"
end

---@param result outlast.Result
---@return boolean
local function has_wedged(result)
  return result.signature == "wedge" or result.quarantined or result.reason == "host-lost"
end

---@param before outlast.Result
---@param after outlast.Result
---@param fail_alike fun(before: outlast.Result, after: outlast.Result): boolean
---@return string? kind nil if it is unchanged
---@return boolean? is_worse
local function classify(before, after, fail_alike)
  local failed, fails = states.is_failure(before), states.is_failure(after)
  local newly_wedges = has_wedged(after)
    and not (has_wedged(before) or states.is_quarantined(before))
  if after.state == "missed" then
    local turns_bad = states.is_bad(after) and not states.is_bad(before)
    local is_news = before.state ~= "missed" or turns_bad or newly_wedges
    return is_news and "newly_missed" or nil, turns_bad or failed and newly_wedges
  elseif failed and fails then
    local differs = newly_wedges or not fail_alike(before, after)
    return differs and "failing_differently" or nil, newly_wedges
  elseif fails then
    return "newly_failing", true
  elseif after.state == "skipped" and (failed or is_good(before)) then
    return "newly_skipped", not failed
  elseif after.flaky then
    return not before.flaky and "flaky" or nil
  elseif before.state == "missed" then
    return "added"
  end
  return failed and "fixed" or nil
end

--- Where the new side was cut short, or is empty, a test's absence means that it never ran.
---@param new outlast.Merged
---@return fun(before: outlast.Result): string, boolean?
local function absence_classifier(new)
  local cut_short = not new:list()[1]
    or tables.any(new.summaries, function(summary)
      return summary.cut_short
    end)
  return function(before)
    local suite = test_ids.suite_of(before.node)
    if suite == before.node and new:list("all", suite)[1] then -- the file now has tests
      return states.is_failure(before) and "fixed" or "gone"
    elseif (new:get(suite) or {}).state == "skipped" and is_good(before) then
      return "newly_skipped", true
    elseif cut_short and before.state ~= "missed" then
      return "newly_missed", not states.is_bad(before)
    end
    return "gone", is_good(before)
  end
end

--- The incidents of a side, by what they are apart from their numbers.
---@param merged outlast.Merged
---@return table<string, table>
local function incidents_of(merged)
  local found = {}
  for _, summary in ipairs(merged.summaries) do
    for _, incident in ipairs(summary.incidents or {}) do
      local how = incident.signature or incident.signal or (incident.message or ""):gsub("%d+", "#")
      found[table.concat({ incident.reason, incident.suite or "", how }, "\0")] = incident
    end
  end
  return found
end

---@param allow string[]
---@return table<string, true> kinds
local function allowed_kinds(allow)
  local kinds = {}
  for part in table.concat(allow, ","):gmatch "[^,]+" do
    local word = words.trim(part):lower()
    expect.one_of(word, tables.keys(ALLOWANCES), "word for --allow")
    kinds[ALLOWANCES[word]] = true
  end
  return kinds
end

---@param old outlast.Merged
---@param new outlast.Merged
---@param allow string[]
---@return outlast.Diff
function diff.of(old, new, allow)
  ---@type table<string, any>
  local made = { unchanged = 0, not_rerun = 0, regressions = 0, new_incidents = {} }
  local fail_alike, allowed = failure_comparer(old, new), allowed_kinds(allow)
  for _, kind in ipairs(diff.KINDS) do
    made[kind] = {}
  end
  local function add(before, after, kind, is_worse)
    local change = { node = (after or before).node, old = before, new = after }
    local is_known = after
      and after.known
      and states.is_failure(after)
      and not has_wedged(after)
    change.regression = is_worse and not is_known and not allowed[kind] or false
    table.insert(made[kind], change)
    made.regressions = made.regressions + (change.regression and 1 or 0)
  end
  for after in new:each() do
    local before = old:get(after.node)
    if not before then
      add(nil, after, "added", states.is_bad(after))
    elseif classify(before, after, fail_alike) then
      add(before, after, classify(before, after, fail_alike))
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
  local earlier = incidents_of(old)
  for key, incident in tables.sorted(incidents_of(new)) do
    if not earlier[key] then
      table.insert(made.new_incidents, incident)
      made.regressions = made.regressions + 1
    end
  end
  return made
end

return diff
