--- One launch of a run: check health, recover, survey, collect, queue, test, and print a summary. A
--- new run and a resume take the same steps.
local CheckTriggers = require "outlast.engine.health.triggers"
local Counts = require "outlast.engine.counts"
local Evaluator = require "outlast.policy.evaluator"
local GpuNeeds = require "outlast.engine.gpu_needs"
local GpuSet = require "outlast.engine.health.gpu_set"
local HelperRunner = require "outlast.util.helper_runner"
local ImportFaults = require "outlast.engine.health.import_faults"
local KernelLog = require "outlast.engine.health.kernel_log"
local Notifier = require "outlast.engine.notify"
local PendingAttempts = require "outlast.engine.health.pending"
local Progress = require "outlast.engine.progress"
local caches = require "outlast.engine.workers.caches"
local callbacks = require "outlast.engine.callbacks"
local collect = require "outlast.engine.plan.collect"
local context = require "outlast.engine.context"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local finish = require "outlast.engine.finish"
local gates = require "outlast.engine.health.gates"
local guard = require "outlast.core.guard"
local interference = require "outlast.engine.trials.interference"
local journal = require "outlast.core.journal"
local known = require "outlast.policy.known"
local mask = require "outlast.core.mask"
local outcome = require "outlast.query.outcome"
local plans = require "outlast.model.plans"
local policies = require "outlast.policy"
local private = require "outlast.store.private"
local python_files = require "outlast.engine.workers.python_files"
local quarantine = require "outlast.engine.quarantine"
local recover = require "outlast.engine.recover"
local say = require "outlast.util.say"
local supervisor = require "outlast.core.supervisor"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_mode = require "outlast.engine.test_mode"
local worker_files = require "outlast.engine.workers.files"

local TIMESHEET_SECONDS = 5

--- What a launch does with its tests once they are collected: see test_mode.lua and
--- trials/mode.lua.
---@class outlast.Mode
---@field noun "test"|"trial" what it counts
---@field keeps_collectors? boolean the processes that collect can also run the tests
---@field rules fun(policy: outlast.Policy, kind: outlast.RunKind): outlast.Policy for the evaluator
---@field exec_env fun(launch: outlast.Launch): outlast.ExecEnv where its tests are collected
---@field perform fun(launch: outlast.Launch, work: outlast.Work)
---@field finish? fun(launch: outlast.Launch) called after the tests, even after an error
---@field exit_status fun(launch: outlast.Launch): integer not called after a stop or interrupt
---@field summarise fun(launch: outlast.Launch, status: integer) prints the summary

--- Receives a launch's events, and cannot change its results. Every method is optional.
---@class outlast.Observer
---@field surveyed? fun(self: table, survey: outlast.Survey) it may refuse the launch
---@field begin? fun(self: table) the tests are known
---@field attempt? fun(self: table, attempt: outlast.Attempt) an attempt has ended
---@field record? fun(self: table, record: table) a result or another record of the supervisor
---@field tick? fun(self: table)
---@field close? fun(self: table, status: integer)

--- Only the engine sees a Launch: features get an outlast.Context. Each field has one writer: the
--- file named in the field's comment, or else this file.
---@class outlast.Launch
---@field folder outlast.Folder
---@field results outlast.Results as of the last call of `reread`
---@field record outlast.LaunchRecord
---@field settings outlast.Settings
---@field policy outlast.Policy
---@field issues outlast.Issue[] the policy's `known`
---@field mode outlast.Mode
---@field context outlast.Context
---@field exec_env outlast.ExecEnv
---@field modules outlast.PythonFolders
---@field journal outlast.Journal
---@field supervisor outlast.Supervisor
---@field helpers outlast.HelperRunner
---@field evaluator outlast.Evaluator
---@field progress outlast.Progress
---@field notifier outlast.Notifier
---@field gpu_set outlast.GpuSet
---@field triggers outlast.CheckTriggers
---@field pending outlast.PendingAttempts
---@field kernel_log outlast.KernelLog
---@field import_faults outlast.ImportFaults
---@field counts outlast.Counts
---@field needs outlast.GpuNeeds
---@field trials? outlast.TrialTable set when trials or replays start
---@field jobs integer
---@field uses_standbys boolean
---@field testing? boolean tests may have begun
---@field total? integer tests or trials, if that is known
---@field next_timesheet number
---@field activities outlast.Activity[] callbacks.lua: as of the last tick
---@field caches table<string, outlast.BuildCache?> workers/caches.lua: by build
---@field linked table<string, true?> plan/init.lua: the files whose tests must share one process
---@field ordered table<string, integer> plan/marks.lua: by target, its group that runs in order
---@field files_keep_changing? boolean test_mode.lua: workers no longer check for changes
---@field stop? outlast.Stop stopping.lua
---@field lost_folder? boolean finish.lua: the run folder was moved or removed
---@field package observers outlast.Observer[]
---@field package unwritten? boolean an output file could not be written
---@field private said table<string, true?>
local Launch = {}
Launch.__index = Launch

