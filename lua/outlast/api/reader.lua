--- Merged results as a script has them: only the methods that are promised to it, each of which
--- refuses a mistake that would otherwise look like a bug in outlast.
local failure = require "outlast.util.failure"

---@class outlast.Reader
---@field get fun(self: outlast.Reader, node: string): outlast.Result?
---@field each fun(self: outlast.Reader): fun(): outlast.Result?
---@field suites fun(self: outlast.Reader): string[]
---@field tally fun(self: outlast.Reader, suite: string?): outlast.Tally
---@field output_of fun(self: outlast.Reader, result: outlast.Result): string?

--- Each one's argument, and the types that it may have.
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
      local is_stray = type(argument) == "table" and not merged:get(tostring(argument.node))
      if self ~= reader or not takes[type(argument)] or is_stray then
        failure.raise("that is called as results:%s(%s)", name, takes[1])
      end
      return merged[name](merged, argument)
    end
  end
  return reader
end
