--- Refusing a name that is not one of a known few, with advice.
local failure = require "outlast.failure"
local words = require "outlast.words"

local choice = {}

---@param name string
---@param known string[]
---@param what string such as "stop rule"
function choice.check(name, known, what)
  for _, candidate in ipairs(known) do
    if candidate == name then
      return
    end
  end
  failure.raise("unknown %s '%s': %s", what, name, words.suggest(name, known))
end

return choice
