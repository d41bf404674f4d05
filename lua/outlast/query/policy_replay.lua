--- What a policy's stop rules would have made of a run that is over.
local Evaluator = require "outlast.policy.evaluator"
local failure = require "outlast.util.failure"
local signatures = require "outlast.core.signatures"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- Attempts for one result, whatever it claims.
local MAX_MADE_UP = 100

---@class outlast.ReplayedFiring: outlast.Firing
---@field completed integer tests, when it fired
---@field elapsed number

---@class outlast.ReplayedRule
---@field name string
---@field description string
---@field first? outlast.ReplayedFiring
---@field longest? outlast.Streak

---@class outlast.Replay
---@field completed integer
---@field stop? outlast.ReplayedFiring the first
---@field deferred outlast.ReplayedFiring[] before that stop, one for each file
---@field rules outlast.ReplayedRule[]

--- Gives records the signatures that this policy would have, from the output that was saved.
---@param policy outlast.Policy
---@return fun(record: table, output: string?)
local function reclassifier(policy)
  local classifier = signatures.compile(policy.signatures)
  local by_node = {}
  return function(record, output)
    if record.event == "attempt" and states.is_failure(record) then
      output = output or ""
      -- Notes follow the output, and quote source code.
      local notes = output:find("\n--- outlast: ", 1, true) or 0
      local recorded = policy.signatures[record.signature] and record.signature
      record.signature = classifier:classify(record, output:sub(1, notes - 1)) or recorded
      by_node[record.node] = record.signature
    elseif record.event == "result" then
      record.signature, by_node[record.node] = by_node[record.node], nil
    end
  end
end

--- The records that a run would have journaled on its way to a verdict.
---@param result outlast.Result
---@param output? string
local function yield_made_up(result, output)
  result.attempts = math.max(result.attempts, result.flaky and 2 or 1)
  for number = 1, math.min(result.attempts, MAX_MADE_UP) do
    local is_last = number == math.min(result.attempts, MAX_MADE_UP)
    local attempt = tables.overlay(result, { event = "attempt", number = number })
    attempt.state = result.flaky and not is_last and "failed" or result.state
    if states.is_failure(attempt) then
      attempt.signal = result.signals[math.min(number, #result.signals)]
    else
      attempt.signature, attempt.message = nil, nil
    end
    coroutine.yield(attempt, output)
  end
  coroutine.yield(result)
end

--- A source that has only results is replayed in the order of their times, and then its own.
---@param merged outlast.Merged
local function yield_results(merged)
  local verdicts, positions = {}, {}
  for result in merged:each() do
    if result.state ~= "missed" and result.node:find("::", 1, true) then
      verdicts[#verdicts + 1], positions[result] =
        result, select(2, merged.table:place(result.node))
    end
  end
  table.sort(verdicts, function(one, other)
    return one.time < other.time or one.time == other.time and positions[one] < positions[other]
  end)
  if verdicts[1] then
    local began = math.max(verdicts[1].time - verdicts[1].duration, 0)
    coroutine.yield { event = "launch", time = began }
  end
  for _, result in ipairs(verdicts) do
    yield_made_up(result, merged:output_of(result))
  end
end

--- Iterates over what happened in each source in turn, with the output of bad attempts.
---@param sources outlast.Merged[]
---@return fun(): table?, string?
local function happenings(sources)
  return coroutine.wrap(function()
    for _, merged in ipairs(sources) do
      if merged:sole_run() and not merged.sources[1].is_pipe then
        for record, _, run_events in merged:records() do
          local is_bad = record.event == "attempt" and states.is_failure(record)
          coroutine.yield(record, is_bad and run_events:output(record) or nil)
        end
      else
        yield_results(merged)
      end
    end
  end)
end

--- Neither the run's own stops nor the policy's clear anything here, so streaks are whole.
---@param sources outlast.Merged[] each read by itself, since streaks are of what really ran
---@param policy outlast.Policy
---@return outlast.Replay
return function(sources, policy)
  local evaluator = Evaluator.new(policy)
  local reclassify = reclassifier(policy)
  local replay, first, deferred = { deferred = {}, rules = {} }, {}, {}
  for record, output in happenings(sources) do
    reclassify(record, output)
    evaluator:add(record)
    for _, firing in ipairs(evaluator:take_firings()) do
      ---@cast firing outlast.ReplayedFiring
      if firing.broken then
        failure.raise("%s\n%s", firing.reason, firing.traceback)
      end
      firing.completed = evaluator.totals.completed + (record.event == "attempt" and 1 or 0)
      firing.elapsed = evaluator.totals.elapsed
      first[firing.rule] = first[firing.rule] or firing
      local suite = test_ids.suite_of(record.node)
      if firing.action == "stop" then
        replay.stop = replay.stop or firing
      elseif not replay.stop and not deferred[suite] then
        replay.deferred[#replay.deferred + 1], deferred[suite] = firing, true
      end
    end
  end
  for index, watch in ipairs(evaluator.stops) do
    replay.rules[index] = {
      name = watch.name,
      description = watch.rule.description,
      first = first[watch.name],
      longest = watch.watcher.longest,
    }
  end
  replay.completed = evaluator.totals.completed
  return replay
end
