--- The numbered steps that the README describes and repro.sh runs.
local cases = require "outlast.query.cases"
local deadlines = require "outlast.model.deadlines"
local setups = require "outlast.store.setups"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

--- For a run whose policy had no deadlines.
local DEFAULT_TIMEOUTS = { test = 300, startup = 600 }

--- The minimum time that a process gets to start.
local START_SECONDS = 10

---@class outlast.ReproStep
---@field number integer
---@field case outlast.Case
---@field group outlast.CaseGroup
---@field setup outlast.LaunchSetup
---@field kind "example"|"more"|"quarantined"
---@field is_example boolean
---@field gpus integer
---@field seconds integer its deadline
---@field expected string
---@field explanation? outlast.ExplainedCause of its test
---@field is_least? boolean it runs what the explanation saw fail, and not what the run had

--- The expected result of a step. The exit statuses are those of the shell and of `timeout`.
---@param case outlast.Case
---@return string
local function expectation(case)
  local result, attempt = case.result, case.attempt or {}
  local signal = attempt.signal or result.signals[1]
  local is_file = test_ids.suite_of(result.node) == result.node
  local timed_out = (is_file or attempt.event == "incident")
    and (result.message or ""):find "^timed out after"
  if result.reason == "host-lost" then
    return "the host goes down"
  elseif result.reason == "left-open" then
    return "nothing is known: it was running when outlast was killed, or the host went down"
  elseif result.signature == "wedge" then
    return "a hang that SIGKILL does not end"
  elseif signal and result.rank and not attempt.phase then
    return ("a failed test, exit 1, after rank %d dies of %s"):format(result.rank, signal)
  elseif signal and not (result.rank and attempt.state == "timedout") then
    local number = states.signal_number(signal)
    return number and ("%s, exit %d"):format(signal, 128 + number) or signal
  elseif attempt.state == "timedout" or timed_out then
    return "a hang until the deadline, exit 124"
  elseif attempt.exit_status then
    return ("the process quits, exit %d"):format(math.max(attempt.exit_status, 1))
  elseif result.flaky and not case.attempt then
    return "a failed test, exit 1, in some tries"
  elseif not (case.attempt or states.is_failure(result)) then
    return "nothing is known: its result is " .. words.line(result.reason or result.state, 40)
  end
  return is_file and "an error in collecting the file, exit 1"
    or (attempt.state or result.state) == "error" and "an error in setup or teardown, exit 1"
    or "a failed test, exit 1"
end

---@param case outlast.Case
---@param setup outlast.LaunchSetup
---@return integer
local function deadline_of(case, setup)
  local limits = tables.overlay(DEFAULT_TIMEOUTS, setup.timeouts)
  limits.test = deadlines.of_test(setup, case.result.node) or limits.test
  local is_test = case.attempt ~= nil
  local start = is_test and math.min(limits.startup, math.max(limits.test, START_SECONDS))
  local earlier = case.position > 0 and select(3, cases.predecessor(case, case.position)) or 0
  return math.ceil(math.min((start or limits.startup) + limits.test + 3 * earlier, 1e9))
end

--- Returns a function that says whether a case's test, or a test before it, is quarantined.
---@param results outlast.Results
---@return fun(case: outlast.Case): any
local function quarantine_test(results)
  local quarantined, safe = {}, {}
  if results.kind.trial_mode then
    quarantined = results:read_trials():quarantined()
  end
  for result in results:each "quarantined" do
    quarantined[result.node] = true
  end
  return function(case)
    local process, count = case.process, safe[case.process] or 0
    count = next(quarantined) and count or case.position
    while count < case.position and not quarantined[cases.predecessor(case, count + 1)] do
      count = count + 1
    end
    safe[process] = count
    return count < case.position
      or quarantined[case.result.node]
      or states.is_quarantined(case.result)
  end
end

--- Puts the test that was explained first in its group.
---@param group outlast.CaseGroup
---@param cause? outlast.ExplainedCause
---@return outlast.ExplainedCause? # nil unless that test is in the group
local function move_to_front(group, cause)
  for position, case in ipairs(cause and group.cases or {}) do
    if cause and case.result.node == cause.node and (case.attempt or {}).event ~= "incident" then
      table.insert(group.cases, 1, table.remove(group.cases, position))
      return cause
    end
  end
  return nil
end

--- The examples of every group come first, and steps that can crash the host come last. A result
--- that does not come from an outlast run has no step.
---@param results outlast.Results
---@param all outlast.Setups[] of `results`
---@param groups outlast.CaseGroup[]
---@param examples number how many for each group
---@param explained table<string, outlast.ExplainedCause?> a cause that reproduced needs one example
---@return outlast.ReproStep[]
local function of_groups(results, all, groups, examples, explained)
  local runs_quarantined = quarantine_test(results)
  local by_kind, known = { example = {}, more = {}, quarantined = {} }, {}
  local by_launch = {}
  local function find_setup(record)
    local launch = (record.worker or ""):match "^%d+"
    local key = launch and ("%s %s %s"):format(record.source, launch, record.arm) or record
    by_launch[key] = by_launch[key] or setups.find(all, record)
    return by_launch[key]
  end
  for _, group in ipairs(groups) do
    local cause = move_to_front(group, explained[group.id])
    local has_least = cause and (cause.reproduces == "alone" or cause.reproduces == "after-others")
    local most = cause and has_least and not cause.other_kernel and examples < math.huge and 1
      or examples
    for position, case in ipairs(group.cases) do
      local attempt, explanation = case.attempt or {}, position == 1 and cause or nil
      local setup, is_example = find_setup(case.attempt or case.result), position <= most
      local is_least = explanation and has_least
      local is_risky = explanation and explanation.quarantined
        or is_least and states.is_quarantined(case.result)
        or not is_least and runs_quarantined(case)
      local kind = is_risky and "quarantined" or is_example and "example" or "more"
      if setup and setup.survey then
        local key = ("%p %d %s"):format(setup.launches, setup.number, attempt.arm)
        known[key] = known[key] or setup
        local _, commas = (attempt.gpu or ""):gsub(",", "")
        table.insert(by_kind[kind], {
          case = case,
          group = group,
          setup = known[key],
          kind = kind,
          is_example = is_example,
          gpus = setup.gpus[1] and commas + 1 or 0,
          seconds = deadline_of(case, setup),
          expected = expectation(case),
          explanation = explanation,
          is_least = is_least,
        })
      end
    end
  end
  local steps = tables.join(by_kind.example, by_kind.more, by_kind.quarantined)
  for number, step in ipairs(steps) do
    step.number = number
  end
  return steps
end

return { of_groups = of_groups }
