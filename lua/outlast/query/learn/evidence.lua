--- What the runs say of each test: whether it fails, is flaky or takes a GPU down, and how.
local bad_ways = require "outlast.query.bad_ways"
local coverage = require "outlast.query.learn.coverage"
local findings = require "outlast.query.history.findings"
local json = require "outlast.core.json"
local known = require "outlast.policy.known"
local labels = require "outlast.query.labels"
local read_nights = require "outlast.query.history.nights"
local runs = require "outlast.query.runs"
local sources = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local wedges = require "outlast.policy.wedges"

--- One of the sources, with what is kept of its results.
---@class outlast.LearnedRun: outlast.Night
---@field failures table<string, outlast.BadWay[]?> by node: see query/bad_ways.lua
---@field wedges table<string, outlast.Result?> by node
---@field incidents table[] each with its cause, and any `issue` that it matches
---@field suites table<string, true?>
---@field missed string[]
---@field coverage outlast.Coverage
---@field origins outlast.Provenance[]
---@field timeout? number
---@field build? string the same for runs of one build, if that is recorded
---@field commit? string
---@field files table<string, string?> digests

--- A test that needs an entry.
---@class outlast.Troubled
---@field node string
---@field kind "wedge"|"steady"|"flaky"
---@field result outlast.Result its last failure
---@field ways outlast.BadWay[] each with a cause that it is expected to have
---@field run outlast.LearnedRun of that failure
---@field failures integer of the runs
---@field runs integer in which it ran

---@class outlast.RunEvidence
---@field runs outlast.LearnedRun[] in order of time
---@field grid outlast.Grid
---@field private suites table<string, true?>
---@field private whole table<string, boolean?>
local Evidence = {}
Evidence.__index = Evidence

--- After this many good runs in a row, a fault that came at random counts as fixed.
Evidence.RUNS_WHEN_FIXED = 20

---@param merged outlast.Merged
---@param issues outlast.Issue[]
---@return table<string, outlast.BadWay[]?> failures
---@return table[] incidents
local function failures_of(merged, issues)
  local failures, attempts, incidents = {}, {}, {}
  local ways_of = bad_ways.finder(merged.cause_rules, known.finder(issues))
  for run_events in merged:journals() do
    attempts[run_events] = run_events:failed_attempts()
  end
  for result in merged:each "troubled" do
    local run_events = merged:source_of(result).run_events
    local own = (attempts[run_events] or {})[result.node]
    failures[result.node] = result.cause_id
      and ways_of(result, merged:output_of(result), own, run_events)
  end
  for _, summary in ipairs(merged.summaries) do
    local run_events = merged.found_in[summary].run_events
    for _, incident in ipairs(summary.incidents or {}) do
      table.insert(incidents, ways_of(incident, run_events and run_events:output(incident))[1])
    end
  end
  return failures, incidents
end

--- An exclusion keeps its test from showing the fault again, and so must be carried over.
---@param merged outlast.Merged
---@return table<string, outlast.Result?>
local function wedges_of(merged)
  local found = {}
  for _, result in ipairs(merged:list("notable"):matching "quarantined,excluded") do
    local is_wedge = result.reason ~= "excluded" or wedges.is_described(result.message)
    found[result.node] = is_wedge and result or nil
  end
  return found
end

---@param run outlast.LearnedRun
local function keep_settings(run)
  local merged, latest = run.merged, nil
  run.files = {}
  for _, each in ipairs(runs.of(merged)) do
    latest = latest and latest.time > each.launch.time and latest or each.launch
  end
  for run_events in merged:journals() do
    run.files = ((run_events:last "survey" or {}).build or {}).files or run.files
  end
  local survey = latest and latest.survey
  run.timeout = latest and (latest.timeouts or {}).test
  run.commit = survey and survey.build.commit
  run.build = survey and json.encode { survey.build, survey.diff or "", survey.untracked or "" }
end

---@param names string[]
---@param options outlast.LearnOptions
---@param issues_for fun(run: outlast.LearnedRun): outlast.Issue[] those of the present policy
---@return outlast.RunEvidence
function Evidence.read(names, options, issues_for)
  local suites = {}
  local nights, grid, rows = read_nights(names, tables.omit(options, { "policy" }), function(run)
    ---@cast run outlast.LearnedRun
    local merged = run.merged
    labels.apply(merged, options.policy or {})
    run.wedges, run.coverage = wedges_of(merged), coverage.of(merged)
    run.missed = merged:list("missed"):matching("bad"):ids()
    run.origins = merged:list():provenance()
    run.suites = tables.set(merged:suites())
    suites = tables.overlay(suites, run.suites)
    keep_settings(run)
    run.failures, run.incidents = failures_of(merged, issues_for(run))
  end)
  sources.warn(rows)
  grid:prepare(tables.map(nights, function()
    return {}
  end))
  return setmetatable({ runs = nights, grid = grid, suites = suites, whole = {} }, Evidence)
end

--- Whether the sources have all the tests of a file.
---@param suite string
---@return boolean
function Evidence:is_whole(suite)
  if self.whole[suite] == nil then
    local all = tables.map(self.runs, function(run)
      return run.coverage
    end)
    self.whole[suite] = coverage.is_whole(all, suite)
  end
  return self.whole[suite] --[[@as boolean]]
end

