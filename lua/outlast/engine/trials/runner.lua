--- Runs trials in a launch. A trial that an earlier launch finished is not run again. So a search
--- resumes by starting over: it reuses the saved outcomes, and runs only the new trials.
local arm_envs = require "outlast.engine.trials.arm_envs"
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local plan = require "outlast.engine.plan"
local searches = require "outlast.engine.trials.searches"
local standalone = require "outlast.engine.workers.standalone"
local states = require "outlast.model.states"
local surveys = require "outlast.engine.plan.survey"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local variants = require "outlast.model.variants"
local worker_spec = require "outlast.engine.workers.spec"

--- A preceding test can crash at random, so that the trial's test never starts. A series gives up
--- after this many such trials in a row.
local MAX_NOT_REACHED = 3

local WITHHELD = tables.set { "excluded", "deferred", "quarantined" }

--- The trials of one test under one arm.
---@class outlast.Series
---@field arm_env outlast.ArmEnv
---@field node string
---@field before? string[] tests of its file that run first, in the same process
---@field is_file? boolean `node` is a file, and each trial only collects it
---@field line? string for a shell, which runs instead of the tests
---@field observe? fun(attempt: outlast.Attempt, output: string): table? among several searches:
--- gets each attempt of a trial as it ends. What it returns for `node` is saved, as the outcome's
--- `seen`
---@field outcomes? table[] the outcomes that TrialRunner:outcome has returned
---@field used? integer how many trials those outcomes took

--- The result of a search.
---@class outlast.Finding
---@field verdict string
---@field message? string
---@field culprits? string[]
---@field reason? string why the test cannot be run

--- The interface through which a feature runs trials.
---@class outlast.TrialRunner
---@field trials outlast.TrialTable
---@field nodes string[] the tests that are collected, and neither excluded nor deferred
---@field runnable table<string, true?> `nodes` as a set
---@field default_env outlast.ArmEnv for trials that change no variable
---@field launch outlast.Launch features must not use this field
---@field private is_shared? boolean several searches run at once
---@field private survey outlast.Survey
---@field private specs table<string, outlast.WorkerSpec?>
---@field private observations table<string, table?> by trial
---@field private tried table<string, true?> the trials that this launch has queued
local TrialRunner = {}
TrialRunner.__index = TrialRunner

