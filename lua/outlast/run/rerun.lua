--- Running some of a run's tests again, with its settings, into a new folder.
local Merged = require "outlast.merge"
local Results = require "outlast.results"
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local only = require "outlast.only"
local recover = require "outlast.run.recover"
local run = require "outlast.run"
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

--- These are about the machine or the policy, and another round would mend neither.
local FINAL_STOPS = tables.set { "disk-full", "wedge", "no-gpu-left", "health", "error" }

---@param results outlast.Results
---@param which string
---@return outlast.Inheritance
local function choose(results, which)
  local wanted = only(which, Merged.of_run(results))
  local held = results.run.quarantined and results.folder:thaw_list(results.run.quarantined)
  local nodes, quarantined = {}, tables.set(held or {})
  for result in results:each() do
    nodes[#nodes + 1] = wanted(result) and result.node or nil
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

--- How many tests another round could settle, and whether there is any use in one.
---@param path string
---@return integer unsettled
---@return boolean can_go_on
---@return integer verdicts
local function take_stock(path)
  local results, unsettled = Results.open(path), 0
  for result in results:each "missed" do
    local is_held = result.reason == "excluded" or vocabulary.is_quarantined(result)
    unsettled = unsettled + (is_held and 0 or 1)
  end
  local stop, tally = results:latest("stop")[1], results:tally()
  results:close()
  return unsettled,
    not (stop and (stop.broken or FINAL_STOPS[stop.rule])),
    tally.total - tally.missed
end

--- Each further round is a resume that takes in what was deferred. So it passes the health gates
--- again, and the rounds make one run.
---@param options outlast.RerunOptions
---@param status integer the first round's
---@return integer status
local function settle(options, status)
  local path, settled = assert(options.out), 0
  for round = 2, math.maxinteger do
    local unsettled, can_go_on, verdicts = take_stock(path)
    local left = words.count(unsettled, "test is", "tests are")
    if unsettled == 0 or not can_go_on or status > failure.status.stopped then
      break
    elseif verdicts == settled then
      console.write(
        ("\noutlast: round %d gained nothing, and %s still missed\n"):format(round - 1, left)
      )
      break
    end
    console.write(("\noutlast: round %d: %s still missed\n"):format(round, left))
    -- Secrets are not saved, and so must be given again.
    local again = { include_deferred = true, defer = options.defer, env = options.env }
    local problem, next_status = failure.catch(run.resume, path, again)
    if problem then
      problem.status = failure.status.stopped -- the others say that nothing was run
      error(problem)
    end
    status, settled = next_status, verdicts
  end
  return status
end

---@param path string
---@param options outlast.RerunOptions
---@return integer status
return function(path, options)
  local results = Results.open(path)
  run.expect_settings(results)
  local inheritance = choose(results, options.only)
  if not inheritance.nodes[1] then
    local message = ("%s has no test that fits --only %s, so nothing was run"):format(
      path,
      options.only
    )
    error(failure.new(message, failure.status.no_tests))
  end
  if not options.until_settled or options.collect_only then
    return run.start(options, inheritance)
  end
  options = tables.overlay(options, { out = options.out or run.fresh_name() })
  return settle(options, run.start(options, inheritance))
end
