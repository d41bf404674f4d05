--- Separates flaky tests from order-dependent tests, which fail after other tests and pass alone.
local Replayer = require "outlast.engine.trials.replayer"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"
local words = require "outlast.util.words"

local order_dependence = {}

--- A test that fails randomly in 1 of 10 runs fails this many replays in a row in 1 of 1,000 cases.
local FAILURES_NEEDED = 3

--- A replay can end before it gets to its test.
local MAX_REPLAYS = 6

--- The outcome of the test in one replay. It has no `state` if the replay ended before the test.
---@class outlast.ReplayOutcome: outlast.Attempt
---@field broken table<string, true> preceding tests that passed in the run, but not here

--- The verdict of a test's replays, or nil if more are needed. A pass proves nothing if one
--- preceding test has failed in every passing replay, as a test that cannot run twice does.
---@param replays outlast.ReplayOutcome[]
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
---@param bad outlast.BadAttempt
---@param trial outlast.Trial
---@return outlast.ReplayOutcome
local function replay_of(replayer, bad, trial)
  local broken = {}
  for _, node in ipairs(bad.before) do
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
    local bad = bad_attempts[node]
    if bad and bad.before[1] and bad.attempt.time > (replayed[node] or 0) then
      candidates[#candidates + 1] = bad
    end
  end
  return candidates
end

--- Only a pass in a replay shows that a test is flaky. Otherwise its failure becomes its verdict.
---@param launch outlast.Launch
---@param bad outlast.BadAttempt
---@param verdict string
---@param replays integer
local function conclude(launch, bad, verdict, replays)
  local attempt = bad.attempt
  if verdict ~= "flaky" then
    launch:revise(launch.results:get(attempt.node) --[[@as outlast.Result]], {
      state = attempt.state,
      flaky = false,
      order_dependent = verdict == "order-dependent" or nil,
    })
  end
  launch:append { event = "replayed", node = attempt.node, verdict = verdict, replays = replays }
end

--- Records a test's verdict, or else queues its next replay and returns that trial.
---@param replayer outlast.Replayer
---@param bad outlast.BadAttempt
---@param outcomes outlast.ReplayOutcome[] so far
---@return outlast.Trial?
local function advance(replayer, bad, outcomes)
  local attempt = bad.attempt
  local arm = ("replay of %s after %s"):format(attempt.node, attempt.worker)
  local saved = replayer.trials:get(arm, attempt.node, #outcomes + 1) -- by an earlier launch
  while not judge(outcomes) and saved.is_over do
    outcomes[#outcomes + 1] = replay_of(replayer, bad, saved)
    saved = replayer.trials:get(arm, attempt.node, #outcomes + 1)
  end
  local verdict = judge(outcomes) or replayer.trials:is_quarantined(attempt.node) and "unconfirmed"
  if verdict then
    conclude(replayer.launch, bad, verdict, #outcomes)
  elseif replayer:may_run(attempt.node) and not replayer.launch:is_stopping() then
    replayer:queue(bad, arm, #outcomes + 1)
    return saved
  end
  return nil
end

---@param launch outlast.Launch
---@param work outlast.Work
function order_dependence.check(launch, work)
  local open = launch.policy.replay ~= false and find_candidates(launch.results) or {}
  if not open[1] then
    return
  end
  local replayer, outcomes, count = Replayer.new(launch, work), {}, words.count(#open, "test")
  launch.progress:say(("replaying %s that passed on retry, in the original order"):format(count))
  launch.progress:begin "replaying"
  while open[1] do
    local queued_trials, queued = {}, {}
    for _, bad in ipairs(open) do
      outcomes[bad] = outcomes[bad] or {}
      queued_trials[bad] = advance(replayer, bad, outcomes[bad])
      queued[#queued + 1] = queued_trials[bad] and bad or nil
    end
    launch:supervise(launch.jobs)
    for bad, queued_trial in pairs(queued_trials) do
      local trial = replayer.trials:get(queued_trial.arm, queued_trial.node, queued_trial.trial)
      if trial.is_over or not launch:is_stopping() then
        table.insert(outcomes[bad], replay_of(replayer, bad, trial))
      end
    end
    open = queued
  end
  replayer:close()
end

return order_dependence
