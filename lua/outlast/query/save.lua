--- Writing a merge as a run folder, which then stands without its sources.
local Folder = require "outlast.store.folder"
local Results = require "outlast.store.results"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local journal = require "outlast.core.journal"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local setups = require "outlast.store.setups"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

--- Outputs are named by their contents, since the sources' names would collide.
---@param folder outlast.Folder
---@return fun(output: string?): string? keep which returns the path within the folder
local function output_keeper(folder)
  local kept = {}
  file.make_folder(folder:file "output")
  return function(output)
    local path = output and ("output/%s.log"):format(text.sha256(output):sub(1, 24))
    if path and not kept[path] then
      file.write(folder:file(path), output --[[@as string]], true)
      kept[path] = true
    end
    return path
  end
end

---@param merged outlast.Merged
---@param writer outlast.Journal
---@param keep fun(output: string?): string?
local function write_accounts(merged, writer, keep)
  for _, summary in ipairs(merged.summaries) do
    local run_events, incidents = merged.holders[summary].run_events, nil
    for index, incident in ipairs(run_events and summary.incidents or {}) do
      ---@cast run_events outlast.RunEvents
      incidents = incidents or {}
      incidents[index] = tables.overlay(incident)
      incidents[index].output = keep(run_events:output(incident))
    end
    writer:append(tables.overlay(summary, { event = "source", incidents = incidents }))
    local kept = run_events and setups.record(summary, run_events)
    if kept then
      writer:append(kept)
    end
  end
end

--- The plans come first, since they give the order. The results come last, since they have the last
--- word over the attempts of all the sources.
---@param merged outlast.Merged
---@param writer outlast.Journal
---@param keep fun(output: string?): string?
local function write_tests(merged, writer, keep)
  for _, suite in ipairs(merged:suites()) do
    writer:append { event = "plan", suite = suite, nodes = merged:nodes(suite) }
  end
  for record, summary, run_events in merged:records() do
    if record.event == "attempt" and merged:get(record.node) then
      record.source, record.output = summary.id, keep(run_events:output(record))
      writer:append(record)
    end
  end
  for result in merged:each() do
    writer:append(merged.table:line(result.node))
    local output = keep(merged:output_of(result))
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
    directory = system.directory(),
    targets = {},
    pytest_args = {},
    select = {},
  }
  local keep = output_keeper(folder)
  write_accounts(merged, writer, keep)
  write_tests(merged, writer, keep)
  writer:close()
  folder:publish()
end

--- Whether a folder holds a merge of the same sources, as they stand now.
---@param merged outlast.Merged
---@param saved outlast.Results
---@return boolean
local function is_same(merged, saved)
  local function stamps(summaries)
    local list = {}
    for index, summary in ipairs(summaries) do
      list[index] = ("%s %.3f"):format(summary.id, summary.ended or 0)
    end
    return table.concat(list, " ")
  end
  return saved.run.merged == true and stamps(merged.summaries) == stamps(saved:all "source")
end

---@param merged outlast.Merged
---@param folder outlast.Folder
local function create(merged, folder)
  if folder:holds_run() then
    failure.raise(
      "%s already holds a run, and outlast overwrites nothing: choose another --out",
      folder.name
    )
  end
  folder:create()
  local problem = failure.catch(write, merged, folder)
  if problem then
    folder:discard()
    error(problem)
  end
end

--- The folder has no journal until it is whole.
---@param merged outlast.Merged
---@param path string a folder that is new or empty
---@param once? boolean or else one that holds this very merge
---@return outlast.Outcome
return function(merged, path, once)
  local folder <close> = Folder.at(path)
  if not (once and folder:holds_run() and is_same(merged, Results.open(path))) then
    create(merged, folder)
  end
  local tally, count = merged:tally(), words.count(#merged.summaries, "source")
  console.write(
    words.line(("Merged %s into %s: %s"):format(count, path, phrases.totals(tally))) .. "\n"
  )
  return outcome.of_tally(failure.status.ok, tally, { folder = path, state = "merged" })
end
