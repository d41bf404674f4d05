--- Decides which tests this launch runs, and queues them in the supervisor in batches.
local Durations = require "outlast.query.durations"
local Estimate = require "outlast.engine.estimate"
local core = require "outlast.core.plan"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local variants = require "outlast.model.variants"
local worker_spec = require "outlast.engine.workers.spec"

local plan = {}

local VANISHED = "it was not found when its file was collected again"

--- The tests of a file that this launch will run: see src/merge/plan.h. The list is valid until the
--- journal is reread.
---@param launch outlast.Launch
---@param work outlast.Work
---@param suite string
---@return outlast.ResultList runnable
---@return { node: string, reason: string? }[] changes tests whose reason for no verdict changed
---@return table<string, outlast.Exclusion?> excluded
function plan.runnable(launch, work, suite)
  local excluded = work.exclusions:of_nodes(suite, launch.results:list("planned", suite))
  -- Only this launch's --include-excluded lifts a quarantine. An earlier launch's flag was given
  -- before the quarantine existed.
  local lifts_quarantine = launch.settings.options.include_excluded
  local tests = launch.results:list("all", suite)
  local runnable, changes = core.sort(tests, work.surveyed[suite], excluded, lifts_quarantine)
  return runnable, changes, excluded
end

--- Journals each test whose reason for having no verdict has changed.
---@param launch outlast.Launch
---@param work outlast.Work
function plan.update_reasons(launch, work)
  local results, journaled = launch.results, false
  for _, suite in ipairs(results:suites()) do
    local _, changes, excluded = plan.runnable(launch, work, suite)
    for _, change in ipairs(changes) do
      local result, exclusion = results:get(change.node), excluded[change.node]
      ---@cast result outlast.Result
      if change.reason then
        local message = exclusion and exclusion.reason == change.reason and exclusion.message
        message = change.reason == "not-collected" and VANISHED or message
        launch:record_missed(result, change.reason, message or nil)
      else
        result.state, result.reason = assert(results.table:failure(change.node)), nil
        launch:append(result)
      end
      journaled = true
    end
  end
  if journaled then
    launch:reread()
  end
end

--- How many GPUs a test, or a whole file, gets.
---@param policy outlast.Policy
---@param node string
---@return number # math.huge for all GPUs
function plan.gpus_for(policy, node)
  local wanted = test_ids.find(policy.multi_gpu, node) or 1
  return wanted == "all" and math.huge or wanted --[[@as number]]
end

--- Whether a test, or a whole file, needs the machine to itself.
---@param policy outlast.Policy
---@param node string
---@return boolean
function plan.runs_alone(policy, node)
  return test_ids.find(policy.serial, node) ~= nil
end

--- Tests of one file that can share a process. Groups run in `priority` order. Suspects run
--- first. Groups that need several GPUs or the whole machine run last, when the machine is becoming
--- idle anyway. Among the multi-GPU groups, those that need the most GPUs run first.
---@class outlast.Group
---@field tests outlast.ResultList
---@field spec outlast.WorkerSpec
---@field gpus number
---@field alone boolean
---@field careful? boolean its tests may have crashed the host
---@field priority number

local SUSPECTS, ORDINARY, SEVERAL_GPUS, SERIAL = 1, 2, 3, 5

---@param launch outlast.Launch
---@param work outlast.Work
---@param suite string
---@param runnable outlast.ResultList
---@param groups outlast.Group[] to add to
local function add_groups(launch, work, suite, runnable, groups)
  local policy, specs = launch.policy, {}
  local own, serial, isolated = policy.variants[suite], policy.serial, policy.isolated
  local split =
    core.split(runnable, work.suspects, own, serial, isolated, policy.multi_gpu, launch.ordered)
  for _, tests in ipairs(split) do
    local node = tests[1].node
    local part, is_suspect = variants.part_of(policy.variants, node), work.suspects[node]
    local alone, gpus = is_suspect or plan.runs_alone(policy, node), plan.gpus_for(policy, node)
    local priority = alone and SERIAL or gpus > 1 and SEVERAL_GPUS + 1 / gpus or ORDINARY
    specs[part] = specs[part]
      or work.specs[part]
      or worker_spec.for_file(launch, launch.exec_env, work.survey, part)
    table.insert(groups, {
      tests = tests,
      spec = specs[part],
      gpus = gpus,
      alone = alone,
      careful = is_suspect,
      priority = is_suspect and SUSPECTS or priority,
    })
  end
end

---@param launch outlast.Launch
---@param group outlast.Group
local function queue_batches(launch, group)
  local policy, node = launch.policy, group.tests[1].node
  local is_ordered = test_ids.find(launch.ordered, node)
  local is_linked = launch.linked[test_ids.suite_of(node)] or is_ordered
  local is_sharded = test_ids.find(policy.sharded, node) and not is_linked
  local of_file = is_sharded and policy.shard_size or #group.tests
  local size = ({ file = of_file, shard = policy.shard_size, test = 1 })[policy.batch_mode]
  -- A framework's program can have a thousand suspects, and take minutes to start.
  local is_isolated = group.careful and not (launch.results.run.adapter or {}).framework
    or test_ids.find(policy.isolated, node)
  launch.supervisor:add(tables.overlay(group, {
    max_tests = is_isolated and 1 or is_ordered and #group.tests or size,
    splittable = not (is_linked or group.careful),
  }))
end

--- With durations from an earlier run, long files run first, so that no long file runs alone at the
--- end.
---@param launch outlast.Launch
---@param suites string[]
---@param runnable table<string, outlast.ResultList>
---@return string[] suites
local function put_in_order(launch, suites, runnable)
  local durations, total, known = launch.settings.durations, 0, 0
  if not durations then
    return suites
  end
  local sorted = Durations.sort(suites, function(suite)
    local seconds, count = core.sum(runnable[suite], durations.seconds)
    seconds = seconds + (#runnable[suite] - count) * durations:mean(suite)
    total, known = total + seconds, known + count
    return seconds
  end)
  if known == 0 and (launch.settings.options.durations or {})[1] then
    local notice =
      "--durations has none of the tests to be run (matching is exact). One of its IDs:"
    launch.progress:say(notice, { (next(durations.seconds)) })
  end
  launch.progress:set_estimate(Estimate.new(durations, total, launch.jobs))
  return sorted
end

---@param launch outlast.Launch
---@param work outlast.Work
function plan.queue(launch, work)
  local groups, runnable, tally = {}, {}, launch.results:tally()
  for suite, collected in pairs(launch.results:collections()) do
    launch.linked[suite] = collected.linked
  end
  for _, suite in ipairs(work.survey.suites) do
    runnable[suite] = plan.runnable(launch, work, suite)
    local own = runnable[suite]:tally()
    for _, state in ipairs(states.all) do -- a quarantined test that runs again counts as pending
      tally[state] = tally[state] - own[state]
    end
    tally.missed, tally.pending = tally.missed + own.total, tally.pending + own.total - own.missed
  end
  for _, suite in ipairs(put_in_order(launch, work.survey.suites, runnable)) do
    add_groups(launch, work, suite, runnable[suite], groups)
  end
  local function priority_of(group)
    return group.priority
  end
  for _, group in ipairs(tables.ranked(groups, priority_of)) do
    queue_batches(launch, group)
  end
  launch:begin_tests(tally)
end

return plan
