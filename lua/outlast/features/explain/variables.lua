--- The variables that choose how a test runs, as opposed to those that say where things are.
local environment = require "outlast.util.environment"
local json = require "outlast.core.json"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"

local variables = {}

local OF_THE_MACHINE = regex.compile(
  [[^(?:PYTHON|PYTEST|LD_|CONDA|VIRTUAL_ENV|CI$|GPU_DEVICE_ORDINAL)|(?:PATH|_DIR|_HOME|_DEVICES)$]]
)

--- The settings among a launch's variables, and among those that its tests read.
---@param launch outlast.LaunchRecord
---@param survey? outlast.Survey
---@return table<string, string>
function variables.of_run(launch, survey)
  local found = json.object {}
  for name, value in pairs(tables.overlay(survey and survey.consulted or {}, launch.environment)) do
    local is_known = value and not environment.is_hidden(value)
    if is_known and not (OF_THE_MACHINE:find(name) or value:find "^/") then
      found[name] = value
    end
  end
  return found
end

--- Whether a value can be shown, and so can be in a command.
---@param name string
---@param value string
---@return boolean
function variables.is_public(name, value)
  return environment.hide(name, value) == value
end

--- Such as "A=1 B=(unset)".
---@param env table<string, string|false>
---@return string
function variables.describe(env)
  return table.concat(
    tables.map(tables.keys(env), function(name)
      return name .. "=" .. (env[name] and environment.hide(name, env[name]) or "(unset)")
    end),
    " "
  )
end

return variables
