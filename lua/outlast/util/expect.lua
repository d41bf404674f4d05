--- Checks of values from a policy, a script or a flag. Each fails with advice.
local failure = require "outlast.util.failure"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local expect = {}

---@param name string
---@param known string[]
---@param what string such as "stop rule"
function expect.one_of(name, known, what)
  if not tables.set(known)[name] then
    failure.raise("unknown %s '%s': %s", what, name, words.suggest(name, known))
  end
end

---@param value any
---@param least integer
---@param what string
---@return integer
function expect.count(value, least, what)
  local count = type(value) == "number" and math.tointeger(value)
  if not count or count < least then
    failure.raise("%s must be a whole number from %d, not %s", what, least, tostring(value))
  end
  return count --[[@as integer]]
end

--- Fails unless `options` is a table whose keys are all in `known`.
---@param options any
---@param known string[]
---@param what string
function expect.keys(options, known, what)
  if type(options) ~= "table" then
    failure.raise("%s must be a table, not %s", what, tostring(options))
  end
  for key in pairs(options) do
    expect.one_of(tostring(key), known, "key of " .. what)
  end
end

return expect
