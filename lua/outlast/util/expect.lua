--- Refusing a wrong value from a policy, a script or a flag, with advice.
local failure = require "outlast.util.failure"
local words = require "outlast.util.words"

local expect = {}

---@param name string
---@param known string[]
---@param what string such as "stop rule"
function expect.one_of(name, known, what)
  for _, candidate in ipairs(known) do
    if candidate == name then
      return
    end
  end
  failure.raise("unknown %s '%s': %s", what, name, words.suggest(name, known))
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

--- A table whose keys are all `known`.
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
