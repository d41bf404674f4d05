--- Deciding which tests this launch runs, and handing them to the supervisor in batches.
local pytest = require "outlast.run.pytest"
local tables = require "outlast.tables"

local plan = {}

local PENDING = { reason = "pending" }
local VANISHED = { reason = "not-collected", message = "it was gone when the build changed" }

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
  for _, suite in ipairs(results:suites()) do
    local planned = tables.set(surveyed[suite] and results:nodes(suite, "planned") or {})
    local held = holds:of_nodes(suite, planned)
    queued[suite] = {}
    for _, node in ipairs(results:nodes(suite)) do
      local result = results:get(node) --[[@as outlast.Result]]
      if result.state == "missed" then
        local standing = standing_of(launch, result, planned[node], held[node])
        if standing.reason ~= result.reason then
          launch:miss(node, standing.reason, standing.message)
        end
        if standing == PENDING then
          table.insert(queued[suite], node)
        end
      end
    end
  end
  launch:reread()
  return queued
end

---@param launch outlast.Launch
---@param recipe outlast.Recipe
---@param nodes string[]
local function queue_batches(launch, recipe, nodes)
  local policy = launch.policy
  local size = ({ file = #nodes, shard = policy.shard_size, test = 1 })[policy.batch_mode]
  for first = 1, #nodes, math.max(size, 1) do
    launch.supervisor:add {
      recipe = recipe,
      nodes = table.move(nodes, first, math.min(first + size - 1, #nodes), 1, {}),
      earlier = launch.results.table,
      splittable = true,
    }
  end
end

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param queued table<string, string[]>
---@param suspects table<string, true> each goes first, and alone
function plan.queue(launch, survey, queued, suspects)
  local work = {}
  for _, suite in ipairs(survey.suites) do
    local recipe, nodes = nil, {}
    for _, node in ipairs(queued[suite]) do
      recipe = recipe or pytest.file_recipe(launch, survey, suite)
      if suspects[node] then
        local earlier = launch.results.table
        launch.supervisor:add { recipe = recipe, nodes = { node }, earlier = earlier, alone = true }
      else
        nodes[#nodes + 1] = node
      end
    end
    work[#work + 1] = { recipe = recipe, nodes = nodes }
  end
  for _, each in ipairs(work) do
    queue_batches(launch, each.recipe, each.nodes)
  end
  launch.progress:begin_tests(launch.results:tally(), launch.folder.name, launch.policy.jobs)
end

return plan
