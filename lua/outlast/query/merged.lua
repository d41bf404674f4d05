--- Any mix of sources, merged by exact node ID. src/merge reads them and picks each verdict.
local ResultTable = require "outlast.store.result_table"
local Results = require "outlast.store.results"
local RunEvents = require "outlast.store.run_events"
local core = require "outlast.core.merge"
local failure = require "outlast.util.failure"
local labels = require "outlast.query.labels"
local locate = require "outlast.query.locate"
local migrate = require "outlast.store.migrate"
local source_summary = require "outlast.query.source_summary"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@class outlast.MergeOptions
---@field by_order? boolean the later source wins, whatever the times
---@field across_architectures? boolean a verdict may replace one from another architecture
---@field policy? string[] to label failures with
---@field other? outlast.Table more IDs that JUnit's names may refer to

---@class outlast.Merged: outlast.ResultTable
---@field given string[] the paths that it was read from
---@field options outlast.MergeOptions
---@field sources outlast.Source[]
---@field summaries outlast.SourceSummary[] one for each source, or for each source of a merged run
---@field found_in table<outlast.SourceSummary, outlast.Source> the source that has each summary
---@field by_order boolean
---@field warnings string[]
---@field own_signatures table<string, true?> that the runs' own policies define
---@field added_signatures string[] of the policies that were applied as it was read
---@field cause_rules outlast.CauseRule[]
local Merged = tables.overlay(ResultTable)
Merged.__index = Merged

---@param nodes outlast.Table
---@param sources outlast.Source[]
---@param facts outlast.Counts[] one for each source
---@param by_order? boolean
---@return outlast.Merged
local function new(nodes, sources, facts, by_order)
  local self = { table = nodes, sources = sources, summaries = {}, found_in = {}, warnings = {} }
  local positions = {}
  -- A run can be given twice, directly and inside a merge. Only its latest summary is kept.
  local function add(summary, source)
    local position = positions[summary.id] or #self.summaries + 1
    if (summary.ended or 0) >= ((self.summaries[position] or {}).ended or 0) then
      positions[summary.id], self.summaries[position] = position, summary
      self.found_in[summary] = source
    end
  end
  for index, source in ipairs(sources) do
    local run_events = source.run_events
    if not run_events then
      local read = facts[index] --[[@as outlast.SourceFacts]]
      if read.kind ~= "unknown" or read.cut_short then -- otherwise it is other XML or JSON
        add(source_summary.of_file(source.name, read), source)
      end
    elseif run_events.kind.trial_mode then
      local advice = "%s has trials, and no verdicts: use `outlast report` for its findings, in "
        .. "any format but junit%s"
      local arms = run_events.kind.design and ", or name one of its arms, in its folder `arms`"
      failure.raise(advice, source.name, arms or "")
    elseif run_events.run.merged then
      for _, summary in ipairs(run_events:all "source") do
        summary.event = nil
        add(summary, source)
      end
    else
      add(source_summary.of_run(source.name, run_events, facts[index]), source)
    end
  end
  self.by_order = by_order or false
  return setmetatable(self, Merged)
end

--- Wraps the results of one run, without merging.
---@param results outlast.Results
---@return outlast.Merged
local function wrap(results)
  local tally = results:tally()
  local counts =
    tables.overlay(tally, { planned = tally.total, completed = tally.total - tally.missed })
  local source = { name = results.folder.name, path = results.journal, run_events = results }
  local self = new(results.table, { source }, { counts }, results.run.by_order)
  self.given, self.options = { source.name }, {}
  return self
end

--- The same, with their causes.
---@param results outlast.Results
---@param named? string[] policies to label failures with
---@return outlast.Merged
function Merged.of_run(results, named)
  local self = wrap(results)
  self.options = { policy = named }
  labels.apply(self, named or {})
  return self
end

