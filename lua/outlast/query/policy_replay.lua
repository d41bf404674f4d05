--- Applies a policy's stop rules to saved results, to show what they would have done.
local Evaluator = require "outlast.policy.evaluator"
local failure = require "outlast.util.failure"
local causes = require "outlast.core.causes"
local labels = require "outlast.query.labels"
local policy_causes = require "outlast.policy.causes"
local signatures = require "outlast.core.signatures"
local source = require "outlast.policy.source"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local policy_replay = {}

--- The most attempts that are synthesised for one result, even if it reports more.
local MAX_ATTEMPTS = 100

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
---@field stop? outlast.ReplayedFiring the first stop
---@field deferred outlast.ReplayedFiring[] before the first stop, one for each file
---@field rules outlast.ReplayedRule[]

--- Gives records the signatures that this policy would have, from the output that was saved.
---@param policy outlast.Policy
---@return fun(record: table, output: string?)
local function reclassifier(policy)
  local classifier = signatures.compile(policy.signatures)
  local rules, by_node = causes.compile(policy_causes.rules_of(policy.causes)), {}
  return function(record, output)
    if record.event == "attempt" and states.is_failure(record) then
      local recorded = policy.signatures[record.signature] and record.signature
      local printed, notes = labels.split(output or "")
      local found = classifier:classify(record, printed, notes, rules)
      record.signature = found.signature or recorded
      record.cause_id = output and found.cause_id or record.cause_id or found.cause_id
      by_node[record.node] = record.signature
    elseif record.event == "result" then
      record.signature, by_node[record.node] = by_node[record.node], nil
    end
  end
end

--- Yields synthetic attempts that lead to a result, and then the result.
---@param result outlast.Result
---@param output? string
local function yield_attempts(result, output)
  result.attempts = math.max(result.attempts, result.flaky and 2 or 1)
  local last = math.min(result.attempts, MAX_ATTEMPTS)
  for number = 1, last do
    local attempt = tables.overlay(result, { event = "attempt", number = number })
    attempt.state = result.flaky and number < last and "failed" or result.state
    if states.is_failure(attempt) then
      attempt.signal = result.signals[math.min(number, #result.signals)]
    else
      attempt.signature, attempt.message = nil, nil
    end
    coroutine.yield(attempt, output)
  end
  coroutine.yield(result)
end

--- A source without attempts is replayed by result time, and for equal times in file order.
---@param merged outlast.Merged
local function yield_results(merged)
  local verdicts, positions = {}, {}
  for result in merged:each() do
    if result.state ~= "missed" and result.node:find("::", 1, true) then
      verdicts[#verdicts + 1] = result
      positions[result] = select(2, merged.table:place(result.node))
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
    yield_attempts(result, merged:output_of(result))
  end
end

--- Iterates over the records of each source in turn, with the output of bad attempts.
---@param sources outlast.Merged[]
---@return fun(): table?, string?
local function records_of(sources)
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

--- No stop resets a streak here, neither the run's nor the policy's, so streaks have full length.
---@param sources outlast.Merged[] not merged with each other, so that streaks keep the real order
---@param policy outlast.Policy
---@return outlast.Replay
function policy_replay.run(sources, policy)
  local evaluator = Evaluator.new(policy)
  local reclassify = reclassifier(policy)
  local replay, first, deferred = { deferred = {}, rules = {} }, {}, {}
  for record, output in records_of(sources) do
    reclassify(record, output)
    evaluator:add(record)
    for _, firing in ipairs(evaluator:take_firings()) do
      ---@cast firing outlast.ReplayedFiring
      if firing.broken then
        failure.raise("%s%s", firing.reason, source.traceback_suffix(firing))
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

return policy_replay
