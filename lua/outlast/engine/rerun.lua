--- Runs some tests of a run or a merge again, with its settings, into a new folder.
local Folder = require "outlast.store.folder"
local failure = require "outlast.util.failure"
local inheritance = require "outlast.engine.inheritance"
local origin = require "outlast.engine.origin"
local request = require "outlast.engine.request"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local states = require "outlast.model.states"
local stops = require "outlast.model.stops"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@class outlast.RerunOptions: outlast.Options
---@field only string as for `list`
---@field until_settled? boolean

local rerun = {}

--- The inheritance of a new run that repeats `nodes` of the run in `results`.
---@param results outlast.Results
---@param nodes string[]
---@return outlast.Inheritance
function rerun.inheritance(results, nodes)
  return inheritance.of(origin.of_run(results), nodes)
end

--- How many missed tests could get a verdict in another round.
---@param results outlast.Results
---@return integer
local function count_runnable(results)
  local runnable = 0
  for result in results:each "missed" do
    local is_excluded = result.reason == "excluded" or states.is_quarantined(result)
    runnable = runnable + (is_excluded and 0 or 1)
  end
  return runnable
end

--- Each further round is a resume with --include-deferred. So each round repeats the health checks,
--- and all rounds are one run.
---@param options outlast.RerunOptions
---@param start outlast.StartRequest
---@return outlast.Outcome
local function run_rounds(options, start)
  local round, verdicts, continues = 0, 0, false
  local function has_next(results, status, stop)
    local tally, runnable, before = results:tally(), count_runnable(results), verdicts
    round, verdicts = round + 1, tally.total - tally.missed
    if runnable == 0 or status > failure.status.stopped or stops.is_final(stop) then
      continues = false
      return false
    end
    continues = verdicts > before
    local gain = continues and words.count(verdicts - before, "verdict") or "nothing"
    local missed = words.count(runnable, "test is", "tests are")
    say("round %d gained %s, and %s still missed", round, gain, missed)
    return continues
  end
  local fresh <close> = not options.out and Folder.fresh()
  local out = fresh and fresh.name or options.out --[[@as string]]
  local outcome = run.start(tables.overlay(options, { out = out, has_next = has_next }), start)
  -- Secrets are not saved, and so must be given again.
  local resume_options =
    { include_deferred = true, defer = options.defer, env = options.env, has_next = has_next }
  while continues do
    local problem, later = failure.catch(run.resume, out, resume_options)
    if problem then
      problem.status = failure.status.stopped -- other statuses mean that nothing was run
      error(problem)
    end
    outcome = later
  end
  return outcome
end

---@param path string
---@param options outlast.RerunOptions
---@return outlast.Outcome
function rerun.start(path, options)
  local earlier = origin.open(path, options)
  local start = {
    request = request.digest(options, { rerun = earlier.time, only = options.only }),
    inherit = function()
      return inheritance.choose(earlier, options)
    end,
  }
  if not options.until_settled or options.collect_only then
    return run.start(options, start)
  end
  return run_rounds(options, start)
end

return rerun
