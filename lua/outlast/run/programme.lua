--- The programme of an ordinary run: each test once, with its retries.
local changes = require "outlast.run.changes"
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local gates = require "outlast.health.gates"
local interference = require "outlast.run.interference"
local plan = require "outlast.run.plan"
local recipe = require "outlast.run.recipe"
local replay_in_order = require "outlast.run.order"
local reports = require "outlast.run.reports"
local retest = require "outlast.health.retest"
local summary = require "outlast.report.summary"
local tables = require "outlast.tables"
local take_stock = require "outlast.run.stock"

--- A suite may write its own test files each time that it starts.
local MOST_SURVEYS = 3

---@class outlast.RunProgramme: outlast.Programme
local programme = { noun = "test", keeps_collectors = true, venue = recipe.usual_venue }
programme.finish = reports.finish

function programme.rules(policy)
  return policy
end

---@param launch outlast.Launch
---@param stock outlast.Stock
---@return boolean # whether a GPU was found bad, and its failures are to run again
local function run_queued(launch, stock)
  plan.queue(launch, stock.survey, stock.queued, stock.suspects)
  launch.results:close() -- until the end, the batches have all that is needed of it
  stock.queued = {}
  collectgarbage()
  launch:test()
  launch:end_standbys()
  gates.after_failures(launch)
  launch:reread()
  -- After a stop that one test has caused, the earlier failures stay in view until the resume.
  local is_put_off = launch:is_cut_short() and launch.ward:any "node"
  return not is_put_off and retest(launch) and not launch:is_cut_short()
end

--- Runs every test, and plans again whenever a test file has changed meanwhile.
---@param launch outlast.Launch
---@param stock outlast.Stock?
---@return outlast.Stock? # the last, unless the launch was cut short
local function run_all(launch, stock)
  for surveys = 1, MOST_SURVEYS do
    while stock and run_queued(launch, stock) do
      stock = take_stock(launch, {})
    end
    if not stock or launch.unsettled_files or launch:is_cut_short() then
      break
    end
    local has_stamps = launch.results.run.adapter ~= nil
    -- A worker that finds its file changed leaves its tests pending.
    if launch.results:tally().pending == 0 and not changes.has_any(stock.survey, has_stamps) then
      break
    end
    launch.unsettled_files = surveys + 1 == MOST_SURVEYS
    stock = take_stock(launch, {})
  end
  return not launch:is_cut_short() and stock or nil
end

--- A pass on retry is not yet a flaky test, nor is a failure beside other workers yet the test's.
---@param launch outlast.Launch
---@param stock outlast.Stock
local function verify(launch, stock)
  replay_in_order(launch, stock)
  if not launch:is_cut_short() and interference.check(launch, stock) then
    launch.stands_by, launch.jobs, launch.recipes = false, 1, {}
    stock.queued = plan.settle(launch, stock.survey, stock.holds)
    local last = run_all(launch, stock)
    if last then
      replay_in_order(launch, last)
    end
  end
end

function programme.perform(launch, stock)
  reports.prepare(launch, stock.survey)
  if launch.settings.options.collect_only then
    return
  end
  local has_work = tables.any(stock.survey.suites, function(suite)
    return (stock.queued[suite] or {})[1] ~= nil
  end)
  if launch.record.number > 1 and not has_work then
    launch.progress:say "no test is left to run: a resume repeats none that has a verdict"
  end
  local last = run_all(launch, stock)
  if last and not launch.settings.options.dumps then
    verify(launch, last)
  end
  if last and not launch:is_cut_short() then
    reports.add_up_coverage(launch, last.survey)
  end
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
  local any_selected, lacks_a_target = tally.total > tally.skipped, false
  for _, collected in pairs(results:collections()) do
    any_selected = any_selected or collected.elsewhere > 0
    lacks_a_target = lacks_a_target or collected.unmatched ~= nil
  end
  -- As for pytest, a file that is skipped whole has no tests. A shard cannot tell what others have.
  local is_part = results.run.shard or results.run.request == "shard"
  for _, suite in ipairs(any_selected and {} or results:suites()) do
    local own = results:get(suite) and 1 or 0
    any_selected = any_selected or results:tally(suite).total > (is_part and 0 or own)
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
    console.write(summary.of_launch(launch.results, status, launch.stop, launch.lost_folder))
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
