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
---@param inheritance outlast.Inheritance
---@return integer status
local function settle(options, inheritance)
  local round, verdicts, wanted = 0, 0, false
  local function goes_on(results, status, stop)
    local tally, unsettled, before = results:tally(), count_unsettled(results), verdicts
    round, verdicts = round + 1, tally.total - tally.missed
    local is_over = status > failure.status.stopped
      or stop and (stop.broken or FINAL_STOPS[stop.rule])
    wanted = unsettled > 0 and not is_over and verdicts > before
    if unsettled > 0 and not is_over then
      local format = "outlast: round %d gained %s, and %s still missed\n"
      local gain = wanted and words.count(verdicts - before, "verdict") or "nothing"
      console.write(format:format(round, gain, words.count(unsettled, "test is", "tests are")))
    end
    return wanted
  end
  local out = options.out or run.fresh_name()
  local status = run.start(tables.overlay(options, { out = out, goes_on = goes_on }), inheritance)
  -- Secrets are not saved, and so must be given again.
  local again =
    { include_deferred = true, defer = options.defer, env = options.env, goes_on = goes_on }
  while wanted do
    local problem, next_status = failure.catch(run.resume, out, again)
    if problem then
      problem.status = failure.status.stopped -- the others say that nothing was run
      error(problem)
    end
    status = next_status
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
  if options.only:lower():find "excluded" and not options.include_excluded then
    console.write "outlast: excluded tests stay excluded without --include-excluded\n"
  end
  if not options.until_settled or options.collect_only then
    return run.start(options, inheritance)
  end
  return settle(options, inheritance)
end
