--- Turns failure counts into verdicts. docs/experiments.md describes the method.
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"

local statistics = {}

--- The significance level: the chance of reporting a difference between identical arms.
statistics.ALPHA = 0.05

--- The chance that the advised number of trials finds the difference.
local POWER = 0.9

---@alias outlast.Verdict "baseline"|"better"|"worse"|"inconclusive"

---@class outlast.Judgement
---@field verdict outlast.Verdict
---@field p_value number two-sided, and corrected for multiple comparisons

--- The differences that are still possible after an inconclusive sample, in percentage points of
--- the failure rate.
---@class outlast.Outlook
---@field low number the lower bound of the arm's rate minus the baseline's rate
---@field high number the upper bound
---@field effect number a difference that is worth looking for
---@field trials integer how many trials of each test and arm would find `effect`

---@param sample outlast.Sample
---@return { rate: number?, low: number, high: number } # in percent
function statistics.rate(sample)
  local low, high = stats.interval(sample, statistics.ALPHA)
  local rate = sample.trials > 0 and 100 * sample.failures / sample.trials or nil
  return { rate = rate, low = 100 * low, high = 100 * high }
end

--- Whether a stratum can show a difference: both arms have trials, and there are both passes and
--- failures.
---@param stratum outlast.Stratum
---@return boolean
function statistics.is_informative(stratum)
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
function statistics.compare(comparisons)
  local judgements = tables.map(comparisons, function(strata)
    local as_few, as_many = stats.tails(strata)
    local p_value = math.min(2 * math.min(as_few, as_many), 1)
    return { verdict = as_few < as_many and "better" or "worse", p_value = p_value }
  end)
  local ranked = tables.ranked(judgements, function(judgement)
    return judgement.p_value
  end)
  local corrected = 0
  for rank, judgement in ipairs(ranked) do
    corrected = math.min(math.max(corrected, (#ranked - rank + 1) * judgement.p_value), 1)
    judgement.p_value = corrected
    judgement.verdict = corrected <= statistics.ALPHA and judgement.verdict or "inconclusive"
  end
  return judgements
end

--- Sums the counts of the tests that have trials in both arms.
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

--- Rounds up to two significant digits.
---@param count number
---@return integer
local function round_up(count)
  local unit = 10 ^ math.max(math.floor(math.log(count, 10)) - 1, 0)
  return math.floor(math.ceil(count / unit) * unit)
end

--- The range is Newcombe's combination of the two arms' intervals. `effect` is the observed
--- difference, or half of the range's bound in that direction if that is larger.
---@param strata outlast.Stratum[]
---@param comparisons integer how many comparisons share the significance level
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
    trials = round_up(math.max(needed, math.min(sum.baseline.trials, sum.arm.trials) + 1) / tests),
  }
end

return statistics
