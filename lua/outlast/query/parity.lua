--- The tests whose states differ between columns, such as ROCm and CUDA: the data of `outlast
--- compare`. docs/compare.md has its fields, and says when a column counts as incomplete.
local Merged = require "outlast.query.merged"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local grids = require "outlast.core.grid"
local json = require "outlast.core.json"
local locate = require "outlast.query.locate"
local outcomes = require "outlast.model.outcomes"
local phrases = require "outlast.text.phrases"
local runs = require "outlast.query.runs"
local sources = require "outlast.query.sources"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local parity = {}

local MOST_COLUMNS = 32

--- JUnit XML does not say that a shard's files are missing. A column that lacks this many tests is
--- taken to be incomplete, if they are whole files or this share of all the tests.
local MANY_TESTS, LARGE_SHARE = 20, 0.05

---@alias outlast.GivenColumn { name: string, sources: outlast.Places }

---@class outlast.ParityOptions: outlast.MergeOptions
---@field format? "text"|"md"|"html"|"json"|"csv"
---@field complete? string[] names

--- The tests that pass in another column, and do not in this column for one reason.
---@class outlast.Gap
---@field column string
---@field kind "fails"|"skipped"|"xfailed"|"excluded"|"absent"
---@field reason string of its first test
---@field varies? boolean the others' reasons differ from it in numbers or paths
---@field cause_id? string
---@field nodes string[]

---@class outlast.ColumnSummary
---@field totals table<string, integer>
---@field gaps integer
---@field not_compared integer tests that pass elsewhere, and whose result here is not known
---@field incomplete? string[] why
---@field missing_files? { path: string, tests: integer }[]

---@class outlast.Parity
---@field columns string[]
---@field summaries table<string, outlast.ColumnSummary>
---@field tests { node: string, states: table<string, string>, gaps: table<string, string>? }[]
---@field gaps outlast.Gap[] by column, the largest first

---@class outlast.ParityColumn
---@field name string
---@field paths string[]
---@field merged outlast.Merged
---@field summary outlast.ColumnSummary
---@field is_unknown fun(suite: string): boolean whether a test that it lacks may have been lost
---@field own table<string, outlast.Result|false?> by suite: the file's own result
---@field gaps table<string, outlast.Gap?>

