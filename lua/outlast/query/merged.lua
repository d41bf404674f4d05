--- Any mix of sources, merged by exact node ID. src/merge reads them and applies the rule.
local BundleReader = require "outlast.store.bundle_reader"
local Campaign = require "outlast.store.campaign"
local Folder = require "outlast.store.folder"
local ResultTable = require "outlast.store.result_table"
local Results = require "outlast.store.results"
local RunEvents = require "outlast.store.run_events"
local core = require "outlast.core.merge"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local file = require "outlast.core.file"
local migrate = require "outlast.store.migrate"
local source_summary = require "outlast.query.source_summary"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@class outlast.MergeOptions
---@field by_order? boolean the later source wins, whatever the times
---@field across_architectures? boolean a verdict may replace one from another architecture
---@field policy? string[] to label failures with
---@field suites? string[] files that JUnit's dotted names may stand for

--- One of the paths that were given.
---@class outlast.Source
---@field name string
---@field path string of the file that is read
---@field folder? outlast.Folder|outlast.BundleReader
---@field live? boolean
---@field kind? string
---@field is_pipe? boolean
---@field run_events? outlast.RunEvents if it is a run
---@field is_foreign? boolean its failures come with no signatures

---@class outlast.Merged: outlast.ResultTable
---@field sources outlast.Source[]
---@field summaries outlast.SourceSummary[] of those or, for a merged run, of what was merged into
--- it
---@field holders table<outlast.SourceSummary, outlast.Source> where each account was found
---@field by_order boolean
---@field warnings string[]
local Merged = tables.overlay(ResultTable)
Merged.__index = Merged

---@param name string
---@return outlast.Source
local function locate(name)
  local kind = file.kind(name)
  if not kind then
    failure.raise("there is no run folder %s, nor a file of that name", name)
  end
  local within = kind == "folder" and name or ("./" .. name):match "^(.*)/journal%.jsonl$"
  if not within then
    local packed = BundleReader.at(name)
    return { name = name, path = packed and packed.journal or name, folder = packed }
  end
  local folder = Folder.at(kind == "folder" and name or name:match "^(.*)/" or ".")
  folder:expect_run()
  local path = kind == "folder" and name:gsub("/*$", "/journal.jsonl", 1) or name
  return { name = name, path = path, folder = folder, live = folder:is_in_use() }
end

--- An experiment stands for its arm, and a campaign for its plan and its shards.
---@param name string
---@return string[]
local function resolve(name)
  if Campaign.is_at(name) then
    local runs = Campaign.open(name):sources()
    return runs[1] and runs or failure.raise("%s has no results, since it has no plan yet", name)
  end
  local folder = Folder.at(name)
  local kind = features.kind_of(folder:first_record() or {})
  local as_source = kind.trial_mode and kind.trial_mode().as_source
  return { as_source and as_source(folder, kind.design) or name }
end

---@param source outlast.Source
local function expect_verdicts(source)
  if source.run_events and source.run_events.kind.trial_mode then
    local advice = "%s holds trials, and no verdicts: `outlast report` gives its answer, and an "
      .. "experiment's arms are in its folder `arms`"
    failure.raise(advice, source.name)
  end
end

--- A run that comes twice, by itself and within a merge, is told of once: as it last stood.
---@param self outlast.Merged
---@param made outlast.SourceSummary
---@param holder outlast.Source
---@param positions table<string, integer> in `accounts`, by id
local function add_account(self, made, holder, positions)
  local position = positions[made.id] or #self.summaries + 1
  if (made.ended or 0) >= ((self.summaries[position] or {}).ended or 0) then
    positions[made.id], self.summaries[position], self.holders[made] = position, made, holder
  end
end

---@param nodes outlast.Table
---@param sources outlast.Source[]
---@param facts outlast.Counts[] of each
---@return outlast.Merged
local function new(nodes, sources, facts)
  local self = { table = nodes, sources = sources, summaries = {}, holders = {}, warnings = {} }
  local positions = {}
  for index, source in ipairs(sources) do
    local run_events = source.run_events
    expect_verdicts(source)
    if run_events and run_events.run.merged then
      for _, kept in ipairs(run_events:all "source") do
        kept.event = nil
        add_account(self, kept, source, positions)
      end
    else
      local made = run_events and source_summary.of_run(source.name, run_events, facts[index])
        or source_summary.of_file(source.name, facts[index] --[[@as outlast.SourceFacts]])
      add_account(self, made, source, positions)
    end
  end
  self.by_order = #sources == 1
      and sources[1].run_events ~= nil
      and sources[1].run_events.run.by_order
    or false
  return setmetatable(self, Merged)
end

