--- Puts together the tests that tell one story. docs/history.md describes the rules.
local tables = require "outlast.util.tables"

local findings = {}

--- Tests that fail together in earlier runs are a fault that was fixed, if there are this many, and
--- the chance of so many is below this.
local LEAST_TOGETHER, CHANCE = 3, 1e-4

--- A test's trend, with its cause.
---@class outlast.TestTrend: outlast.Trend
---@field cause_id? string

---@alias outlast.KeyOf fun(test: outlast.TestTrend, key: outlast.GroupKey): string

--- An upper bound, by Chernoff, on the chance that a Poisson count is at least `count`.
---@param count integer
---@param mean number
---@return number
local function chance_of(count, mean)
  return count <= mean and 1 or math.exp(count - mean + count * math.log(mean / count))
end

--- Whether `count` tests with one streak of failures are more than chance would give.
---@param test outlast.TestTrend one of them
---@param count integer
---@param others integer tests with a streak of that cause and length in the middle of other runs
---@return boolean
local function is_change(test, count, others)
  local places = math.max(test.runs - test.failures - 1, 1)
  local is_likelier = count > 3 * others / places
  if not test.streak.after then
    return is_likelier
  elseif not test.streak.before then -- to call a test fixed takes a little more
    return is_likelier and (count > 1 or others == 0)
  end
  return count >= LEAST_TOGETHER and chance_of(count, (others + 0.5) / places) < CHANCE
end

--- One short streak of failures may be chance, or a change. The other tests with its cause tell how
--- often chance does that. Turns the changes from `flaky` into `broken` or `fixed`.
---@param tests outlast.TestTrend[]
function findings.settle_streaks(tests)
  local with_streak = tables.map(tests, function(test)
    return test.streak and test
  end)
  local alike = tables.grouped(with_streak, function(test)
    return ("%s %d"):format(test.cause_id, test.failures)
  end)
  for _, of_cause in ipairs(alike) do
    local groups = tables.grouped(of_cause, function(test)
      return ("%s %s"):format(test.streak.first, test.streak.before and test.streak.after and "")
    end)
    local function in_middle(group)
      return group[1].streak.before and group[1].streak.after and #group or 0
    end
    local all = 0
    for _, group in ipairs(groups) do
      all = all + in_middle(group)
    end
    for _, group in ipairs(groups) do
      for _, test in ipairs(is_change(group[1], #group, all - in_middle(group)) and group or {}) do
        local streak = assert(test.streak)
        test.status = streak.after and "fixed" or "broken"
        test.since = streak.after or streak.first
        test.before = streak.after and test.last_failure or streak.before
      end
    end
  end
end

--- A flaky class is one family. Flaky tests that are alone in their class go by their cause, unless
--- their rate changed.
---@param flaky outlast.TestTrend[]
---@param key_of outlast.KeyOf
---@return outlast.TestTrend[][]
local function families(flaky, key_of)
  local found, alone = {}, {}
  local function class_of(test)
    return key_of(test, "class")
  end
  for _, class in ipairs(tables.grouped(flaky, class_of)) do
    table.insert(class[2] and found or alone, class[2] and class or class[1])
  end
  local function cause_of(test)
    return not test.since and test.cause_id or test.node
  end
  return tables.join(found, tables.grouped(alone, cause_of))
end

--- The groups of tests of one status. Changes come latest first, and other groups largest first.
---@param tests outlast.TestTrend[]
---@param key_of outlast.KeyOf
---@return outlast.TestTrend[][]
function findings.group(tests, key_of)
  local is_flaky = tests[1] and tests[1].status == "flaky"
  local groups = is_flaky and families(tests, key_of)
    or tables.grouped(tests, function(test)
      local kind = test.status == "slower" and key_of(test, "suite") or test.cause_id
      local place = test.status == "failing" and test.only_on
      return ("%s %s %s %s"):format(test.since, test.cause_since, kind, place)
    end)
  return tables.ranked(groups, function(group)
    return -(not is_flaky and group[1].since or 0) - #group / (#tests + 1)
  end)
end

--- A test with the value that most of the tests have, and how many different values there are.
---@param tests outlast.TestTrend[]
---@param value_of fun(test: outlast.TestTrend): any
---@return outlast.TestTrend
---@return integer
function findings.commonest(tests, value_of)
  local groups = tables.grouped(tests, function(test)
    return tostring(value_of(test))
  end)
  local largest = groups[1]
  for _, group in ipairs(groups) do
    largest = #group > #largest and group or largest
  end
  return largest[1], #groups
end

return findings
