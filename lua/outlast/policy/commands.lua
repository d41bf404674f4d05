--- The commands in a policy, each of which can also be a function that returns a command.
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local merge = require "outlast.policy.merge"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local policy_commands = {}

---@alias outlast.Command string[]|fun(...: any): string[]?

---@param stack outlast.Stack
---@param path string[] the command's key
---@param ... any for the function
---@return string[]?
function policy_commands.resolve(stack, path, ...)
  local key = merge.key_name(path)
  local setting = stack.settings[key]
  if not setting or type(setting.value) ~= "function" then
    return setting and setting.value
  end
  local problem, answer = source.call(key, stack.policy.timeouts.hook, setting.value, ...)
  if problem then
    failure.raise("%s is broken: %s%s", key, problem.message, source.traceback_suffix(problem))
  elseif answer and not tables.is_string_list(answer) then
    local advice = "%s: %s must return a command, as a list of strings, or nil"
    failure.raise(advice, setting.layer.place_of(path), key)
  end
  return answer or nil
end

---@class outlast.FactsRequest
---@field python string
---@field directory string
---@field targets string[] the files and folders of the run's targets, as absolute paths

---@param result outlast.CommandResult
---@return table
local function decode_output(result)
  local line = ("\n" .. result.output):match ".*\n({[^\n]*)"
  if not result.ok or not line then
    local why = result.problem or "it printed no line with a JSON object"
    failure.raise("%s", words.trim(why .. "\n" .. result.output:sub(-2000)))
  end
  return json.decode(line)
end

--- Within a task: runs the commands in the policy's `facts`, which find out things such as the
--- framework's version. The policies are then loaded again, with the results.
---@param helpers outlast.HelperRunner
---@param stack outlast.Stack
---@param request outlast.FactsRequest
---@return table<string, table>
function policy_commands.learn_facts(helpers, stack, request)
  local policy, learned = stack.policy, {}
  local defaults = { timeout = policy.timeouts.check or math.huge, directory = request.directory }
  for name in tables.sorted(policy.facts) do
    local argv = policy_commands.resolve(stack, { "facts", name }, request.python, request.targets)
    local result = argv and command.run(helpers, { words = argv, env = policy.env }, defaults)
    if result and not helpers.supervisor:interruption() then
      learned[name] = failure.within("the policy's facts." .. name, decode_output, result)
    end
  end
  return learned
end

--- The policy's `python_startup`: code that each interpreter of the tests runs first.
---@param policy outlast.Policy
---@return string?
function policy_commands.python_startup(policy)
  local parts = tables.map(tables.keys(policy.python_startup), function(name)
    return policy.python_startup[name] .. "\n"
  end)
  return parts[1] and table.concat(parts)
end

return policy_commands
