--- A policy's `python_startup`: code that every interpreter of the tests runs first, those that the
--- tests start themselves included. It reaches them as a sitecustomize module on PYTHONPATH.
local file = require "outlast.core.file"
local system = require "outlast.core.system"
local tables = require "outlast.tables"

local startup = {}

local FOLDER = "agent/startup"

---@param policy outlast.Policy
---@return string? code
function startup.of(policy)
  local parts = {}
  for _, code in tables.sorted(policy.python_startup) do
    parts[#parts + 1] = code .. "\n"
  end
  return parts[1] and table.concat(parts)
end

---@param code string
---@return string sitecustomize
function startup.module(code)
  return code .. system.embedded("src/pytest")["outlast_hand_over.py"]
end

---@param launch outlast.Launch
function startup.install(launch)
  local code = launch.record.python_startup
  if code then
    file.make_folder(launch.folder:file(FOLDER))
    file.write(launch.folder:file(FOLDER .. "/sitecustomize.py"), startup.module(code))
  end
end

--- What to lay over the tests' variables.
---@param launch outlast.Launch
---@param variables table<string, string>
---@return table<string, string>
function startup.variables(launch, variables)
  local rest = (variables.PYTHONPATH or "") ~= "" and ":" .. variables.PYTHONPATH or ""
  return { PYTHONPATH = launch.record.python_startup and launch.folder:file(FOLDER) .. rest }
end

return startup
