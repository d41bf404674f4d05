--- A report as data. `report --format json` prints it, and the other formats are made from it.
local causes = require "outlast.query.causes"
local json = require "outlast.core.json"
local reproduction = require "outlast.query.reproduction"
local rounds = require "outlast.query.rounds"
local runs = require "outlast.query.runs"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local timesheet = require "outlast.model.timesheet"

local report = {}

--- Flaky tests of one class, or parameters of one function.
---@class outlast.Family
---@field class string
---@field tests integer

---@class outlast.Restarts
---@field total integer
---@field tests integer
---@field recovered integer
---@field signals? string
---@field by_signal? outlast.Restarts[]

---@class outlast.Report: outlast.Hardware
---@field state outlast.RunState
---@field elapsed number
---@field timesheet? outlast.Timesheet
---@field rule "time"|"order"
---@field sources outlast.SourceSummary[]
---@field warnings string[]
---@field provenance outlast.Provenance[]
---@field times? { began: number, ended: number, in_tests: number, running: number? }
---@field totals table<string, integer> `total` and the seven states
---@field unfinished outlast.Round[]
---@field waiting integer missed tests that a live run has yet to reach, which are in neither rate
---@field reproduction outlast.Reproduction[]
---@field pass_rate number percent
---@field failing_rate number
---@field suites table[] each with `suite` and the same counts
---@field failures outlast.ResultList
---@field causes outlast.Cause[]
---@field explained? outlast.ExplainedCause[] if it was read with an explanation
---@field merge_command? string which the causes' commands need, if there are several sources
---@field skips outlast.SkipReason[]
---@field flaky outlast.ResultList
---@field order_dependent outlast.ResultList
---@field failed_earlier outlast.ResultList
---@field predates_change outlast.ResultList
---@field changes string[] the changes that `predates_change` refers to
---@field interference string[] how other workers interfered with tests
---@field flaky_families outlast.Family[]
---@field known table[] each with `known`, `link` and `tests`
---@field not_known? outlast.ResultList of a run with --allow-known: the other bad results
---@field now_pass? string[] of such a run: the known failures that passed
---@field restarts outlast.Restarts
---@field missed table<string, integer?> by reason
---@field quarantined outlast.ResultList
---@field not_collected outlast.Result[]
---@field no_worker outlast.Result[]
---@field excluded outlast.Result[]
---@field incidents table[]
---@field empty_files string[]
---@field no_gpu outlast.Result[]
---@field skipped_files outlast.ResultList
---@field unmatched { source: string, ids: string[] }[]
---@field stop? table
---@field health table[] the last launch's last check of each GPU
---@field gpu_events table[] the `lost` and `recovery` records
---@field bystanders integer

--- The results in a report's groups. Markdown and HTML list them; in JSON they would be repeats.
---@class outlast.Members
---@field [table] outlast.ResultList of each cause, family and known issue
---@field other_flaky outlast.Result[] flaky tests that are in no family
---@field restarted outlast.ResultList

local SOLE_RUN_FIELDS =
  { "state", "stop", "gpus", "architecture", "hip", "policies", "waived", "kernel_log", "health" }

---@param data outlast.Report
---@param merged outlast.Merged
---@param all outlast.ResultList
---@return outlast.Tally
local function add_counts(data, merged, all)
  local sum = all:tally()
  data.suites = tables.map(merged:suites(), function(suite)
    local tally = merged:tally(suite)
    return tally.total > 0 and tables.overlay(states.counts(tally), { suite = suite })
  end)
  data.totals = states.counts(sum)
  return sum
end

---@param data outlast.Report
---@param tally outlast.Tally
local function add_rates(data, tally)
  local in_live_rounds = 0
  for _, round in ipairs(data.unfinished) do
    in_live_rounds = in_live_rounds + (round.live and round.total - round.done or 0)
  end
  data.waiting = math.min(in_live_rounds, tally.pending)
  local good, counted = tally.passed + tally.skipped + tally.xfailed, tally.total - data.waiting
  data.pass_rate = counted > 0 and 100 * good / counted or 0
  data.failing_rate = counted > 0 and 100 - data.pass_rate or 0
end

