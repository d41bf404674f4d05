--- Builds the policy's health check and recovery commands for each GPU. This happens before any
--- test, so that a mistake in a command is not first found when a GPU has failed.
local policy_commands = require "outlast.policy.commands"

local commands = {}

---@class outlast.HealthCommands
---@field checks table<string, string[]>
---@field recover? string[]

--- The fields of a GPU that are journaled and given to policies.
---@param gpu outlast.Gpu
---@return table
function commands.describe(gpu)
  return {
    index = tonumber(gpu.name),
    architecture = gpu.architecture,
    revision = gpu.revision,
    pci = gpu.pci,
    uuid = gpu.uuid,
    render = gpu.render,
  }
end

--- A misspelt field would be nil, which would silently truncate a command such as a reset.
local STRICT = {
  __index = function(_, field)
    if field ~= "uuid" and field ~= "revision" then
      error(("a GPU has no field '%s'"):format(field), 2)
    end
  end,
}

---@param stack outlast.Stack
---@param gpus outlast.Gpu[]
---@param python string
---@return table<outlast.Gpu|"cpu", outlast.HealthCommands>
function commands.resolve(stack, gpus, python)
  local resolved = {}
  for index = 1, math.max(#gpus, 1) do
    local gpu, checks = gpus[index], {}
    local described = gpu and setmetatable(commands.describe(gpu), STRICT)
    for name in pairs(stack.policy.health.checks) do
      checks[name] = policy_commands.resolve(stack, { "health", "checks", name }, described, python)
    end
    local recover = gpu
      and policy_commands.resolve(stack, { "health", "recover" }, described, python)
    resolved[gpu or "cpu"] = { checks = checks, recover = recover }
  end
  return resolved
end

return commands
