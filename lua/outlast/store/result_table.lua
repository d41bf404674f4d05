--- A table of results, whether of one run or of a merge.
local failure = require "outlast.util.failure"
local mask = require "outlast.core.mask"
local words = require "outlast.util.words"

---@class outlast.ResultTable
---@field table outlast.Table
local ResultTable = {}

--- Frees its memory now.
function ResultTable:close()
  self.table:close()
end

---@param node string
---@return outlast.Result?
function ResultTable:get(node)
  return self.table:get(node)
end

--- Like `get`, for an ID that the user typed, which may contain a secret. Fails with advice if
--- there is no such node.
---@param node string
---@param name string the name of these results in a message
---@return outlast.Result
function ResultTable:expect(node, name)
  local hidden, near = mask.hide_id(node), {}
  local found = self:get(node) or self:get(hidden)
  if found then
    return found
  end
  local part = hidden:gsub("^%./", "")
  for result in self:each() do
    near[#near + 1] = result.node:find(part, 1, true) and result.node or nil
  end
  local advice = #near > 0 and "; these IDs contain that:\n  " .. words.some(near, 10, "\n  ")
    or "; `outlast list` gives the exact IDs"
  error(failure.new(("%s has no test %s%s"):format(name, node, advice)))
end

---@return string[]
function ResultTable:suites()
  return self.table:suites()
end

--- The results, suite by suite.
---@param kind? outlast.Kind
---@param suite? string
---@return outlast.ResultList
function ResultTable:list(kind, suite)
  return self.table:results(kind, suite)
end

---@param suite string
---@param kind? outlast.Kind
---@return string[]
function ResultTable:nodes(suite, kind)
  return self:list(kind, suite):ids()
end

---@param kind? outlast.Kind
---@return fun(): outlast.Result?
function ResultTable:each(kind)
  local list, index = self:list(kind), 0
  return function()
    index = index + 1
    return list[index]
  end
end

---@param suite? string default: all suites
---@return outlast.Tally
function ResultTable:tally(suite)
  return self:list("all", suite):tally()
end

return ResultTable
