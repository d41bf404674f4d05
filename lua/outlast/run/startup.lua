--- A policy's `python_startup`: code that every interpreter of the tests runs first, those that the
--- tests start themselves included. It reaches them as a sitecustomize module on PYTHONPATH.
local system = require "outlast.core.system"
local tables = require "outlast.tables"

local startup = {}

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

--- What to lay over the tests' variables.
---@param launch outlast.Launch
---@param variables table<string, string>
---@return table<string, string>
function startup.variables(launch, variables)
  local rest = (variables.PYTHONPATH or "") ~= "" and ":" .. variables.PYTHONPATH or ""
  return { PYTHONPATH = launch.modules.startup and launch.modules.startup .. rest }
end

return startup
