--- Running some of a run's tests again, with its settings, into a new folder.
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

--- What a rerun takes over from its run, apart from the settings.
---@class outlast.Inheritance
---@field results outlast.Results
---@field nodes string[] to run
---@field quarantined string[]

local rerun = {}

--- What a run that is about these of another's tests takes over from it.
---@param results outlast.Results
---@param nodes string[]
---@return outlast.Inheritance
function rerun.inheritance(results, nodes)
  local held = results.run.quarantined and results.folder:thaw_list(results.run.quarantined)
  local quarantined = tables.set(held or {})
  for result in results:each() do
    -- Whether the shared file still lists a test is for that file to say.
    if result.reason ~= "quarantined" then
      local stays = result.state == "missed" and quarantined[result.node]
      quarantined[result.node] = states.is_quarantined(result) or stays or nil
    end
  end
  for _, node in ipairs(recover.under_suspicion(results)) do
    quarantined[node] = true
  end
  return { results = results, nodes = nodes, quarantined = tables.keys(quarantined) }
end

--- The same, for the tests that fit `only`.
---@param results outlast.Results
---@param options { only: string, include_excluded: boolean? }
---@return outlast.Inheritance?
---@return string? why there is none
function rerun.choose(results, options)
  local nodes = only.select(Merged.of_run(results), options.only):ids()
  if not nodes[1] then
    return nil, ("%s has no test that fits --only %s"):format(results.folder.name, options.only)
  elseif options.only:lower():find "excluded" and not options.include_excluded then
    say "excluded tests stay excluded without --include-excluded"
  end
  return rerun.inheritance(results, nodes)
end

--- How many tests another round could settle.
---@param results outlast.Results
---@return integer
local function count_unsettled(results)
  local unsettled = 0
  for result in results:each "missed" do
    local is_held = result.reason == "excluded" or states.is_quarantined(result)
    unsettled = unsettled + (is_held and 0 or 1)
  end
  return unsettled
end

--- Each further round is a resume that takes in what was deferred. So it passes the health gates
--- again, and the rounds make one run.
---@param options outlast.RerunOptions
---@param start outlast.StartRequest
---@return outlast.Outcome
local function settle(options, start)
  local round, verdicts, wanted = 0, 0, false
  local function has_next(results, status, stop)
    local tally, unsettled, before = results:tally(), count_unsettled(results), verdicts
    round, verdicts = round + 1, tally.total - tally.missed
    local is_over = status > failure.status.stopped or stops.is_final(stop)
    wanted = unsettled > 0 and not is_over and verdicts > before
    if unsettled > 0 and not is_over then
      local format = "round %d gained %s, and %s still missed"
      local gain = wanted and words.count(verdicts - before, "verdict") or "nothing"
      say(format, round, gain, words.count(unsettled, "test is", "tests are"))
    end
    return wanted
  end
  local fresh <close> = not options.out and Folder.fresh()
  local out = fresh and fresh.name or options.out --[[@as string]]
  local made = run.start(tables.overlay(options, { out = out, has_next = has_next }), start)
  -- Secrets are not saved, and so must be given again.
  local again =
    { include_deferred = true, defer = options.defer, env = options.env, has_next = has_next }
  while wanted do
    local problem, later = failure.catch(run.resume, out, again)
    if problem then
      problem.status = failure.status.stopped -- the others say that nothing was run
      error(problem)
    end
    made = later
  end
  return made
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
  return settle(options, start)
end

return rerun
