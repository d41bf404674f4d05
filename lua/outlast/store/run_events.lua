--- The journal's events about the whole run: launches, stops, incidents and health checks.
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local journal = require "outlast.core.journal"
local mask = require "outlast.core.mask"
local migrate = require "outlast.store.migrate"
local records = require "outlast.model.records"
local tables = require "outlast.util.tables"

local LARGEST_PART = 256 << 20

--- A part of a file that has several attempts' output.
---@alias outlast.OutputPart { offset: integer, bytes: integer }

---@class outlast.RunEvents
---@field journal string its path
---@field folder? outlast.Folder nil if the journal was read without its folder
---@field events table[] the records that are not about a single test, in order
---@field run outlast.RunRecord
---@field kind outlast.RunKind
---@field whole_size integer bytes up to the end of the last complete record
---@field live boolean a launch had locked the folder when it was read
---@field is_restored? boolean see Results.restore
---@field elapsed number seconds of running, over all launches, up to the last record
---@field last_time number the time of the last record
---@field bystanders integer failed attempts that did not count: the cause may be elsewhere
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

--- Iterates over the records that a replay of the rules needs.
---@param needs_good_results boolean
function RunEvents:records_for_rules(needs_good_results)
  local which = needs_good_results and "all" or "brief"
  return journal.records(self.journal, nil, not self.is_restored, which)
end

--- The bad attempts of each test. Those that were discarded, or that another run replaced, are left
--- out.
---@return table<string, outlast.Attempt[]?>
function RunEvents:failed_attempts()
  local by_node = {}
  for attempt in journal.records(self.journal, nil, not self.is_restored, "bad-attempts") do
    by_node[attempt.node] = attempt.number ~= 1 and by_node[attempt.node] or {}
    table.insert(by_node[attempt.node], attempt)
  end
  return by_node
end

--- Many bad attempts can be in one long process, so `before` is made only when it is used.
local BadAttempt = {
  __index = function(self, key)
    if key == "before" then
      self.before = table.move(self.process, 1, self.count, 1, {})
    end
    return rawget(self, key)
  end,
}

--- For each of these tests, its bad attempt, if any, and the tests that ran before that attempt.
--- See src/journal/predecessors.h.
---@param nodes string[]
---@return table<string, outlast.BadAttempt?>
function RunEvents:bad_attempts(nodes)
  local found = {}
  for node, saved in pairs(nodes[1] and journal.predecessors(self.journal, nodes) or {}) do
    local bad = tables.overlay(saved, { attempt = records.decode(saved.line) })
    found[node] = setmetatable(bad, BadAttempt)
  end
  return found
end

--- The output that a record refers to. A journal is untrusted, so it may name only a file in its
--- own `output` folder.
---@param record { output: string?, offset: integer?, bytes: integer? }
---@return string?
function RunEvents:output(record)
  local name = record.output and record.output:match "^output/[%w_-][%w._-]*$"
  local part = record.bytes and { offset = record.offset or 0, bytes = record.bytes }
  if part and (part.offset < 0 or part.bytes < 0 or part.bytes > LARGEST_PART) then
    return nil
  end
  local output = name and self.folder and self.folder:read_output(name, part)
  return output and mask.hide(output) or nil
end

--- The events with any of these names.
---@param ... string
---@return table[]
function RunEvents:all(...)
  local wanted = tables.set { ... }
  return tables.map(self.events, function(event)
    return wanted[event.event] and event
  end)
end

---@param name string
---@return table?
function RunEvents:last(name)
  return table.remove(self:all(name))
end

--- Like `all`, but only since the last launch began.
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

--- The command line of each launch. For a rerun, the original run's command lines come first.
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
---@field elsewhere integer how many selected tests are in other shards
---@field state? "error"|"skipped"
---@field timeout? number the start-up timeout that it exceeded
---@field unmatched? string[] targets that matched no test
---@field deselected? boolean pytest left some of its tests out, as for -k or -m
---@field linked? boolean its tests declare that they depend on each other
---@field isolated? string[] this field and the next two are targets: see engine/plan/marks.lua
---@field serial? string[]
---@field groups? string[][]
---@field gpus? integer how many GPUs the file needs in order to run any test
---@field marked? table<string, string[]> the tests with each mark that the policy names

--- What each file collected on the current build.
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

---@param pending integer how many of the run's tests are pending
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
