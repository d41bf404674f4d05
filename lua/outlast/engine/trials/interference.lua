--- Checks whether other workers made a test fail by starting or exiting at the same time.
--- docs/policies.md describes the method.
local Replayer = require "outlast.engine.trials.replayer"
local file = require "outlast.core.file"
local phrases = require "outlast.text.phrases"
local plan = require "outlast.engine.plan"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local interference = {}

--- The check stops after this fraction of the run's time, but gets at least this many seconds.
local SHARE_OF_RUN, MIN_SECONDS = 0.1, 20

--- A test shorter than this ends before another process can start or exit.
local SHORTEST_SECONDS = 0.2

--- After one replay shows interference, these replays must confirm it. True means a replay with
--- other processes, and false a replay without. A test that fails at random matches them at most
--- once in 1,024 times.
local CONFIRMATIONS = { false, true, true, false, false, true, false, true, true, false }

--- What the other processes do: `before` the test, once its own process is ready, and `during` it.
---@alias outlast.Disturbance { before: "stay"|"exit"?, during: "start"|"exit"?, what: string }

---@type outlast.Disturbance[]
local DISTURBANCES = {
  { before = "exit", what = "starts and exits before it" },
  { before = "stay", what = "is alive beside it" },
  { before = "stay", during = "exit", what = "exits while it runs" },
  { during = "start", what = "starts while it runs" },
}

---@class outlast.InterferenceCheck
---@field replayer outlast.Replayer
---@field bad outlast.BadAttempt
---@field replays integer so far
local Check = {}
Check.__index = Check

local function ignore() end

--- Queues a worker for each file that had a live worker during the attempt.
---@param stays boolean
function Check:queue_neighbours(stays)
  for _, suite in ipairs(self.bad.attempt.beside) do
    local spec = self.replayer:spec(suite)
    self.replayer.launch.supervisor:add { spec = spec, best_effort = true, kept = stays }
  end
end

--- Returns an observer that performs `action` once the test is running.
---@param action "start"|"exit"?
---@return outlast.Observer
function Check:disturber(action)
  local launch, node = self.replayer.launch, self.bad.attempt.node
  local function is_ours(activity)
    return activity.node == node
  end
  local function tick()
    if action and tables.any(launch.activities, is_ours) then
      if action == "exit" then
        launch.supervisor:discard_standbys()
      else
        self:queue_neighbours(true)
      end
      action = nil
    end
  end
  return { tick = tick }
end

