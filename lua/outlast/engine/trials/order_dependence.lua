--- Telling flaky tests from those that fail after their neighbours and pass alone.
local Replayer = require "outlast.engine.trials.replayer"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"
local words = require "outlast.util.words"

--- A test that fails at random one time in ten fails this many replays one time in a thousand.
local FAILURES_NEEDED = 3

--- A replay can end before it gets to its test.
local MAX_REPLAYS = 6

--- One replay: its test's outcome, which has no `state` if it never got there.
---@class outlast.Replay: outlast.Attempt
---@field broken table<string, true> the tests before it that had passed, and did not pass here

--- What a test's replays come to. Nil while more are needed. A pass proves nothing while some test
--- before it has gone wrong in every replay, as one does that cannot run twice.
---@param replays outlast.Replay[]
---@return "flaky"|"order-dependent"|"unconfirmed"?
local function judge(replays)
  local failures, has_passed, always_broken = 0, false, nil
  for _, replay in ipairs(replays) do
    if replay.state == "passed" then
      has_passed, always_broken = true, always_broken or tables.overlay(replay.broken)
      for node in pairs(always_broken) do
        always_broken[node] = replay.broken[node]
      end
      if not next(always_broken) then
        return "flaky"
      end
    elseif replay.state and trials.has_failed(replay) then
      failures = failures + 1
    end
  end
  if failures >= FAILURES_NEEDED and not has_passed then
    return "order-dependent"
  end
  return #replays >= MAX_REPLAYS and "unconfirmed" or nil
end

---@param replayer outlast.Replayer
---@param occasion outlast.BadAttempt
---@param trial outlast.Trial
---@return outlast.Replay
local function replay_of(replayer, occasion, trial)
  local broken = {}
  for _, node in ipairs(occasion.before) do
    local state = (replayer.trials:get(trial.arm, node, trial.trial).outcome or {}).state
    if state and state ~= "passed" and state ~= "missed" then
      broken[node] = (replayer.launch.results:get(node) or {}).state == "passed" or nil
    end
  end
  return tables.overlay(trial.outcome or {}, { broken = broken })
end

--- The tests that passed on retry, had failed after other tests, and have not been replayed.
---@param results outlast.Results
---@return outlast.BadAttempt[]
local function find_candidates(results)
  local replayed, candidates, nodes = {}, {}, results:list("flaky"):ids()
  for _, record in ipairs(results:all "replayed") do
    replayed[record.node] = record.time
  end
  local bad_attempts = results:bad_attempts(nodes)
  for _, node in ipairs(nodes) do
    local occasion = bad_attempts[node]
    if occasion and occasion.before[1] and occasion.attempt.time > (replayed[node] or 0) then
      candidates[#candidates + 1] = occasion
    end
  end
  return candidates
end

--- Only a pass in a replay shows that a test is flaky. Otherwise its failure stands.
---@param launch outlast.Launch
---@param occasion outlast.BadAttempt
---@param verdict string
---@param replays integer
local function conclude(launch, occasion, verdict, replays)
  local bad = occasion.attempt
  if verdict ~= "flaky" then
    launch:revise(launch.results:get(bad.node) --[[@as outlast.Result]], {
      state = bad.state,
      flaky = false,
      order_dependent = verdict == "order-dependent" or nil,
    })
  end
  launch:append { event = "replayed", node = bad.node, verdict = verdict, replays = replays }
end

--- Concludes on a test, or else queues its next replay. Returns that, if it did.
---@param replayer outlast.Replayer
---@param occasion outlast.BadAttempt
---@param outcomes outlast.Replay[] so far
---@return outlast.Trial?
local function advance(replayer, occasion, outcomes)
  local bad = occasion.attempt
  local arm = ("replay of %s after %s"):format(bad.node, bad.worker)
  local saved = replayer.trials:get(arm, bad.node, #outcomes + 1) -- by an earlier launch
  while not judge(outcomes) and saved.is_over do
    outcomes[#outcomes + 1] = replay_of(replayer, occasion, saved)
    saved = replayer.trials:get(arm, bad.node, #outcomes + 1)
  end
  local verdict = judge(outcomes) or replayer.trials:is_quarantined(bad.node) and "unconfirmed"
  if verdict then
    conclude(replayer.launch, occasion, verdict, #outcomes)
  elseif replayer:may_run(bad.node) and not replayer.launch:is_stopping() then
    replayer:queue(occasion, arm, #outcomes + 1)
    return saved
  end
  return nil
end

---@param launch outlast.Launch
---@param work outlast.Work
return function(launch, work)
  local open = launch.policy.replay ~= false and find_candidates(launch.results) or {}
  if not open[1] then
    return
  end
  local replayer, outcomes, count = Replayer.new(launch, work), {}, words.count(#open, "test")
  launch.progress:say(("replaying %s that passed on retry, after the tests before"):format(count))
  launch.progress:begin "replaying"
  while open[1] do
    local queued_trials, queued = {}, {}
    for _, occasion in ipairs(open) do
      outcomes[occasion] = outcomes[occasion] or {}
      queued_trials[occasion] = advance(replayer, occasion, outcomes[occasion])
      queued[#queued + 1] = queued_trials[occasion] and occasion or nil
    end
    launch:supervise(launch.jobs)
    for occasion, queued_trial in pairs(queued_trials) do
      local trial = replayer.trials:get(queued_trial.arm, queued_trial.node, queued_trial.trial)
      if trial.is_over or not launch:is_stopping() then
        table.insert(outcomes[occasion], replay_of(replayer, occasion, trial))
      end
    end
    open = queued
  end
  replayer:close()
end
