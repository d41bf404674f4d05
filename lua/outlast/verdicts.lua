--- A table of results, whether of one run or of a merge.
---@class outlast.Verdicts
---@field table outlast.Table
local Verdicts = {}

--- Frees its memory now.
function Verdicts:close()
  self.table:close()
end

---@param node string
---@return outlast.Result?
function Verdicts:get(node)
  return self.table:get(node)
end

---@return string[]
function Verdicts:suites()
  return self.table:suites()
end

--- The results, suite by suite.
---@param kind? outlast.Kind
---@param suite? string
---@return outlast.ResultList
function Verdicts:list(kind, suite)
  return self.table:results(kind, suite)
end

---@param suite string
---@param kind? outlast.Kind
---@return string[]
function Verdicts:nodes(suite, kind)
  return self:list(kind, suite):ids()
end

--- Iterates over the results.
---@param kind? outlast.Kind
---@return fun(): outlast.Result?
function Verdicts:each(kind)
  local list, index = self:list(kind), 0
  return function()
    index = index + 1
    return list[index]
  end
end

---@param suite? string all of them, unless given
---@return outlast.Tally
function Verdicts:tally(suite)
  return self:list("all", suite):tally()
end

return Verdicts