---@param launch outlast.Launch
---@param work outlast.Work
---@return outlast.TrialRunner
function TrialRunner.new(launch, work)
  local self = { launch = launch, survey = work.survey, nodes = {}, specs = {}, tried = {} }
  for _, suite in ipairs(work.survey.suites) do
    local nodes = plan.runnable(launch, work, suite):ids()
    table.move(nodes, 1, #nodes, #self.nodes + 1, self.nodes)
  end
  self.runnable, self.trials = tables.set(self.nodes), launch:track_trials()
  self.observations = {}
  for _, record in ipairs(launch.results:all "observation") do
    self.observations[record.key] = record.seen
  end
  self.default_env = arm_envs.with_survey(launch.exec_env, work.survey)
  if launch.settings.options.include_excluded then
    self.trials:lift_quarantine()
  end
  return setmetatable(self, TrialRunner)
end

--- Builds and journals the execution environment of each arm.
---@return outlast.ArmEnv[]? # nil if the launch is stopping
function TrialRunner:prepare_arms()
  return arm_envs.prepare(self.launch, self.survey)
end

--- The execution environment of an arm that is made while the search runs.
---@param arm outlast.Arm
---@return outlast.ExecEnv
function TrialRunner:exec_env_for(arm)
  return arm_envs.exec_env(self.launch, arm)
end

--- Finds the files and the build of an execution environment again, after something was installed.
--- The tests that the launch collected then say nothing about it.
---@param exec_env outlast.ExecEnv
---@param root? string
---@return outlast.ArmEnv? # nil if the launch is stopping
function TrialRunner:survey_of(exec_env, root)
  local found = surveys.of(self.launch, exec_env, root or self.survey.root)
  return found and tables.overlay(arm_envs.with_survey(exec_env, found), { is_uncollected = true })
end

--- Runs a command while no worker is alive, so that none has loaded what the command changes.
---@param checked outlast.CheckedCommand with a `timeout`
---@return outlast.CommandResult
function TrialRunner:run_command(checked)
  local launch, done = self.launch, { ok = false, problem = "it was interrupted", output = "" }
  launch:end_standbys()
  launch.helpers:start(function()
    done = command.run(launch.helpers, checked, { timeout = checked.timeout })
  end)
  launch:supervise(0)
  return done
end

---@return integer # GPUs, or 1 on the CPU
function TrialRunner:count_gpus()
  return #self.launch.gpu_set.all
end

--- Runs the trials that are queued.
---@param tally outlast.Tally of all that are planned
function TrialRunner:run(tally)
  self.launch:begin_tests(tally)
  self.launch:test()
end

--- A line for a shell that runs these tests in this order, without outlast.
---@param request outlast.StandaloneRequest
---@return string? line see engine/workers/standalone.lua
---@return string? to_run
function TrialRunner:shell_command(request)
  return standalone.command(self.launch, self.survey, request)
end

---@private
---@param names? string an attempt's `gpu`
---@return outlast.Gpu[]
function TrialRunner:gpus_named(names)
  return tables.map(self.launch.gpu_set.all, function(state)
    return state.gpu
      and (",%s,"):format(names):find("," .. state.name .. ",", 1, true)
      and state.gpu
  end)
end

--- Such as "gfx942 at 0000:83:00.0".
---@param names? string an attempt's `gpu`
---@return string?
function TrialRunner:describe_gpus(names)
  local all = tables.map(self:gpus_named(names), function(gpu)
    return ("%s at %s"):format(gpu.architecture, gpu.pci)
  end)
  return all[1] and table.concat(all, ", ")
end

--- The variable that gives a command an attempt's GPUs. None if that is only the first GPU.
---@param names? string an attempt's `gpu`
---@return table<string, string>
function TrialRunner:pin_for(names)
  local gpus = self:gpus_named(names)
  local tokens = table.concat(
    tables.map(gpus, function(gpu)
      return gpu.token
    end),
    ","
  )
  if tokens == "" or tokens == "0" then
    return {}
  end
  local pin = gpus[1].pin
  return { [tables.set(pin).ROCR_VISIBLE_DEVICES and "ROCR_VISIBLE_DEVICES" or pin[1]] = tokens }
end

--- The variables that outlast and the policies give a test.
---@param node string
---@return table<string, string|false>
function TrialRunner:variables_of(node)
  return standalone.variables(self.launch, node)
end

--- Journals a record without waiting for the disk, so a search can call it while trials run.
---@param record table
function TrialRunner:note(record)
  self.launch:append(record)
end

--- Call as an attempt of the series ends.
---@param series outlast.Series
---@param attempt outlast.Attempt
function TrialRunner:observe(series, attempt)
  local seen = series.observe and series.observe(attempt, self.launch.supervisor:output() or "")
  local key = ("%s %d"):format(attempt.arm, attempt.trial)
  if attempt.node == series.node and (next(seen or {}) or self.observations[key]) then
    self.observations[key] = seen
    self:note { event = "observation", key = key, seen = seen }
  end
end

--- Why a series cannot be run, if it cannot.
---@private
---@param series outlast.Series
---@param nodes string[]
---@return outlast.Exclusion?
function TrialRunner:exclusion_of(series, nodes)
  for _, node in ipairs(nodes) do
    if self.trials:is_quarantined(node) then
      return { reason = "quarantined", message = node .. " wedged, or lost its GPU or the host" }
    end
  end
  local result = not self.runnable[series.node] and self.launch.results:get(series.node)
  local may_exist = series.arm_env.is_uncollected and not (result and WITHHELD[result.reason])
  if
    not may_exist
    and result
    and result.reason
    and (result.state == "missed" or not series.line)
  then
    local of_file = self.launch.results:get(test_ids.suite_of(series.node)) or {}
    local is_broken = result.reason == "not-collected" and of_file.state == "error"
    local message = is_broken and "its file cannot be collected: " .. (of_file.message or "")
      or result.message
    return { reason = result.reason, message = message }
  end
  local exists = (may_exist or self.runnable[series.node] or series.line and result)
    and series.arm_env.suites[test_ids.suite_of(series.node)]
  return not exists
      and { reason = "not-collected", message = "its file is missing, or has no such test" }
    or nil
end

--- Queues a trial, unless it has already run or is excluded.
---@param series outlast.Series
---@param number integer
---@param gpu_index? integer the position of the GPU that must run the trial, from 1
---@return boolean is_queued
function TrialRunner:queue(series, number, gpu_index)
  local launch, arm_env = self.launch, series.arm_env
  local trial = self.trials:get(arm_env.arm, series.node, number)
  if trial.is_over or self.tried[test_ids.trial_key(trial)] then
    return false
  end
  self.tried[test_ids.trial_key(trial)] = true
  local nodes = tables.join(series.before or {}, { series.node })
  local exclusion = self:exclusion_of(series, nodes)
  if exclusion then
    if exclusion.reason ~= (trial.outcome or {}).reason then
      launch:record_missed(trial, exclusion.reason, exclusion.message)
    end
    return false
  end
  self.trials:reset(arm_env.arm, series.node, number)
  self:add_batch(
    series,
    { nodes = series.line and { series.node } or nodes, trial = number },
    trial.suspect,
    gpu_index
  )
  return true
end

---@private
---@param series outlast.Series whose test decides the worker and the GPUs
---@param batch { nodes: string[], trial: integer }
---@param is_alone? boolean
---@param gpu_index? integer
function TrialRunner:add_batch(series, batch, is_alone, gpu_index)
  local launch, arm_env, all = self.launch, series.arm_env, self.launch.gpu_set.all
  local part = variants.part_of(launch.policy.variants, series.node)
  local key, gpus = arm_env.arm .. "\0" .. part, plan.gpus_for(launch.policy, series.node)
  self.specs[key] = self.specs[key]
    or series.line and worker_spec.for_shell(launch, arm_env, self.survey, series.node, series.line)
    or worker_spec.for_file(launch, arm_env, arm_env.survey, part)
  launch.supervisor:add(tables.overlay(batch, {
    spec = self.specs[key],
    gpus = gpus,
    alone = is_alone or plan.runs_alone(launch.policy, series.node),
    required_device = gpus == 1 and gpu_index and all[2] and all[gpu_index].device or nil,
  }))
end

--- Queues one trial of each test, even if the test is excluded. The tests in `may_share`
--- run one after another in a process, and those that the process does not reach get no outcome.
--- While there are no more processes than GPUs, a test's trials take the GPUs in turn.
---@param arm_env outlast.ArmEnv
---@param nodes string[]
---@param number integer
---@param options { may_share: table<string, boolean>, is_alone: boolean? }
function TrialRunner:queue_each(arm_env, nodes, number, options)
  local policy, suspects, processes = self.launch.policy, {}, {}
  local groups = tables.grouped(nodes, function(node)
    suspects[node] = options.is_alone or self.trials:get(arm_env.arm, node, number).suspect
    self.trials:reset(arm_env.arm, node, number)
    local is_isolated = suspects[node]
      or policy.batch_mode == "test"
      or test_ids.find(policy.isolated, node)
    local needs = ("%s %s "):format(plan.gpus_for(policy, node), plan.runs_alone(policy, node))
    return options.may_share[node]
        and not is_isolated
        and needs .. variants.part_of(policy.variants, node)
      or {}
  end)
  local most = math.min(policy.shard_size, math.ceil(#nodes / self.launch.jobs))
  for _, group in ipairs(groups) do
    for first = 1, #group, most do
      table.insert(processes, table.move(group, first, math.min(first + most - 1, #group), 1, {}))
    end
  end
  local count = self:count_gpus()
  for position, process in ipairs(processes) do
    local gpu_index = #processes <= count and (position + number - 2) % count + 1 or nil
    local series = { arm_env = arm_env, node = process[1] }
    self:add_batch(series, { nodes = process, trial = number }, suspects[process[1]], gpu_index)
  end
end

--- Runs the trials that are queued, when it is not known how many will follow.
---@param title string for the progress
function TrialRunner:run_some(title)
  if not self.launch.testing then
    self.launch:begin_tests()
    self.launch.progress:begin(title)
  end
  self.launch.progress:retitle(title)
  self.launch:test()
  self.launch:reread()
end

--- Ends the current search: with a finding, or with nil because no more trials can run.
---@param finding? outlast.Finding
---@param why? "budget"|"unfinished" if there is no finding
function TrialRunner.end_search(finding, why)
  local problem = failure.new "the search has ended" --[[@as table]]
  problem.is_end, problem.finding, problem.why = true, finding, why
  error(problem)
end

--- A trial of a whole file collects it, and fails if that does.
---@private
---@param series outlast.Series
---@param number integer
function TrialRunner:collect(series, number)
  local launch, arm_env = self.launch, series.arm_env
  local listing = arm_env.suites[series.node]
    and launch:ask_worker(worker_spec.for_file(launch, arm_env, arm_env.survey, series.node))
  local trial = { node = series.node, arm = arm_env.arm, trial = number }
  self.trials:reset(arm_env.arm, series.node, number)
  if launch:is_stopping() then
    return
  elseif not listing or listing.reason == "no-worker" then
    launch:record_missed(
      trial,
      "not-collected",
      listing and listing.message or "its file is missing"
    )
    return
  end
  local attempt = { event = "attempt", number = 1, state = listing.state or "passed" }
  launch:append(
    tables.overlay(states.failure_fields(listing), trial, attempt, { output = listing.output })
  )
end

--- Returns once a trial has run. Among several searches, the others go on meanwhile: see
--- searches.lua. A search that is alone has idle jobs run its following trials.
---@private
---@param series outlast.Series
---@param first integer
function TrialRunner:await(series, first)
  if self.is_shared then
    local refusal = coroutine.yield(series, first)
    return refusal and TrialRunner.end_search(nil, refusal)
  elseif series.is_file then
    return self:collect(series, first)
  end
  for number = first, first + self.launch.jobs - 1 do
    self:queue(series, number)
  end
  self.launch:test()
end

--- Whether the next trial of a series has already run.
---@param series outlast.Series
---@return boolean
function TrialRunner:has_outcome(series)
  local trial = self.trials:get(series.arm_env.arm, series.node, (series.used or 0) + 1)
  return trial.is_over and trial.outcome ~= nil
end

--- Call within a search. Returns the outcome of a trial of a series, and runs the trial if needed.
--- A trial whose process ended before the test is ignored. If that repeats, the outcome is `missed`
--- with the reason "not-reached".
---@param series outlast.Series
---@param index integer
---@return outlast.Attempt|outlast.Result
function TrialRunner:outcome(series, index)
  series.outcomes = series.outcomes or {}
  local arm, not_reached = series.arm_env.arm, 0
  while not series.outcomes[index] do
    local number = (series.used or 0) + 1
    local trial = self.trials:get(arm, series.node, number)
    local is_queued = self.tried[test_ids.trial_key(trial)]
    if not (trial.is_over or is_queued or self.launch:is_stopping()) then
      self:await(series, number)
      trial = self.trials:get(arm, series.node, number)
    end
    if self.launch:is_stopping() and not trial.is_over then
      TrialRunner.end_search(nil, "unfinished")
    end
    series.used = number
    not_reached = trial.outcome and 0 or not_reached + 1
    local outcome = trial.outcome ---@type table?
    if not_reached >= MAX_NOT_REACHED then
      local last = (trial.reached or {}).node or "its start"
      local message = "its process kept ending after " .. last
      outcome = { state = "missed", reason = "not-reached", message = message }
    elseif outcome then
      outcome.seen = self.observations[("%s %d"):format(arm, number)]
    end
    series.outcomes[#series.outcomes + 1] = outcome
  end
  return series.outcomes[index]
end

--- Calls a search, or a part of one, which may end early.
---@param search fun(...): outlast.Finding
---@param ... any
---@return table? finding nil if no more trials can run
---@return string? why
function TrialRunner.catch_end(search, ...)
  local problem, finding = failure.catch(search, ...)
  ---@cast problem table?
  if problem and not problem.is_end then
    error(problem)
  end
  return problem and problem.finding or finding, problem and problem.why
end

--- Runs a search, and journals its finding unless the launch is stopping.
---@param search fun(): outlast.Finding
function TrialRunner:search(search)
  self.launch:begin_tests()
  local finding = TrialRunner.catch_end(search)
  if finding then
    self.launch:append(tables.overlay(finding, { event = "finding" }))
  end
end

--- Runs several searches at once. See searches.lua.
---@param all outlast.Search[]
---@param options outlast.SearchesOptions
function TrialRunner:search_all(all, options)
  self.is_shared = true
  searches(self, all, options)
  self.launch:reread()
end

return TrialRunner
