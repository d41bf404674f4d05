--- The mode of an ordinary run: each test runs once, with its retries.
local allow_known = require "outlast.engine.allow_known"
local changes = require "outlast.engine.plan.changes"
local collect = require "outlast.engine.plan.collect"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local gates = require "outlast.engine.health.gates"
local interference = require "outlast.engine.trials.interference"
local order_dependence = require "outlast.engine.trials.order_dependence"
local plan = require "outlast.engine.plan"
local reports = require "outlast.engine.pytest_reports"
local retest = require "outlast.engine.health.retest"
local summary = require "outlast.report.summary"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local worker_spec = require "outlast.engine.workers.spec"

--- A suite may write its own test files each time that it starts.
local MAX_SURVEYS = 3

---@class outlast.TestMode: outlast.Mode
local mode = { noun = "test", keeps_collectors = true, exec_env = worker_spec.default_env }
mode.finish = reports.finish

function mode.rules(policy)
  return policy
end

---@param launch outlast.Launch
---@param work outlast.Work
---@return boolean # whether a GPU was found faulty, and its failed tests must run again
local function run_queued(launch, work)
  plan.queue(launch, work)
  system.trim_memory()
  launch:test()
  launch:end_standbys()
  gates.after_failures(launch)
  launch:reread()
  -- If one test caused the stop, keep the earlier failures in the report until the resume.
  local is_postponed = launch:is_stopping() and tables.any(launch.gpu_set.all, function(state)
    return state.node
  end)
  return not is_postponed and retest.reset_failures(launch) and not launch:is_stopping()
end

--- Runs every test, and plans again if a test file has changed during the run.
---@param launch outlast.Launch
---@param work outlast.Work?
---@return outlast.Work? # the last work; nil if the launch is stopping
local function run_all(launch, work)
  for surveys = 1, MAX_SURVEYS do
    while work and run_queued(launch, work) do
      work = collect.find_work(launch, {})
    end
    if not work or launch.files_keep_changing or launch:is_stopping() then
      break
    end
    local has_stamps = launch.results.run.adapter ~= nil
    -- A worker that finds its file changed leaves its tests pending.
    if launch.results:tally().pending == 0 and not changes.has_any(work.survey, has_stamps) then
      break
    end
    launch.files_keep_changing = surveys + 1 == MAX_SURVEYS
    work = collect.find_work(launch, {})
  end
  return not launch:is_stopping() and work or nil
end

--- Checks whether a test that passed on retry is really flaky, and whether other workers caused a
--- failure.
---@param launch outlast.Launch
---@param work outlast.Work
local function verify(launch, work)
  order_dependence.check(launch, work)
  if not launch:is_stopping() and interference.check(launch, work) then
    launch:stop_using_standbys(1)
    plan.update_reasons(launch, work)
    local last = run_all(launch, tables.overlay(work, { specs = {} }))
    if last then
      order_dependence.check(launch, last)
    end
  end
end

function mode.perform(launch, work)
  reports.prepare(launch, work.survey)
  if launch.settings.options.collect_only then
    return
  end
  local function has_work(suite)
    return #plan.runnable(launch, work, suite) > 0
  end
  if launch.record.number > 1 and not tables.any(work.survey.suites, has_work) then
    launch.progress:say "no test is left to run: a resume skips tests that have a verdict"
  end
  local last = run_all(launch, work)
  if last and not launch.settings.options.is_nested then
    verify(launch, last)
  end
  if last and not launch:is_stopping() then
    reports.add_up_coverage(launch, last.survey)
  end
  if launch.record.allow_known and not launch.supervisor:interruption() then
    launch:reread()
    allow_known.judge(launch)
  end
end

function mode.exit_status(launch)
  local results, collect_only = launch.results, launch.settings.options.collect_only
  local tally = results:tally()
  local failures = tally.failed + tally.error + tally.timedout
  local problems = failures + #results:all "incident"
  if (collect_only and problems or allow_known.count_bad(results)) > 0 then
    return failure.status.bad
  end
  local any_selected, has_unmatched_target = tally.total > tally.skipped, false
  for _, collected in pairs(results:collections()) do
    any_selected = any_selected or collected.elsewhere > 0
    has_unmatched_target = has_unmatched_target or collected.unmatched ~= nil
  end
  -- As in pytest, a file that is skipped as a whole has no tests. A shard cannot know whether other
  -- shards have tests.
  local is_part = results.run.shard or results.kind.is_part and not collect_only
  for _, suite in ipairs(any_selected and {} or results:suites()) do
    local own = results:get(suite) and 1 or 0
    any_selected = any_selected or results:tally(suite).total > (is_part and 0 or own)
  end
  if not any_selected then
    return failure.status.no_tests
  end
  -- In an exact run, an unmatched target is a missed test, which was handled above.
  return has_unmatched_target and not results.run.exact and failure.status.bad or failure.status.ok
end

---@param nodes string[]
local function print_each(nodes)
  for _, node in ipairs(nodes) do
    io.stdout:write(node, "\n")
  end
end

function mode.summarise(launch, status)
  if not launch.settings.options.collect_only or launch:is_stopping() then
    console.write(summary.of_launch(launch.results, status, launch.stop, launch.lost_folder))
    return
  end
  local take = launch.settings.options.take_collected or print_each
  take(launch.results:list("missed"):matching("pending"):ids())
  console.write(summary.of_collection(launch.results))
end

return mode
