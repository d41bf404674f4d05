--- The search for the tests that make another fail. docs/experiments.md gives the method.
local TrialRunner = require "outlast.engine.trials.runner"
local core = require "outlast.core.trials"
local phrases = require "outlast.text.phrases"
local search = require "outlast.engine.trials.search"
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- Failures that are waited for, to learn how often a set brings one about: the whole of it, which
--- may take long, and the few that are left of it.
local FAILURES_OF_ALL, FAILURES_OF_FEW = 3, 5

--- The chance of taking a set for harmless when it is not. On the way that only costs time. At the
--- end it would accuse an innocent test.
local ON_THE_WAY, AT_THE_END = 0.1, 0.01

--- The interval whose lower end is taken for the rate, at the end.
local ALPHA = 0.2

---@class outlast.BisectFinding: outlast.Finding
---@field verdict "found"|"fails-alone"|"not-reproduced"|"blocked"|"never-failed"
---@field after? outlast.Sample how it fared after the culprits, in trials of their own
---@field alone? outlast.Sample
---@field cause? string how it failed here
---@field signature? string the kind of that failure
---@field command? string a line for a shell

---@class outlast.CulpritSearch
---@field runner outlast.TrialRunner
---@field target outlast.BisectTarget
---@field series table<string, outlast.Series?>
---@field seen { cause: string?, signature: string? } of the last failure
local CulpritSearch = {}
CulpritSearch.__index = CulpritSearch

---@param outcome table
local function give_up(outcome)
  local advice = (outcome.reason == "quarantined" or outcome.reason == "excluded")
      and " --include-excluded runs it all the same."
    or ""
  local why = outcome.reason == "spoilt" and outcome.message
    or ("it is %s (%s)"):format(outcome.reason, outcome.message)
  TrialRunner.end_search {
    verdict = "blocked",
    message = ("It could not be tried: %s.%s"):format(why, advice),
    culprits = {},
  }
end

--- Runs the test after `before`, until it has failed so often or has had so many trials.
---@param before string[]
---@param failures integer
---@param trials integer
---@param prefix? string for trials that no other question has had a look at
---@return outlast.Sample
---@return table? spoilt the outcome, if its process would not get as far as the test
function CulpritSearch:try(before, failures, trials, prefix)
  local arm = before[1] and search.arm_for(prefix or "after", before) or "alone"
  self.series[arm] = self.series[arm]
    or {
      arm_env = tables.overlay(self.runner.default_env, { arm = arm }),
      node = self.target.node,
      before = before,
    }
  local where = before[1] and "after " .. words.count(#before, "test") or "alone"
  local progress, sample = self.runner.launch.progress, { failures = 0, trials = 0 }
  local known = #(self.series[arm].outcomes or {})
  progress:begin("trying it " .. where)
  while sample.failures < failures and sample.trials < trials do
    local outcome = self.runner:outcome(self.series[arm], sample.trials + 1)
    if outcome.reason == "spoilt" then
      progress:say(("%s: %s"):format(where, outcome.message))
      return sample, outcome
    elseif core.has_failed(outcome) then
      local kind = core.cause_of(outcome)
      sample.failures = sample.failures + 1
      self.seen = { cause = outcome.message and phrases.cause(outcome) or kind, signature = kind }
    elseif outcome.state == "missed" then
      give_up(outcome)
    end
    sample.trials = sample.trials + 1
  end
  if sample.trials > known then
    progress:say(("%s: failed %d of %d"):format(where, sample.failures, sample.trials))
  end
  return sample, nil
end

--- Ends the search if the test fails with no other.
---@param trials integer
---@return outlast.Sample
function CulpritSearch:expect_sound(trials)
  local alone = self:try({}, 1, trials)
  if alone.failures > 0 then
    local format = "It fails alone (%d of %s), so no other test is needed. "
      .. "`outlast experiment` measures how often."
    local message = format:format(alone.failures, words.count(alone.trials, "trial"))
    local finding = { verdict = "fails-alone", message = message, culprits = {}, alone = alone }
    TrialRunner.end_search(tables.overlay(self.seen, finding))
  end
  return alone
end

--- How many passes in a row a test that fails at this rate gives no more often than `chance`.
---@param rate number
---@param chance number
---@return integer
local function passes_for(rate, chance)
  return math.max(math.ceil(math.log(chance) / math.log(1 - rate)), 1)
end

---@param before string[]
---@param trials integer that make a set harmless if they all pass
---@param size? integer
---@return string[]
function CulpritSearch:shrink(before, trials, size)
  return search.shrink(before, function(part)
    return self:try(part, 1, trials).failures > 0
  end, size)
end

---@param sample outlast.Sample of a set that did not make it fail
---@param before string[]
function CulpritSearch:end_without_failure(sample, before)
  local alone = self:expect_sound(self.target.trials)
  local where = before[1]
      and ("after %s, nor in %d alone"):format(words.count(#before, "test"), alone.trials)
    or "alone"
  local _, high = stats.interval(sample, 0.1)
  local format = "It did not fail at all: not in %s %s. A failure rate below %.0f%% may "
    .. "have been missed; --trials looks for longer."
  local message = format:format(words.count(sample.trials, "trial"), where, 100 * high)
  TrialRunner.end_search {
    verdict = "not-reproduced",
    message = message,
    culprits = {},
    alone = alone,
  }
end

---@param runner outlast.TrialRunner
---@param target outlast.BisectTarget
---@param before string[]
---@return outlast.BisectFinding
return function(runner, target, before)
  local self =
    setmetatable({ runner = runner, target = target, series = {}, seen = {} }, CulpritSearch)
  local alone = self:expect_sound(before[1] and 1 or target.trials)
  local sample, spoilt = alone, nil
  if before[1] then
    sample, spoilt = self:try(before, FAILURES_OF_ALL, target.trials)
  end
  if sample.failures == 0 and spoilt then
    give_up(spoilt)
  elseif sample.failures == 0 then
    self:end_without_failure(sample, before)
  end

  local passes = passes_for(sample.failures / sample.trials, ON_THE_WAY)
  self:expect_sound(passes)
  local culprits = self:shrink(before, passes)
  repeat
    local measured = culprits
    sample = self:try(culprits, FAILURES_OF_FEW, FAILURES_OF_FEW * target.trials, "again")
    if sample.failures == 0 then
      self:end_without_failure(sample, culprits)
    end
    passes = passes_for((stats.interval(sample, ALPHA)), AT_THE_END)
    passes = math.min(passes, FAILURES_OF_FEW * 2 * target.trials)
    alone = self:expect_sound(passes)
    culprits = self:shrink(culprits, passes, 1)
  until #culprits == #measured

  local format = "It fails after %s (%d of %d trials), and not alone (0 of %d)."
  local which = culprits[2] and ("these %d tests, none of which can be spared"):format(#culprits)
    or "this test"
  return tables.overlay(self.seen, {
    verdict = "found",
    message = format:format(which, sample.failures, sample.trials, alone.trials),
    culprits = culprits,
    after = sample,
    alone = alone,
  })
end
