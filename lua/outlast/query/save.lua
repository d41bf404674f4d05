--- Writes a merge as a run folder, which does not depend on its sources.
local Folder = require "outlast.store.folder"
local Results = require "outlast.store.results"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local frozen_copies = require "outlast.store.frozen_copies"
local journal = require "outlast.core.journal"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local plans = require "outlast.model.plans"
local setups = require "outlast.store.setups"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

--- Output files are named by a hash of their contents, because the sources' names would collide.
---@param folder outlast.Folder
---@return fun(output: string?, suffix: string?): string? # saves an output, and returns its path
local function output_saver(folder)
  local kept = {}
  file.make_folder(folder:file "output")
  return function(output, suffix)
    local path = output and ("output/%s%s"):format(text.sha256(output):sub(1, 24), suffix or ".log")
    if path and not kept[path] then
      file.write(folder:file(path), output --[[@as string]], true)
      kept[path] = true
    end
    return path
  end
end

---@param merged outlast.Merged
---@param folder outlast.Folder
---@param writer outlast.Journal
---@param save fun(output: string?): string?
local function write_summaries(merged, folder, writer, save)
  for _, summary in ipairs(merged.summaries) do
    local run_events, incidents = merged.found_in[summary].run_events, nil
    for index, incident in ipairs(run_events and summary.incidents or {}) do
      ---@cast run_events outlast.RunEvents
      incidents = incidents or {}
      incidents[index] = tables.overlay(incident)
      incidents[index].output = save(run_events:output(incident))
    end
    writer:append(tables.overlay(summary, { event = "source", incidents = incidents }))
    local setup = run_events and setups.record(summary, run_events)
    if run_events and setup then
      writer:append(setup)
      frozen_copies.save(summary, setup, run_events.folder, folder)
    end
  end
end

--- The plans come first, because they define the order. The results come last, so that they
--- override the attempts of all the sources.
---@param merged outlast.Merged
---@param writer outlast.Journal
---@param save fun(output: string?, suffix: string?): string?
local function write_tests(merged, writer, save)
  for _, suite in ipairs(merged:suites()) do
    plans.write(suite, merged:nodes(suite), function(record)
      writer:append(record)
    end)
  end
  local shared = {} -- a file of several attempts is copied whole, so its offsets stay true
  for record, summary, run_events in merged:records() do
    if record.event == "attempt" and merged:get(record.node) then
      local key = record.bytes and ("%s %s"):format(summary.id, record.output)
      if key and shared[key] == nil then
        shared[key] = save(run_events:output { output = record.output }, "-all-1.log") or false
      end
      record.source = summary.id
      record.output = key and shared[key] or not key and save(run_events:output(record)) or nil
      writer:append(record)
    end
  end
  for result in merged:each() do
    writer:append(merged.table:line(result.node))
    local output = save(merged:output_of(result))
    if output then
      writer:append { event = "output", node = result.node, output = output }
    end
  end
end

---@param merged outlast.Merged
---@param folder outlast.Folder
local function write(merged, folder)
  local writer <close> = journal.open(folder.journal, 0)
  writer:append {
    event = "run",
    format = journal.format,
    masked = true,
    time = system.now(),
    merged = true,
    by_order = merged.by_order or nil,
    causes = merged.cause_rules[1] and merged.cause_rules,
    directory = system.directory(),
    targets = {},
    pytest_args = {},
    select = {},
  }
  local save = output_saver(folder)
  write_summaries(merged, folder, writer, save)
  write_tests(merged, writer, save)
  writer:close()
  folder:publish()
end

--- Identifies a list of sources, and changes if one of them has run further.
---@param summaries outlast.SourceSummary[]
---@return string
local function fingerprint(summaries)
  local parts = tables.map(summaries, function(summary)
    return ("%s %.3f"):format(summary.id, summary.ended or 0)
  end)
  return table.concat(parts, " ")
end

---@param merged outlast.Merged
---@param folder outlast.Folder
local function create(merged, folder)
  if folder:has_run() then
    local advice = "%s already holds a run, and outlast overwrites nothing: choose another --out"
    failure.raise(advice, folder.name)
  end
  folder:create()
  local problem = failure.catch(write, merged, folder)
  if problem then
    folder:discard()
    error(problem)
  end
end

--- The journal appears in the folder only when the merge is complete.
---@param merged outlast.Merged
---@param path string a folder that is new or empty
---@param once? boolean also accept a folder that already has this same merge
---@return outlast.Outcome
return function(merged, path, once)
  local folder <close> = Folder.at(path)
  local saved = once and folder:has_run() and Results.open(path)
  local saved_sources = saved and saved.run.merged and fingerprint(saved:all "source")
  if saved_sources ~= fingerprint(merged.summaries) then
    create(merged, folder)
  end
  local tally, count = merged:tally(), words.count(#merged.summaries, "source")
  local message = ("Merged %s into %s: %s"):format(count, path, phrases.totals(tally))
  console.write(words.line(message) .. "\n")
  local fields = { folder = path, state = "merged" }
  return tables.overlay(outcome.of_nothing(failure.status.ok), outcome.counts_of(tally), fields)
end
