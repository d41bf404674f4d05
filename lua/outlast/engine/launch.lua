--- One launch of a run: check health, recover, survey, collect, queue, test, and say how it went.
--- A new run and a resume take the same steps. A new one just has less in its journal.
local CheckTriggers = require "outlast.engine.health.triggers"
local Evaluator = require "outlast.policy.evaluator"
local GpuNeeds = require "outlast.engine.gpu_needs"
local GpuSet = require "outlast.engine.health.gpu_set"
local HelperRunner = require "outlast.util.helper_runner"
local ImportFaults = require "outlast.engine.health.import_faults"
local KernelLog = require "outlast.engine.health.kernel_log"
local Notifier = require "outlast.engine.notify"
local PendingAttempts = require "outlast.engine.health.pending"
local Progress = require "outlast.engine.progress"
local Results = require "outlast.store.results"
local caches = require "outlast.engine.workers.caches"
local callbacks = require "outlast.engine.callbacks"
local context_of = require "outlast.engine.context"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local find_work = require "outlast.engine.plan.work"
local finish = require "outlast.engine.finish"
local gates = require "outlast.engine.health.gates"
local guard = require "outlast.core.guard"
local interference = require "outlast.engine.trials.interference"
local journal = require "outlast.core.journal"
local mask = require "outlast.core.mask"
local modules = require "outlast.engine.workers.modules"
local outcome = require "outlast.query.outcome"
local policies = require "outlast.policy"
local private = require "outlast.store.private"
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
---@field rules fun(policy: outlast.Policy): outlast.Policy as the rule evaluator is to apply them
---@field exec_env fun(launch: outlast.Launch): outlast.ExecEnv where its tests are collected
---@field perform fun(launch: outlast.Launch, work: outlast.Work)
---@field finish? fun(launch: outlast.Launch) after its last record of a test, however it ended
---@field exit_status fun(launch: outlast.Launch): integer unless it was stopped or interrupted
---@field summarise fun(launch: outlast.Launch, status: integer) prints how it went

--- Follows a launch, and cannot change its results. It has any of these methods.
---@class outlast.Observer
---@field surveyed? fun(self: table, survey: outlast.Survey) it may refuse the launch
---@field begin? fun(self: table) the tests are known
---@field attempt? fun(self: table, attempt: outlast.Attempt) an attempt has ended
---@field add? fun(self: table, record: table) a result, or what else the supervisor announces
---@field tick? fun(self: table)
---@field close? fun(self: table, status: integer)

--- Only the engine sees this: features get an outlast.Context. A field is written in this file,
--- unless its comment names another, which is then its only writer.
---@class outlast.Launch
---@field folder outlast.Folder
---@field results outlast.Results as of the last call of `reread`
---@field record outlast.LaunchRecord
---@field settings outlast.Settings
---@field policy outlast.Policy
---@field mode outlast.Mode
---@field context outlast.Context
---@field exec_env outlast.ExecEnv
---@field modules outlast.Modules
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
---@field needs outlast.GpuNeeds
---@field trials? outlast.TrialTable once it runs trials or replays
---@field jobs integer
---@field uses_standbys boolean
---@field testing? boolean tests may have begun
---@field total? integer tests or trials, if that is known
---@field next_timesheet number
---@field activities outlast.Activity[] callbacks.lua: as of the last tick
---@field caches table<string, outlast.BuildCache?> workers/caches.lua: by build
---@field linked table<string, true?> plan/init.lua: the files whose tests must share one process
---@field files_keep_changing? boolean test_mode.lua: so workers no longer check them
---@field stop? outlast.Stop stopping.lua
---@field lost_folder? boolean finish.lua: the folder's name no longer leads to it
---@field package observers outlast.Observer[]
---@field package unwritten? boolean one of its files could not be written
---@field private said table<string, true?>
local Launch = {}
Launch.__index = Launch

--- Journals a record, at the present time unless it has its own.
---@param record table
function Launch:append(record)
  record.time = record.time or system.now()
  for _, field in ipairs { "message", "printed" } do
    record[field] = record[field] and mask.hide(record[field])
  end
  if record.trial and self.mode.noun == "test" then
    record.event = "replay-" .. record.event -- as batch_stamp does
  end
  self:note_trial(record)
  self.journal:append(private.EVENTS[record.event] and private.hide(self.folder, record) or record)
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

