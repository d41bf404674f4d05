--- What many runs of a suite say: the data of `outlast history`. docs/history.md has its fields.
local changes = require "outlast.query.history.changes"
local findings = require "outlast.query.history.findings"
local mask = require "outlast.core.mask"
local outcomes = require "outlast.model.outcomes"
local places_of = require "outlast.query.history.places"
local read_nights = require "outlast.query.history.nights"
local sources = require "outlast.query.sources"
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local history = {}

--- In the order of a report.
history.STATUSES = { "broken", "fixed", "flaky", "slower", "failing" }

---@class outlast.HistoryOptions: outlast.MergeOptions
---@field format? "text"|"md"|"html"|"json"
---@field node? string

---@class outlast.HistoryRun
---@field name string
---@field time? number
---@field totals table<string, integer>
---@field pass_rate? number in percent, as in a report
---@field pace? number
---@field complete boolean
---@field architecture? string
---@field host? string
---@field commit? string
---@field first_commit? string if it began on another
---@field changes? string[] since the run before it on its architecture
---@field result? outlast.Result of `node`
---@field file? string the state of its file, if it has no result
---@field is_folder? boolean

--- Runs are named here, where an outlast.Trend numbers them.
---@class outlast.HistoryFinding
---@field status string
---@field nodes string[]
---@field since? string
---@field before? string
---@field earlier? outlast.RunCounts
---@field later? outlast.RunCounts
---@field cause_id? string the commonest
---@field cause? string
---@field causes? integer how many there are, if more than one
---@field family? string
---@field failed_in? string[]
---@field cause_since? string
---@field only_on? string
---@field only_on_kind? string
---@field changes? string[]

---@class outlast.History
---@field runs outlast.HistoryRun[]
---@field tests table[]
---@field findings outlast.HistoryFinding[]
---@field slowdowns { since: string, before: string, factor: number, changes: string[]? }[]
---@field node? string

---@class outlast.HistoryReader
---@field nights outlast.Night[]
---@field grid outlast.Grid
---@field rows outlast.Merged
---@field places outlast.HistoryPlaces
---@field first_builds table<integer, outlast.NightBuild?> by column
---@field builds table<integer, outlast.NightBuild?> the last of each
---@field differences table<string, string[]|false?> by pair of columns
local Reader = {}
Reader.__index = Reader

---@param column? integer
---@return string?
function Reader:name(column)
  return column and self.nights[column].name
end

---@param before integer
---@param since integer
---@return string[]?
function Reader:changes(before, since)
  local key = before .. " " .. since
  if self.differences[key] == nil then
    self.differences[key] = changes.between(self.first_builds[before], self.builds[since]) or false
  end
  return self.differences[key] or nil
end

--- The value of a field, if every site that has one agrees.
---@param sites outlast.NightSite[]
---@param field string
---@return string?
local function shared_by(sites, field)
  local values = tables.unique(tables.map(sites, function(site)
    return site[field]
  end))
  return #values == 1 and values[1] or nil
end

---@param column integer
---@return outlast.HistoryRun
function Reader:run(column)
  local night, sites, counts =
    self.nights[column], self.places.sites[column], self.grid:counts(column)
  local totals = outcomes.totals(counts)
  local good = totals.passed + totals.skipped + totals.xfailed
  local is_cut_short = tables.any(night.merged.summaries, function(summary)
    return summary.cut_short
  end)
  local commit = self.builds[column] and self.builds[column].build.commit
  local first_commit = self.first_builds[column] and self.first_builds[column].build.commit
  return {
    name = night.name,
    time = night.time,
    totals = totals,
    pass_rate = totals.total > 0 and 100 * good / totals.total or nil,
    complete = counts.m == 0 and not is_cut_short and sites[1] ~= nil,
    architecture = shared_by(sites, "architecture"),
    host = shared_by(sites, "host"),
    commit = commit,
    first_commit = first_commit ~= commit and first_commit or nil,
    is_folder = night.merged:sole_run() and night.sources[1].folder and true,
    result = self.grid:watched(column),
  }
end

--- Adds each run's `changes`, and finds where all the tests of an architecture became slower.
---@param runs outlast.HistoryRun[]
---@return table[]
function Reader:follow_architectures(runs)
  local latest, timed, slowdowns = {}, {}, {}
  for column, run in ipairs(runs) do
    local key = run.architecture or ""
    run.changes = latest[key] and self:changes(latest[key], column)
    latest[key], timed[key] = column, timed[key] or { paces = {} }
    if run.pace then
      table.insert(timed[key], column)
      table.insert(timed[key].paces, run.pace)
    end
  end
  for _, columns in tables.sorted(timed) do
    local position, factor = stats.slowdown(columns.paces)
    if position then
      local before, since = columns[position - 1], columns[position]
      local found = { since = self:name(since), before = self:name(before), factor = factor }
      table.insert(slowdowns, tables.overlay(found, { changes = self:changes(before, since) }))
    end
  end
  return slowdowns
end

