--- A policy's `explain`: which steps apply to a cause, and who owns a kernel.
local explain_steps = require "outlast.model.explain_steps"
local failure = require "outlast.util.failure"
local merge = require "outlast.policy.merge"
local regex = require "outlast.core.regex"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"

local explain = {}

---@class outlast.ExplainPolicy
---@field trials integer
---@field steps table<string, true|fun(cause: table): any>
---@field owners table<string, string> regular expressions
---@field settings table<string, table<string, string|false>>
---@field groups table<string, string[]>

--- The steps that the policy does not apply to a cause.
---@param stack outlast.Stack
---@param cause table for its functions
---@return string[]?
function explain.steps_left_out(stack, cause)
  local left_out = tables.without(explain_steps.optional, function(step)
    local applies = stack.policy.explain.steps[step]
    if type(applies) ~= "function" then
      return applies
    end
    local key = merge.key_name { "explain", "steps", step }
    local problem, answer = source.call(key, stack.policy.timeouts.hook, applies, cause)
    if problem then
      failure.raise("%s is broken: %s%s", key, problem.message, source.traceback_suffix(problem))
    end
    return answer
  end)
  return left_out[1] and left_out
end

--- The match that begins first wins, since a template's arguments can name other libraries. Of two
--- that begin together, the longer wins.
---@param policy outlast.ExplainPolicy
---@param kernel string
---@return string?
function explain.owner_of(policy, kernel)
  local owner, best_first, best_last = nil, math.huge, 0
  for name, pattern in tables.sorted(policy.owners) do
    local first, last = regex.compile(pattern):find(kernel)
    if first and last and (first < best_first or first == best_first and last > best_last) then
      owner, best_first, best_last = name, first, last
    end
  end
  return owner
end

return explain
