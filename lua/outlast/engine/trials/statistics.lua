--- From counts of failures to verdicts. docs/experiments.md gives the method.
local stats = require "outlast.core.stats"

local statistics = {}

--- How often arms that are all alike may be called different.
statistics.ALPHA = 0.05

--- How often the number of trials that is advised should find the difference that it is for.
local POWER = 0.9

---@alias outlast.Verdict "baseline"|"better"|"worse"|"inconclusive"

---@class outlast.Judgement
---@field verdict outlast.Verdict
---@field p_value number two-sided, and corrected for the others that it was judged with

--- What an inconclusive sample leaves open, in percentage points of the failure rate.
---@class outlast.Outlook
---@field low number the arm's less the baseline's is at least this
---@field high number and at most this
---@field effect number a difference that is worth looking for
---@field trials integer for each test and arm, to find that

---@param sample outlast.Sample
---@return { rate: number?, low: number, high: number } # in percent
function statistics.rate(sample)
  local low, high = stats.interval(sample, statistics.ALPHA)
  local rate = sample.trials > 0 and 100 * sample.failures / sample.trials or nil
  return { rate = rate, low = 100 * low, high = 100 * high }
end

--- Whether the arms could have differed in it. Others say nothing either way.
---@param stratum outlast.Stratum
---@return boolean
function statistics.is_telling(stratum)
  local baseline, arm = stratum.baseline, stratum.arm
  local failures = baseline.failures + arm.failures
  return baseline.trials > 0
    and arm.trials > 0
    and failures > 0
    and failures < baseline.trials + arm.trials
end

--- Judges several comparisons together, by Holm's method.
---@param comparisons outlast.Stratum[][]
---@return outlast.Judgement[]
function statistics.all(comparisons)
  local judgements, ranked = {}, {}
  for index, strata in ipairs(comparisons) do
    local as_few, as_many = stats.tails(strata)
    judgements[index] = {
      verdict = as_few < as_many and "better" or "worse",
      p_value = math.min(2 * math.min(as_few, as_many), 1),
    }
    ranked[index] = judgements[index]
  end
  table.sort(ranked, function(one, other)
    return one.p_value < other.p_value
  end)
  local corrected = 0
  for rank, judgement in ipairs(ranked) do
    corrected = math.min(math.max(corrected, (#ranked - rank + 1) * judgement.p_value), 1)
    judgement.p_value = corrected
    judgement.verdict = corrected <= statistics.ALPHA and judgement.verdict or "inconclusive"
  end
  return judgements
end

--- Over the tests that have trials under both.
---@param strata outlast.Stratum[]
---@return outlast.Stratum
---@return integer tests
local function pool(strata)
  local sum, tests =
    { baseline = { failures = 0, trials = 0 }, arm = { failures = 0, trials = 0 } }, 0
  for _, stratum in ipairs(strata) do
    if stratum.baseline.trials > 0 and stratum.arm.trials > 0 then
      tests = tests + 1
      for side, total in pairs(sum) do
        total.failures = total.failures + stratum[side].failures
        total.trials = total.trials + stratum[side].trials
      end
    end
  end
  return sum, tests
end

--- Up, to two figures.
---@param count number
---@return integer
local function roughly(count)
  local unit = 10 ^ math.max(math.floor(math.log(count, 10)) - 1, 0)
  return math.floor(math.ceil(count / unit) * unit)
end

--- The range is Newcombe's combination of the two arms' own intervals. The difference worth looking
--- for is the one that was seen or, if that is less, half of what is still possible that way.
---@param strata outlast.Stratum[]
---@param comparisons integer that share the level
---@return outlast.Outlook? # nil if there was nothing to compare
function statistics.outlook(strata, comparisons)
  local sum, tests = pool(strata)
  if tests == 0 then
    return nil
  end
  local alpha = statistics.ALPHA / comparisons
  local before, after =
    sum.baseline.failures / sum.baseline.trials, sum.arm.failures / sum.arm.trials
  local before_low, before_high = stats.interval(sum.baseline, alpha)
  local after_low, after_high = stats.interval(sum.arm, alpha)
  local seen = after - before
  local low = math.min(seen - math.sqrt((after - after_low) ^ 2 + (before_high - before) ^ 2), 0)
  local high = math.max(seen + math.sqrt((after_high - after) ^ 2 + (before - before_low) ^ 2), 0)

  local is_down = seen < 0 or seen == 0 and before > 0
  local effect = is_down and math.min(seen, low / 2) or math.max(seen, high / 2)
  local sought = math.min(math.max(before + effect, 0), 1)
  local needed = stats.trials_needed(before, sought, alpha, POWER)
  return {
    low = 100 * low,
    high = 100 * high,
    effect = 100 * (sought - before),
    trials = roughly(math.max(needed, math.min(sum.baseline.trials, sum.arm.trials) + 1) / tests),
  }
end

return statistics
