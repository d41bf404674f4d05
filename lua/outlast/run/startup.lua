--- A policy's `python_startup`: code that every interpreter of the tests runs first, those that the
--- tests start themselves included. It reaches them as a sitecustomize module on PYTHONPATH.
local file = require "outlast.core.file"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local text = require "outlast.core.text"

local startup = {}

--- PYTHONPATH cannot hold a colon, which a run folder that is named for the time of day has.
---@param launch outlast.Launch
---@return string
local function folder_of(launch)
  local own = launch.folder:file "agent/startup"
  local name = text.sha256(own):sub(1, 16)
  return own:find ":" and ("%s/startup/%s"):format(launch.settings.machine.cache, name) or own
end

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
    file.make_folder(folder_of(launch))
    file.write(folder_of(launch) .. "/sitecustomize.py", startup.module(code))
  end
end

--- What to lay over the tests' variables.
---@param launch outlast.Launch
---@param variables table<string, string>
---@return table<string, string>
function startup.variables(launch, variables)
  local rest = (variables.PYTHONPATH or "") ~= "" and ":" .. variables.PYTHONPATH or ""
  return { PYTHONPATH = launch.record.python_startup and folder_of(launch) .. rest }
end

return startup