--- Whether a replay ends in the same state as the attempt. Nil if the replay has no verdict.
---@param disturbance? outlast.Disturbance if nil, no other process is alive
---@return boolean?
function Check:reproduces(disturbance)
  local replayer, attempt = self.replayer, self.bad.attempt
  local launch, supervisor = replayer.launch, replayer.launch.supervisor
  if launch:is_stopping() or not replayer:may_run(attempt.node) then
    return nil
  end
  local arm = ("check of %s after %s"):format(attempt.node, attempt.worker)
  local spec = replayer:spec(attempt.node, arm)
  if disturbance and disturbance.before then
    local gpus = plan.gpus_for(launch.policy, attempt.node)
    supervisor:add { spec = spec, gpus = gpus, best_effort = true, kept = true }
    self:queue_neighbours(disturbance.before == "stay")
    launch:supervise(1, ignore)
  end
  self.replays = self.replays + 1
  local batch = { spec = spec, best_effort = true, alone = false }
  replayer:queue(self.bad, arm, self.replays, batch)
  local observer = self:disturber(disturbance and disturbance.during)
  launch:supervise(launch.jobs + #attempt.beside, ignore, observer)
  launch:end_standbys()
  local state = (replayer.trials:get(arm, attempt.node, self.replays).outcome or {}).state
  if state and state ~= "missed" then
    return state == attempt.state
  end
  return nil
end

---@param disturbance outlast.Disturbance
---@return boolean
function Check:confirms(disturbance)
  for _, is_disturbed in ipairs(CONFIRMATIONS) do
    if self:reproduces(is_disturbed and disturbance or nil) ~= is_disturbed then
      return false
    end
  end
  return true
end

--- The disturbance that makes the test fail, if any.
---@param result outlast.Result
---@return outlast.Disturbance?
function Check:find_cause(result)
  if not (result.flaky or result.order_dependent) and self:reproduces() ~= false then
    return nil
  end
  local is_long = math.max(self.bad.attempt.duration or 0, result.duration) > SHORTEST_SECONDS
  for _, disturbance in ipairs(DISTURBANCES) do
    if (is_long or not disturbance.during) and self:reproduces(disturbance) then
      return self:confirms(disturbance) and disturbance or nil
    end
  end
  return nil
end

--- The results to check, starting with one result of each cause. A test that never passed is
--- checked only if the suite's code had side effects when a process started or exited.
---@param launch outlast.Launch
---@return outlast.Result[]
local function find_candidates(launch)
  local checked = (launch.results:last "interference" or { time = 0 }).time
  local has_effects = file.kind(launch.folder:file "workers/effects")
  local candidates, ranks = {}, {}
  for _, group in ipairs(launch.results:list("exposed"):groups "cause") do
    local first = #candidates
    for _, result in ipairs(group.results) do
      local is_skip = result.state == "skipped"
      local is_suspect = states.is_failure(result) or is_skip and #candidates == first
      local has_passed = result.flaky or result.order_dependent
      if result.time > checked and (has_passed or has_effects and is_suspect) then
        candidates[#candidates + 1] = result
        ranks[result] = #candidates - first + (is_skip and 0.5 or 0)
      end
    end
  end
  return tables.ranked(candidates, function(result)
    return ranks[result]
  end)
end

---@param replayer outlast.Replayer
---@param candidates outlast.Result[]
---@return table record
local function search(replayer, candidates)
  local launch, checked = replayer.launch, 0
  local deadline = system.steady() + math.max(SHARE_OF_RUN * launch.results.elapsed, MIN_SECONDS)
  for _, result in ipairs(candidates) do
    if system.steady() > deadline or launch:is_stopping() then
      break
    end
    local bad = launch.results:bad_attempts({ result.node })[result.node]
    local check = setmetatable({ replayer = replayer, bad = bad, replays = 0 }, Check)
    local cause = bad and bad.attempt.beside and check:find_cause(result)
    checked = checked + 1
    if cause then
      local format, attempt = "%s ends as %s (%s) whenever another worker %s", check.bad.attempt
      local message = format:format(result.node, attempt.state, phrases.cause(attempt), cause.what)
      return { checked = checked, message = words.line(message) }
    end
  end
  return { checked = checked }
end

--- Whether an earlier check in this run has found interference.
---@param results outlast.Results
---@return boolean
function interference.was_found(results)
  return tables.any(results:all "interference", function(record)
    return record.message
  end)
end

--- Returns whether it found interference. Every file that may be affected is then pending again.
---@param launch outlast.Launch
---@param work outlast.Work
---@return boolean
function interference.check(launch, work)
  local candidates = find_candidates(launch)
  if not candidates[1] then
    return false
  end
  launch.progress:begin "checking whether other workers affected any test"
  local replayer = Replayer.new(launch, work)
  local record = tables.overlay(search(replayer, candidates), { candidates = #candidates })
  replayer:close()
  if record.message then
    record.suites = test_ids.suites_of(launch.results:list("exposed"):ids())
    launch.progress:say(record.message)
    local notice = "standbys are now off (as with --start cold), and these files will run again, "
      .. "one process at a time:"
    launch.progress:say(notice, record.suites)
    for _, suite in ipairs(record.suites) do
      for _, result in ipairs(launch.results:list("planned", suite)) do
        if result.state ~= "missed" and not result.quarantined then
          launch:reset_result(result)
        end
      end
    end
  end
  if record.message or not launch:is_stopping() then
    launch:append(tables.overlay(record, { event = "interference" }))
  end
  launch:reread()
  return record.message ~= nil
end

return interference
