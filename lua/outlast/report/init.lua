--- A report as data: what `report --format json` prints, and every other format words.
local json = require "outlast.core.json"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

local report = {}

---@class outlast.Report
---@field state string
---@field elapsed number
---@field totals table<string, integer> `total` and the seven states
---@field pass_rate number percent
---@field failing_rate number
---@field suites table[] each with `suite` and the same counts
---@field failures outlast.Result[]
---@field flaky outlast.Result[]
---@field missed table<string, integer?> by reason
---@field quarantined outlast.Result[]
---@field not_collected outlast.Result[]
---@field incidents table[]
---@field empty_files string[]
---@field unmatched { source: string, ids: string[] }[]
---@field stop? table

--- `total` and the seven states.
---@param tally outlast.Tally
---@return table<string, integer>
function report.counts(tally)
  local counts = { total = tally.total }
  for _, state in ipairs(vocabulary.states) do
    counts[state] = tally[state]
  end
  return counts
end

---@param data outlast.Report
---@param results outlast.Results
---@param tally outlast.Tally
local function add_notable(data, results, tally)
  local missed_and_bad = 0
  for result in results:each "notable" do
    if result.state == "missed" and result.reason ~= "pending" then
      local reason = result.reason or "unknown"
      data.missed[reason] = (data.missed[reason] or 0) + 1
      missed_and_bad = missed_and_bad + 1
      data.quarantined[#data.quarantined + 1] = reason == "host-lost" and result or nil
      data.not_collected[#data.not_collected + 1] = reason == "not-collected" and result or nil
    elseif result.state ~= "missed" then
      table.insert(result.flaky and data.flaky or data.failures, result)
    end
  end
  local excluded = tally.missed - tally.pending - missed_and_bad
  data.missed.excluded = excluded > 0 and excluded or nil
  data.missed.pending = tally.pending > 0 and tally.pending or nil
end

---@param results outlast.Results
---@return outlast.Report
function report.of(results)
  local tally = results:tally()
  local good = tally.passed + tally.skipped + tally.xfailed
  local pass_rate = tally.total > 0 and 100 * good / tally.total or 0
  local data = {
    state = results:state(),
    elapsed = results.elapsed,
    totals = report.counts(tally),
    pass_rate = pass_rate,
    failing_rate = tally.total > 0 and 100 - pass_rate or 0,
    suites = {},
    failures = {},
    flaky = {},
    missed = json.object {},
    quarantined = {},
    not_collected = {},
    incidents = results:all "incident",
    empty_files = {},
    unmatched = results:latest "unmatched",
    stop = results:latest("stop")[1],
  }
  local collections = results:collections()
  for _, suite in ipairs(results:suites()) do
    local counts, collected = report.counts(results:tally(suite)), collections[suite]
    if counts.total > 0 then
      data.suites[#data.suites + 1] = tables.overlay(counts, { suite = suite })
    elseif collected and collected.tests == 0 and not collected.state then
      data.empty_files[#data.empty_files + 1] = suite
    end
  end
  add_notable(data, results, tally)
  return data
end

return report
