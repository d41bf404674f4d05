--- How a run stands, and how a launch ended: what `status --json` prints and the API returns.
local History = require "outlast.history"
local failure = require "outlast.failure"
local report = require "outlast.report"
local stopping = require "outlast.run.stopping"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

local outcome = {}

--- In an experiment or a bisection the counts are of trials.
---@class outlast.Status
---@field kind outlast.RunKind|"campaign"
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
---@field stop? { rule: string, reason: string, node: string?, healthy: boolean? }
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
    totals = report.counts(tally),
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
  local launch, tally, running = results:last "launch" or {}, results:programme().tally(results), {}
  for _, loose in ipairs(results.live and results:loose_ends() or {}) do
    local seconds = loose.open_since and math.max(system.now() - loose.open_since, 0)
    running[#running + 1] = seconds
      and { node = loose.node, seconds = seconds, gpu = loose.gpu, arm = loose.arm }
  end
  local status = {
    kind = History.kind_of(results.run),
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
  local findings = results:programme().findings
  return tables.overlay(
    findings and findings(results) or {},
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
  return outcome.of_tally(status, vocabulary.empty_tally(), { state = "finished" })
end

--- Whether it was kept from its end by something other than the policy's rules.
---@param made outlast.Outcome
---@return boolean
function outcome.is_open(made)
  return made.status > failure.status.stopped
    or made.status == failure.status.stopped and (not made.stop or stopping.is_final(made.stop))
    or made.state == "unfinished"
end

return outcome