--- Journals a record. `time` defaults to now.
---@param record table
function Launch:append(record)
  record.time = record.time or system.now()
  for _, field in ipairs { "message", "printed" } do
    record[field] = record[field] and mask.hide(record[field])
  end
  if record.trial and self.mode.noun == "test" then
    record.event = "replay-" .. record.event -- as src/run/batch.c does
  end
  self:note_trial(record)
  self.journal:append(private.EVENTS[record.event] and private.hide(self.folder, record) or record)
end

--- Journals a file's plan, in pieces if it is long.
---@param suite string
---@param nodes string[]
function Launch:record_plan(suite, nodes)
  plans.write(suite, nodes, function(record)
    self:append(record)
  end)
end

--- Starts to keep the table of trials up to date.
---@return outlast.TrialTable
function Launch:track_trials()
  self.trials = self.trials or self.results:read_trials()
  return self.trials
end

---@param record table of any kind
function Launch:note_trial(record)
  if record.trial and self.trials then
    self.trials:add(record)
  end
end

--- From now on, a worker starts only when a test needs it.
---@param jobs? integer overrides the policy's `jobs`
function Launch:stop_using_standbys(jobs)
  self.uses_standbys, self.jobs = false, jobs or self.jobs
end

---@param notice string
function Launch:say_once(notice)
  if not self.said[notice] then
    self.said[notice] = true
    self.progress:say(notice)
  end
end

--- Reports that an output file other than the journal could not be written. The tests continue, and
--- the exit status is at least 5.
---@param problem? outlast.Failure
---@param advice? string
function Launch:note_unwritten(problem, advice)
  if problem then
    self.unwritten = true
    self:say_once(problem.message .. (advice and "; " .. advice or ""))
  end
end

--- Calls `method` on each observer that has it.
---@param method string
---@param argument? any
function Launch:emit(method, argument)
  for _, observer in ipairs(self.observers) do
    if observer[method] then
      observer[method](observer, argument)
    end
  end
end

--- Journals an incident, and shows it.
---@param incident table
function Launch:record_incident(incident)
  incident.event = "incident"
  self:append(incident)
  self.evaluator:add(incident)
  self.progress:add(incident)
end

--- Journals a `missed` result. It keeps the data of the test's earlier attempts.
---@param subject { node: string, arm: string?, trial: integer? }
---@param reason string
---@param message? string
---@return outlast.Result
function Launch:record_missed(subject, reason, message)
  local node = subject.node
  local result = not subject.trial and self.results:get(node)
    or { event = "result", node = node, duration = 0, attempts = 0, flaky = false, signals = {} }
  result.state, result.reason, result.message, result.time = "missed", reason, message, nil
  result.arm, result.trial = subject.arm, subject.trial
  self:append(result)
  return result
end

--- Journals a result that replaces a test's verdict.
---@param result outlast.Result
---@param changes table
function Launch:revise(result, changes)
  local revised = tables.overlay(result, changes, { revises = result.state })
  self:append(revised)
  self.evaluator:add(revised)
  self:emit("record", revised)
  self.progress:show_result(revised)
end

