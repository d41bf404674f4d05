--- The functions that the supervisor calls while it runs.
local causes = require "outlast.core.causes"
local known = require "outlast.policy.known"
local phrases = require "outlast.text.phrases"
local quarantine = require "outlast.engine.quarantine"
local states = require "outlast.model.states"
local stopping = require "outlast.engine.stopping"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local callbacks = {}

---@param launch outlast.Launch
local function report_shortage(launch)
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
---@return outlast.Callbacks
function callbacks.new(launch, listed)
  local evaluator, progress, triggers = launch.evaluator, launch.progress, launch.triggers
  local classifier = launch.gpu_set.prober.classifier
  local find_issue = known.finder(launch.issues)
  local rules = causes.compile(launch.record.causes or {})
  local hooks = { listed = listed }

  function hooks.classify(failed, printed, notes)
    local found = classifier:classify(failed, printed, notes, rules)
    local whole = tables.overlay(failed, found, { message = failed.message or "" })
    local issue = find_issue(whole, function()
      return printed
    end)
    if issue then
      found.known, found.link = issue.entry.reason, issue.entry.link
    end
    return found
  end

  function hooks.needs_check(record, conditions)
    return triggers:needs_check(record, conditions)
  end

  function hooks.on_pending_attempt(attempt, conditions)
    launch.pending:on_pending_attempt(attempt, conditions)
  end

  function hooks.on_kernel_log(text, level)
    return launch.kernel_log:on_line(text, level)
  end

  function hooks.on_helper_exit(outcome)
    launch.helpers:on_exit(outcome)
  end

  function hooks.gpus_needed(skip)
    local gpus, why_missed = launch.needs:judge_skip(skip)
    if gpus then
      launch.policy.multi_gpu[skip.node] = gpus -- for the test's trials and replays
    end
    return gpus, why_missed
  end

  -- If a stop rule fires on an attempt, the test is not retried. The rule takes effect when the
  -- result is recorded.
  function hooks.decide(attempt)
    launch:note_trial(attempt)
    if attempt.event == "replay-attempt" then
      return false, true
    end
    evaluator:add(attempt)
    launch:emit("attempt", attempt)
    if not states.is_failure(attempt) then
      return false, true
    end
    local suite = test_ids.suite_of(attempt.node)
    local keep_worker = evaluator:keeps_worker(attempt) or launch.linked[suite] == true
    local retry = not launch.files_keep_changing and evaluator:wants_retry(attempt)
    if retry then
      progress:retrying(attempt)
    end
    return retry, keep_worker, retry and triggers:freshness(attempt) or nil
  end

  function hooks.recorded(record)
    if record.event == "clock" then
      return evaluator:add(record)
    elseif not record.event:find "^replay%-" then
      progress:add(record)
      launch.counts:add(record)
      launch:emit("record", record)
    end
    launch:note_trial(record)
    evaluator:add(record)
    stopping.check(launch)
    if record.event == "incident" or record.event == "mishap" then
      triggers:incident(record)
    elseif record.quarantined and record.state ~= "missed" then
      quarantine.add(launch, record.node, phrases.why_quarantined(record))
    end
  end

  function hooks.tick(activities)
    launch.activities = activities
    evaluator.totals.free_disk = launch.supervisor:free_bytes() or evaluator.totals.free_disk
    evaluator:tick(system.now())
    launch.notifier:tick()
    launch:emit "tick"
    quarantine.warn_if_unsaved(launch)
    report_shortage(launch)
    stopping.check(launch)
    launch.kernel_log:tick(launch.helpers)
    if activities[1] then
      triggers:tick()
    end
    if system.steady() >= launch.next_timesheet then
      launch:record_timesheet()
    end
    launch.counts:tick()
    progress:tick(activities, launch.supervisor:interruption() ~= nil)
  end

  return hooks
end

return callbacks
