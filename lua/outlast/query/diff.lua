--- What changed between two sets of results.
local causes = require "outlast.core.causes"
local expect = require "outlast.util.expect"
local grids = require "outlast.core.grid"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local diff = {}

---@class outlast.DiffOptions: outlast.MergeOptions
---@field format? "text"|"md"|"json"
---@field allow? string[] "gone" and "skipped", as separate strings or joined by a comma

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

--- Whether a result's cause was found from its output, by this merge or by its own run.
---@param merged outlast.Merged
---@param result outlast.Result
---@return boolean
local function has_output(merged, result)
  local path, log = merged.table:output(result.node)
  return (path or log or result.output or merged:source_of(result).run_events) ~= nil
end

--- Some sources have no output, and some have no signals or messages. So unless the causes are
--- equal, only what both sides have is compared.
---@param old outlast.Merged
---@param new outlast.Merged
---@param before outlast.Result
---@param after outlast.Result
---@return boolean
local function is_same_failure(old, new, before, after)
  -- run_tests.py can record a crash or a RuntimeError as `error`.
  local is_state_inexact = before.runner or after.runner
  local either_timed_out = before.state == "timedout" or after.state == "timedout"
  if before.state ~= after.state and (either_timed_out or not is_state_inexact) then
    return false
  elseif before.cause_id == after.cause_id then
    return true
  elseif before.runner == after.runner and has_output(old, before) and has_output(new, after) then
    return false
  end
  local both_have_signals = before.signals[1] and after.signals[1]
  local function cause_without_output(result)
    local signals = both_have_signals and result.signals or nil
    return causes.find({ state = "failed", message = result.message, signals = signals }).cause_id
  end
  if before.runner == after.runner and before.message and after.message then
    return cause_without_output(before) == cause_without_output(after)
  elseif before.signature and after.signature then
    return before.signature == after.signature
  end
  return before.runner ~= after.runner and not both_have_signals
    or tables.equal(tables.set(before.signals), tables.set(after.signals))
end

--- Whether the test ran, and had its expected result.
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

---@param old outlast.Merged
---@param new outlast.Merged
---@param before outlast.Result
---@param after outlast.Result
---@return string? kind nil if the result is unchanged
---@return boolean? is_worse
local function classify(old, new, before, after)
  local failed, fails = states.is_failure(before), states.is_failure(after)
  local newly_wedges = has_wedged(after)
    and not (has_wedged(before) or states.is_quarantined(before))
  if after.state == "missed" then
    local turns_bad = states.is_bad(after) and not states.is_bad(before)
    local has_changed = before.state ~= "missed" or turns_bad or newly_wedges
    return has_changed and "newly_missed" or nil, turns_bad or failed and newly_wedges
  elseif failed and fails then
    local differs = newly_wedges or not is_same_failure(old, new, before, after)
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

--- If the new side is truncated or empty, a test that is absent from it has not run.
---@param new outlast.Merged
---@return fun(before: outlast.Result): string, boolean?
local function absence_classifier(new)
  local is_truncated = not new:list()[1]
    or tables.any(new.summaries, function(summary)
      return summary.cut_short
    end)
  return function(before)
    local suite = test_ids.suite_of(before.node)
    if suite == before.node and new:list("all", suite)[1] then -- the file now has tests
      return states.is_failure(before) and "fixed" or "gone"
    elseif (new:get(suite) or {}).state == "skipped" and is_good(before) then
      return "newly_skipped", true
    elseif is_truncated and before.state ~= "missed" then
      return "newly_missed", not states.is_bad(before)
    end
    return "gone", is_good(before)
  end
end

--- The incidents of one side, by their place and their cause.
---@param merged outlast.Merged
---@return table<string, table>
local function incidents_of(merged)
  local found = {}
  for _, summary in ipairs(merged.summaries) do
    for _, incident in ipairs(summary.incidents or {}) do
      local run_events = merged.found_in[summary].run_events
      local how = causes.find(incident, run_events and run_events:output(incident)).cause_id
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
  local changes = { unchanged = 0, not_rerun = 0, regressions = 0, new_incidents = {} }
  local allowed = allowed_kinds(allow)
  for _, kind in ipairs(diff.KINDS) do
    changes[kind] = {}
  end
  local function add(before, after, kind, is_worse)
    local change = { node = (after or before).node, old = before, new = after }
    local is_known = after and after.known and states.is_failure(after) and not has_wedged(after)
    change.regression = is_worse and not is_known and not allowed[kind] or false
    table.insert(changes[kind], change)
    changes.regressions = changes.regressions + (change.regression and 1 or 0)
  end
  local grid <close> = grids.new(2)
  grid:add(1, new.table)
  grid:add(2, old.table)
  local candidates, total = grid:differing(true)
  local classify_absence = absence_classifier(new)
  changes.unchanged = total - #candidates
  for _, node in ipairs(candidates) do
    local before, after = old:get(node), new:get(node)
    local kind, is_worse
    if before and after then
      kind, is_worse = classify(old, new, before, after)
    elseif before then
      kind, is_worse = classify_absence(before)
    elseif after then
      kind, is_worse = "added", states.is_bad(after)
    end
    if not kind then
      changes.unchanged = changes.unchanged + 1
    elseif kind == "gone" and new:is_rerun() then
      changes.not_rerun = changes.not_rerun + 1
    else
      add(before, after, kind, is_worse)
    end
  end
  local earlier = incidents_of(old)
  for key, incident in tables.sorted(incidents_of(new)) do
    if not earlier[key] then
      table.insert(changes.new_incidents, incident)
      changes.regressions = changes.regressions + 1
    end
  end
  return changes
end

return diff
