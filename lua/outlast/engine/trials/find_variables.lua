--- Finds which of the variables that differ between two arms cause the difference in results.
local TrialRunner = require "outlast.engine.trials.runner"
local arm_envs = require "outlast.engine.trials.arm_envs"
local core = require "outlast.core.trials"
local search = require "outlast.engine.trials.search"
local statistics = require "outlast.engine.trials.statistics"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- The search uses only the tests whose failure rates differ most between the arms.
local MAX_TESTS = 3

--- A subset of the variables acts like one arm when its outcomes are this many times more likely
--- under that arm than under the other arm.
local ODDS = 100

--- The minimum trials per arm. With fewer, even a difference that always shows is not significant.
local MIN_CONFIRMING = 5

---@class outlast.ShrinkFinding: outlast.Finding
---@field verdict "found"|"unconfirmed"|"no-difference"|"blocked"
---@field changes? string[] the culprits, with their values

--- A test, with its failure counts under the two arms.
---@class outlast.TestRates: outlast.Stratum
---@field node string

--- A file that cannot be imported in an environment counts as a failure.
---@param outcome? table
---@return boolean? # nil if the trial has no verdict
local function is_bad(outcome)
  if core.has_failed(outcome) or outcome and outcome.reason == "no-worker" then
    return true
  elseif not outcome or outcome.state == "missed" or outcome.state == "skipped" then
    return nil
  end
  return false
end

---@param sample outlast.Sample
---@param outcome? table
local function add(sample, outcome)
  local bad = is_bad(outcome)
  sample.failures, sample.trials =
    sample.failures + (bad and 1 or 0), sample.trials + (bad == nil and 0 or 1)
end

--- Never exactly 0 or 1, since a few trials cannot prove such a rate.
---@param sample outlast.Sample
---@return number
local function rate_of(sample)
  return (sample.failures + 0.5) / (sample.trials + 1)
end

---@param nodes string[]
---@param trials integer
---@param outcome_of fun(side: "baseline"|"arm", node: string, number: integer): table?
---@return outlast.TestRates[]
local function observe(nodes, trials, outcome_of)
  local tests = tables.map(nodes, function(node)
    local baseline, arm = { failures = 0, trials = 0 }, { failures = 0, trials = 0 }
    return { node = node, baseline = baseline, arm = arm }
  end)
  for number = 1, trials do
    for _, test in ipairs(tests) do
      add(test.baseline, outcome_of("baseline", test.node, number))
      add(test.arm, outcome_of("arm", test.node, number))
    end
  end
  return tests
end

