--- Finds what is needed to reproduce a failure: how the test failed, and which tests had run
--- before it in the same process.
local causes = require "outlast.core.causes"
local core = require "outlast.core.processes"
local phrases = require "outlast.text.phrases"
local signatures = require "outlast.core.signatures"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"

local cases = {}

local AFTER_TESTS = tables.set { "between-tests", "exit" }

---@class outlast.Case
---@field result outlast.Result
---@field attempt? table the failure with the fewest predecessors, an open `start`, or an incident
---@field processes outlast.Processes of its journal
---@field process integer the number of that attempt's process
---@field position integer how many of those attempts came before `attempt`
---@field passes_alone? boolean
---@field outputs string[] the output files of the test's attempts

--- Tests that failed with the same cause.
---@class outlast.CaseGroup
---@field id string
---@field name string
---@field cases outlast.Case[] the easiest to reproduce first

--- One test's attempts in one run, or under one arm.
---@class outlast.TestAttempts
---@field attempt? table this field and the next three are as in outlast.Case
---@field process? integer
---@field position number
---@field passes_alone? boolean
---@field open? { attempt: table, process: integer, position: integer }
---@field outputs string[]
---@field time? number of the last attempt

---@param seen outlast.TestAttempts
---@param record table a start or an attempt
---@param process integer
---@param position integer how many attempts its process had made before
local function add_record(seen, record, process, position)
  if record.event == "start" then
    seen.open = { attempt = record, process = process, position = position }
    return
  elseif not states.is_failure(record) then
    seen.passes_alone = seen.passes_alone or record.state == "passed" and position == 0
  elseif position < seen.position or record.quarantined then
    seen.attempt, seen.process, seen.position = record, process, position
  end
  seen.open, seen.time, seen.outputs[#seen.outputs + 1] = nil, record.time, record.output
end

--- If a process died or hung after a test, the incident is reproduced as a failure of that test.
---@param found { attempt: table, process: integer, position: integer }
---@param processes outlast.Processes
---@return outlast.Case
local function case_of_incident(found, processes)
  local incident, node = found.attempt, processes:step(found.process, found.position)
  local fields = { node = node, state = "error", signals = { incident.signal } }
  return {
    result = tables.overlay(states.failure_fields(incident), fields),
    attempt = incident,
    processes = processes,
    process = found.process,
    position = found.position - 1,
    outputs = { incident.output },
  }
end

--- Reads the journal, and collects the attempts of the wanted tests.
---@param results outlast.Results
---@param wanted? table<string, true?> all tests, unless given
---@return table<string, table<string, outlast.TestAttempts>?> # by node, then by merged run or arm
---@return outlast.Processes
---@return outlast.Case[] # for the incidents that followed a test
local function read_attempts(results, wanted)
  local by_node, incidents, arms = {}, {}, {}
  for _, arm in ipairs(results:all "arm") do
    arms[arm.name] = arm.name -- arms that a search generates are not listed, and count as one
  end
  local function take(record, process, position)
    if record.event ~= "incident" then
      local origin, by_origin = record.source or arms[record.arm] or "", by_node[record.node] or {}
      by_origin[origin] = by_origin[origin] or { position = math.huge, outputs = {} }
      by_node[record.node] = by_origin
      add_record(by_origin[origin], record, process, position)
    elseif AFTER_TESTS[record.reason] and position > 0 then
      incidents[#incidents + 1] = { attempt = record, process = process, position = position }
    end
  end
  local processes = core.read(results.journal, not results.is_restored, wanted, take, results.table)
  return by_node, processes, tables.map(incidents, function(found)
    return case_of_incident(found, processes)
  end)
end

---@param result outlast.Result
---@param seen outlast.TestAttempts
---@param processes outlast.Processes
---@return outlast.Case
local function case_of_result(result, seen, processes)
  local never_ended = result.reason == "host-lost" or result.reason == "left-open"
  local chosen = never_ended and seen.open or seen
  local open_output = seen.open and seen.open.attempt.output
  return {
    result = result,
    attempt = chosen.attempt,
    processes = processes,
    process = chosen.process or -1,
    position = chosen.attempt and chosen.position or 0,
    passes_alone = seen.passes_alone,
    outputs = tables.join(seen.outputs, { result.output or open_output }),
  }
end

--- An attempt that ran before a case in its process.
---@param case outlast.Case
---@param position integer
---@return string node
---@return string? output
---@return number elapsed in the process's attempts, up to the end of this one
function cases.predecessor(case, position)
  return case.processes:step(case.process, position)
end

--- Whether a result is a failure, flaky or quarantined.
---@param result outlast.Result
---@return boolean
function cases.needs_attention(result)
  return states.is_failure(result) or result.flaky or states.is_quarantined(result)
end

--- The tests that were running when a run was killed. They may have crashed the host, but only a
--- resume can find that out.
---@param results outlast.Results
---@return table<string, true?>
local function nodes_left_open(results)
  local nodes = {}
  for _, attempt in ipairs(results:state_with(0) == "killed" and results:open_attempts() or {}) do
    nodes[attempt.node] = attempt.open_since and true
  end
  return nodes
end

--- The cases of a run or a merge.
---@param results outlast.Results
---@param matches fun(result: outlast.Result): any
---@return outlast.Case[]
function cases.of_verdicts(results, matches)
  local chosen, is_chosen, found, is_open = {}, {}, {}, nodes_left_open(results)
  for result in results:each(matches == cases.needs_attention and "notable" or "all") do
    if is_open[result.node] then
      result.reason, result.quarantined = "left-open", true
    end
    if matches(result) then
      chosen[#chosen + 1], is_chosen[result.node] = result, true
    end
  end
  local by_node, processes, incidents = read_attempts(results, is_chosen)
  for index, result in ipairs(chosen) do
    local own = { position = 0, outputs = {} }
    for _, seen in tables.sorted(by_node[result.node] or {}) do
      own = (not results.run.merged or seen.time == result.time) and seen or own
    end
    local case = case_of_result(result, own, processes)
    found[index], case.outputs[#case.outputs + 1] = case, (results.table:output(result.node))
  end
  for _, case in ipairs(incidents) do
    found[#found + 1] = matches(case.result) and case or nil
  end
  return found
end

--- The cases of an experiment or a bisection: one for each test and arm with a failure.
---@param results outlast.Results
---@return outlast.Case[]
function cases.of_trials(results)
  local found, quarantined = {}, results:read_trials():quarantined()
  local by_node, processes = read_attempts(results)
  for node, by_arm in tables.sorted(by_node) do
    for _, seen in tables.sorted(by_arm) do
      local lost = quarantined[node] and seen.open and { state = "missed", reason = "host-lost" }
      local bad = seen.attempt or lost
      local fields = bad and { node = node, signals = { bad.signal }, attempts = 1 }
      local result = bad and tables.overlay(bad, fields, { quarantined = quarantined[node] })
      found[#found + 1] = result and case_of_result(result, seen, processes)
    end
  end
  return found
end

--- A test that lost its host has a reason in place of a cause.
---@param results outlast.Results
---@param case outlast.Case
---@return outlast.CauseFields
local function cause_of(results, case)
  local result = case.result
  if result.reason then
    return { cause_id = result.reason, cause = result.reason }
  end
  -- Only a trial or an incident from an older release still lacks one.
  return result.cause_id and result or causes.find(result, results:output(case.attempt or {}))
end

---@param case outlast.Case
---@param cause outlast.CauseFields
---@return string
local function name_of(case, cause)
  return phrases.cause_line {
    name = cause.cause_name,
    signature = case.result.signature,
    message = signatures.normalise(cause.cause or ""),
  }
end

--- How hard a case is to reproduce.
---@param case outlast.Case
---@return number
local function difficulty(case)
  return (states.is_quarantined(case.result) and 1e12 or 0)
    + (case.result.flaky and case.position == 0 and 1e9 or 0)
    + case.position
end

--- Groups cases by cause. The largest group comes first.
---@param results outlast.Results
---@param list outlast.Case[]
---@return outlast.CaseGroup[]
function cases.group(results, list)
  local groups, by_key = {}, {}
  for _, case in ipairs(list) do
    local cause = cause_of(results, case)
    local key = cause.cause_id --[[@as string]]
    if not by_key[key] then
      by_key[key] = { id = key, name = name_of(case, cause), cases = {} }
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

--- The tests to run in one process, in order, to reproduce a case.
---@param case outlast.Case
---@return string[]
function cases.nodes(case)
  local nodes = {}
  for position = 1, case.position do
    nodes[position] = cases.predecessor(case, position)
  end
  return tables.join(nodes, { case.result.node })
end

return cases
