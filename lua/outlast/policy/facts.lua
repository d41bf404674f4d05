--- A policy's `facts`: commands that find out what it cannot know by itself, such as the version of
--- the framework. The policies are then loaded again, and told.
local command = require "outlast.command"
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local resolve = require "outlast.policy.resolve"
local tables = require "outlast.tables"
local words = require "outlast.words"

---@class outlast.Inquiry
---@field python string
---@field directory string
---@field targets string[] the files and folders of the run's targets, as absolute paths

---@param result outlast.CommandResult
---@return table
local function answer_of(result)
  local line = ("\n" .. result.output):match ".*\n({[^\n]*)"
  if not result.ok or not line then
    local why = result.problem or "it printed no line with a JSON object"
    failure.raise("%s", words.trim(why .. "\n" .. result.output:sub(-2000)))
  end
  return json.decode(line)
end

--- Within a task.
---@param errands outlast.Errands
---@param stack outlast.Stack
---@param inquiry outlast.Inquiry
---@return table<string, table>
return function(errands, stack, inquiry)
  local policy, learned = stack.policy, {}
  local usual = { timeout = policy.timeouts.check or math.huge, directory = inquiry.directory }
  for name in tables.sorted(policy.facts) do
    local asked = resolve(stack, { "facts", name }, inquiry.python, inquiry.targets)
    local result = asked and command.run(errands, { words = asked, env = policy.env }, usual)
    if result and not errands.supervisor:interruption() then
      learned[name] = failure.within("the policy's facts." .. name, answer_of, result)
    end
  end
  return learned
end