---@param given any
---@return outlast.ParityColumn[]
local function join_by_name(given)
  local columns, by_name = {}, {}
  for _, each in ipairs(type(given) == "table" and given or {}) do
    if type(each) ~= "table" or type(each.name) ~= "string" or not each.sources then
      failure.raise 'a column is a table such as { name = "rocm", sources = "runs/first" }'
    elseif not by_name[each.name] then
      by_name[each.name] = { name = each.name, paths = {}, own = {}, gaps = {} }
      table.insert(columns, by_name[each.name])
    end
    local paths = by_name[each.name].paths
    local more = next(tables.listed(each.sources)) and sources.names(each.sources) or {}
    table.move(more, 1, #more, #paths + 1, paths)
  end
  if #columns < 2 or #columns > MOST_COLUMNS then
    failure.raise("compare takes from 2 to %d names, such as cuda=DIR rocm=DIR", MOST_COLUMNS)
  end
  return columns
end

--- JUnit goes last, so that another column can say which files its dotted names mean.
---@param columns outlast.ParityColumn[]
---@param options outlast.ParityOptions
local function read_all(columns, options)
  local other
  local function has_xml(column)
    if not column.paths[1] then
      failure.raise("the column %s has no source", column.name)
    end
    return locate.has_xml(locate.sources(column.paths)) and 1 or 0
  end
  for _, column in ipairs(tables.ranked(columns, has_xml)) do
    column.merged = Merged.read(column.paths, tables.overlay(options, { other = other }))
    other = other or column.merged.table
  end
  if (options.policy or {})[1] then
    local ids = tables.map(columns, function(column)
      return column.merged:list():ids()
    end)
    sources.check_known(columns[#columns].merged, options.policy, tables.join(table.unpack(ids)))
  end
  for _, column in ipairs(columns) do
    sources.warn(column.merged)
  end
end

--- What a column's own sources say is missing.
---@param merged outlast.Merged
---@return string[]
local function known_losses(merged)
  local why, all, shards, has_whole = {}, runs.of(merged), {}, false
  local names = tables.map(merged.summaries, function(summary)
    return summary.cut_short and summary.name
  end)
  why[1] = names[1] and words.some(names, 3) .. " ended before all its tests had run"
  for _, each in ipairs(all) do
    local shard = each.run.shard or { index = 1, count = 1 }
    if not each.run.rerun_of then
      shards[shard.count] = tables.overlay(shards[shard.count] or {}, { [shard.index] = true })
      has_whole = has_whole or #tables.keys(shards[shard.count]) == shard.count
    end
  end
  if #all == #merged.summaries and all[1] and not has_whole then
    table.insert(why, next(shards) and "it has only some of its shards" or "it is only a rerun")
  end
  return why
end

--- The result of a file, or of a folder above it whose conftest could not be imported. JUnit's
--- names make a folder look like a Python file.
---@param column outlast.ParityColumn
---@param suite string
---@return outlast.Result?
local function own_result(column, suite)
  if column.own[suite] == nil then
    local found, folder = column.merged:get(suite), suite:match "^(.+)/"
    while folder and not found do
      found = column.merged:get(folder) or column.merged:get(folder .. ".py")
      folder = folder:match "^(.+)/"
    end
    column.own[suite] = found or false
  end
  return column.own[suite] or nil
end

--- Counts the tests that a column lacks, apart from those that a result of their file explains.
---@param column outlast.ParityColumn
---@param lacking string[]
---@return integer count
---@return table<string, integer> in_missing_files by file
---@return integer their total
local function count_lacking(column, lacking)
  local count, by_suite, missing, total = 0, {}, {}, 0
  for _, node in ipairs(lacking) do
    local suite = test_ids.suite_of(node)
    if suite ~= node and not own_result(column, suite) then
      count, by_suite[suite] = count + 1, (by_suite[suite] or 0) + 1
    end
  end
  for suite, tests in pairs(by_suite) do
    if not column.merged:list("all", suite)[1] then
      missing[suite], total = tests, total + tests
    end
  end
  return count, missing, total
end

--- Sets a column's `summary` and `is_unknown`.
---@param column outlast.ParityColumn
---@param counts table<string, integer> by outcome
---@param lacking string[] the tests that only other columns have
---@param is_trusted? boolean
local function judge_completeness(column, counts, lacking, is_trusted)
  local totals, why = outcomes.totals(counts), known_losses(column.merged)
  local count, missing, in_files = count_lacking(column, lacking)
  local lacks_many = count >= MANY_TESTS and count >= LARGE_SHARE * (totals.total + count)
  -- pytest stops at an error in collection.
  local has_run_none = totals.passed + totals.failed == 0 and totals.error > 0 or totals.total == 0
  if lacks_many or has_run_none and count > 0 then
    table.insert(why, ("it lacks %s that another column has"):format(words.count(count, "test")))
  end
  why = is_trusted and {} or why
  local has_lost_any, has_lost_files = why[1] ~= nil, in_files >= MANY_TESTS and not is_trusted
  local files = tables.map(has_lost_files and tables.keys(missing) or {}, function(path)
    return { path = path, tests = missing[path] }
  end)
  why[#why + 1] = files[1] and "it has no result of " .. words.count(#files, "file")
  why[#why + 1] = counts.m > 0 and words.count(counts.m, "test has", "tests have") .. " no verdict"
    or nil
  column.summary = { totals = totals, gaps = 0, not_compared = 0 }
  column.summary.incomplete, column.summary.missing_files = why[1] and why, files[1] and files
  function column.is_unknown(suite)
    return has_lost_any or has_lost_files and missing[suite] ~= nil
  end
end

--- Whether nothing is known of what the test would do in this column.
---@param column outlast.ParityColumn
---@param node string
---@param letter string
---@return boolean
local function is_unknown(column, node, letter)
  if letter ~= "-" then
    return letter == "m"
  end
  local suite = test_ids.suite_of(node)
  local own = own_result(column, suite)
  if own then
    return own.state == "missed" and own.reason ~= "excluded"
  end
  return column.is_unknown(suite)
end

--- The gap for a test that does not pass here, which its file's result may explain.
---@param column outlast.ParityColumn
---@param node string
---@return string key
---@return outlast.Gap|{} fields
local function explain_gap(column, node)
  local suite = test_ids.suite_of(node)
  local result = column.merged:get(node) or own_result(column, suite)
  if not result then
    return suite, { kind = "absent", reason = suite }
  elseif states.is_failure(result) or result.reason == "host-lost" then
    local reason = result.cause_name or result.cause or phrases.cause(result)
    return result.cause_id or reason,
      { kind = "fails", reason = reason, cause_id = result.cause_id }
  end
  local kind = result.state == "missed" and "excluded" or result.state
  local key = column.merged.table:key_of(result.node, "skip")
  return key, { kind = kind, reason = phrases.skip_reason(result) }
end

---@param column outlast.ParityColumn
---@param node string
---@return string # the test's own reason, which may differ a little from its group's
local function add_gap(column, node)
  local key, gap = explain_gap(column, node)
  key = gap.kind .. " " .. key
  if not column.gaps[key] then
    column.gaps[key] = tables.overlay(gap, { column = column.name, nodes = {} })
  end
  table.insert(column.gaps[key].nodes, node)
  column.gaps[key].varies = column.gaps[key].varies or gap.reason ~= column.gaps[key].reason or nil
  column.summary.gaps = column.summary.gaps + 1
  return gap.kind == "absent" and "absent" or gap.kind .. ": " .. gap.reason
end

--- Adds a test to its gaps. Returns its entry in `tests`, unless its known states are all the same.
---@param columns outlast.ParityColumn[]
---@param node string
---@param letters string
---@return table?
local function compare_test(columns, node, letters)
  local by_name, known, differs, passes = json.object {}, nil, false, letters:find "[.R]"
  local gaps
  for position, column in ipairs(columns) do
    local kind = outcomes.by_letter[letters:sub(position, position)]
    by_name[column.name] = kind.state
    if is_unknown(column, node, kind.letter) then
      column.summary.not_compared = column.summary.not_compared + (passes and 1 or 0)
    else
      differs, known = differs or kind.state ~= (known or kind.state), kind.state
      if passes and not kind.has_passed then
        gaps = gaps or {}
        gaps[column.name] = add_gap(column, node)
      end
    end
  end
  return differs and { node = node, states = by_name, gaps = gaps } or nil
end

---@param given outlast.GivenColumn[]
---@param options outlast.ParityOptions
---@return outlast.Parity
function parity.of(given, options)
  local columns = join_by_name(given)
  local found = { columns = {}, summaries = json.object {}, tests = {}, gaps = {} }
  for position, column in ipairs(columns) do
    found.columns[position] = column.name
  end
  for _, name in ipairs(options.complete or {}) do
    expect.one_of(name, found.columns, "column")
  end
  read_all(columns, options)
  local grid <close> = grids.new(#columns)
  for position, column in ipairs(columns) do
    grid:add(position, column.merged.table)
  end
  local nodes, letters = grid:differing(), {}
  for _, node in ipairs(nodes) do
    letters[node] = grid:outcomes(node)
  end
  local trusted = tables.set(options.complete or {})
  for position, column in ipairs(columns) do
    local lacking = tables.map(nodes, function(node)
      return letters[node]:sub(position, position) == "-" and node
    end)
    judge_completeness(column, grid:counts(position), lacking, trusted[column.name])
    found.summaries[column.name] = column.summary
  end
  for _, node in ipairs(nodes) do
    found.tests[#found.tests + 1] = compare_test(columns, node, letters[node])
  end
  for _, column in ipairs(columns) do
    local gaps = tables.map(tables.keys(column.gaps), function(key)
      return column.gaps[key]
    end)
    local largest_first = tables.ranked(gaps, function(gap)
      return -#gap.nodes
    end)
    table.move(largest_first, 1, #gaps, #found.gaps + 1, found.gaps)
  end
  return found
end

return parity
