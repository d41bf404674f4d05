--- Running some of a run's tests again, with its settings, into a new folder.
local Folder = require "outlast.run.folder"
local Merged = require "outlast.merge"
local Results = require "outlast.results"
local failure = require "outlast.failure"
local only = require "outlast.only"
local recover = require "outlast.run.recover"
local request = require "outlast.run.request"
local run = require "outlast.run"
local say = require "outlast.say"
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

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
      quarantined[result.node] = vocabulary.is_quarantined(result) or stays or nil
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
  local wanted, nodes = only(options.only, Merged.of_run(results)), {}
  for result in results:each() do
    nodes[#nodes + 1] = wanted(result) and result.node or nil
  end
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
    local is_held = result.reason == "excluded" or vocabulary.is_quarantined(result)
    unsettled = unsettled + (is_held and 0 or 1)
  end
  return unsettled
end

--- Each further round is a resume that takes in what was deferred. So it passes the health gates
--- again, and the rounds make one run.
---@param options outlast.RerunOptions
---@param brief outlast.Brief
---@return outlast.Outcome
local function settle(options, brief)
  local round, verdicts, wanted = 0, 0, false
  local function goes_on(results, status, stop)
    local tally, unsettled, before = results:tally(), count_unsettled(results), verdicts
    round, verdicts = round + 1, tally.total - tally.missed
    local is_over = status > failure.status.stopped or stopping.is_final(stop)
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
  local made = run.start(tables.overlay(options, { out = out, goes_on = goes_on }), brief)
  -- Secrets are not saved, and so must be given again.
  local again =
    { include_deferred = true, defer = options.defer, env = options.env, goes_on = goes_on }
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
  local brief = {
    request = request.digest(options, { rerun = results.run.time, only = options.only }),
    inherit = function()
      return rerun.choose(results, options)
    end,
  }
  if not options.until_settled or options.collect_only then
    return run.start(options, brief)
  end
  return settle(options, brief)
end

return rerun