--- From now on, each worker is started when it is needed.
---@param jobs? integer in place of the policy's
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

--- For a file that the launch was to write beside its journal. The tests go on, and the exit status
--- is at least 5.
---@param problem? outlast.Failure
---@param advice? string
function Launch:note_unwritten(problem, advice)
  if problem then
    self.unwritten = true
    self:say_once(problem.message .. (advice and "; " .. advice or ""))
  end
end

--- Calls that method of each observer that has it.
---@param method string
---@param news? any
function Launch:tell(method, news)
  for _, observer in ipairs(self.observers) do
    if observer[method] then
      observer[method](observer, news)
    end
  end
end

--- Journals an incident, and shows it.
---@param incident table
function Launch:announce(incident)
  self:append(incident)
  self.evaluator:add(incident)
  self.progress:add(incident)
end

--- Journals a result with no verdict, keeping what any attempts of the node have shown.
---@param subject { node: string, arm: string?, trial: integer? }
---@param reason string
---@param message? string
---@return outlast.Result
function Launch:miss(subject, reason, message)
  local node = subject.node
  local result = not subject.trial and self.results:get(node)
    or { event = "result", node = node, duration = 0, attempts = 0, flaky = false, signals = {} }
  result.state, result.reason, result.message, result.time = "missed", reason, message, nil
  result.arm, result.trial = subject.arm, subject.trial
  self:append(result)
  return result
end

--- Journals a result that takes the place of a test's verdict.
---@param result outlast.Result
---@param changes table
function Launch:revise(result, changes)
  local revised = tables.overlay(result, changes, { revises = result.state })
  self:append(revised)
  self.evaluator:add(revised)
  self:tell("add", revised)
  self.progress:announce(revised)
end

--- Takes a test's verdict and its attempts back, so that it runs again.
---@param result outlast.Result
function Launch:take_back(result)
  local blank = { event = "result", node = result.node, state = result.state, duration = 0 }
  local pending =
    { state = "missed", reason = "pending", attempts = 0, flaky = false, signals = {} }
  if result.state == "missed" then
    self:append(tables.overlay(blank, pending))
  else
    self:revise(blank --[[@as outlast.Result]], pending)
  end
end

--- Brings `results` up to date with the journal.
function Launch:reread()
  local began = self.results.run.time
  self.journal:flush()
  self.results:close()
  collectgarbage() -- the lists of a large run, which would lie beside the new table
  local results = Results.restore(self.folder, true)
  if results.run.time ~= began or results.whole_size ~= self.journal:size() then
    local message = "%s/journal.jsonl was written by something else during the run"
    error(failure.new(message:format(self.folder.name), failure.status.stopped))
  end
  self.results = results
end

--- Whether it has been stopped or interrupted.
---@return boolean
function Launch:is_stopping()
  return self.stop ~= nil or self.supervisor:interruption() ~= nil
end

--- Journals where the time has gone, and ever less often, until that is once a minute.
function Launch:record_time()
  self:append(tables.overlay(self.supervisor:timesheet(), { event = "timesheet" }))
  local wait = math.min(math.max((system.now() - self.record.time) / 10, TIMESHEET_SECONDS), 60)
  self.next_timesheet = system.steady() + wait
end

--- From here on tests may start, and so a failure stops the run.
---@param tally? outlast.Tally how it stands, if the number to run is known
function Launch:begin_tests(tally)
  self.testing, self.total = true, tally and tally.total
  self:tell "begin"
  if tally then
    self.progress:begin_tests(tally, self.mode.noun, self.folder.name, self.jobs)
  end
end

--- Runs the tests that are queued, with standbys.
function Launch:test()
  if self.uses_standbys then
    self.supervisor:open_pool(self.evaluator:assured_retries())
  end
  self:supervise(self.jobs)
end

--- Has all standbys exit, and waits for that.
function Launch:end_standbys()
  self.supervisor:close_pool()
  self:supervise(0)
