--- Rules for a policy's `stop` table.
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local filter = require "outlast.policy.filter"
local rule = require "outlast.policy.rule"
local states = require "outlast.model.states"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local stop = {}

---@class outlast.StopOptions
---@field action? "stop"|"defer" "defer" postpones the rest of the test's file; the run continues

---@param description string
---@param start fun(run: outlast.RunTotals): outlast.Watcher
---@param options? outlast.StopOptions
---@param compiled? outlast.CompiledFilter
---@return outlast.Rule
local function new(description, start, options, compiled)
  options = options or {}
  expect.keys(options, { "action" }, "a rule's options")
  local action = options.action or "stop"
  expect.one_of(tostring(action), { "stop", "defer" }, "action")
  return rule.new {
    kind = "stop",
    description = (action == "defer" and "defer the file " or "stop ") .. description,
    action = action,
    signatures = compiled and compiled.signatures,
    causes = compiled and compiled.causes,
    is_safe = not (compiled and compiled.runs_policy_code),
    ignores_good = not (compiled and compiled.may_match_good),
    start = start,
  }
end

--- A watcher that calls `judge` for each completed test. It passes whether any attempt matched, and
--- the GPU of the first matching attempt, or else of the last attempt.
---@param matches fun(attempt: outlast.Attempt): any
---@param judge fun(node: string, matched: boolean, gpu: string): string?, string[]?
---@return outlast.Watcher
local function watch_tests(matches, judge)
  local matched_on = {} -- the GPU, by node
  return {
    attempt = function(attempt)
      if not matched_on[attempt.node] and matches(attempt) then
        matched_on[attempt.node] = attempt.gpu or ""
      end
    end,
    result = function(result)
      local gpu = matched_on[result.node]
      matched_on[result.node] = nil
      return judge(result.node, gpu ~= nil, gpu or result.gpu or "")
    end,
  }
end

--- Fires when `count` consecutive tests on one GPU match. A test matches if any of its attempts
--- does, even when a retry passed. Any other test that completes on that GPU resets the streak.
---@param count integer
---@param condition? outlast.Filter
---@param options? outlast.StopOptions
---@return outlast.Rule
function stop.adjacent(count, condition, options)
  count = expect.count(count, 1, "stop.adjacent's count")
  local compiled = filter.compile(condition)
  local reason = ("%s with %s"):format(words.count(count, "adjacent test"), compiled.description)
  local stop_rule = new("on " .. reason, function()
    local streaks, longest = {}, { length = 0 }
    local watcher = watch_tests(compiled.matches, function(node, matched, gpu)
      streaks[gpu] = matched and (streaks[gpu] or { since_firing = 0 }) or nil
      local streak = streaks[gpu]
      if not streak then
        return nil
      end
      streak[#streak + 1], streak.since_firing = node, streak.since_firing + 1
      if #streak > longest.length then
        longest.length, longest.first, longest.last = #streak, streak[1], node
      end
      if streak.since_firing < count then
        return nil
      end
      -- A deferral resets the count. A stop that was ignored fires again on the next match.
      streak.since_firing = options and options.action == "defer" and 0 or streak.since_firing
      local place = gpu ~= "" and " on GPU " .. gpu or ""
      return reason .. place, table.move(streak, #streak - count + 1, #streak, 1, {})
    end)
    watcher.longest = longest
    return watcher
  end, options, compiled)
  stop_rule.is_streak = true
  return stop_rule
end

--- Fires when `count` tests have matched, adjacent or not.
---@param count integer
---@param condition? outlast.Filter
---@param options? outlast.StopOptions
---@return outlast.Rule
function stop.count(count, condition, options)
  count = expect.count(count, 1, "stop.count's count")
  local compiled = filter.compile(condition)
  local reason = ("%s in total with %s"):format(words.count(count, "test"), compiled.description)
  local per_file = type(options) == "table" and options.action == "defer"
  return new("on " .. reason, function()
    local counted = {}
    return watch_tests(compiled.matches, function(node, matched)
      if not matched then
        return nil
      end
      local key = per_file and test_ids.suite_of(node) or "all"
      local nodes = counted[key] or {}
      counted[key], nodes[#nodes + 1] = nodes, node
      return #nodes >= count and reason or nil, nodes
    end)
  end, options, compiled)
end

--- Fires on the first attempt that matches, before any retry: that attempt is the test's verdict.
---@param condition? outlast.Filter
---@param options? outlast.StopOptions
---@return outlast.Rule
function stop.on(condition, options)
  local compiled = filter.compile(condition)
  local reason = "an attempt with " .. compiled.description
  return new("on " .. reason, function()
    return {
      attempt = function(attempt)
        return compiled.matches(attempt) and reason or nil
      end,
    }
  end, options, compiled)
end

--- Fires on the first test that is still bad after its retries.
---@param options? outlast.StopOptions
---@return outlast.Rule
function stop.on_failure(options)
  local stop_rule = new("on the first failure", function()
    return {
      result = function(result)
        return states.is_failure(result) and "a test ended as " .. result.state or nil
      end,
    }
  end, options)
  stop_rule.is_first_failure = true
  return stop_rule
end

--- A watcher that calls `check` on every tick, and after every test.
---@param check fun(run: outlast.RunTotals): string?
---@return outlast.Watcher
local function watch_run(check)
  return {
    tick = check,
    result = function(_, run)
      return check(run)
    end,
  }
end

--- Fires when the run has been running for `seconds` since it began or last stopped.
---@param seconds number
---@return outlast.Rule
function stop.time_budget(seconds)
  if type(seconds) ~= "number" or not (seconds > 0 and seconds < 1e9) then
    failure.raise("stop.time_budget takes a number of seconds, not %s", tostring(seconds))
  end
  local budget = words.duration(seconds)
  local stop_rule = new("after " .. budget, function(at_start)
    local deadline = at_start.elapsed + seconds
    return watch_run(function(run)
      return run.elapsed >= deadline and ("the time budget of %s ran out"):format(budget) or nil
    end)
  end)
  stop_rule.is_limit = true
  return stop_rule
end

--- Fires when the run folder's disk has less than `floor` free.
---@param floor number|string bytes, or a size such as "10G" or "512 MiB" (powers of 1024)
---@return outlast.Rule
function stop.free_disk(floor)
  local bytes = words.size(floor)
    or failure.raise('stop.free_disk takes bytes or a size such as "10G", not %s', tostring(floor))
  ---@cast bytes integer
  local stop_rule = new(("below %s of free disk"):format(words.bytes(bytes)), function()
    return watch_run(function(run)
      if run.free_disk and run.free_disk < bytes then
        local format = "%s of disk is free, below the minimum of %s"
        return format:format(words.bytes(run.free_disk), words.bytes(bytes))
      end
      return nil
    end)
  end)
  stop_rule.floor, stop_rule.is_limit = bytes, true
  return stop_rule
end

return stop
