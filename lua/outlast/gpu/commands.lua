--- A policy's health checks and recovery command, made definite for each GPU. That is done before
--- any test, so that a mistake in one does not wait for the worst moment.
local failure = require "outlast.failure"
local guard = require "outlast.core.guard"
local merge = require "outlast.policy.merge"
local source = require "outlast.policy.source"
local tables = require "outlast.tables"

local commands = {}

---@alias outlast.Command string[]|fun(gpu: table?, python: string): string[]?

---@class outlast.HealthCommands
---@field checks table<string, string[]>
---@field recover? string[]

--- A GPU as records and policies are told of it.
---@param gpu outlast.Gpu
---@return table
function commands.describe(gpu)
  return {
    index = tonumber(gpu.name),
    architecture = gpu.architecture,
    pci = gpu.pci,
    uuid = gpu.uuid,
    render = gpu.render,
  }
end

--- A misspelt field would be nil, and would quietly cut a command such as a reset short.
local STRICT = {
  __index = function(_, field)
    if field ~= "uuid" then
      error(("a GPU has no field '%s'"):format(field), 2)
    end
  end,
}

---@param stack outlast.Stack
---@param path string[] its key
---@param gpu? outlast.Gpu
---@param python string
---@return string[]?
local function resolve_one(stack, path, gpu, python)
  local key = merge.key_name(path)
  local setting = stack.settings[key]
  if not setting or type(setting.value) ~= "function" then
    return setting and setting.value
  end
  local limit = stack.policy.timeouts.hook or math.huge
  local described = gpu and setmetatable(commands.describe(gpu), STRICT)
  local ok, command = guard.call(key, limit, setting.value, described, python)
  if not ok then
    failure.raise("%s is broken: %s", key, source.name_in(tostring(command)))
  elseif command and not tables.is_words(command) then
    local advice = "%s: %s must return a command, as a list of strings, or nil"
    failure.raise(advice, setting.layer.place_of(path), key)
  end
  return command or nil
end

---@param stack outlast.Stack
---@param gpus outlast.Gpu[]
---@param python string
---@return table<outlast.Gpu|"cpu", outlast.HealthCommands>
function commands.resolve(stack, gpus, python)
  local resolved = {}
  for index = 1, math.max(#gpus, 1) do
    local gpu, checks = gpus[index], {}
    for name in pairs(stack.policy.health.checks) do
      checks[name] = resolve_one(stack, { "health", "checks", name }, gpu, python)
    end
    local recover = gpu and resolve_one(stack, { "health", "recover" }, gpu, python)
    resolved[gpu or "cpu"] = { checks = checks, recover = recover }
  end
  return resolved
end

return commands
