--- One launch of a run: check health, recover, survey, collect, queue, test, and say how it went.
--- A new run and a resume take the same steps. A new one just has less in its journal.
local Bulletin = require "outlast.run.bulletin"
local Errands = require "outlast.errands"
local Hearings = require "outlast.health.hearings"
local Listener = require "outlast.health.listener"
local Logbook = require "outlast.pytorch.logbook"
local Needs = require "outlast.run.needs"
local Progress = require "outlast.run.progress"
local Referee = require "outlast.rules.referee"
local Results = require "outlast.results"
local Triage = require "outlast.health.triage"
local Ward = require "outlast.health.ward"
local aftermath = require "outlast.run.aftermath"
local caches = require "outlast.run.caches"
local environment = require "outlast.run.environment"
local failure = require "outlast.failure"
local finish = require "outlast.run.finish"
local gates = require "outlast.health.gates"
local guard = require "outlast.core.guard"
local hooks = require "outlast.run.hooks"
local interference = require "outlast.run.interference"
local journal = require "outlast.core.journal"
local mask = require "outlast.core.mask"
local modules = require "outlast.run.modules"
local outcome = require "outlast.outcome"
local policies = require "outlast.policy"
local private = require "outlast.run.private"
local quarantine = require "outlast.run.quarantine"
local recover = require "outlast.run.recover"
local supervisor = require "outlast.core.supervisor"
local system = require "outlast.core.system"
local take_stock = require "outlast.run.stock"
local tables = require "outlast.tables"
local worker_files = require "outlast.run.worker_files"

local TIMESHEET_SECONDS = 5

local USUAL_PAUSE = 200 -- of the garbage collector

--- What a launch does with its tests once they are collected. A run, an experiment and a bisection
--- differ in nothing else.
---@class outlast.Programme
---@field noun string for what it counts
---@field keeps_collectors? boolean the processes that collect can go on to run tests
---@field rules fun(policy: outlast.Policy): outlast.Policy as its referee is to apply them
---@field venue fun(launch: outlast.Launch): outlast.Venue where its tests are collected
---@field perform fun(launch: outlast.Launch, stock: outlast.Stock)
---@field tally fun(results: outlast.Results): outlast.Tally
---@field finish? fun(launch: outlast.Launch) after its last record of a test, however it ended
---@field judge fun(launch: outlast.Launch): integer the exit status, if it was not cut short
---@field conclude fun(launch: outlast.Launch, status: integer) says how it went
---@field findings? fun(results: outlast.Results): table the answer, unless that is the verdicts

---@class outlast.TrialProgramme: outlast.Programme
---@field findings fun(results: outlast.Results): table
---@field document fun(findings: table, limits: outlast.Limits): outlast.Section[]

--- What follows a launch, and has no say in it. It has any of these methods.
---@class outlast.Observer
---@field begin? fun(self: table) the tests are known
---@field attempt? fun(self: table, attempt: outlast.Attempt) one has ended
---@field add? fun(self: table, record: table) a result, or what else the supervisor announces
---@field tick? fun(self: table)
---@field close? fun(self: table, status: integer)

---@class outlast.Launch
---@field folder outlast.Folder
---@field results outlast.Results as of the last call of `reread`
---@field record outlast.LaunchRecord
---@field settings outlast.Settings
---@field policy outlast.Policy
---@field programme outlast.Programme
---@field venue outlast.Venue
---@field bulletin outlast.Bulletin
---@field observers outlast.Observer[]
---@field total? integer tests or trials, if that is known
---@field journal outlast.Journal
---@field modules outlast.Modules
---@field caches table<string, outlast.BuildCache?> by build
---@field supervisor outlast.Supervisor
---@field errands outlast.Errands
---@field ward outlast.Ward
---@field triage outlast.Triage
---@field hearings outlast.Hearings
---@field listener outlast.Listener
---@field needs outlast.Needs
---@field activities outlast.Activity[] as of the last tick
---@field jobs integer
---@field stands_by boolean whether it keeps standbys
---@field recipes table<string, outlast.Recipe?> by part: those that have collected its tests
---@field linked table<string, true?> the suites whose tests must share one process
---@field replays? outlast.Ledger once it has begun any
---@field unsettled_files? boolean test files keep changing, so workers no longer check them
---@field next_timesheet number
---@field referee outlast.Referee
---@field progress outlast.Progress
---@field stop? table what stop.json says
---@field testing? boolean tests may have begun
---@field lost_folder? boolean its name no longer leads to it
---@field unwritten? boolean one of its files could not be written
---@field said table<string, true?>
local Launch = {}
Launch.__index = Launch

