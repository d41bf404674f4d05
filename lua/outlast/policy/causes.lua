--- A policy's `causes`, which name, join and split the causes that outlast finds.
local failure = require "outlast.util.failure"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"

local causes = {}

---@class outlast.CauseEntry
---@field [integer] string regular expressions, for a failure's text
---@field node? string|string[] regular expressions, for its test's ID
---@field id? string|string[]

---@param word any
---@return boolean
function causes.is_id(word)
  return type(word) == "string" and #word == 11 and word:find "^c[0-9a-f]+$" ~= nil
end

---@param key any
---@param value any
---@return string? problem
local function check_part(key, value)
  if key == "id" then
    return not causes.is_id(value) and "a cause's ID is like c0123456789, not " .. tostring(value)
      or nil
  elseif math.type(key) ~= "integer" and key ~= "node" then
    return ("it takes patterns, `node` and `id`, not `%s`"):format(tostring(key))
  elseif type(value) ~= "string" or value == "" or value:find("\0", 1, true) then
    return "a pattern must be a string that is not empty"
  end
  local problem = failure.catch(regex.compile, value)
  return problem and problem.message
end

--- For the schema of a policy.
---@param entry any
---@return boolean
---@return string? problem
function causes.accepts(entry)
  local count = 0
  for key, part in pairs(tables.listed(entry) --[[@as table]]) do
    for _, value in ipairs(tables.listed(part)) do
      local problem = check_part(key, value)
      if problem then
        return false, problem
      end
      count = count + 1
    end
  end
  return count > 0
end

--- In the order of their names, so that two policies give the same order.
---@param entries? table<string, string|outlast.CauseEntry>
---@return outlast.CauseRule[]
function causes.rules_of(entries)
  local rules = {}
  for name, entry in tables.sorted(entries or {}) do
    local parts = tables.listed(entry) --[[@as outlast.CauseEntry]]
    local patterns = tables.join(table.unpack(tables.map(parts, tables.listed)))
    rules[#rules + 1] = {
      name = name,
      patterns = patterns[1] and patterns,
      nodes = parts.node and tables.listed(parts.node),
      ids = parts.id and tables.listed(parts.id),
    }
  end
  return rules
end

return causes
