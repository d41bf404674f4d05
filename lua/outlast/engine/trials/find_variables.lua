--- Of the variables in which two arms differ, finding those that make the difference.
local TrialRunner = require "outlast.engine.trials.runner"
local arm_envs = require "outlast.engine.trials.arm_envs"
local core = require "outlast.core.trials"
local search = require "outlast.engine.trials.search"
local statistics = require "outlast.engine.trials.statistics"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- Only the tests that tell the arms apart best are used.
local MAX_WITNESSES = 3

--- A part is taken to act like one arm when its outcomes are this many times as likely under that
--- arm as under the other.
local ODDS = 100

--- Trials on each side. With fewer, even a difference that never fails to show would be in doubt.
local MIN_CONFIRMING = 5

---@class outlast.ShrinkFinding: outlast.Finding
---@field verdict "found"|"unconfirmed"|"no-difference"|"blocked"
---@field changes? string[] the culprits, with their values

--- A test, with its rates under the two arms.
---@class outlast.Witness: outlast.Stratum
---@field node string

--- An environment under which a file cannot be imported is as bad as any.
---@param outcome? table
---@return boolean? # nil if it says nothing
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

--- Never quite 0 or 1, since a few trials cannot show that.
---@param sample outlast.Sample
---@return number
local function rate_of(sample)
  return (sample.failures + 0.5) / (sample.trials + 1)
end

---@param nodes string[]
---@param trials integer
---@param outcome_of fun(side: "baseline"|"arm", node: string, number: integer): table?
---@return outlast.Witness[]
local function observe(nodes, trials, outcome_of)
  local witnesses = {}
  for index, node in ipairs(nodes) do
    witnesses[index] =
      { node = node, baseline = { failures = 0, trials = 0 }, arm = { failures = 0, trials = 0 } }
  end
  for number = 1, trials do
    for _, witness in ipairs(witnesses) do
      add(witness.baseline, outcome_of("baseline", witness.node, number))
      add(witness.arm, outcome_of("arm", witness.node, number))
    end
  end
  return witnesses
end