--- One run, as it is.
---@param results outlast.Results
---@return outlast.Merged
function Merged.of_run(results)
  local tally = results:tally()
  local counts =
    tables.overlay(tally, { planned = tally.total, completed = tally.total - tally.missed })
  local source = { name = results.folder.name, path = results.journal, run_events = results }
  return new(results.table, { source }, { counts })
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
  warn(read.planned == 0, " holds no results")
  warn(
    read.undated > 0 and not self.by_order,
    ": %s no time, and so time 0%s",
    words.count(read.undated, "undated verdict has", "undated verdicts have"),
    #self.sources > 1 and ", which loses to any other; --by-order lets the later source win" or ""
  )
  warn(
    read.local_time and #self.sources > 1 and not self.by_order,
    ": its times name no zone, and are taken as local (%s); set TZ if it ran elsewhere",
    os.date "%Z"
  )
  warn(
    read.unnamed > 0,
    " stops before naming %s that it planned; no total counts them",
    words.count(read.unnamed, "test")
  )
end

---@param sources outlast.Source[]
---@param options outlast.MergeOptions
---@return outlast.Merged
local function merge(sources, options)
  for _, source in ipairs(sources) do
    if source.folder and source.folder.path then
      migrate.learn_secrets(source.folder --[[@as outlast.Folder]])
    end
  end
  local nodes, facts, kept =
    core.read(sources, options.by_order, options.suites or {}, options.across_architectures)
  for index, source in ipairs(sources) do
    local read = facts[index]
    local where = { journal = source.path, folder = source.folder, live = source.live }
    source.run_events = read.journal and RunEvents.new(read.journal, where)
    source.kind, source.is_pipe = read.kind, read.is_pipe
    source.is_foreign = read.kind == "junit" or read.kind == "run_tests"
    -- What a writer leaves when it is killed before its first byte must not pass for a clean run.
    if read.kind == "jsonl" and read.planned == 0 and not source.name:lower():find "%.jsonl" then
      failure.raise("%s:1: it is empty, or has no record of a result", source.name)
    end
  end
  local self = new(nodes, sources, facts)
  self.by_order = options.by_order or false
  for index, source in ipairs(sources) do
    add_warnings(self, source, facts[index])
  end
  if kept > 0 then
    local warning = "%s a later verdict from another architecture or program, and the worst "
      .. "stands; --across-architectures lets the latest of any architecture win"
    table.insert(self.warnings, warning:format(words.count(kept, "test has", "tests have")))
  end
  return self
end

---@param given string[] run folders and files
---@param options? outlast.MergeOptions
---@return outlast.Merged
function Merged.read(given, options)
  options = options or {}
  local sources = {}
  for _, name in ipairs(given) do
    for _, each in ipairs(resolve(name)) do
      sources[#sources + 1] = locate(each)
    end
  end
  local sole = #sources == 1 and sources[1] or {}
  local is_one_run = sole.folder and sole.folder.name == sole.name
  local self = is_one_run and Merged.of_run(Results.read(sole.folder, sole.live))
    or merge(sources, options)
  local any_foreign = tables.any(self.sources, function(source)
    return source.is_foreign
  end)
  if any_foreign or (options.policy or {})[1] then
    require "outlast.query.labels"(self, options.policy or {})
  end
  return self
end

--- The run's account, if this is one run and no merge.
---@return outlast.SourceSummary?
function Merged:sole_run()
  local run_events = #self.sources == 1 and self.sources[1].run_events
  return run_events and not run_events.run.merged and self.summaries[1] or nil
end

--- Whether it is one run that took only some of another's tests.
---@return boolean
function Merged:is_rerun()
  return self:sole_run() ~= nil and self.sources[1].run_events.run.rerun_of ~= nil
end

--- The paths that were given, in a few words.
---@return string
function Merged:name()
  local names = {}
  for index, source in ipairs(self.sources) do
    names[index] = source.name
  end
  return words.line(words.some(names, 3))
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

--- Iterates over the runs' own records, each with the account and the history that it belongs to.
---@param node? string only this node's
---@return fun(): table?, outlast.SourceSummary, outlast.RunEvents
function Merged:records(node)
  local held = {}
  for _, each in ipairs(self.summaries) do
    local holder = self.holders[each]
    held[holder] = held[holder] or {}
    held[holder][each.id], held[holder].own = each, each
  end
  return coroutine.wrap(function()
    for _, source in ipairs(self.sources) do
      local run_events = source.run_events
      if run_events and held[source] and not source.is_pipe then
        for record in run_events:records(node) do
          local key = not run_events.run.merged and "own"
            or record.event == "attempt" and record.source
          if held[source][key] then
            coroutine.yield(record, held[source][key], run_events)
          end
        end
      end
    end
  end)
end

return Merged