---@param tests outlast.TestRates[]
---@param verdict outlast.Verdict
---@return outlast.TestRates[]
local function best_of(tests, verdict)
  local gaps, best = {}, {}
  for _, test in ipairs(tests) do
    gaps[test] = (rate_of(test.arm) - rate_of(test.baseline))
      * (verdict == "worse" and 1 or -1)
    best[#best + 1] = statistics.is_informative(test) and gaps[test] > 0 and test or nil
  end
  table.sort(best, function(one, other)
    return gaps[one] > gaps[other] or gaps[one] == gaps[other] and one.node < other.node
  end)
  return table.move(best, 1, math.min(#best, MAX_TESTS), 1, {})
end

--- In which direction the arms differ, and in which tests. If the totals show no difference, each
--- test is compared separately, since changes can cancel out.
---@param tests outlast.TestRates[]
---@return outlast.Verdict
---@return outlast.TestRates[]
local function difference_in(tests)
  local verdict = statistics.compare({ tests })[1].verdict
  if verdict ~= "inconclusive" then
    return verdict, tests
  end
  local informative = tables.map(tests, function(test)
    return statistics.is_informative(test) and { test }
  end)
  local changed = { better = {}, worse = {}, inconclusive = {} }
  for index, judgement in ipairs(statistics.compare(informative)) do
    table.insert(changed[judgement.verdict], informative[index][1])
  end
  verdict = changed.worse[1] and "worse" or changed.better[1] and "better" or verdict
  return verdict, changed[verdict]
end

---@class outlast.VariableSearch
---@field runner outlast.TrialRunner
---@field design outlast.Design
---@field envs outlast.ArmEnv[] the baseline's and the other arm's
---@field series table<string, outlast.Series?>
local VariableSearch = {}
VariableSearch.__index = VariableSearch

--- Runs a trial under the baseline, with the variables in `part` set as in the other arm.
---@param prefix string separates the search's trials from the confirmation's trials
---@param part string[]
---@param node string
---@param number integer
---@return table
function VariableSearch:outcome(prefix, part, node, number)
  local name = search.arm_for(prefix, part)
  local key = name .. "\0" .. node
  if not self.series[key] then
    local first, second = table.unpack(self.design.arms)
    local like = self.envs[tables.set(part).PATH and 2 or 1]
    local arm = {
      name = name,
      folder = name,
      python = like.python,
      directory = first.directory,
      env = tables.overlay(first.env),
    }
    for _, variable in ipairs(part) do
      arm.env[variable] = second.env[variable]
    end
    local exec_env = arm_envs.exec_env(self.runner.launch, arm)
    self.series[key] = { node = node, arm_env = arm_envs.with_survey(exec_env, like.survey) }
  end
  local outcome = self.runner:outcome(self.series[key], number)
  if outcome.state == "missed" and not is_bad(outcome) then
    local message = ("The search could not continue: %s is %s."):format(node, outcome.reason)
    TrialRunner.end_search { verdict = "blocked", message = message, culprits = {} }
  end
  return outcome
end

--- Wald's sequential test. It needs two trials if the arms always differ, and more if they rarely
--- differ.
---@param part string[]
---@param tests outlast.TestRates[]
---@return boolean
function VariableSearch:acts_like_arm(part, tests)
  local progress, evidence, trials = self.runner.launch.progress, 0, 0
  progress:begin("trying " .. words.count(#part, "variable"))
  while math.abs(evidence) < math.log(ODDS) and trials < 3 * self.design.trials * #tests do
    local test = tests[trials % #tests + 1]
    local bad = is_bad(self:outcome("with", part, test.node, trials // #tests + 1))
    local usual, varied = rate_of(test.baseline), rate_of(test.arm)
    local odds = bad and varied / usual or bad == false and (1 - varied) / (1 - usual) or 1
    evidence, trials = evidence + math.log(odds), trials + 1
  end
  local like = self.envs[evidence > 0 and 2 or 1].arm
  local count = words.count(trials, "trial")
  progress:say(("with %s: like %s, in %s"):format(words.some(part, 3), like, count))
  return evidence > 0
end

--- The search made many comparisons, so a separate experiment confirms its answer.
---@param part string[]
---@param tests outlast.TestRates[]
---@param verdict outlast.Verdict
---@return boolean confirmed
---@return string counts
function VariableSearch:confirm(part, tests, verdict)
  local with, without = { failures = 0, trials = 0 }, { failures = 0, trials = 0 }
  local nodes = tables.map(tests, function(test)
    return test.node
  end)
  self.runner.launch.progress:begin("confirming " .. words.count(#part, "variable"))
  local function outcome_of(side, node, number)
    local outcome = self:outcome("again", side == "arm" and part or {}, node, number)
    add(side == "arm" and with or without, outcome)
    return outcome
  end
  local fresh =
    observe(nodes, math.max(self.design.trials, math.ceil(MIN_CONFIRMING / #nodes)), outcome_of)
  local format = "%d of %d fresh trials failed with %s, and %d of %d without"
  local them = part[2] and "them" or "it"
  local counts = format:format(with.failures, with.trials, them, without.failures, without.trials)
  return statistics.compare({ fresh })[1].verdict == verdict, counts
end

--- Call after both arms have run their trials.
---@param runner outlast.TrialRunner
---@param envs outlast.ArmEnv[]
---@param nodes string[]
---@return outlast.ShrinkFinding
return function(runner, envs, nodes)
  local design = arm_envs.design(runner.launch)
  local self =
    setmetatable({ runner = runner, design = design, envs = envs, series = {} }, VariableSearch)
  local tests = observe(nodes, design.trials, function(side, node, number)
    return runner.trials:get(envs[side == "arm" and 2 or 1].arm, node, number).outcome
  end)
  local verdict, changed = difference_in(tests)
  local varied = arm_envs.varied(runner.launch, envs[1], envs[2])
  if verdict == "inconclusive" or not varied[1] then
    local message = "The arms were not shown to differ, so there is nothing to shrink."
    return { verdict = "no-difference", message = message, culprits = {} }
  end
  tests = best_of(changed, verdict)
  local culprits = search.shrink(varied, function(part)
    return self:acts_like_arm(part, tests)
  end)

  local confirmed, counts, changes = true, "the arms differ in nothing else", {}
  if #culprits < #varied then
    confirmed, counts = self:confirm(culprits, tests, verdict)
  end
  for index, name in ipairs(culprits) do
    changes[index] = arm_envs.change_of(name, envs[1], envs[2])
  end
  local format = confirmed and "Of %s, %s %s %s: %s."
    or "Of %s, %s seemed to make %s %s, but that is not confirmed: %s. Use more trials."
  local some = not confirmed and #culprits
    or culprits[2] and #culprits .. " together make"
    or "1 makes"
  local message =
    format:format(words.count(#varied, "variable"), some, envs[2].arm, verdict, counts)
  return {
    verdict = confirmed and "found" or "unconfirmed",
    message = message,
    culprits = culprits,
    changes = changes,
  }
end
