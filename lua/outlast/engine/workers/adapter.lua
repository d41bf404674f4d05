--- The commands of workers that run an adapter's programs. Each starts agent/init.lua.
local adapters = require "outlast.policy.adapter"
local ctest = require "outlast.policy.ctest"
local frameworks = require "outlast.policy.frameworks"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local programs = require "outlast.policy.programs"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

---@class outlast.AdapterAgent: outlast.Agent
local commands = {}

local NO_DEADLINE = 1e9

---@param launch outlast.Launch
---@param mode "survey"|"file"
---@param request table
---@param rest string[]
---@return string[]
local function agent(launch, mode, request, rest)
  local record = launch.results.run.adapter --[[@as outlast.AdapterRecord]]
  local adapter = { name = record.name, file = record.file, private = record.private }
  adapter.folder = launch.folder.path
  local encoded = json.encode(tables.overlay(request, { adapter = adapter }))
  return tables.join({ system.itself, "--agent", mode, encoded }, rest)
end

function commands.survey(launch, exec_env, request)
  local run = launch.results.run
  local whole = tables.overlay(request, { arguments = exec_env.pytest_args or run.pytest_args })
  return agent(launch, "survey", whole, test_ids.suites_of(exec_env.targets or run.targets))
end

function commands.file(launch, exec_env, request)
  local ignored = tables.map(frameworks.UNSET, function(name)
    local is_chosen = name == "GTEST_FILTER" and launch.policy.env[name]
    return exec_env.variables[name] and not is_chosen and name
  end)
  if ignored[1] and launch.results.run.adapter.framework then
    local notice = "ignoring %s, which could drop cases: select with --regex, --shard or after --"
    launch:say_once(notice:format(table.concat(ignored, ", ")))
  end
  local place = ("%d-%s"):format(launch.record.number, words.slug(exec_env.arm or "tests"))
  local whole = tables.overlay(request, {
    programs = next(launch.policy.programs) and launch.policy.programs,
    filter = launch.policy.env.GTEST_FILTER or nil,
    start_seconds = math.min(launch.policy.timeouts.startup or NO_DEADLINE, NO_DEADLINE),
    state = launch.folder:path_of("workers/fixtures-" .. place),
  })
  return agent(launch, "file", whole, exec_env.pytest_args or launch.results.run.pytest_args)
end

function commands.standalone_commands(launch, _, nodes, request)
  if request.as_script or not nodes[1]:find("::", 1, true) then
    return nil
  end
  local run, path = launch.results.run, test_ids.suite_of(nodes[1])
  local adapter = run.adapter --[[@as outlast.AdapterRecord]]
  local own = programs.settings(launch.policy.programs, path, run.pytest_args)
  local cases = tables.map(nodes, function(node)
    return node:match "::(.*)$"
  end)
  local assignments = tables.map(tables.keys(own.env), function(name)
    return name .. "=" .. own.env[name]
  end)
  if adapter.framework == "ctest" then
    return tables.map(cases, function(case)
      local values = { file = paths.parent(path), arguments = ctest.standalone_arguments(case) }
      return adapters.fill(adapter.run, values)
    end)
  elseif adapter.framework then
    local arguments = frameworks.standalone(adapter.framework, own.arguments, cases)
    local command = adapters.fill(adapter.run, { file = path, arguments = arguments })
    return { tables.join(assignments, command) }
  end
  return tables.map(nodes, function(node)
    local file, case = node:match "^(.-)::(.*)$"
    local values = { file = file, case = case, arguments = own.arguments }
    return tables.join(assignments, adapters.fill(adapter.run, values))
  end)
end

return commands
