--- The state of a run, and the outcome of a launch: what `status --json` prints and the API
--- returns.
local eta = require "outlast.model.eta"
local failure = require "outlast.util.failure"
local states = require "outlast.model.states"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local timesheet = require "outlast.model.timesheet"

local outcome = {}

--- In an experiment or a bisection the counts are of trials.
---@class outlast.Status
---@field kind string "run", "experiment", "bisect" or "campaign"
---@field state outlast.RunState
---@field elapsed number
---@field totals table<string, integer> `total` and the seven states
---@field completed integer
---@field pending integer
---@field flaky integer
---@field bad integer without the pending tests, while it is running
---@field eta? number seconds, while it is running
---@field incidents integer
---@field running { node: string, seconds: number, gpu: string?, arm: string? }[]
---@field gpu_events table[]
---@field stop? outlast.Stop
---@field launches integer
---@field host string
---@field pid? integer

---@class outlast.Outcome: outlast.Status
---@field status integer the exit status that the command would have
---@field folder? string nil if nothing was run
---@field bundle? string the path of the bundle that was made when the run stopped

---@param tally outlast.Tally
---@param is_live? boolean its pending tests are still to run, and so are not bad
---@return table
function outcome.counts_of(tally, is_live)
  return {
    totals = states.counts(tally),
    completed = tally.total - tally.missed,
    pending = tally.pending,
    flaky = tally.flaky,
    bad = tally.bad - (is_live and tally.pending or 0),
  }
end

---@param results outlast.Results
---@return outlast.Status
---@return outlast.Tally
function outcome.status_of(results)
  local launch, tally, running = results:last "launch" or {}, results:counts(), {}
  for _, open in ipairs(results.live and results:open_attempts() or {}) do
    local has_started = open.open_since and not open.is_granted
    local seconds = has_started and math.max(system.now() - open.open_since, 0)
    running[#running + 1] = seconds
        and { node = open.node, seconds = seconds, gpu = open.gpu, arm = open.arm }
      or nil
  end
  local status = {
    kind = results.kind.name,
    state = results:state_with(tally.pending),
    elapsed = results.elapsed,
    incidents = #results:all "incident",
    running = running,
    gpu_events = results:latest("lost", "recovery"),
    stop = results:latest("stop")[1],
    launches = launch.number,
    host = launch.host and launch.host.name,
    pid = results.live and launch.pid or nil,
  }
  if results.live then
    local times = { elapsed = results.elapsed, ended = results.last_time }
    times.timesheet = timesheet.of_run(results)
    status.eta = eta.of_run(times, tally.total - tally.missed, tally.pending)
  end
  return tables.overlay(status, outcome.counts_of(tally, results.live)), tally
end

---@param results outlast.Results
---@param status integer
---@return outlast.Outcome
function outcome.of(results, status)
  local trial_mode = results.kind.trial_mode
  return tables.overlay(
    trial_mode and trial_mode().findings(results) or {},
    (outcome.status_of(results)),
    { status = status, folder = results.folder.name }
  )
end

--- The outcome of a command that found nothing to run, and made no folder.
---@param status integer
---@return outlast.Outcome
function outcome.of_nothing(status)
  local fields = { status = status, state = "finished", elapsed = 0, incidents = 0 }
  return tables.overlay(outcome.counts_of(states.empty_tally()), fields)
end

--- Whether the run ended early for a reason other than the policy's rules.
---@param ended outlast.Outcome
---@return boolean
function outcome.ended_early(ended)
  return ended.status > failure.status.stopped
    or ended.status == failure.status.stopped and (not ended.stop or stops.is_final(ended.stop))
    or ended.state == "unfinished"
end

return outcome