--- The same for a launch's own results, whose causes it has just journaled.
---@param results outlast.Results
---@return outlast.Merged
function Merged.of_launch(results)
  local self = wrap(results)
  labels.apply(self, {}, true)
  return self
end

---@param self outlast.Merged
---@param source outlast.Source
---@param read outlast.SourceFacts
local function add_warnings(self, source, read)
  local function warn(wanted, format, ...)
    self.warnings[#self.warnings + 1] = wanted and source.name .. format:format(...) or nil
  end
  table.sort(read.warnings, function(one, other)
    return one.line < other.line
  end)
  for _, remark in ipairs(read.warnings) do
    local more = remark.count > 1 and (" (and %s more)"):format(words.number(remark.count - 1))
    warn(true, ":%d: %s%s", remark.line, remark.text, more or "")
  end
  warn(read.journal and read.is_pipe, " is a pipe, and cannot be read again for its attempts")
  if read.problem then
    table.insert(self.warnings, read.problem .. "; any results past that point are missing")
  end
  warn(read.planned == 0 and not source.is_found, " holds no results")
  warn(
    read.undated > 0 and not self.by_order,
    ": %s no time, so time 0 is used%s",
    words.count(read.undated, "undated verdict has", "undated verdicts have"),
    #self.sources > 1 and ", which loses to any other; --by-order lets the later source win" or ""
  )
  warn(
    read.local_time and #self.sources > 1 and not (self.by_order or source.is_found),
    ": its times have no time zone, and count as local (%s); set TZ if it ran elsewhere",
    os.date "%Z"
  )
  warn(
    read.unnamed > 0,
    " ends before it names %s that it planned; they are in no total",
    words.count(read.unnamed, "test")
  )
end

--- Call before the sources are read.
---@param sources outlast.Source[]
function Merged.learn_secrets(sources)
  for _, source in ipairs(sources) do
    if source.folder and source.folder.path then
      migrate.learn_secrets(source.folder --[[@as outlast.Folder]])
    end
  end
end

--- For sources that C has read into `nodes`. Their failures have no labels yet.
---@param nodes outlast.Table
---@param sources outlast.Source[]
---@param facts outlast.SourceFacts[]
---@param options outlast.MergeOptions
---@return outlast.Merged
function Merged.of_facts(nodes, sources, facts, options)
  local has_results = {}
  for index, source in ipairs(sources) do
    local read = facts[index]
    local where = { journal = source.path, folder = source.folder, live = source.live }
    source.run_events = read.journal and RunEvents.new(read.journal, where)
    source.kind, source.is_pipe = read.kind, read.is_pipe
    source.is_foreign = read.kind ~= "run" and read.kind ~= "jsonl"
    -- A writer that is killed early leaves an empty file, which must not look like a clean run.
    if read.kind == "jsonl" and read.planned == 0 and not source.name:lower():find "%.jsonl" then
      failure.raise("%s:1: it is empty, or has no record of a result", source.name)
    elseif source.within then
      has_results[source.within] = has_results[source.within] or read.kind ~= "unknown"
    end
  end
  for folder, has_any in tables.sorted(has_results) do
    if not has_any then
      locate.refuse_folder(folder)
    end
  end
  local self = new(nodes, sources, facts, options.by_order)
  for index, source in ipairs(sources) do
    add_warnings(self, source, facts[index])
  end
  return self
end

--- Merges sources, and gives their failures no labels.
---@param sources outlast.Source[]
---@param options outlast.MergeOptions
---@return outlast.Merged
function Merged.unlabelled(sources, options)
  Merged.learn_secrets(sources)
  local nodes, facts, kept =
    core.read(sources, options.by_order, options.other, options.across_architectures)
  local self = Merged.of_facts(nodes, sources, facts, options)
  if kept > 0 then
    local warning = "%s a later verdict from another architecture or program, and the worst "
      .. "verdict is kept; --across-architectures keeps the latest from any architecture"
    table.insert(self.warnings, warning:format(words.count(kept, "test has", "tests have")))
  end
  return self
end

--- Labels the failures of a table that was filled from all the sources of several merges.
---@param nodes outlast.Table
---@param parts outlast.Merged[]
---@param named? string[] policies
---@return outlast.Merged
function Merged.of_parts(nodes, parts, named)
  local self = setmetatable({ table = nodes, sources = {}, summaries = {}, warnings = {} }, Merged)
  for _, part in ipairs(parts) do
    for _, field in ipairs { "sources", "summaries", "warnings" } do
      table.move(part[field], 1, #part[field], #self[field] + 1, self[field])
    end
  end
  labels.apply(self, named or {})
  return self
end

---@param given string[] run folders, files and folders of reports
---@param options? outlast.MergeOptions
---@return outlast.Merged
function Merged.read(given, options)
  options = options or {}
  local sources = locate.sources(given)
  local sole = #sources == 1 and sources[1] or {}
  local is_one_run = sole.folder and sole.folder.name == sole.name
  local self = is_one_run and wrap(Results.read(sole.folder, sole.live))
    or Merged.unlabelled(sources, options)
  self.given, self.options = given, options
  labels.apply(self, options.policy or {})
  return self
end

--- Whether any source has this value in this field.
---@param field string
---@param value any
---@return boolean
function Merged:has_source(field, value)
  return tables.any(self.sources, function(source)
    return source[field] == value
  end)
end

--- The run's summary, if the only source is a run that is not a merge.
---@return outlast.SourceSummary?
function Merged:sole_run()
  local run_events = #self.sources == 1 and self.sources[1].run_events
  return run_events and not run_events.run.merged and self.summaries[1] or nil
end

--- Whether the only source is a rerun of some of another run's tests.
---@return boolean
function Merged:is_rerun()
  return self:sole_run() ~= nil and self.sources[1].run_events.run.rerun_of ~= nil
end

--- The first few of the paths that were given.
---@return string
function Merged:name()
  local names = tables.map(self.sources, function(source)
    return source.within or source.name
  end)
  return words.line(words.some(tables.unique(names), 3))
end

--- Which of the given paths a result was read from. Its `source` is where it was first recorded.
---@param result outlast.Result
---@return outlast.Source
function Merged:source_of(result)
  return self.sources[(self.table:place(result.node))]
end

--- The output of a test's last bad attempt, or of a file that could not be collected.
---@param result outlast.Result
---@return string?
function Merged:output_of(result)
  local path, log = self.table:output(result.node)
  local run_events = self:source_of(result).run_events
  return log or run_events and run_events:output { output = path }
end

--- Iterates over the runs whose journals can be read again. Each comes with a function that finds
--- the summary for a record's `source`.
---@return fun(): outlast.RunEvents?, fun(source: string?): outlast.SourceSummary?
function Merged:journals()
  local by_source = {}
  for _, summary in ipairs(self.summaries) do
    local source = self.found_in[summary]
    by_source[source] = by_source[source] or {}
    by_source[source][summary.id], by_source[source].own = summary, summary
  end
  return coroutine.wrap(function()
    for _, source in ipairs(self.sources) do
      local run_events, summaries = source.run_events, by_source[source]
      if run_events and summaries and not source.is_pipe then
        coroutine.yield(run_events, function(id)
          return summaries[not run_events.run.merged and "own" or id]
        end)
      end
    end
  end)
end

--- Iterates over the journal records of the runs, each with its run's summary and events.
---@param node? string only this node's
---@return fun(): table?, outlast.SourceSummary, outlast.RunEvents
function Merged:records(node)
  return coroutine.wrap(function()
    for run_events, summary_of in self:journals() do
      for record in run_events:records(node) do
        local summary = summary_of(record.event == "attempt" and record.source or nil)
        if summary then
          coroutine.yield(record, summary, run_events)
        end
      end
    end
  end)
end

return Merged
