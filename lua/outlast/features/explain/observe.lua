--- What an explanation keeps of each trial's output. It is journaled, so a resume reads no output.
local causes = require "outlast.core.causes"
local core = require "outlast.core.trials"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local policy_causes = require "outlast.policy.causes"
local readings_of = require "outlast.features.explain.readings"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"

--- The stack that src/native/preload/crash.c prints.
local OUR_STACK = regex.compile [[\nSIG[A-Z]+\(\d+\), PID: \d+, Thread \d+:\n(?:frame #.*\n)*]]

---@class outlast.Seen
---@field trace? outlast.Trace
---@field sample? string the index of the OpInfo sample that failed
---@field not_passed? integer how many of the tests before it did not pass
---@field id_without_stack? string a program prints no stack when it crashes outside outlast
---@field readings? outlast.CauseFields[] of a command: see readings.lua

---@param output string
---@return outlast.Trace?
local function trace_in(output)
  local _, trace =
    failure.catch(json.decode, output:match ".*\n%-%-%- outlast: trace %-%-%-\n([^\n]*)" or "")
  return type(trace) == "table" and trace or nil
end

---@param search outlast.CauseSearch
---@param node string
---@param is_command boolean
---@return fun(attempt: outlast.Attempt, output: string): outlast.Seen?
return function(search, node, is_command)
  local policy = search.host.policy
  local not_passed = {} ---@type table<string, integer?> by worker
  local function cause_of(attempt, reading)
    local read = tables.overlay(attempt)
    read.cause_id, read.message, read.signal = nil, reading.message, reading.signal or read.signal
    return causes.find(read, reading.output, causes.compile(policy_causes.rules_of(policy.causes)))
  end
  return function(attempt, output)
    local worker = attempt.worker or ""
    if attempt.node ~= node then
      not_passed[worker] = attempt.state ~= "passed" and (not_passed[worker] or 0) + 1
        or not_passed[worker]
      return nil
    elseif not core.has_failed(attempt) then
      return { not_passed = not_passed[worker] }
    end
    local seen = { not_passed = not_passed[worker], trace = trace_in(output) }
    seen.sample = output:match "PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=(%d+)"
      or (seen.trace or {}).sample
    if is_command then
      seen.readings = tables.map(
        readings_of(attempt, output, search.failure or {}),
        function(reading)
          return cause_of(attempt, reading)
        end
      )
    elseif OUR_STACK:find(output) then
      local reading = { message = attempt.message, output = OUR_STACK:replace(output, "") }
      seen.id_without_stack = cause_of(attempt, reading).cause_id
    end
    return seen
  end
end
