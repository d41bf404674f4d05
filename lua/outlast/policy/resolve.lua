--- The commands in a policy, each of which can also be a function that returns one.
local failure = require "outlast.failure"
local guard = require "outlast.core.guard"
local merge = require "outlast.policy.merge"
local source = require "outlast.policy.source"
local tables = require "outlast.tables"

---@alias outlast.Command string[]|fun(...: any): string[]?

---@param stack outlast.Stack
---@param path string[] its key
---@param ... any for the function
---@return string[]?
return function(stack, path, ...)
  local key = merge.key_name(path)
  local setting = stack.settings[key]
  if not setting or type(setting.value) ~= "function" then
    return setting and setting.value
  end
  local ok, command = guard.call(key, stack.policy.timeouts.hook or math.huge, setting.value, ...)
  if not ok then
    failure.raise("%s is broken: %s", key, source.name_in(tostring(command)))
  elseif command and not tables.is_words(command) then
    local advice = "%s: %s must return a command, as a list of strings, or nil"
    failure.raise(advice, setting.layer.place_of(path), key)
  end
  return command or nil
end