--- The runs in which any of the tests failed, or passed only on retry.
---@param tests outlast.TestTrend[]
---@return string[]
function Reader:runs_with_failures(tests)
  local columns = {}
  for _, test in ipairs(tests) do
    for column in test.outcomes:gmatch "()[RFETL]" do
      columns[column] = true
    end
  end
  local names = {}
  for column, night in ipairs(self.nights) do
    names[#names + 1] = columns[column] and night.name
  end
  return names
end

--- What a finding's tests show together. They may keep to one place, or have become flaky, where no
--- test has enough failures to show it.
---@param tests outlast.TestTrend[]
---@param nodes string[]
---@return outlast.TrendChange
function Reader:shared_change(tests, nodes)
  local first, places = findings.commonest(tests, function(test)
    return test.only_on
  end)
  if not tests[2] or first.status == "slower" or first.status == "failing" then
    return first
  end
  local together = self.grid:trend_together(nodes)
  local only_on = places == 1 and first.only_on or together.only_on
  for _, test in ipairs(tests) do
    test.only_on = test.only_on or only_on
  end
  local change = first.status == "flaky" and together or first
  return tables.overlay(change, { only_on = only_on or false })
end

---@param tests outlast.TestTrend[]
---@param key_of outlast.KeyOf
---@return outlast.HistoryFinding
function Reader:finding(tests, key_of)
  local status, nodes = tests[1].status, {}
  for index, test in ipairs(tests) do
    nodes[index] = test.node
  end
  local found, change = { status = status, nodes = nodes }, self:shared_change(tests, nodes)
  local before, since = change.before, change.since
  if before and since then
    local build, suites = self:changes(before, since), test_ids.suites_of(nodes)
    found.since, found.before = self:name(since), self:name(before)
    found.earlier, found.later = change.earlier, change.later
    found.changes = build
      and tables.join(
        changes.of_files(self.first_builds[before], self.builds[since], suites),
        build
      )
  end
  if status == "slower" then
    return found
  end
  local example, causes = findings.commonest(tests, function(test)
    return test.cause_id
  end)
  local result = self.rows:get(example.node) --[[@as outlast.Result]]
  local place = self.places.named[change.only_on] or {}
  found.cause_id, found.causes = example.cause_id, causes > 1 and causes or nil
  found.cause = result.cause_name or result.cause or result.message
  found.cause_since = self:name(tests[1].cause_since)
  found.only_on, found.only_on_kind = place.name, place.kind
  if status == "flaky" then
    local class = key_of(tests[1], "class")
    found.family = tests[2] and class == key_of(tests[2], "class") and class or nil
    found.failed_in = self:runs_with_failures(tests)
  end
  return found
end

--- Turns a trend into an entry of `tests`.
---@param test table
function Reader:name_fields(test)
  local place = self.places.named[test.only_on] or {}
  for _, field in ipairs { "since", "before", "last_failure", "cause_since" } do
    test[field] = self:name(test[field])
  end
  test.architecture, test.streak = (self.places.named[test.architecture] or {}).name, nil
  test.only_on, test.only_on_kind = place.name, place.kind
end

---@param node? string
---@return table[] tests
---@return outlast.HistoryFinding[]
function Reader:judge(node)
  local function key_of(test, key)
    return self.rows.table:key_of(test.node, key)
  end
  local trends = self.grid:trends() --[[@as outlast.TestTrend[] ]]
  for _, test in ipairs(trends) do
    test.cause_id = test.failures > 0 and key_of(test, "cause"):match ".+" or nil
  end
  findings.settle_streaks(trends)
  local by_status = {}
  local tests = tables.without(trends, function(test)
    return node and test.node ~= node
  end)
  for _, test in ipairs(tests) do
    by_status[test.status] = by_status[test.status] or {}
    table.insert(by_status[test.status], test)
  end
  local found = {}
  for _, status in ipairs(history.STATUSES) do
    for _, group in ipairs(findings.group(by_status[status] or {}, key_of)) do
      table.insert(found, self:finding(group, key_of))
    end
  end
  for _, test in ipairs(tests) do
    self:name_fields(test)
  end
  return tests, found
end

---@param names string[]
---@param options outlast.HistoryOptions
---@return outlast.History
function history.of(names, options)
  local node = options.node and mask.hide_id(options.node)
  local nights, grid, rows = read_nights(names, tables.overlay(options, { node = node }))
  sources.warn(rows)
  if options.node then
    rows:expect(options.node, "this history")
  end
  local self = { nights = nights, grid = grid, rows = rows, builds = {}, differences = {} }
  self.places, self.first_builds = places_of(nights, grid), {}
  setmetatable(self, Reader)
  local paces, runs = grid:prepare(self.places.labels), {}
  for column, night in ipairs(nights) do
    local both = changes.builds_of(night, self.places.sites[column]) or {}
    self.first_builds[column], self.builds[column] = both.first, both.last
    runs[column] = self:run(column)
    runs[column].pace = paces[column]
  end
  local suite = node and test_ids.suite_of(node)
  for column, letter in (suite and rows:get(suite) and grid:outcomes(suite) or ""):gmatch "()(.)" do
    local run = runs[column]
    run.file = not run.result and letter ~= "-" and outcomes.by_letter[letter].state or nil
  end
  local found = { runs = runs, node = node, slowdowns = self:follow_architectures(runs) }
  found.tests, found.findings = self:judge(node)
  grid:close()
  return found
end

return history
