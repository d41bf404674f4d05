--- The programme of an ordinary run: each test once, with its retries.
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local plan = require "outlast.run.plan"
local recipe = require "outlast.run.recipe"
local summary = require "outlast.report.summary"
local tables = require "outlast.tables"

---@class outlast.RunProgramme: outlast.Programme
local programme = { noun = "test", keeps_collectors = true, venue = recipe.usual_venue }

function programme.rules(policy)
  return policy
end

function programme.perform(launch, stock)
  if launch.settings.options.collect_only then
    return
  end
  local has_work = tables.any(stock.survey.suites, function(suite)
    return (stock.queued[suite] or {})[1] ~= nil
  end)
  if launch.record.number > 1 and not has_work then
    launch.progress:say "no test is left to run: a resume repeats none that has a verdict"
  end
  plan.queue(launch, stock.survey, stock.queued, stock.suspects)
  launch.results:close() -- until the end, the batches have all that is needed of it
  stock.queued = {}
  collectgarbage()
  launch:test()
end

function programme.tally(results)
  return results:tally()
end

function programme.judge(launch)
  local results = launch.results
  local tally = results:tally()
  local failures = tally.failed + tally.error + tally.timedout
  if
    (launch.settings.options.collect_only and failures or tally.bad) > 0
    or #results:all "incident" > 0
  then
    return failure.status.bad
  end
  local any_selected, lacks_a_target = tally.total > 0, false
  for _, collected in pairs(results:collections()) do
    any_selected = any_selected or collected.elsewhere > 0
    lacks_a_target = lacks_a_target or collected.unmatched ~= nil
  end
  if not any_selected then
    return failure.status.no_tests
  end
  -- In an exact run such a target is a missed test, and was judged above.
  return lacks_a_target and not results.run.exact and failure.status.bad or failure.status.ok
end

---@param nodes string[]
local function print_each(nodes)
  for _, node in ipairs(nodes) do
    io.stdout:write(node, "\n")
  end
end

function programme.conclude(launch, status)
  if not launch.settings.options.collect_only or launch:is_cut_short() then
    console.write(summary.of_launch(launch.results, status, launch.stop))
    return
  end
  local pending = {}
  for result in launch.results:each "missed" do
    pending[#pending + 1] = result.reason == "pending" and result.node or nil
  end
  local take = launch.settings.options.take_collected or print_each
  take(pending)
  console.write(summary.of_collection(launch.results))
end

return programme
