--- The programme of an ordinary run: each test once, with its retries.
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local plan = require "outlast.run.plan"
local recipe = require "outlast.run.recipe"
local summary = require "outlast.report.summary"

---@class outlast.RunProgramme: outlast.Programme
local programme = { noun = "test", keeps_collectors = true, venue = recipe.usual_venue }

function programme.rules(policy)
  return policy
end

function programme.perform(launch, stock)
  if launch.settings.options.collect_only then
    return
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
  local in_other_shards = false
  for _, collected in pairs(results:collections()) do
    in_other_shards = in_other_shards or collected.elsewhere > 0
  end
  return (tally.total > 0 or in_other_shards) and failure.status.ok or failure.status.no_tests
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