---@param witnesses outlast.Witness[]
---@param verdict outlast.Verdict
---@return outlast.Witness[]
local function best_of(witnesses, verdict)
  local gaps, best = {}, {}
  for _, witness in ipairs(witnesses) do
    gaps[witness] = (rate_of(witness.arm) - rate_of(witness.baseline))
      * (verdict == "worse" and 1 or -1)
    best[#best + 1] = statistics.is_telling(witness) and gaps[witness] > 0 and witness or nil
  end
  table.sort(best, function(one, other)
    return gaps[one] > gaps[other] or gaps[one] == gaps[other] and one.node < other.node
  end)
  return table.move(best, 1, math.min(#best, MAX_WITNESSES), 1, {})
end

--- Which way the arms differ and in which tests, if need be where their changes cancel out.
---@param witnesses outlast.Witness[]
---@return outlast.Verdict
---@return outlast.Witness[]
local function difference_in(witnesses)
  local verdict, telling = statistics.all({ witnesses })[1].verdict, {}
  if verdict ~= "inconclusive" then
    return verdict, witnesses
  end
  for _, witness in ipairs(witnesses) do
    telling[#telling + 1] = statistics.is_telling(witness) and { witness } or nil
  end
  local changed = { better = {}, worse = {}, inconclusive = {} }
  for index, judgement in ipairs(statistics.all(telling)) do
    table.insert(changed[judgement.verdict], telling[index][1])
  end
  verdict = changed.worse[1] and "worse" or changed.better[1] and "better" or verdict
  return verdict, changed[verdict]
end

---@class outlast.Shrinking
---@field runner outlast.TrialRunner
---@field design outlast.Design
---@field ends outlast.ArmEnv[] the baseline's and the other arm's
---@field series table<string, outlast.Series?>
local Shrinking = {}
Shrinking.__index = Shrinking

--- A trial under the baseline, with some variables as the other arm has them.
---@param prefix string keeps trials for one purpose from those for another
---@param part string[]
---@param node string
---@param number integer
---@return table
function Shrinking:outcome(prefix, part, node, number)
  local name = search.arm_for(prefix, part)
  local key = name .. "\0" .. node
  if not self.series[key] then
    local first, second = table.unpack(self.design.arms)
    local like = self.ends[tables.set(part).PATH and 2 or 1]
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
    local message = ("The search could not go on: %s is %s."):format(node, outcome.reason)
    TrialRunner.end_search { verdict = "blocked", message = message, culprits = {} }
  end
  return outcome
end

--- Wald's sequential test: it takes two trials where the arms always differ, and more where they
--- seldom do.
---@param part string[]
---@param witnesses outlast.Witness[]
---@return boolean
function Shrinking:acts_like_arm(part, witnesses)
  local progress, evidence, trials = self.runner.launch.progress, 0, 0
  progress:begin("trying " .. words.count(#part, "variable"))
  while math.abs(evidence) < math.log(ODDS) and trials < 3 * self.design.trials * #witnesses do
    local witness = witnesses[trials % #witnesses + 1]
    local bad = is_bad(self:outcome("with", part, witness.node, trials // #witnesses + 1))
    local usual, varied = rate_of(witness.baseline), rate_of(witness.arm)
    local odds = bad and varied / usual or bad == false and (1 - varied) / (1 - usual) or 1
    evidence, trials = evidence + math.log(odds), trials + 1
  end
  local like = self.ends[evidence > 0 and 2 or 1].arm
  progress:say(
    ("with %s: like %s, in %s"):format(words.some(part, 3), like, words.count(trials, "trial"))
  )
  return evidence > 0
end

--- The search took many looks, so its answer is put to a fresh experiment of its own.
---@param part string[]
---@param witnesses outlast.Witness[]
---@param verdict outlast.Verdict
---@return boolean confirmed
---@return string counts
function Shrinking:confirm(part, witnesses, verdict)
  local nodes, with, without = {}, { failures = 0, trials = 0 }, { failures = 0, trials = 0 }
  for index, witness in ipairs(witnesses) do
    nodes[index] = witness.node
  end
  self.runner.launch.progress:begin("confirming " .. words.count(#part, "variable"))
  local function outcome_of(side, node, number)
    local outcome = self:outcome("again", side == "arm" and part or {}, node, number)
    add(side == "arm" and with or without, outcome)
    return outcome
  end
  local fresh =
    observe(nodes, math.max(self.design.trials, math.ceil(MIN_CONFIRMING / #nodes)), outcome_of)
  local counts = ("%d of %d fresh trials failed with %s, and %d of %d without"):format(
    with.failures,
    with.trials,
    part[2] and "them" or "it",
    without.failures,
    without.trials
  )
  return statistics.all({ fresh })[1].verdict == verdict, counts
end

--- Once the two arms have had their trials.
---@param runner outlast.TrialRunner
---@param ends outlast.ArmEnv[]
---@param nodes string[]
---@return outlast.ShrinkFinding
return function(runner, ends, nodes)
  local design = arm_envs.design(runner.launch)
  local self =
    setmetatable({ runner = runner, design = design, ends = ends, series = {} }, Shrinking)
  local witnesses = observe(nodes, design.trials, function(side, node, number)
    return runner.trials:get(ends[side == "arm" and 2 or 1].arm, node, number).outcome
  end)
  local verdict, changed = difference_in(witnesses)
  local varied = arm_envs.varied(runner.launch, ends[1], ends[2])
  if verdict == "inconclusive" or not varied[1] then
    local message = "The arms were not shown to differ, so there is nothing to shrink."
    return { verdict = "no-difference", message = message, culprits = {} }
  end
  witnesses = best_of(changed, verdict)
  local culprits = search.shrink(varied, function(part)
    return self:acts_like_arm(part, witnesses)
  end)

  local confirmed, counts, changes = true, "the arms differ in nothing else", {}
  if #culprits < #varied then
    confirmed, counts = self:confirm(culprits, witnesses, verdict)
  end
  for index, name in ipairs(culprits) do
    changes[index] = arm_envs.change_of(name, ends[1], ends[2])
  end
  local format = confirmed and "Of %s, %s %s %s: %s."
    or "Of %s, %s seemed to make %s %s, but that is not confirmed: %s. Use more trials."
  local some = not confirmed and #culprits
    or culprits[2] and #culprits .. " together make"
    or "1 makes"
  local message =
    format:format(words.count(#varied, "variable"), some, ends[2].arm, verdict, counts)
  return {
    verdict = confirmed and "found" or "unconfirmed",
    message = message,
    culprits = culprits,
    changes = changes,
  }
end