--- Journals a record, at the present time unless it has its own.
---@param record table
function Launch:append(record)
  record.time = record.time or system.now()
  for _, field in ipairs { "message", "printed" } do
    record[field] = record[field] and mask.hide(record[field])
  end
  if record.trial and not self.programme.findings then
    record.event = "replay-" .. record.event -- as batch_stamp does
  end
  self.journal:append(private.EVENTS[record.event] and private.hide(self.folder, record) or record)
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
  self.referee:add(incident)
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
  self.referee:add(revised)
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
function Launch:is_cut_short()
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
  collectgarbage("incremental", USUAL_PAUSE)
  self.testing, self.total = true, tally and tally.total
  self:tell "begin"
  if tally then
    self.progress:begin_tests(tally, self.programme.noun, self.folder.name, self.jobs)
  end
end

--- Runs the tests that are queued, with standbys.
function Launch:test()
  if self.stands_by then
    self.supervisor:open_pool(self.referee:assured_retries())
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
function Launch:supervise(jobs, listed)
  self.supervisor:run(jobs, hooks(self, listed))
  self.supervisor:await_saving()
  local problem = self.supervisor:saving_failure "output"
  if problem then
    error(problem)
  end
end

---@param self outlast.Launch
local function take_steps(self)
  self.venue = self.programme.venue(self)
  self.folder:prepare()
  worker_files.restrict(self)
  self.modules = modules.install(self)
  local log = not self.settings.options.collect_only and self.results.run.log
  self.observers[1] = log and Logbook.open(self, log) or nil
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
  local suspects = recover.loose_ends(self, failed)
  if failed[1] then
    gates.refuse(self, failed)
  end
  for node in pairs(suspects) do
    self.hearings.excuses[node] = 1
  end
  recover.rules(self)
  local stock = take_stock(self, suspects)
  if stock then
    self.programme.perform(self, stock)
  end
  if self.testing then
    gates.after_tests(self)
  end
end

---@param self outlast.Launch
---@return integer status
local function see_through(self)
  local problem = failure.catch(function()
    take_steps(self)
    gates.save_evidence(self)
    if self.stop then
      gates.after_stop(self)
    end
    self.bulletin:settle()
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
  local self = setmetatable({
    folder = results.folder,
    results = results,
    record = record,
    settings = settings,
    policy = policy,
    activities = {},
    observers = {},
    stands_by = policy.start == "auto" and not interference.was_found(results),
    recipes = {},
    linked = {},
    caches = {},
    said = {},
    next_timesheet = system.steady() + TIMESHEET_SECONDS,
    jobs = policy.jobs or math.max(#settings.machine.gpus, 1),
    journal = journal.open(results.folder.journal, results.whole_size),
    programme = results:programme(),
    referee = Referee.new(results:programme().rules(policy)),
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
  self.errands = Errands.new(self.supervisor)
  self.ward = Ward.new(self)
  self.triage, self.hearings = Triage.new(self), Hearings.new(self)
  self.bulletin, self.needs = Bulletin.new(self), Needs.new(self)
  self.listener = Listener.new(self.ward)
  guard.set_folder(self.folder:file ".")
  return self
end

function Launch:__close()
  guard.set_folder(nil)
  caches.release(self)
  self.supervisor:close()
  failure.catch(self.journal.close, self.journal)
end

--- Conducts a launch in a locked folder, and unlocks it.
---@param results outlast.Results the run so far
---@param settings outlast.Settings
---@param record outlast.LaunchRecord
---@return outlast.Outcome
function Launch.conduct(results, settings, record)
  local self, options = open(results, settings, record), settings.options
  local made, goes_on
  do
    local _ <close> = self
    if record.number > 1 then
      self:append(record)
    end
    local status = see_through(self)
    self:tell("close", status)
    goes_on = options.goes_on and options.goes_on(self.results, status, self.stop)
    if not goes_on then
      self.programme.conclude(self, status)
    end
    status = self.unwritten and math.max(status, failure.status.stopped) or status
    made = tables.overlay(outcome.of(self.results, status), { stop = self.stop })
  end
  aftermath(self, made, not (goes_on or options.collect_only))
  return made
end

return Launch
