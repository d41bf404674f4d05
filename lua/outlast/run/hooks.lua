--- A launch's answers to the supervisor.
local known = require "outlast.rules.known"
local lines = require "outlast.report.lines"
local quarantine = require "outlast.run.quarantine"
local stopping = require "outlast.run.stopping"
local system = require "outlast.core.system"
local vocabulary = require "outlast.vocabulary"

---@param launch outlast.Launch
local function tell_of_shortage(launch)
  local waits, most = launch.supervisor:shortage()
  if waits > 0 then
    launch:say_once "the machine is short of processes or file descriptors: waiting for some"
  end
  if most < launch.jobs then
    local notice = "running at most %d workers at once, and not %d: the hard limit on file "
      .. "descriptors or processes is low (ulimit -Hn, -Hu)"
    launch:say_once(notice:format(math.max(most, 1), launch.jobs))
  end
end

---@param launch outlast.Launch
---@param listed? fun(listing: outlast.Listing, line: string?)
---@return outlast.Hooks
return function(launch, listed)
  local referee, progress, triage = launch.referee, launch.progress, launch.triage
  local classify = launch.ward.examiner.classifier
  local label = known.labeller(launch.policy.known)
  local hooks = { listed = listed }

  function hooks.classify(bad, output)
    local signature, message = classify(bad, output)
    if not bad.node then
      return signature, message
    end
    return signature, message, label(bad, signature, output)
  end

  function hooks.doubt(record, circumstances)
    return triage:doubt(record, circumstances)
  end

  function hooks.hear(attempt, circumstances)
    launch.hearings:hear(attempt, circumstances)
  end

  function hooks.overhear(text, level)
    return launch.listener:overhear(text, level)
  end

  function hooks.returned(outcome)
    launch.errands:returned(outcome)
  end

  function hooks.need(skip)
    local gpus, why_missed = launch.needs:judge(skip)
    if gpus then
      launch.policy.multi_gpu[skip.node] = gpus -- for its trials and replays
    end
    return gpus, why_missed
  end

  -- Whatever fires on an attempt makes it the last, and is acted on with the result that follows.
  function hooks.decide(attempt)
    if attempt.event == "replay-attempt" then
      launch.replays:add(attempt)
      return false, true
    end
    referee:add(attempt)
    launch:tell("attempt", attempt)
    if not vocabulary.is_failure(attempt) then
      return false, true
    end
    local suite = vocabulary.suite_of(attempt.node)
    local keep_worker = referee:keeps_worker(attempt) or launch.linked[suite] == true
    local retry = not launch.unsettled_files and referee:wants_retry(attempt)
    if retry then
      progress:retrying(attempt)
    end
    return retry, keep_worker, retry and triage:freshness(attempt) or nil
  end

  function hooks.recorded(record)
    if record.event == "clock" then
      return referee:add(record)
    elseif record.event:find "^replay%-" then
      launch.replays:add(record)
    else
      progress:add(record)
      launch:tell("add", record)
    end
    referee:add(record)
    stopping.act(launch)
    if record.event == "incident" or record.event == "mishap" then
      triage:incident(record)
    elseif record.quarantined and record.state ~= "missed" then
      quarantine.add(launch, record.node, lines.why_quarantined(record))
    end
  end

  function hooks.tick(activities)
    launch.activities = activities
    referee.standing.free_disk = launch.supervisor:free_bytes() or referee.standing.free_disk
    referee:tick(system.now())
    launch.bulletin:tick()
    launch:tell "tick"
    quarantine.warn_if_unsaved(launch)
    tell_of_shortage(launch)
    stopping.act(launch)
    launch.listener:tick(launch.errands)
    if activities[1] then
      triage:tick()
    end
    if system.steady() >= launch.next_timesheet then
      launch:record_time()
    end
    progress:tick(activities, launch.supervisor:interruption() ~= nil)
  end

  return hooks
end
