--- Runs some of a run's tests again, with its settings, into a new folder.
local Folder = require "outlast.store.folder"
local Merged = require "outlast.query.merged"
local Results = require "outlast.store.results"
local failure = require "outlast.util.failure"
local only = require "outlast.query.only"
local recover = require "outlast.engine.recover"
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

--- What a rerun inherits from the original run, besides the settings.
---@class outlast.Inheritance
---@field results outlast.Results
---@field nodes string[] to run
---@field quarantined string[]

local rerun = {}

--- The inheritance of a new run that repeats `nodes` of the run in `results`.
---@param results outlast.Results
---@param nodes string[]
---@return outlast.Inheritance
function rerun.inheritance(results, nodes)
  local frozen = results.run.quarantined
  local inherited = frozen and results.folder:read_frozen_list(frozen)
  local quarantined = tables.set(inherited or {})
  for result in results:each() do
    -- The reason "quarantined" comes from the quarantine file, which the new run reads again.
    if result.reason ~= "quarantined" then
      local stays = result.state == "missed" and quarantined[result.node]
      quarantined[result.node] = states.is_quarantined(result) or stays or nil
    end
  end
  for _, node in ipairs(recover.suspects_of(results)) do
    quarantined[node] = true
  end
  return { results = results, nodes = nodes, quarantined = tables.keys(quarantined) }
end

--- The inheritance for the tests that match `only`.
---@param results outlast.Results
---@param options { only: string, include_excluded: boolean? }
---@return outlast.Inheritance?
---@return string? why if no test matches
function rerun.choose(results, options)
  local nodes = only.select(Merged.of_run(results), options.only):ids()
  if not nodes[1] then
    return nil, ("%s has no test that matches --only %s"):format(results.folder.name, options.only)
  elseif options.only:lower():find "excluded" and not options.include_excluded then
    say "excluded tests stay excluded without --include-excluded"
  end
  return rerun.inheritance(results, nodes)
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
  local results = Results.open_restored(path)
  run.expect_settings(results)
  local start = {
    request = request.digest(options, { rerun = results.run.time, only = options.only }),
    inherit = function()
      return rerun.choose(results, options)
    end,
  }
  if not options.until_settled or options.collect_only then
    return run.start(options, start)
  end
  return run_rounds(options, start)
end

return rerun
