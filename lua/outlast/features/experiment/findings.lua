--- An experiment's findings as data. This is experiment.json, and the input of every other format.
local json = require "outlast.core.json"
local states = require "outlast.model.states"
local statistics = require "outlast.engine.trials.statistics"
local tables = require "outlast.util.tables"

local findings = {}

--- The failure rate of some trials under one arm. Skipped and missed trials are not in the rate.
---@class outlast.Rate: outlast.Sample
---@field name string of the arm
---@field rate? number percent
---@field low number
---@field high number
---@field skipped integer
---@field missed table<string, integer> by reason
---@field signatures table<string, integer> the failures, by kind

---@class outlast.ArmFindings: outlast.Rate, outlast.Judgement
---@field outlook? outlast.Outlook if it is inconclusive
---@field source string its folder, relative to the experiment's folder
---@field differences string[] from the baseline
---@field same_as? string an earlier arm that it does not differ from
---@field incidents integer
---@field drifted? boolean its differences from the baseline changed between launches

---@class outlast.TestFindings
---@field node string
---@field arms outlast.Rate[]

---@class outlast.ChangedTest: outlast.Judgement
---@field node string
---@field baseline outlast.Rate
---@field arm outlast.Rate

---@class outlast.ExperimentFindings
---@field format integer
---@field state outlast.RunState
---@field stop? table
---@field seed integer
---@field trials_each integer
---@field totals table<string, integer> of trials
---@field pending integer
---@field arms outlast.ArmFindings[]
---@field tests outlast.TestFindings[]
---@field classes { class: string, tests: integer, arms: outlast.Rate[] }[]
---@field changed outlast.ChangedTest[] tests whose rate differs from the baseline, by p-value
---@field left_out outlast.Result[] tests and files that were excluded, deferred or not collected
---@field quarantined string[]
---@field rebuilt string[] how the build changed between its launches
---@field shrunk? outlast.Finding

---@param results outlast.Results
---@return string[]
local function sampled_nodes(results)
  return (results:last "sample" or { nodes = {} }).nodes
end

---@param design outlast.Design
---@return outlast.Rate[] one for each arm
local function blank_rates(design)
  return tables.map(design.arms, function(arm)
    return {
      name = arm.name,
      trials = 0,
      failures = 0,
      skipped = 0,
      missed = json.object {},
      signatures = json.object {},
    }
  end)
end

---@param total table
---@param counts table<string, integer>
local function add_counts(total, counts)
  for name, count in pairs(counts) do
    total[name] = (total[name] or 0) + count
  end
end

---@param data outlast.ExperimentFindings
---@param results outlast.Results
---@param trial_table outlast.TrialTable
local function add_rates(data, results, trial_table)
  local design, classes = results.run.experiment, {}
  ---@cast design outlast.Design
  data.arms, data.tests, data.classes = blank_rates(design), {}, {}
  for position, node in ipairs(sampled_nodes(results)) do
    local name = results:get(node) and results.table:key_of(node, "class") or node
    if not classes[name] then
      classes[name] = { class = name, tests = 0, arms = blank_rates(design) }
      table.insert(data.classes, classes[name])
    end
    local test, class = { node = node, arms = blank_rates(design) }, classes[name]
    data.tests[position], class.tests = test, class.tests + 1
    for index, arm in ipairs(design.arms) do
      local counts, missed, causes = trial_table:count(arm.name, node, design.trials)
      for _, group in ipairs { data, class, test } do
        add_counts(group.arms[index], counts)
        add_counts(group.arms[index].missed, missed)
        add_counts(group.arms[index].signatures, causes)
      end
    end
  end
  for _, group in ipairs(tables.join({ data }, data.classes, data.tests)) do
    for _, rate in ipairs(group.arms) do
      local found = statistics.rate(rate)
      rate.rate, rate.low, rate.high = found.rate, found.low, found.high
    end
  end
end