--- Discards a test's verdict and attempts, so that the test runs again.
---@param result outlast.Result
function Launch:reset_result(result)
  local blank = { event = "result", node = result.node, state = result.state, duration = 0 }
  local pending =
    { state = "missed", reason = "pending", attempts = 0, flaky = false, signals = {} }
  if result.state == "missed" then
    self:append(tables.overlay(blank, pending))
  else
    self:revise(blank --[[@as outlast.Result]], pending)
  end
end

--- Brings `results` up to date with the journal. The supervisor's tasks borrow their IDs from it.
function Launch:reread()
  self.journal:flush()
  system.trim_memory() -- free old lists and listings before the table grows
  local is_ours = (self.folder:first_record() or {}).time == self.results.run.time
  if is_ours then
    self.results:follow()
  end
  if not is_ours or self.results.whole_size ~= self.journal:size() then
    local message = "%s/journal.jsonl was written by something else during the run"
    error(failure.new(message:format(self.folder.name), failure.status.stopped))
  end
  self.counts:restart()
end

---@return boolean
function Launch:is_stopping()
  return self.stop ~= nil or self.supervisor:interruption() ~= nil
end

--- Journals a timesheet. The interval between timesheets grows to one minute.
function Launch:record_timesheet()
  self:append(tables.overlay(self.supervisor:timesheet(), { event = "timesheet" }))
  local wait = math.min(math.max((system.now() - self.record.time) / 10, TIMESHEET_SECONDS), 60)
  self.next_timesheet = system.steady() + wait
end

--- After this call tests may start, so an error stops the run.
---@param tally? outlast.Tally the counts so far, if the number of tests is known
function Launch:begin_tests(tally)
  self.testing, self.total = true, tally and tally.total
  self:emit "begin"
  if tally then
    self.progress:begin_tests(tally, self.mode.noun, self.folder.name, self.jobs)
  end
end

--- Runs the tests that are queued, with standbys.
function Launch:test()
  if self.uses_standbys then
    self.supervisor:open_pool(self.evaluator:guaranteed_retries())
  end
  self:supervise(self.jobs)
end

--- Tells all standbys to exit, and waits for them.
function Launch:end_standbys()
  self.supervisor:close_pool()
  self:supervise(0)
end

--- Runs the supervisor until its queued batches and helper processes have ended.
---@param jobs integer
---@param listed? fun(listing: outlast.Listing, line: string?)
---@param observer? outlast.Observer for this call only
function Launch:supervise(jobs, listed, observer)
  local count = #self.observers
  self.observers[count + 1] = observer
  self.supervisor:run(jobs, callbacks.new(self, listed))
  self.observers[count + 1] = nil
  self.supervisor:await_saving()
  local problem = self.supervisor:saving_failure "output"
  if problem then
    error(problem)
  end
end

--- Runs one worker that runs no test, and returns its answer.
---@param spec outlast.WorkerSpec
---@return outlast.Listing?
---@return string? line the answer as JSON
function Launch:ask_worker(spec)
  local answer, line
  self.supervisor:add { spec = spec }
  self:supervise(1, function(...)
    answer, line = ...
  end)
  return answer, line
end

---@param self outlast.Launch
local function take_steps(self)
  self.exec_env = self.mode.exec_env(self)
  self.folder:prepare()
  worker_files.restrict(self)
  self.modules = python_files.install(self)
  self.observers = tables.map(features.all, function(feature)
    return feature.observer and feature.observer(self.context)
  end)
  local stack, unwritable = self.settings.stack, { quarantine.warning(self.settings.quarantine) }
  local notices = tables.join(policies.warnings(stack), environment.overridden(stack), unwritable)
  for _, notice in ipairs(notices) do
    self.progress:say(notice)
  end
  local failed = gates.at_start(self)
  if self.supervisor:interruption() then
    return
  end
  local suspects = recover.open_attempts(self, failed)
  if failed[1] then
    gates.refuse(self, failed)
  end
  self.pending:note_suspects(suspects)
  recover.rules(self)
  local work = collect.find_work(self, suspects)
  if work then
    self:emit("surveyed", work.survey)
    self.mode.perform(self, work)
  end
  if self.testing then
    gates.after_tests(self)
  end
end