end

--- Runs what is queued.
---@param jobs integer
---@param listed? fun(listing: outlast.Listing, line: string?)
---@param observer? outlast.Observer for this call only
function Launch:supervise(jobs, listed, observer)
  local count = #self.observers
  self.observers[count + 1] = observer
  self.supervisor:run(jobs, callbacks(self, listed))
  self.observers[count + 1] = nil
  self.supervisor:await_saving()
  local problem = self.supervisor:saving_failure "output"
  if problem then
    error(problem)
  end
end

---@param self outlast.Launch
local function take_steps(self)
  self.exec_env = self.mode.exec_env(self)
  self.folder:prepare()
  worker_files.restrict(self)
  self.modules = modules.install(self)
  for _, feature in ipairs(features.all) do
    self.observers[#self.observers + 1] = feature.observer and feature.observer(self.context) or nil
  end
  local stack = self.settings.stack
  local unwritable = { quarantine.warning(self.settings.quarantine) }
  for _, notice in
    ipairs(tables.join(policies.remarks(stack), environment.overridden(stack), unwritable))
  do
    self.progress:say(notice)
  end
  local failed = gates.open(self)
  if self.supervisor:interruption() then
    return
  end
  local suspects = recover.open_attempts(self, failed)
  if failed[1] then
    gates.refuse(self, failed)
  end
  self.pending:note_suspects(suspects)
  recover.rules(self)
  local work = find_work(self, suspects)
  if work then
    self:tell("surveyed", work.survey)
    self.mode.perform(self, work)
  end
  if self.testing then
    gates.after_tests(self)
  end
end

---@param self outlast.Launch
---@return integer status
local function run_steps(self)
  local problem = failure.catch(function()
    take_steps(self)
    gates.save_evidence(self)
    if self.stop then
      gates.after_stop(self)
    end
    self.notifier:await_command()
  end)
  self.progress:finish()
  return finish(self, problem)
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
    activities = {},
    observers = {},
    uses_standbys = policy.start == "auto" and not interference.was_found(results),
    linked = {},
    caches = {},
    said = {},
    next_timesheet = system.steady() + TIMESHEET_SECONDS,
    jobs = policy.jobs or math.max(#settings.machine.gpus, 1),
    journal = journal.open(results.folder.journal, results.whole_size),
    mode = mode,
    evaluator = Evaluator.new(mode.rules(policy)),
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
  self.helpers = HelperRunner.new(self.supervisor)
  self.gpu_set = GpuSet.new(self)
  self.triggers, self.pending = CheckTriggers.new(self), PendingAttempts.new(self)
  self.notifier, self.needs = Notifier.new(self), GpuNeeds.new(self)
  self.kernel_log, self.import_faults = KernelLog.new(self.gpu_set), ImportFaults.new(self)
  self.context = context_of(self)
  guard.set_folder(self.folder:file ".")
  return self
end

function Launch:__close()
  guard.set_folder(nil)
  caches.release(self)
  self.supervisor:close()
  failure.catch(self.journal.close, self.journal)
end

--- Lets each feature add to the run folder. That changes no verdict, and only a signal changes the
--- exit status.
---@param self outlast.Launch
---@param made outlast.Outcome
---@param count integer of the features to call
local function call_features(self, made, count)
  for index = 1, count do
    local action = features.all[index].after_launch
    if action and made.status <= failure.status.stopped then
      local problem, has_added = failure.catch(action, self.context, made)
      if problem then
        say("warning: %s", problem.message)
        made.status = problem.status > 128 and problem.status or made.status
      elseif has_added then
        call_features(self, made, index - 1)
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
  local status = run_steps(self)
  self:tell("close", status)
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
  local problem, made = failure.catch(run_to_end, self)
  if made and not (options.is_nested or self.lost_folder) then
    call_features(self, made, #features.all)
  end
  self.folder:release_lock() -- a hook reads the folder, and must not find it still running
  if self.context.is_last or problem and not (options.is_nested or options.collect_only) then
    self.notifier:finish(made, problem)
  end
  return made or error(problem)
end

return Launch