--- The correction for multiple comparisons is applied separately to the arms and to single tests.
---@param data outlast.ExperimentFindings
local function add_verdicts(data)
  local by_arm, by_test, candidates = {}, {}, {}
  for index = 2, #data.arms do
    by_arm[index - 1] = {}
    for position, test in ipairs(data.tests) do
      local stratum = { node = test.node, baseline = test.arms[1], arm = test.arms[index] }
      by_arm[index - 1][position] = stratum
      if statistics.is_informative(stratum) then
        by_test[#by_test + 1], candidates[#candidates + 1] = { stratum }, stratum
      end
    end
  end
  data.arms[1].verdict, data.changed = "baseline", {}
  for index, judgement in ipairs(statistics.compare(by_arm)) do
    local outlook = judgement.verdict == "inconclusive"
        and statistics.outlook(by_arm[index], #by_arm)
      or nil
    data.arms[index + 1] = tables.overlay(data.arms[index + 1], judgement, { outlook = outlook })
  end
  for index, judgement in ipairs(statistics.compare(by_test)) do
    local changed = tables.overlay(candidates[index], judgement)
    data.changed[#data.changed + 1] = changed.arm.rate ~= changed.baseline.rate and changed or nil
  end
  local widest_first = tables.ranked(data.changed, function(changed)
    return -math.abs(changed.arm.rate - changed.baseline.rate)
  end)
  data.changed = tables.ranked(widest_first, function(changed)
    return changed.p_value
  end)
end

---@param data outlast.ExperimentFindings
---@param results outlast.Results
local function add_context(data, results)
  local recorded, incidents, drifted = results:arms(), {}, {}
  for _, earlier in ipairs(results:all "arm") do
    drifted[earlier.name] = drifted[earlier.name] or earlier.drifted
  end
  for _, incident in ipairs(results:all "incident") do
    add_counts(incidents, { [incident.arm or ""] = 1 })
  end
  for index, arm in ipairs(data.arms) do
    local record = recorded[arm.name] or { differences = {} }
    arm.source, arm.drifted =
      "arms/" .. results.run.experiment.arms[index].folder, drifted[arm.name]
    arm.differences, arm.same_as, arm.incidents =
      record.differences, record.same_as, incidents[arm.name] or 0
  end
  local sampled = tables.set(sampled_nodes(results))
  data.left_out, data.rebuilt = {}, {}
  for result in results:each() do
    if result.reason ~= "pending" and not sampled[result.node] then
      table.insert(data.left_out, result)
    end
  end
  for _, survey in ipairs(results:all "survey") do
    data.rebuilt = tables.join(data.rebuilt, survey.changes or {})
  end
end

--- Counts all trials. A planned trial with no outcome is pending.
---@param results outlast.Results
---@param trial_table outlast.TrialTable
---@return outlast.Tally
function findings.tally(results, trial_table)
  local design, tally = results.run.experiment, trial_table:tally()
  ---@cast design outlast.Design
  local pending = #sampled_nodes(results) * #design.arms * design.trials
  for _, arm in ipairs(design.arms) do
    pending = pending - trial_table:tally(arm.name).total
  end
  for _, field in ipairs { "total", "missed", "pending", "bad" } do
    tally[field] = tally[field] + pending
  end
  return tally
end

---@param results outlast.Results
---@return outlast.ExperimentFindings
function findings.of(results)
  local design, trial_table = results.run.experiment, results:read_trials()
  ---@cast design outlast.Design
  local tally, shrunk = findings.tally(results, trial_table), results:last "finding"
  local data = {
    format = 1,
    state = results:state_with(tally.pending),
    stop = results:latest("stop")[1],
    seed = design.seed,
    trials_each = design.trials,
    totals = states.counts(tally),
    pending = tally.pending,
    quarantined = tables.keys(trial_table:quarantined()),
    shrunk = shrunk and tables.overlay(shrunk),
  }
  if data.shrunk then
    data.shrunk.event = nil
  end
  add_rates(data, results, trial_table)
  add_verdicts(data)
  add_context(data, results)
  return data
end

return findings
