--- A run as its journal tells it. Reading one runs none of its Lua, and changes nothing in it.
local Folder = require "outlast.run.folder"
local core = require "outlast.core.results"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local journal = require "outlast.core.journal"
local json = require "outlast.core.json"
local tables = require "outlast.tables"

---@class outlast.Results
---@field folder outlast.Folder
---@field table outlast.Table
---@field events table[] the records that are about no single test, in order
---@field run outlast.RunRecord
---@field whole_size integer
---@field live boolean a launch had the folder when it was read
---@field elapsed number seconds of running, over all launches, up to the last record
local Results = {}
Results.__index = Results

--- The fields that readers rely on, and their types. The journal's reader checks those of tests.
local REQUIRED = {
  run = { directory = "string", targets = "table", pytest_args = "table", select = "table" },
  launch = { number = "number", time = "number", host = "table", policies = "table" },
  survey = { root = "string", suites = "table", build = "table" },
  collected = { suite = "string", tests = "number", elsewhere = "number" },
  unmatched = { source = "string", ids = "table" },
  defer = { suite = "string", rule = "string", reason = "string" },
  stop = { rule = "string", reason = "string" },
  health = { occasion = "string", healthy = "boolean" },
  lost = { evidence = "string" },
  finish = { status = "number", time = "number" },
}

---@param path string a run folder
---@return outlast.Results
function Results.open(path)
  local folder = Folder.at(path)
  folder:expect_run()
  -- The lock first: a run that ends between the two looks would otherwise seem killed.
  local self = { folder = folder, live = folder:is_in_use(), events = {} }
  self.table = core.read_journal(folder.journal)
  self.whole_size, self.elapsed = self.table:extent()
  for index, line in ipairs(self.table:events()) do
    local event = json.decode(line)
    for field, kind in pairs(REQUIRED[event.event] or {}) do
      if type(event[field]) ~= kind then
        local advice = "%s: a '%s' record has lost its '%s': %s"
        failure.raise(advice, folder.journal, event.event, field, line:sub(1, 200))
      end
    end
    self.events[index] = event
  end
  self.run = self.events[1]
  return setmetatable(self, Results)
end

--- Frees its memory now.
function Results:close()
  self.table:close()
end

---@param node string
---@return outlast.Result?
function Results:get(node)
  return self.table:get(node)
end

---@return string[]
function Results:suites()
  return self.table:suites()
end

---@param suite string
---@param which? outlast.Which
---@return string[]
function Results:nodes(suite, which)
  return self.table:nodes(suite, which)
end

--- Iterates over the results, in the order in which pytest would run them.
---@param which? outlast.Which
---@return fun(): outlast.Result?
function Results:each(which)
  return coroutine.wrap(function()
    for _, suite in ipairs(self:suites()) do
      for _, node in ipairs(self:nodes(suite, which)) do
        coroutine.yield(self:get(node))
      end
    end
  end)
end

---@param suite? string the whole run, unless given
---@return outlast.Tally
function Results:tally(suite)
  return self.table:tally(suite)
end

--- How many attempts did not count, because their tests may have been bystanders.
---@return integer
function Results:bystanders()
  return select(3, self.table:extent())
end

---@return outlast.LooseEnd[]
function Results:loose_ends()
  return self.table:loose_ends()
end

--- Iterates over the journal itself, or over one node's part of it.
---@param node? string
function Results:records(node)
  return journal.records(self.folder.journal, node)
end

--- The output that a record refers to. A journal may come from anywhere, so it gets to name
--- nothing but a file in its own `output` folder.
---@param record { output: string? }
---@return string?
function Results:output(record)
  local name = record.output and record.output:match "^output/[%w_-][%w._-]*$"
  local path = name and self.folder:file(name)
  return path and file.kind(path) == "file" and file.read(path) or nil
end

--- The events with any of these names.
---@param ... string
---@return table[]
function Results:all(...)
  local wanted, found = tables.set { ... }, {}
  for _, event in ipairs(self.events) do
    found[#found + 1] = wanted[event.event] and event or nil
  end
  return found
end

---@param name string
---@return table?
function Results:last(name)
  return table.remove(self:all(name))
end

--- The same, since the last launch began.
---@param ... string
---@return table[]
function Results:latest(...)
  local wanted, found = tables.set { ... }, {}
  for _, event in ipairs(self.events) do
    found = event.event == "launch" and {} or found
    found[#found + 1] = wanted[event.event] and event or nil
  end
  return found
end

---@class outlast.Collected
---@field tests integer how many pytest found
---@field elsewhere integer how many of those selected are in other shards
---@field state? "error"|"skipped"
---@field timeout? number the start-up deadline that it passed
---@field unmatched? string[] targets

--- What each file collected on the present build.
---@return table<string, outlast.Collected>
function Results:collections()
  local collections = {}
  for _, event in ipairs(self.events) do
    if event.event == "survey" and event.changes then
      collections = {}
    elseif event.event == "collected" then
      collections[event.suite] = not event.doubted and event or nil
    end
  end
  return collections
end

---@return "running"|"killed"|"interrupted"|"stopped"|"unfinished"|"finished"
function Results:state()
  local finish = self:latest("finish")[1]
  if self.live then
    return "running"
  elseif self:latest("interrupt")[1] then
    return "interrupted"
  elseif self:latest("stop")[1] then
    return "stopped"
  elseif not finish then
    return "killed"
  end
  local refused = finish.status == failure.status.usage or finish.status == failure.status.gpu
  local left = refused or self:tally().pending > 0
  return left and "unfinished" or "finished"
end

return Results
