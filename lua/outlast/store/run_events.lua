--- What a journal says of its run, as against its tests: launches, stops, incidents and health.
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local journal = require "outlast.core.journal"
local mask = require "outlast.core.mask"
local migrate = require "outlast.store.migrate"
local records = require "outlast.model.records"
local tables = require "outlast.util.tables"

---@class outlast.RunEvents
---@field journal string its path
---@field folder? outlast.Folder unless the journal was read by itself
---@field events table[] the records that are about no single test, in order
---@field run outlast.RunRecord
---@field kind outlast.RunKind
---@field whole_size integer
---@field live boolean a launch had the folder when it was read
---@field is_restored? boolean see Results.restore
---@field elapsed number seconds of running, over all launches, up to the last record
---@field last_time number that record's
---@field bystanders integer attempts that did not count, since their tests may have been that
local RunEvents = {}
RunEvents.__index = RunEvents

---@param read outlast.JournalFacts
---@param where { journal: string, folder: outlast.Folder?, live: boolean? }
---@return outlast.RunEvents
function RunEvents.new(read, where)
  local self = tables.overlay(where, read, { events = {} })
  for index, line in ipairs(read.lines) do
    self.events[index] = failure.within(where.journal, records.decode, line)
  end
  self.run, self.lines = self.events[1], nil
  if (self.run or {}).event ~= "run" then
    failure.raise("%s: its first record does not describe a run", where.journal)
  end
  migrate.events(self.events, self.is_restored)
  self.kind = features.kind_of(self.run)
  return setmetatable(self, RunEvents)
end

--- Iterates over the journal itself, or over one node's part of it.
---@param node? string
function RunEvents:records(node)
  return journal.records(self.journal, node, not self.is_restored)
end

--- For each of these tests that has had an attempt that did not pass: see
--- src/journal/predecessors.h.
---@param nodes string[]
---@return table<string, outlast.BadAttempt?>
function RunEvents:bad_attempts(nodes)
  local found = {}
  for node, saved in pairs(nodes[1] and journal.predecessors(self.journal, nodes) or {}) do
    found[node] = { attempt = records.decode(saved.line), before = saved.before }
  end
  return found
end

--- The output that a record refers to. A journal may come from anywhere, so it gets to name
--- nothing but a file in its own `output` folder.
---@param record { output: string? }
---@return string?
function RunEvents:output(record)
  local name = record.output and record.output:match "^output/[%w_-][%w._-]*$"
  local output = name and self.folder and self.folder:read_output(name)
  return output and mask.hide(output) or nil
end

--- The events with any of these names.
---@param ... string
---@return table[]
function RunEvents:all(...)
  local wanted, found = tables.set { ... }, {}
  for _, event in ipairs(self.events) do
    found[#found + 1] = wanted[event.event] and event or nil
  end
  return found
end

---@param name string
---@return table?
function RunEvents:last(name)
  return table.remove(self:all(name))
end

--- The same, since the last launch began.
---@param ... string
---@return table[]
function RunEvents:latest(...)
  local wanted, found = tables.set { ... }, {}
  for _, event in ipairs(self.events) do
    found = event.event == "launch" and {} or found
    found[#found + 1] = wanted[event.event] and event or nil
  end
  return found
end

---@alias outlast.Typed { directory: string, arguments: string[] }

--- What was typed for each launch, after what was typed for the run that this is a rerun of.
---@return outlast.Typed[]
function RunEvents:commands()
  local commands = tables.join(self.run.earlier_commands or {})
  for _, launch in ipairs(self:all "launch") do
    commands[#commands + 1] = launch.directory
      and launch.command
      and { directory = launch.directory, arguments = launch.command }
  end
  return commands
end

---@class outlast.Collected
---@field tests integer how many pytest found
---@field elsewhere integer how many of those selected are in other shards
---@field state? "error"|"skipped"
---@field timeout? number the start-up deadline that it passed
---@field unmatched? string[] targets
---@field linked? boolean its tests say that they need each other
---@field gpus? integer that it had to see before it would run any test
---@field marked? table<string, string[]> the tests with each mark that the policy names

--- What each file collected on the present build.
---@return table<string, outlast.Collected>
function RunEvents:collections()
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

---@alias outlast.RunState "running"|"killed"|"interrupted"|"stopped"|outlast.EndedState
---@alias outlast.EndedState "unfinished"|"planned"|"finished"|"merged"

---@param pending integer how many of its tests are
---@return outlast.RunState
function RunEvents:state_with(pending)
  local finish = self:latest("finish")[1]
  if self.run.merged then
    return "merged"
  elseif self.live or self:latest("snapshot")[1] then
    return "running"
  elseif self:latest("interrupt")[1] then
    return "interrupted"
  elseif self:latest("stop")[1] then
    return "stopped"
  elseif not finish then
    return "killed"
  end
  local refused = finish.status == failure.status.usage or finish.status == failure.status.gpu
  if self.run.request == "plan" and not refused then
    return "planned"
  end
  return (refused or pending > 0) and "unfinished" or "finished"
end

--- The last `arm` record of each arm, by name.
---@return table<string, table?>
function RunEvents:arms()
  local by_name = {}
  for _, event in ipairs(self:all "arm") do
    by_name[event.name] = event
  end
  return by_name
end

return RunEvents
