--- A report as data: what `report --format json` prints, and every other format words.
local json = require "outlast.core.json"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

local report = {}

---@class outlast.Report: outlast.Equipment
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
---@field no_worker outlast.Result[]
---@field incidents table[]
---@field empty_files string[]
---@field unmatched { source: string, ids: string[] }[]
---@field stop? table
---@field health table[] the last launch's last check of each GPU
---@field gpu_events table[] the `lost` and `recovery` records
---@field bystanders integer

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
    data.quarantined[#data.quarantined + 1] = vocabulary.is_quarantined(result) and result or nil
    if result.state == "missed" and result.reason ~= "pending" then
      local reason = result.reason or "unknown"
      data.missed[reason] = (data.missed[reason] or 0) + 1
      missed_and_bad = missed_and_bad + 1
      data.not_collected[#data.not_collected + 1] = reason == "not-collected" and result or nil
      data.no_worker[#data.no_worker + 1] = reason == "no-worker" and result or nil
    elseif result.flaky or vocabulary.is_failure(result) then
      table.insert(result.flaky and data.flaky or data.failures, result)
    end
  end
  local excluded = tally.missed - tally.pending - missed_and_bad
  data.missed.excluded = excluded > 0 and excluded or nil
  data.missed.pending = tally.pending > 0 and tally.pending or nil
end

--- The machine is the last launch's. A caveat from any launch bears on the verdicts, and so stays.
---@param data outlast.Report
---@param results outlast.Results
local function add_machine(data, results)
  data.gpus, data.waived, data.health = {}, json.object {}, {}
  for _, launch in ipairs(results:all "launch") do
    data.gpus, data.architecture, data.hip = launch.gpus or {}, launch.architecture, launch.hip
    data.waived = json.object(tables.overlay(data.waived, launch.waived or {}))
    data.kernel_log = data.kernel_log ~= "readable" and data.kernel_log or launch.kernel_log
    data.policies = launch.policies
  end
  local last = {}
  for _, health in ipairs(results:latest "health") do
    last[health.gpu or ""] = health
  end
  for _, health in tables.sorted(last) do
    data.health[#data.health + 1] = health
  end
  data.gpu_events, data.bystanders = results:all("lost", "recovery"), results:bystanders()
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
    no_worker = {},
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
  add_machine(data, results)
  return data
end

return report
