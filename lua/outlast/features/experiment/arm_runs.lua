--- Writes each arm of an experiment as its own run folder, in which its trials are attempts. The
--- folders are generated from the journal at the end of each launch.
local Folder = require "outlast.store.folder"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local trials = require "outlast.core.trials"
local words = require "outlast.util.words"

local arm_runs = {}

local SHARED_EVENTS = { "launch", "survey", "incident", "stop", "interrupt", "finish" }

local KINDS = {
  passed = "good", xfailed = "good", failed = "bad", error = "bad", timedout = "bad",
  skipped = "skipped", missed = "missed",
}

--- The run folder to use when an experiment is given as a source. Several arms are not merged,
--- because the arm that ran last would hide the failures of the others.
---@param folder outlast.Folder
---@param design outlast.Design
---@return string
function arm_runs.source_of(folder, design)
  local names = tables.map(design.arms, function(arm)
    return ("%s/arms/%s"):format(folder.name:gsub("/+$", ""), arm.folder)
  end)
  if not Folder.at(names[1]):has_run() then
    local advice = "%s is an experiment, whose arms are written when a launch ends: until then "
      .. "use `outlast status` or `outlast report`"
    failure.raise(advice, folder.name)
  elseif names[2] then
    local advice = "%s is an experiment, and each of its arms is a source of its own:\n  %s"
    failure.raise(advice, folder.name, words.some(names, 10, "\n  "))
  end
  return names[1]
end

--- The order of trials has no meaning, so a test is flaky if it both passed and failed.
---@param node string
---@param outcomes table[]
---@return table?
local function result_of(node, outcomes)
  local attempts, signals, by_kind = 0, {}, {}
  for _, outcome in ipairs(outcomes) do
    local is_fatal = outcome.quarantined or outcome.reason == "host-lost"
    by_kind[is_fatal and "fatal" or KINDS[outcome.state]] = outcome
    attempts = attempts + (outcome.state == "missed" and 0 or 1)
    signals[outcome.signal or ""] = true
    by_kind.bad = by_kind.bad or trials.was_rerun(outcome) and outcome or nil
  end
  signals[""] = nil
  local verdict = by_kind.fatal or by_kind.good or by_kind.bad or by_kind.skipped or by_kind.missed
  local cause = by_kind.fatal or by_kind.bad or verdict
  return verdict
    and tables.overlay(states.failure_fields(cause), {
      event = "result",
      node = node,
      state = verdict.state,
      reason = verdict.reason,
      time = outcomes[#outcomes].time,
      duration = verdict.duration or 0,
      attempts = attempts,
      flaky = verdict == by_kind.good and by_kind.bad ~= nil,
      signals = tables.keys(signals),
      quarantined = verdict.quarantined,
    })
end

--- The experiment's events, changed as if the arm had been a separate run.
---@param results outlast.Results
---@param arm table its `arm` record
---@return table[]
local function events_of(results, arm)
  local records = {}
  for _, event in ipairs(results:all(table.unpack(SHARED_EVENTS))) do
    local record = tables.overlay(event)
    if event.event == "launch" then
      record.environment, record.python = arm.environment, { asked = arm.python, path = arm.python }
      record.unset = arm.unset
    elseif event.event == "survey" then
      record.root, record.build, record.suites = arm.root, arm.build or event.build, {}
    end
    records[#records + 1] = (event.arm or arm.name) == arm.name and record or nil
  end
  return records
end

---@param results outlast.Results
---@param trial_table outlast.TrialTable
---@param arm table its `arm` record
---@return table[] records in their order
local function journal_of(results, trial_table, arm)
  local timed, plans, verdicts = events_of(results, arm), {}, {}
  for _, node in ipairs(results:last("sample").nodes) do
    local suite, outcomes = test_ids.suite_of(node), {}
    if (plans[#plans] or {}).suite ~= suite then
      plans[#plans + 1] = { event = "plan", suite = suite, nodes = {} }
    end
    table.insert(plans[#plans].nodes, node)
    for number = 1, results.run.experiment.trials do
      local outcome = trial_table:get(arm.name, node, number).outcome
      outcomes[#outcomes + 1] = outcome
      if outcome and outcome.event == "attempt" then
        timed[#timed + 1] = tables.overlay(outcome, { number = number })
        timed[#timed].trial = nil
      end
    end
    verdicts[#verdicts + 1] = result_of(node, outcomes)
  end
  table.sort(timed, function(one, other)
    return one.time < other.time
  end)
  local first = tables.overlay(results.run, { arm = arm.name, directory = arm.directory })
  first.experiment = nil
  return tables.join({ first }, plans, timed, verdicts)
end

--- Only the output of failures and incidents is copied.
---@param results outlast.Results
function arm_runs.write(results)
  local trial_table, recorded = results:read_trials(), results:arms()
  for _, arm in ipairs(results.run.experiment.arms) do
    local folder, text = Folder.at(results.folder:file("arms/" .. arm.folder)), {}
    file.make_folder(folder:file "output")
    for index, record in ipairs(journal_of(results, trial_table, recorded[arm.name])) do
      local is_bad = record.event == "incident" or states.is_failure(record)
      local output = is_bad and results:output(record)
      record.output = output and record.output or nil
      if output and not file.kind(folder:file(record.output)) then
        file.write(folder:file(record.output), output, true)
      end
      text[index] = mask.hide_in_json(json.encode(record)) .. "\n"
    end
    file.write(folder.journal, table.concat(text))
  end
end

return arm_runs
