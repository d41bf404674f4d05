--- What it takes to see a test go wrong again: how it did, and what had run in its process before.
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"

local cases = {}

local AFTER_TESTS = tables.set { "between-tests", "exit" }

---@alias outlast.Predecessor { node: string, output: string?, elapsed: number }

---@class outlast.Case
---@field result outlast.Result
---@field attempt? table the failure with the fewest before it, a lone `start`, or an incident
---@field process outlast.Predecessor[] the attempts of that one's process, which cases share
---@field position integer how many of them came before it
---@field passes_alone? boolean
---@field outputs string[] of its attempts

--- Tests that went wrong in one way.
---@class outlast.CaseGroup
---@field name string
---@field cases outlast.Case[] the easiest to reproduce first

--- One test's attempts in one run, or under one arm.
---@class outlast.Trail
---@field attempt? table
---@field process? outlast.Predecessor[] the attempts of that one's process
---@field position number how many of them came before it
---@field passes_alone? boolean
---@field open? { attempt: table, process: outlast.Predecessor[], position: integer }
---@field outputs string[]
---@field time? number of its last attempt

---@param trail outlast.Trail
---@param record table a start or an attempt
---@param process outlast.Predecessor[] so far
local function follow(trail, record, process)
  local here = { attempt = record, process = process, position = #process }
  trail.open = record.event == "start" and here or nil
  if record.event == "start" then
    return
  elseif not states.is_failure(record) then
    trail.passes_alone = trail.passes_alone or record.state == "passed" and #process == 0
  elseif #process < trail.position or record.quarantined then
    trail.attempt, trail.process, trail.position = record, process, #process
  end
  trail.time, trail.outputs[#trail.outputs + 1] = record.time, record.output
  local elapsed = (process[#process] or { elapsed = 0 }).elapsed + (record.duration or 0)
  process[#process + 1] = { node = record.node, output = record.output, elapsed = elapsed }
end

--- A process that died or hung after its last test is reproduced as if that test had.
---@param incident table
---@param process outlast.Predecessor[]
---@return outlast.Case
local function case_after(incident, process)
  local fields = { node = process[#process].node, state = "error", signals = { incident.signal } }
  return {
    result = tables.overlay(fields, { signature = incident.signature, message = incident.message }),
    attempt = incident,
    process = process,
    position = #process - 1,
    outputs = { incident.output },
  }
end

--- By node, and then by the run within a merge or by the arm.
---@param results outlast.Results
---@param is_wanted fun(node: string): any
---@return table<string, table<string, outlast.Trail>?>
---@return outlast.Case[] afterwards
local function trails_of(results, is_wanted)
  local trails, afterwards, processes, arms = {}, {}, {}, {}
  for _, arm in ipairs(results:all "arm") do
    arms[arm.name] = arm.name -- those that a search makes up are not told apart
  end
  for record in results:records() do
    local origin, node = record.source or arms[record.arm] or "", record.node
    local worker = record.worker and ("%s %s"):format(origin, record.worker) or ""
    local is_afterwards = record.event == "incident" and AFTER_TESTS[record.reason]
    if is_afterwards and (processes[worker] or {})[1] then
      afterwards[#afterwards + 1] = case_after(record, processes[worker])
    elseif record.event == "attempt" or record.event == "start" then
      local own = trails[node] or {}
      processes[worker] = processes[worker] or {}
      own[origin] = own[origin] or { position = math.huge, outputs = {} }
      trails[node] = is_wanted(node) and own or nil
      follow(own[origin], record, processes[worker])
    end
  end
  return trails, afterwards
end

---@param result outlast.Result
---@param trail? outlast.Trail
---@return outlast.Case
local function case_of(result, trail)
  local is_unended = result.reason == "host-lost" or result.reason == "left-open"
  local seen = trail and (is_unended and trail.open or trail) or {}
  return {
    result = result,
    attempt = seen.attempt,
    process = seen.process or {},
    position = seen.attempt and seen.position or 0,
    passes_alone = trail and trail.passes_alone,
    outputs = tables.join(
      trail and trail.outputs or {},
      { result.output or trail and trail.open and trail.open.attempt.output }
    ),
  }
end

--- Whether a result is worth an engineer's look.
---@param result outlast.Result
---@return boolean
function cases.is_trouble(result)
  return states.is_failure(result) or result.flaky or states.is_quarantined(result)
end

--- What was running when a run was killed may have taken its host down. Only a resume could say.
---@param results outlast.Results
---@return table<string, true?>
local function left_open(results)
  local nodes = {}
  for _, loose in ipairs(results:state_with(0) == "killed" and results:open_attempts() or {}) do
    nodes[loose.node] = loose.open_since and true
  end
  return nodes
end

--- Of a run's or a merge's results.
---@param results outlast.Results
---@param fits fun(result: outlast.Result): any
---@return outlast.Case[]
function cases.of_verdicts(results, fits)
  local chosen, is_chosen, found, is_open = {}, {}, {}, left_open(results)
  for result in results:each() do
    if is_open[result.node] then
      result.reason, result.quarantined = "left-open", true
    end
    if fits(result) then
      chosen[#chosen + 1], is_chosen[result.node] = result, true
    end
  end
  local trails, afterwards = trails_of(results, function(node)
    return is_chosen[node]
  end)
  for index, result in ipairs(chosen) do
    local own
    for _, trail in tables.sorted(trails[result.node] or {}) do
      own = (not results.run.merged or trail.time == result.time) and trail or own
    end
    found[index] = case_of(result, own)
    found[index].outputs =
      tables.join(found[index].outputs, { (results.table:output(result.node)) })
  end
  for _, case in ipairs(afterwards) do
    found[#found + 1] = fits(case.result) and case or nil
  end
  return found
end

--- Of an experiment or a bisection: each test that failed, under each arm.
---@param results outlast.Results
---@return outlast.Case[]
function cases.of_trials(results)
  local found, quarantined = {}, results:read_trials():quarantined()
  for node, trails in tables.sorted((trails_of(results, tostring))) do
    for _, trail in tables.sorted(trails) do
      local lost = quarantined[node] and trail.open and { state = "missed", reason = "host-lost" }
      local bad = trail.attempt or lost
      local fields = bad and { node = node, signals = { bad.signal }, attempts = 1 }
      found[#found + 1] = bad
        and case_of(tables.overlay(bad, fields, { quarantined = quarantined[node] }), trail)
    end
  end
  return found
end

---@param results outlast.Results
---@param case outlast.Case
---@return string key
---@return string name
local function cause_of(results, case)
  local result, is_incident = case.result, (case.attempt or {}).event == "incident"
  local name = result.signature or result.reason or phrases.cause_name(result --[[@as table]])
  local is_named = result.signature or result.reason or result.trial or is_incident
  return is_named and name or results.table:key_of(result.node, "cause") or name, name
end

--- How hard a case is to reproduce.
---@param case outlast.Case
---@return number
local function difficulty(case)
  return (states.is_quarantined(case.result) and 1e12 or 0)
    + (case.result.flaky and case.position == 0 and 1e9 or 0)
    + case.position
end

--- By signature or, with none, by message. The largest group comes first.
---@param results outlast.Results
---@param list outlast.Case[]
---@return outlast.CaseGroup[]
function cases.group(results, list)
  local groups, by_key = {}, {}
  for _, case in ipairs(list) do
    local key, name = cause_of(results, case)
    if not by_key[key] then
      by_key[key] = { name = name, cases = {} }
      groups[#groups + 1] = by_key[key]
    end
    table.insert(by_key[key].cases, case)
  end
  for _, group in ipairs(groups) do
    group.cases = tables.ranked(group.cases, difficulty)
  end
  return tables.ranked(groups, function(group)
    return -#group.cases
  end)
end

--- The tests to run, in one process.
---@param case outlast.Case
---@return string[]
function cases.nodes(case)
  local nodes = {}
  for position = 1, case.position do
    nodes[position] = case.process[position].node
  end
  return tables.join(nodes, { case.result.node })
end

return cases
