--- How a run stands, and how a launch ended: what `status --json` prints and the API returns.
local failure = require "outlast.util.failure"
local states = require "outlast.model.states"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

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
---@field bad integer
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
---@field bundle? string the path of the one that was made at its stop

---@param tally outlast.Tally
---@return table
function outcome.counts_of(tally)
  return {
    totals = states.counts(tally),
    completed = tally.total - tally.missed,
    pending = tally.pending,
    flaky = tally.flaky,
    bad = tally.bad,
  }
end

---@param results outlast.Results
---@return outlast.Status
---@return outlast.Tally
function outcome.status_of(results)
  local launch, tally, running = results:last "launch" or {}, results:counts(), {}
  for _, loose in ipairs(results.live and results:open_attempts() or {}) do
    local seconds = loose.open_since and math.max(system.now() - loose.open_since, 0)
    running[#running + 1] = seconds
      and { node = loose.node, seconds = seconds, gpu = loose.gpu, arm = loose.arm }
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
  return tables.overlay(status, outcome.counts_of(tally)), tally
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

--- Of a command that launched nothing.
---@param status integer
---@param tally outlast.Tally
---@param fields table
---@return outlast.Outcome
function outcome.of_tally(status, tally, fields)
  local none = { status = status, elapsed = 0, incidents = 0 }
  return tables.overlay(outcome.counts_of(tally), none, fields)
end

--- Of one that found nothing to run, and made no folder.
---@param status integer
---@return outlast.Outcome
function outcome.of_nothing(status)
  return outcome.of_tally(status, states.empty_tally(), { state = "finished" })
end

--- Whether it was kept from its end by something other than the policy's rules.
---@param made outlast.Outcome
---@return boolean
function outcome.is_open(made)
  return made.status > failure.status.stopped
    or made.status == failure.status.stopped and (not made.stop or stops.is_final(made.stop))
    or made.state == "unfinished"
end

return outcome
