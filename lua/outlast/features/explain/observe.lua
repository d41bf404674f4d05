--- What an explanation keeps of each trial's output. It is journaled, so a resume reads no output.
local causes = require "outlast.core.causes"
local core = require "outlast.core.trials"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local policy_causes = require "outlast.policy.causes"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"

--- The stack that src/native/preload/crash.c prints.
local OUR_STACK = regex.compile [[\nSIG[A-Z]+\(\d+\), PID: \d+, Thread \d+:\n(?:frame #.*\n)*]]

--- A plain command can have the same failure under another ID, in two ways.
---@class outlast.Seen
---@field trace? outlast.Trace
---@field sample? string the index of the OpInfo sample that failed
---@field not_passed? integer how many of the tests before it did not pass
---@field id_without_stack? string a program prints no stack when it crashes outside outlast
---@field id_of_exit? string for a command: if its exit status is all that is known of its failure

---@param output string
---@return outlast.Trace?
local function trace_in(output)
  local _, trace =
    failure.catch(json.decode, output:match ".*\n%-%-%- outlast: trace %-%-%-\n([^\n]*)" or "")
  return type(trace) == "table" and trace or nil
end

---@param node string
---@param is_command boolean
---@param policy outlast.Policy
---@return fun(attempt: outlast.Attempt, output: string): outlast.Seen?
return function(node, is_command, policy)
  local not_passed = {} ---@type table<string, integer?> by worker
  local function id_of(attempt, output)
    local rules = causes.compile(policy_causes.rules_of(policy.causes))
    return causes.find(tables.omit(attempt, { "cause_id" }), output, rules).cause_id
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
    local status = is_command and (attempt.message or ""):match "^exited with status (%d+)"
    if status then
      local ending = { message = "the process exited with status " .. status }
      seen.id_of_exit = id_of(tables.overlay(attempt, ending), output)
    elseif not is_command and OUR_STACK:find(output) then
      seen.id_without_stack = id_of(attempt, OUR_STACK:replace(output, ""))
    end
    return seen
  end
end
