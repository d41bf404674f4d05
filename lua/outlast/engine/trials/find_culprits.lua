--- Searches for the tests that make another test fail. docs/experiments.md describes the method.
local TrialRunner = require "outlast.engine.trials.runner"
local core = require "outlast.core.trials"
local phrases = require "outlast.text.phrases"
local search = require "outlast.engine.trials.search"
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- How many failures to wait for when measuring a failure rate: after the full set of tests, which
--- may be slow, and after the reduced set.
local FAILURES_OF_ALL, FAILURES_OF_FEW = 3, 5

--- The accepted chance of wrongly deciding that a set causes no failure. During the search such an
--- error only costs time. At the end it would blame the wrong test.
local SEARCH_ERROR, FINAL_ERROR = 0.1, 0.01

--- The final step uses the lower end of this confidence interval as the failure rate.
local ALPHA = 0.2

---@class outlast.BisectFinding: outlast.Finding
---@field verdict "found"|"fails-alone"|"not-reproduced"|"blocked"|"never-failed"
---@field after? outlast.Sample the test's results after the culprits, in separate trials
---@field alone? outlast.Sample
---@field cause? string how the test failed in the search
---@field signature? string the kind of that failure
---@field cause_id? string
---@field command? string a line for a shell

---@class outlast.CulpritTarget
---@field trials integer the most to spend on seeing a failure
---@field series_for fun(arm: string, before: string[]): outlast.Series the same for the same arm
---@field is_failure fun(outcome: table): boolean
---@field progress? outlast.Progress to show each step on

---@class outlast.CulpritSearch
---@field runner outlast.TrialRunner
---@field target outlast.CulpritTarget
---@field seen { cause: string?, signature: string?, cause_id: string? } of the last failure
local CulpritSearch = {}
CulpritSearch.__index = CulpritSearch

---@param outcome table
local function end_as_blocked(outcome)
  local advice = (outcome.reason == "quarantined" or outcome.reason == "excluded")
      and " Use --include-excluded to run it anyway."
    or ""
  local why = outcome.reason == "not-reached" and outcome.message
    or ("it is %s (%s)"):format(outcome.reason, outcome.message)
  TrialRunner.end_search {
    verdict = "blocked",
    message = ("It could not be tried: %s.%s"):format(why, advice),
    culprits = {},
    reason = outcome.reason,
  }
end

--- Runs the test after `before`, until it has `failures` failures or `trials` trials.
---@param before string[]
---@param failures integer
---@param trials integer
---@param prefix? string a separate prefix gives new trials, which no earlier step has used
---@return outlast.Sample
---@return table? not_reached the outcome, if the process always ended before the test
function CulpritSearch:try(before, failures, trials, prefix)
  local arm = before[1] and search.arm_for(prefix or "after", before) or "alone"
  local series, progress = self.target.series_for(arm, before), self.target.progress
  local where = before[1] and "after " .. words.count(#before, "test") or "alone"
  local known, sample = #(series.outcomes or {}), { failures = 0, trials = 0 }
  local function say(what)
    return progress and progress:say(("%s: %s"):format(where, what))
  end
  if progress then
    progress:begin("trying it " .. where)
  end
  while sample.failures < failures and sample.trials < trials do
    local outcome = self.runner:outcome(series, sample.trials + 1)
    if outcome.reason == "not-reached" then
      say(outcome.message)
      return sample, outcome
    elseif self.target.is_failure(outcome) then
      local kind = core.kind_of(outcome)
      sample.failures = sample.failures + 1
      local cause = outcome.message and phrases.cause(outcome) or kind
      self.seen = { cause = cause, signature = kind, cause_id = outcome.cause_id }
    elseif outcome.state == "missed" then
      end_as_blocked(outcome)
    end
    sample.trials = sample.trials + 1
  end
  if sample.trials > known then
    say(("failed %d of %d"):format(sample.failures, sample.trials))
  end
  return sample, nil
end

--- Ends the search if the test fails alone.
---@param trials integer
---@return outlast.Sample
function CulpritSearch:expect_pass_alone(trials)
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

--- The number of passes in a row that has at most the probability `chance`, for a test that fails
--- at `rate`.
---@param rate number
---@param chance number
---@return integer
local function passes_for(rate, chance)
  return math.max(math.ceil(math.log(chance) / math.log(1 - rate)), 1)
end

---@param before string[]
---@param trials integer a set causes no failure if this many trials pass
---@param size? integer
---@return string[]
function CulpritSearch:shrink(before, trials, size)
  return search.shrink(before, function(part)
    return self:try(part, 1, trials).failures > 0
  end, size)
end

---@param sample outlast.Sample of a set that did not make the test fail
---@param before string[]
function CulpritSearch:end_without_failure(sample, before)
  local alone = self:expect_pass_alone(self.target.trials)
  local where = before[1]
      and ("after %s, nor in %d alone"):format(words.count(#before, "test"), alone.trials)
    or "alone"
  local _, high = stats.interval(sample, 0.1)
  local format = "It did not fail at all: not in %s %s. A failure rate below %.0f%% may "
    .. "have been missed; increase --trials to look for it."
  local message = format:format(words.count(sample.trials, "trial"), where, 100 * high)
  TrialRunner.end_search {
    verdict = "not-reproduced",
    message = message,
    culprits = {},
    alone = alone,
  }
end

---@param runner outlast.TrialRunner
---@param target outlast.CulpritTarget
---@param before string[]
---@return outlast.BisectFinding
return function(runner, target, before)
  local self = setmetatable({ runner = runner, target = target, seen = {} }, CulpritSearch)
  local alone = self:expect_pass_alone(before[1] and 1 or target.trials)
  local sample, not_reached = alone, nil
  if before[1] then
    sample, not_reached = self:try(before, FAILURES_OF_ALL, target.trials)
  end
  if sample.failures == 0 and not_reached then
    end_as_blocked(not_reached)
  elseif sample.failures == 0 then
    self:end_without_failure(sample, before)
  end

  local passes = passes_for(sample.failures / sample.trials, SEARCH_ERROR)
  self:expect_pass_alone(passes)
  local culprits = self:shrink(before, passes)
  repeat
    local measured = culprits
    sample = self:try(culprits, FAILURES_OF_FEW, FAILURES_OF_FEW * target.trials, "again")
    if sample.failures == 0 then
      self:end_without_failure(sample, culprits)
    end
    passes = passes_for((stats.interval(sample, ALPHA)), FINAL_ERROR)
    passes = math.min(passes, FAILURES_OF_FEW * 2 * target.trials)
    alone = self:expect_pass_alone(passes)
    culprits = self:shrink(culprits, passes, 1)
  until #culprits == #measured

  local format = "It fails after %s (%d of %d trials), and not alone (0 of %d)."
  local which = culprits[2] and ("these %d tests, all of which are needed"):format(#culprits)
    or "this test"
  return tables.overlay(self.seen, {
    verdict = "found",
    message = format:format(which, sample.failures, sample.trials, alone.trials),
    culprits = culprits,
    after = sample,
    alone = alone,
  })
end