---@param data outlast.Report
---@param members outlast.Members
---@param notable outlast.ResultList
local function add_groups(data, members, notable)
  local function add(list, group, entry)
    entry.tests = #group.results
    list[#list + 1], members[entry] = entry, group.results
  end
  data.flaky_families, data.known, members.other_flaky = {}, {}, {}
  for _, group in ipairs(data.flaky:groups "class") do
    if #group.results > 1 then
      add(data.flaky_families, group, { class = group.key })
    else
      table.insert(members.other_flaky, group.results[1])
    end
  end
  for _, group in ipairs(notable:only("known"):groups "known") do
    add(data.known, group, { known = group.key or "", link = group.results[1].link })
  end
end

---@param list outlast.ResultList
---@return outlast.Restarts
local function count_restarts(list)
  local tally = list:tally()
  return { total = tally.restarts, tests = tally.total, recovered = tally.recovered }
end

---@param restarted outlast.ResultList
---@return outlast.Restarts
local function restarts_of(restarted)
  local restarts = tables.overlay(count_restarts(restarted), { by_signal = {} })
  for index, group in ipairs(restarted:groups "signals") do
    restarts.by_signal[index] =
      tables.overlay(count_restarts(group.results), { signals = group.key or "none" })
  end
  return restarts
end

---@param data outlast.Report
---@param missed outlast.ResultList
local function add_missed(data, missed)
  local lists = {}
  data.missed = json.object {}
  for _, group in ipairs(missed:groups "reason") do
    local reason = group.key or "unknown"
    lists[reason], data.missed[reason] = group.results, #group.results
  end
  data.not_collected, data.no_worker = lists["not-collected"] or {}, lists["no-worker"] or {}
  data.excluded, data.no_gpu = lists.excluded or {}, lists["no-gpu"] or {}
end

--- The hardware and the stop are set only for a single run. The lists cover all the sources.
---@param data outlast.Report
---@param merged outlast.Merged
local function add_runs(data, merged)
  local sole = merged:sole_run()
  local own = sole or { state = "merged", gpus = {}, health = {}, waived = json.object {} }
  for _, field in ipairs(SOLE_RUN_FIELDS) do
    data[field] = own[field]
  end
  for _, field in ipairs { "incidents", "gpu_events", "unmatched", "empty_files" } do
    data[field] = {}
    for _, summary in ipairs(merged.summaries) do
      for _, entry in ipairs(summary[field] or {}) do
        local needs_place = not sole and type(entry) == "table"
        local place = { run = summary.name, folder = merged.found_in[summary].name }
        table.insert(data[field], needs_place and tables.overlay(entry, place) or entry)
      end
    end
  end
  data.empty_files = tables.keys(tables.set(data.empty_files))
  local sheets = {}
  data.changes, data.interference, data.elapsed, data.bystanders = {}, {}, 0, 0
  for _, summary in ipairs(merged.summaries) do
    data.changes = tables.unique(tables.join(data.changes, summary.changes or {}))
    data.interference[#data.interference + 1] = summary.interference
    data.elapsed = data.elapsed + (summary.elapsed or 0)
    data.bystanders = data.bystanders + (summary.bystanders or 0)
    sheets[#sheets + 1] = summary.timesheet
  end
  data.timesheet = timesheet.sum(sheets, data.elapsed)
end

--- A time span that omits a source would mislead, so it is set only if all sources have times.
---@param data outlast.Report
---@param tally outlast.Tally
local function add_times(data, tally)
  local times = { began = math.huge, ended = 0, in_tests = tally.seconds, running = data.elapsed }
  for _, summary in ipairs(data.sources) do
    if summary.undated then
      return
    end
    times.began = math.min(times.began, summary.began or math.huge)
    times.ended = math.max(times.ended, summary.ended or 0)
    times.running = summary.elapsed and times.running
  end
  data.times = times.began <= times.ended and times or nil
end

---@param merged outlast.Merged
---@param all outlast.ResultList
---@return outlast.Provenance[] # largest first
local function provenance_of(merged, all)
  local rows, keys, by_key = {}, {}, {}
  for _, part in ipairs(all:provenance()) do -- each test file has its own
    part.source = part.source or merged.summaries[1] and merged.summaries[1].name
    local row = tables.overlay(part, { verdicts = 0 })
    local key = json.encode(row)
    if not by_key[key] then
      rows[#rows + 1], keys[row], by_key[key] = row, key, row
    end
    by_key[key].verdicts = by_key[key].verdicts + part.verdicts
  end
  table.sort(rows, function(one, other)
    return one.verdicts > other.verdicts
      or one.verdicts == other.verdicts and keys[one] < keys[other]
  end)
  return rows
end

---@param merged outlast.Merged
---@param explained? table<string, outlast.ExplainedCause?> by `cause_id`
---@return outlast.Report
---@return outlast.Members
function report.of(merged, explained)
  local all = merged:list()
  local notable = all:only "notable"
  local members = { restarted = notable:only "restarted" }
  local data = {
    rule = merged.by_order and "order" or "time",
    sources = merged.summaries,
    warnings = merged.warnings,
    provenance = provenance_of(merged, all),
    failures = notable:only "failures",
    flaky = notable:only "flaky",
    order_dependent = notable:only "order-dependent",
    failed_earlier = notable:only "failed-earlier",
    predates_change = notable:only "predates-change",
    quarantined = notable:only "quarantined",
    skipped_files = notable:only "skipped-files",
    restarts = restarts_of(members.restarted),
  }
  local tally, all_runs = add_counts(data, merged, all), runs.of(merged)
  data.unfinished = rounds.unfinished(merged, all_runs, tally.pending)
  data.reproduction = reproduction.of(all_runs)
  add_rates(data, tally)
  causes.add(data, members, merged)
  if explained then
    causes.add_explanations(data, explained)
  end
  add_groups(data, members, notable)
  add_missed(data, notable:only "missed")
  add_runs(data, merged)
  data.now_pass = (merged:sole_run() or {}).now_pass
  data.not_known = data.now_pass and notable:matching "not-known"
  add_times(data, tally)
  return data, members
end

return report
