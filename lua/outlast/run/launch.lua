--- One launch of a run: check health, recover, survey, collect, queue, test, and say how it went.
--- A new run and a resume take the same steps. A new one just has less in its journal.
local Errands = require "outlast.errands"
local Hearings = require "outlast.health.hearings"
local Listener = require "outlast.health.listener"
local Progress = require "outlast.run.progress"
local Referee = require "outlast.rules.referee"
local Results = require "outlast.results"
local Triage = require "outlast.health.triage"
local Ward = require "outlast.health.ward"
local collect = require "outlast.run.collect"
local console = require "outlast.core.console"
local environment = require "outlast.run.environment"
local failure = require "outlast.failure"
local gates = require "outlast.health.gates"
local guard = require "outlast.core.guard"
local hooks = require "outlast.run.hooks"
local journal = require "outlast.core.journal"
local plan = require "outlast.run.plan"
local policies = require "outlast.policy"
local quarantine = require "outlast.run.quarantine"
local recover = require "outlast.run.recover"
local stopping = require "outlast.run.stopping"
local summary = require "outlast.report.summary"
local supervisor = require "outlast.core.supervisor"
local survey = require "outlast.run.survey"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local unmatched = require "outlast.run.unmatched"

local DISK_FULL = tables.set { "ENOSPC", "EDQUOT", "EFBIG" }
local TIMESHEET_SECONDS = 5

--- Lua lets garbage grow to the size of what is live, which while planning is every test's ID.
local EAGER_PAUSE, USUAL_PAUSE = 110, 200

---@class outlast.Launch
---@field folder outlast.Folder
---@field results outlast.Results as of the last call of `reread`
---@field record outlast.LaunchRecord
---@field settings outlast.Settings
---@field policy outlast.Policy
---@field journal outlast.Journal
---@field supervisor outlast.Supervisor
---@field errands outlast.Errands
---@field ward outlast.Ward
---@field triage outlast.Triage
---@field hearings outlast.Hearings
---@field listener outlast.Listener
---@field activities outlast.Activity[] as of the last tick
---@field jobs integer
---@field stands_by boolean whether it keeps standbys
---@field recipes table<string, outlast.Recipe?> by suite: those that have collected its tests
---@field next_timesheet number
---@field referee outlast.Referee
---@field progress outlast.Progress
---@field stop? table what stop.json says
---@field testing? boolean tests may have begun
local Launch = {}
Launch.__index = Launch

--- Journals a record, at the present time unless it has its own.
---@param record table
function Launch:append(record)
  record.time = record.time or system.now()
  self.journal:append(record)
end

--- Journals an incident, and shows it.
---@param incident table
function Launch:announce(incident)
  self:append(incident)
  self.referee:add(incident)
  self.progress:add(incident)
end

--- Journals a result with no verdict, keeping what any attempts of the node have shown.
---@param node string
---@param reason string
---@param message? string
function Launch:miss(node, reason, message)
  local result = self.results:get(node)
    or { event = "result", node = node, duration = 0, attempts = 0, flaky = false, signals = {} }
  result.state, result.reason, result.message, result.time = "missed", reason, message, nil
  self:append(result)
end

--- Brings `results` up to date with the journal.
function Launch:reread()
  self.results:close()
  collectgarbage() -- the lists of a large run, which would lie beside the new table
  self.results = Results.open(self.folder.name)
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

--- Runs what is queued.
---@param jobs integer
---@param listed? fun(listing: outlast.Listing, line: string?)
function Launch:supervise(jobs, listed)
  self.supervisor:run(jobs, hooks(self, listed))
end

---@param self outlast.Launch
local function take_steps(self)
  self.folder:prepare()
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
  local found, selection = survey.take(self)
  if not found or not selection then
    return
  end
  local holds = collect(self, found, selection)
  if self:is_cut_short() then
    return
  end
  collectgarbage("incremental", EAGER_PAUSE)
  unmatched(self, found, selection, holds)
  if self.settings.options.collect_only then
    plan.settle(self, found, holds)
  else
    plan.queue(self, found, plan.settle(self, found, holds), suspects)
    self.results:close() -- until the end, the batches have all that is needed of it
    collectgarbage("incremental", USUAL_PAUSE)
    collectgarbage()
    self.testing = true
    if self.stands_by then
      self.supervisor:open_pool(self.referee:assured_retries())
    end
    self:supervise(self.jobs)
    gates.after_tests(self)
  end
end

---@param self outlast.Launch
---@return integer
local function exit_status(self)
  local signal = self.supervisor:interruption()
  if signal then
    return 128 + signal
  elseif self.stop then
    return failure.status.stopped
  end
  local tally = self.results:tally()
  local failures = tally.failed + tally.error + tally.timedout
  if
    (self.settings.options.collect_only and failures or tally.bad) > 0
    or #self.results:all "incident" > 0
  then
    return failure.status.bad
  end
  local in_other_shards = false
  for _, collected in pairs(self.results:collections()) do
    in_other_shards = in_other_shards or collected.elsewhere > 0
  end
  return (tally.total > 0 or in_other_shards) and failure.status.ok or failure.status.no_tests
end

--- A failure before any test is the caller's to report. After that, it stops the run.
---@param self outlast.Launch
---@return integer status
local function see_through(self)
  local problem = failure.catch(function()
    take_steps(self)
    if self.stop then
      gates.after_stop(self)
    end
  end)
  self.progress:finish()
  self.folder:release_reserve()
  if problem and not self.testing and not DISK_FULL[problem.errno] then
    failure.catch(self.append, self, { event = "finish", status = problem.status })
    error(problem)
  elseif problem then
    local rule = DISK_FULL[problem.errno] and "disk-full" or "error"
    stopping.stop(self, { rule = rule, action = "stop", reason = problem.message })
  end
  failure.catch(self.record_time, self)
  self:reread()
  local status = exit_status(self)
  local unwritten = failure.catch(function()
    self:append { event = "finish", status = status }
    self.journal:close()
  end)
  if unwritten and not self.stop then
    self.progress:say(unwritten.message)
    return math.max(status, failure.status.stopped)
  end
  return status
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
    stands_by = policy.start == "auto",
    recipes = {},
    next_timesheet = system.steady() + TIMESHEET_SECONDS,
    jobs = policy.jobs or math.max(#settings.machine.gpus, 1),
    journal = journal.open(results.folder.journal, results.whole_size),
    referee = Referee.new(policy),
    progress = Progress.new(),
  }, Launch)
  self.supervisor = supervisor.open {
    folder = self.folder.path,
    journal = self.journal,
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
  self.listener = Listener.new(self.ward)
  guard.set_folder(self.folder.path)
  return self
end

function Launch:__close()
  guard.set_folder(nil)
  self.supervisor:close()
  failure.catch(self.journal.close, self.journal)
end

--- Conducts a launch in a locked folder.
---@param results outlast.Results the run so far
---@param settings outlast.Settings
---@param record outlast.LaunchRecord
---@return integer status
function Launch.conduct(results, settings, record)
  local self <close> = open(results, settings, record)
  if record.number > 1 then
    self:append(record)
  end
  local status = see_through(self)
  if settings.options.collect_only and not self:is_cut_short() then
    for result in self.results:each() do
      io.stdout:write(result.reason == "pending" and result.node .. "\n" or "")
    end
    console.write(summary.of_collection(self.results))
  elseif
    not (settings.options.goes_on and settings.options.goes_on(self.results, status, self.stop))
  then
    console.write(summary.of_launch(self.results, status, self.stop))
  end
  return status
end

return Launch
