--- The commands of workers that run an adapter's programs. Each starts adapter_agent.lua.
local adapters = require "outlast.policy.adapter"
local json = require "outlast.core.json"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

---@class outlast.AdapterAgent: outlast.Agent
local commands = {}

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

function commands.survey(launch, _, request)
  return agent(launch, "survey", request, test_ids.suites_of(launch.results.run.targets))
end

function commands.file(launch, _, request)
  return agent(launch, "file", request, launch.results.run.pytest_args)
end

function commands.standalone_commands(launch, _, nodes)
  local run = launch.results.run
  return tables.map(nodes, function(node)
    local path, case = node:match "^(.-)::(.*)$"
    return adapters.fill(run.adapter.run, { file = path, case = case, arguments = run.pytest_args })
  end)
end

return commands