---@param results outlast.Results
---@param settings outlast.Settings
---@param record outlast.LaunchRecord
---@return outlast.Launch
local function open(results, settings, record)
  local policy = settings.stack.policy
  local mode = results.kind.trial_mode and require "outlast.engine.trials.mode" or test_mode
  local self = setmetatable({
    folder = results.folder,
    results = results,
    record = record,
    settings = settings,
    policy = policy,
    issues = known.issues(policy.known),
    activities = {},
    observers = {},
    uses_standbys = policy.start == "auto" and not interference.was_found(results),
    linked = {},
    ordered = {},
    caches = {},
    said = {},
    next_timesheet = system.steady() + TIMESHEET_SECONDS,
    jobs = policy.jobs or math.max(#settings.machine.gpus, 1),
    journal = journal.open(results.folder.journal, results.whole_size),
    mode = mode,
    evaluator = Evaluator.new(mode.rules(policy, results.kind), record.allow_known),
    progress = Progress.new(),
  }, Launch)
  self.supervisor = supervisor.open {
    folder = self.folder:describe(),
    journal = self.journal,
    outlived = self.folder:path_of(recover.outlived_file(record.host)),
    launch = record.number,
    start_attempts = policy.start_attempts,
    jobs = self.jobs,
    standby = policy.standby or 0,
    output = policy.output,
    timeouts = policy.timeouts,
  }
  for target, seconds in pairs(record.deadlines or {}) do
    self.supervisor:set_timeout(target, seconds)
  end
  self.helpers = HelperRunner.new(self.supervisor)
  self.gpu_set = GpuSet.new(self)
  self.triggers, self.pending = CheckTriggers.new(self), PendingAttempts.new(self)
  self.notifier, self.needs = Notifier.new(self), GpuNeeds.new(self)
  self.kernel_log, self.import_faults = KernelLog.new(self.gpu_set), ImportFaults.new(self)
  self.context, self.counts = context.new(self), Counts.new(self)
  guard.set_folder(self.folder:file ".")
  return self
end

function Launch:__close()
  guard.set_folder(nil)
  caches.release(self)
  self.supervisor:close()
  failure.catch(self.journal.close, self.journal)
end

--- Lets each feature add files to the run folder. This changes no verdict, and only a signal
--- changes the exit status.
---@param self outlast.Launch
---@param result outlast.Outcome
---@param count integer how many features to call
local function call_features(self, result, count)
  for index = 1, count do
    local action = features.all[index].after_launch
    if action and result.status <= failure.status.stopped then
      local problem, has_added = failure.catch(action, self.context, result)
      if problem then
        say("warning: %s", problem.message)
        result.status = problem.status > 128 and problem.status or result.status
      elseif has_added then
        call_features(self, result, index - 1)
      end
    end
  end
end

---@param self outlast.Launch
---@return outlast.Outcome
local function run_to_end(self)
  local _ <close>, options = self, self.settings.options
  if self.record.number > 1 then
    self:append(self.record)
  end
  local problem = failure.catch(function()
    take_steps(self)
    gates.save_evidence(self)
    if self.stop then
      gates.after_stop(self)
    end
    self.notifier:await_command()
  end)
  self.progress:finish()
  local status = finish.run(self, problem)
  self:emit("close", status)
  local has_next = options.has_next and options.has_next(self.results, status, self.stop)
  self.context.is_last = not (has_next or options.collect_only)
  if not has_next then
    self.mode.summarise(self, status)
  end
  status = self.unwritten and math.max(status, failure.status.stopped) or status
  return tables.overlay(outcome.of(self.results, status), { stop = self.stop })
end

--- Runs a launch in a locked folder, and unlocks the folder.
---@param results outlast.Results the run so far
---@param settings outlast.Settings
---@param record outlast.LaunchRecord
---@return outlast.Outcome
function Launch.run(results, settings, record)
  local self, options = open(results, settings, record), settings.options
  local problem, result = failure.catch(run_to_end, self)
  if result and not (options.is_nested or self.lost_folder) then
    call_features(self, result, #features.all)
  end
  self.folder:release_lock() -- a hook reads the folder, and must not see a running launch
  if self.context.is_last or problem and not (options.is_nested or options.collect_only) then
    self.notifier:finish(result, problem)
  end
  return result or error(problem)
end

return Launch
