--- Deciding which tests this launch runs, and handing them to the supervisor in batches.
local Durations = require "outlast.run.durations"
local Estimate = require "outlast.run.estimate"
local recipes = require "outlast.run.recipe"
local tables = require "outlast.tables"
local targets = require "outlast.targets"
local variants = require "outlast.policy.variants"
local vocabulary = require "outlast.vocabulary"

local plan = {}

local PENDING = { reason = "pending" }
local VANISHED =
  { reason = "not-collected", message = "it was gone when its file was collected again" }

--- How a test with no verdict should stand in this launch.
---@param launch outlast.Launch
---@param result outlast.Result
---@param is_planned? boolean
---@param hold? outlast.Hold
---@return outlast.Hold
local function standing_of(launch, result, is_planned, hold)
  -- Only this very launch's flag lifts a quarantine: an earlier one knew nothing of it.
  if result.reason == "host-lost" and not launch.settings.options.include_excluded then
    return { reason = "host-lost" }
  elseif not is_planned then
    return VANISHED
  elseif result.reason == "no-gpu" and not result.node:find("::", 1, true) then
    return { reason = "no-gpu" } -- a file, as this launch has collected it
  end
  return hold or PENDING
end

--- Journals each test whose reason for having no verdict has changed.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param holds outlast.Holds
---@return table<string, string[]> queued the tests to run, by suite
function plan.settle(launch, survey, holds)
  local results, surveyed, queued = launch.results, tables.set(survey.suites), {}
  local journaled = false
  for _, suite in ipairs(results:suites()) do
    local nodes, in_plan = results:nodes(suite), results:list("planned", suite)
    local planned =
      tables.set(surveyed[suite] and (#in_plan == #nodes and nodes or in_plan:ids()) or {})
    local held = holds:of_nodes(suite, planned)
    queued[suite] = {}
    for _, node in ipairs(nodes) do
      local result = results:get(node) --[[@as outlast.Result]]
      local failed = result.predates_change and results.table:failure(node)
      if result.state == "missed" and failed and not held[node] then
        -- Its retry would run other code, and so could not show that it is flaky.
        result.state, result.reason, journaled = failed, nil, true
        launch:append(result)
      elseif result.state == "missed" then
        local standing = standing_of(launch, result, planned[node], held[node])
        if standing.reason ~= result.reason then
          launch:miss(result, standing.reason, standing.message)
          journaled = true
        end
        if standing == PENDING then
          table.insert(queued[suite], node)
        end
      elseif result.quarantined and launch.settings.options.include_excluded then
        queued[suite][#queued[suite] + 1] = planned[node] and not held[node] and node or nil
      end
    end
  end
  if journaled then
    launch:reread()
  end
  return queued
end

--- How many GPUs a test, or a whole file, is to see.
---@param policy outlast.Policy
---@param node string
---@return number # infinite for all that there are
function plan.gpus_for(policy, node)
  local wanted = targets.find(policy.multi_gpu, node) or 1
  return wanted == "all" and math.huge or wanted --[[@as number]]
end

--- Whether a test, or a whole file, needs the machine to itself.
---@param policy outlast.Policy
---@param node string
---@return boolean
function plan.runs_alone(policy, node)
  return targets.find(policy.serial, node) ~= nil
end

--- Tests of one file that can share a process. Suspects go first. Those that need several GPUs or
--- the whole machine go last, when it is emptying anyway, and the widest of them before the rest.
---@class outlast.Group: outlast.Batch
---@field turn number
---@field is_isolated boolean each test has a process of its own

local SUSPECTS, ORDINARY, SEVERAL_GPUS, SERIAL = 1, 2, 3, 5

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param suite string
---@param nodes string[]
---@param suspects table<string, true>
---@return outlast.Group[]
local function group(launch, survey, suite, nodes, suspects)
  local policy, groups, by_need, by_part = launch.policy, {}, {}, {}
  for _, node in ipairs(nodes) do
    local alone, gpus = suspects[node] or plan.runs_alone(policy, node), plan.gpus_for(policy, node)
    local part = policy.variants[suite] and variants.part_of(policy.variants, node) or suite
    local is_isolated = targets.find(policy.isolated, node) ~= nil
    local need = suspects[node] and node or ("%s %s %s %s"):format(part, alone, gpus, is_isolated)
    if not by_need[need] then
      by_part[part] = by_part[part]
        or launch.recipes[part]
        or recipes.for_file(launch, launch.venue, survey, part)
      local turn = alone and SERIAL or gpus > 1 and SEVERAL_GPUS + 1 / gpus or ORDINARY
      by_need[need] = {
        recipe = by_part[part],
        nodes = {},
        gpus = gpus,
        alone = alone,
        turn = suspects[node] and SUSPECTS or turn,
        is_isolated = is_isolated,
      }
      groups[#groups + 1] = by_need[need]
    end
    table.insert(by_need[need].nodes, node)
  end
  return groups
end

---@param launch outlast.Launch
---@param whole outlast.Group
local function queue_batches(launch, whole)
  local policy, nodes = launch.policy, whole.nodes or {}
  local is_linked = launch.linked[vocabulary.suite_of(nodes[1])]
  local is_sharded = targets.find(policy.sharded, nodes[1]) and not is_linked
  local of_file = is_sharded and policy.shard_size or #nodes
  local size = ({ file = of_file, shard = policy.shard_size, test = 1 })[policy.batch_mode]
  size = whole.is_isolated and 1 or size
  for first = 1, #nodes, size do
    launch.supervisor:add(tables.overlay(whole, {
      nodes = table.move(nodes, first, math.min(first + size - 1, #nodes), 1, {}),
      most_tests = size,
      earlier = launch.results.table,
      splittable = not is_linked,
    }))
  end
end

--- How the run stands, with the quarantined tests that are to run again counted as pending.
---@param launch outlast.Launch
---@param queued table<string, string[]>
---@return outlast.Tally
local function tally_before(launch, queued)
  local tally = launch.results:tally()
  for _, nodes in pairs(launch.settings.options.include_excluded and queued or {}) do
    for _, node in ipairs(nodes) do
      local state = launch.results:get(node).state
      if state ~= "missed" then
        tally[state], tally.missed, tally.pending =
          tally[state] - 1, tally.missed + 1, tally.pending + 1
      end
    end
  end
  return tally
end

--- IDs are matched exactly, so durations from a run with another root are of no use.
---@param launch outlast.Launch
---@param queued table<string, string[]>
local function warn_if_unknown(launch, queued)
  local durations = launch.settings.durations
  if not durations or not (launch.settings.options.durations or {})[1] then
    return
  end
  for _, nodes in pairs(queued) do
    for _, node in ipairs(nodes) do
      if durations.seconds[node] then
        return
      end
    end
  end
  local notice = "--durations has none of the tests to be run (matching is exact). Its IDs are like"
  launch.progress:say(notice, { (next(durations.seconds)) })
end

--- With durations from an earlier run, long files go first, so that none is left to run by itself
--- at the end.
---@param durations? outlast.Durations
---@param suites string[]
---@param queued table<string, string[]>
---@return string[] suites
---@return number seconds that all their tests should take
local function put_in_order(durations, suites, queued)
  if not durations then
    return suites, 0
  end
  local total = 0
  local sorted = Durations.sort(suites, function(suite)
    local seconds = 0
    for _, node in ipairs(queued[suite]) do
      seconds = seconds + durations:of_node(node)
    end
    total = total + seconds
    return seconds
  end)
  return sorted, total
end

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param queued table<string, string[]>
---@param suspects table<string, true> each goes first, and alone
function plan.queue(launch, survey, queued, suspects)
  local groups, durations = {}, launch.settings.durations
  warn_if_unknown(launch, queued)
  for suite, collected in pairs(launch.results:collections()) do
    launch.linked[suite] = collected.linked
  end
  local suites, seconds = put_in_order(durations, survey.suites, queued)
  for _, suite in ipairs(suites) do
    for _, each in ipairs(group(launch, survey, suite, queued[suite], suspects)) do
      groups[#groups + 1] = each
    end
  end
  local function turn_of(each)
    return each.turn
  end
  for _, each in ipairs(tables.ranked(groups, turn_of)) do
    queue_batches(launch, each)
  end
  launch:begin_tests(tally_before(launch, queued))
  launch.progress.estimate = durations and Estimate.new(durations, seconds, launch.jobs)
end

return plan
