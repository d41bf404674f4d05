--- What a policy's stop rules would have made of a run that is over.
local Referee = require "outlast.rules.referee"
local failure = require "outlast.failure"
local signatures = require "outlast.rules.signatures"
local vocabulary = require "outlast.vocabulary"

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
---@param results outlast.Results
---@param policy outlast.Policy
---@return fun(record: table)
local function reclassifier(results, policy)
  local classify = signatures.classifier(policy.signatures)
  local by_node = {}
  return function(record)
    if record.event == "attempt" and vocabulary.is_failure(record) then
      local output = results:output(record) or ""
      -- Notes follow the output, and quote source code.
      local notes = output:find("\n--- outlast: ", 1, true) or 0
      local recorded = policy.signatures[record.signature] and record.signature
      record.signature = classify(record, output:sub(1, notes - 1)) or recorded
      by_node[record.node] = record.signature
    elseif record.event == "result" then
      record.signature, by_node[record.node] = by_node[record.node], nil
    end
  end
end

--- Neither the run's own stops nor the policy's clear anything here, so streaks are whole.
---@param results outlast.Results
---@param policy outlast.Policy
---@return outlast.Replay
return function(results, policy)
  local referee = Referee.new(policy)
  local reclassify = reclassifier(results, policy)
  local replay, first, deferred = { deferred = {}, rules = {} }, {}, {}
  for record in results:records() do
    reclassify(record)
    referee:add(record)
    for _, firing in ipairs(referee:take_firings()) do
      ---@cast firing outlast.ReplayedFiring
      if firing.broken then
        failure.raise("%s", firing.reason)
      end
      firing.completed = referee.standing.completed + (record.event == "attempt" and 1 or 0)
      firing.elapsed = referee.standing.elapsed
      first[firing.rule] = first[firing.rule] or firing
      local suite = vocabulary.suite_of(record.node)
      if firing.action == "stop" then
        replay.stop = replay.stop or firing
      elseif not replay.stop and not deferred[suite] then
        replay.deferred[#replay.deferred + 1], deferred[suite] = firing, true
      end
    end
  end
  for index, watch in ipairs(referee.stops) do
    replay.rules[index] = {
      name = watch.name,
      description = watch.rule.description,
      first = first[watch.name],
      longest = watch.watcher.longest,
    }
  end
  replay.completed = referee.standing.completed
  return replay
end