--- A letter for each run: see model/outcomes.lua. It is "g" where the run shows that the test is
--- gone.
---@param node string
---@return string
function Evidence:outcomes(node)
  local suite = test_ids.suite_of(node)
  local of_file = self.grid:has(suite) and self.grid:outcomes(suite) or ""
  local letters = self.grid:outcomes(node):gsub("()%-", function(column)
    local is_collected = not of_file:sub(column, column):find "[^.-]"
    return is_collected and coverage.is_whole({ self.runs[column].coverage }, suite) and "g" or "-"
  end)
  return letters
end

--- Whether a test's last result shows that it needs no entry.
---@param node string
---@param is_flaky? boolean
---@return boolean
function Evidence:is_fixed(node, is_flaky)
  local letters = self:outcomes(node):gsub("[m-]", "")
  return letters:find "g$" ~= nil
    or #letters:match "%.*$" >= (is_flaky and self.RUNS_WHEN_FIXED or 1)
end

--- Whether a target has no test, though the sources have all the tests of its file.
---@param target string
---@param members string[]
---@return boolean
function Evidence:lacks(target, members)
  local suite = test_ids.suite_of(target)
  local is_collected = not self.grid:has(suite) and self.suites[suite]
  return not members[1] and is_collected and self:is_whole(suite) or false
end

--- The runs on the build of one run, with the same test file.
---@private
---@param column integer
---@param node string
---@return table<integer, true?>
function Evidence:same_build(column, node)
  local own, suite, columns = self.runs[column], test_ids.suite_of(node), { [column] = true }
  for other, run in ipairs(own.build and self.runs or {}) do
    columns[other] = columns[other]
      or run.build == own.build and run.files[suite] == own.files[suite]
      or nil
  end
  return columns
end

--- Whether a test that has failed is expected to fail again, and how often.
---@private
---@param node string
---@param letters string
---@param status string? that `history` gives it
---@return "steady"|"flaky"?
function Evidence:kind_of(node, letters, status)
  local column, last = letters:match "()([^mw-])[mw-]*$"
  if not (column and last:find "[.RFET]") or self:is_fixed(node, true) then
    return nil
  end
  local same_build = self:same_build(column, node)
  local on_build = letters:gsub("().", function(other)
    return not same_build[other] and "-" or nil
  end)
  local is_mixed = on_build:find "R" or on_build:find "%." and on_build:find "[FET]"
  local has_recovered = letters:find "R" or letters:find "[FET].*%."
  if is_mixed or status == "flaky" and has_recovered then
    return "flaky"
  end
  return last ~= "." and "steady" or nil
end

---@private
---@param node string
---@param letters string
---@return outlast.Troubled?
function Evidence:judge_wedge(node, letters)
  local found, column = { node = node, kind = "wedge", failures = 0, ways = {} }, nil
  for each, run in ipairs(self.runs) do
    local result = run.wedges[node]
    local has_run = result and (result.state ~= "missed" or result.reason == "host-lost")
    if has_run or result and found.failures == 0 then
      found.result, found.run, column = result, run, each
    end
    found.failures = found.failures + (has_run and 1 or 0)
  end
  for later in letters:gmatch "()[.RFETxg]" do
    if column and later > column and not self:same_build(column, node)[later] then
      return nil
    end
  end
  return column and found
end

---@private
---@param node string
---@param letters string
---@param status? string
---@return outlast.Troubled?
function Evidence:judge_failures(node, letters, status)
  local kind, last = self:kind_of(node, letters, status), letters:match "()[RFET][^RFET]*$"
  local run = self.runs[last]
  if not (kind and run and run.failures[node]) then
    return nil
  end
  local ways, same_build = {}, self:same_build(last, node)
  for column = last, 1, -1 do
    local is_expected = kind == "flaky" or same_build[column]
    ways = tables.join(ways, is_expected and self.runs[column].failures[node] or {})
  end
  local failures = select(2, letters:gsub("[RFET]", ""))
  return { node = node, kind = kind, result = ways[1], ways = ways, run = run, failures = failures }
end

--- The tests that need an entry, in the order of their IDs.
---@return outlast.Troubled[]
function Evidence:findings()
  local trends = self.grid:trends() --[[@as outlast.TestTrend[] ]]
  local nodes = {}
  for _, trend in ipairs(trends) do
    local ways = trend.last_failure and self.runs[trend.last_failure].failures[trend.node]
    trend.cause_id = ways and ways[1].cause_id
  end
  findings.settle_streaks(trends)
  for _, run in ipairs(self.runs) do
    for node in pairs(tables.overlay(run.failures, run.wedges)) do
      nodes[node] = {}
    end
  end
  for _, trend in ipairs(trends) do
    nodes[trend.node] = nodes[trend.node] and trend
  end
  return tables.map(tables.keys(nodes), function(node)
    local letters = self:outcomes(node)
    local found = self:judge_wedge(node, letters)
      or self:judge_failures(node, letters, nodes[node].status)
    return found and tables.overlay(found, { runs = select(2, letters:gsub("[.RFETL]", "")) })
  end)
end

--- How many tests were missed, and have no verdict in any run.
---@return integer
function Evidence:count_missed()
  local missed = {}
  for _, run in ipairs(self.runs) do
    for _, node in ipairs(run.missed) do
      missed[node] = self:outcomes(node):find "^[m-]*$"
    end
  end
  return #tables.keys(missed)
end

return Evidence
