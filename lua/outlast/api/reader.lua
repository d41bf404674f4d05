--- Merged results for a script. It has only the documented methods. Each method checks its
--- arguments, so that a mistake in a script does not look like a bug in outlast.
local failure = require "outlast.util.failure"

---@class outlast.Reader
---@field get fun(self: outlast.Reader, node: string): outlast.Result?
---@field each fun(self: outlast.Reader): fun(): outlast.Result?
---@field suites fun(self: outlast.Reader): string[]
---@field tally fun(self: outlast.Reader, suite: string?): outlast.Tally
---@field output_of fun(self: outlast.Reader, result: outlast.Result): string?

--- The name of each method's argument, and the types that the argument may have.
local METHODS = {
  get = { "node", string = true },
  each = { "", ["nil"] = true },
  suites = { "", ["nil"] = true },
  tally = { "suite", string = true, ["nil"] = true },
  output_of = { "result", table = true },
}

---@param merged outlast.Merged
---@return outlast.Reader
return function(merged)
  local reader = {}
  for name, takes in pairs(METHODS) do
    reader[name] = function(self, argument)
      local is_unknown = type(argument) == "table" and not merged:get(tostring(argument.node))
      if self ~= reader or not takes[type(argument)] or is_unknown then
        failure.raise("wrong arguments: call it as results:%s(%s)", name, takes[1])
      end
      return merged[name](merged, argument)
    end
  end
  return reader
end
