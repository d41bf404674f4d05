--- Filters, which select the attempts that a stop rule or an entry of a policy's `known` applies
--- to.
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local regex = require "outlast.core.regex"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local filter = {}

--- Every field that is given must match. A field is one value, or a list of alternatives.
---@class outlast.FilterFields
---@field state? string|string[]
---@field signal? string|string[]
---@field signature? string|string[]
---@field cause? string|string[] IDs or names
---@field suite? string|string[]
---@field message? string|string[] regular expressions

---@alias outlast.Filter outlast.FilterFields|fun(attempt: outlast.Attempt): any

filter.FIELDS = { "cause", "message", "signal", "signature", "state", "suite" }
local VALID_VALUES = { state = states.all, signal = states.signals }

---@param field string
---@param values any[]
---@return fun(attempt: outlast.Attempt): any
local function compile_field(field, values)
  for _, value in ipairs(values) do
    if type(value) ~= "string" then
      failure.raise("a filter's %s must be a string or a list of them", field)
    elseif VALID_VALUES[field] then
      expect.one_of(value, VALID_VALUES[field], field)
    end
  end
  if field == "message" then
    local patterns = tables.map(values, regex.compile)
    return function(attempt)
      return tables.any(patterns, function(pattern)
        return attempt.message and pattern:find(attempt.message)
      end)
    end
  end
  local wanted = tables.set(values)
  if field == "cause" then
    return function(attempt)
      return wanted[attempt.cause_id] or wanted[attempt.cause_name]
    end
  end
  return function(attempt)
    return wanted[field == "suite" and test_ids.suite_of(attempt.node) or attempt[field]]
  end
end

---@class outlast.CompiledFilter
---@field matches fun(attempt: outlast.Attempt): any
---@field description string such as "signal SIGABRT"
---@field signatures? string[]
---@field causes? string[]
---@field may_match_good? boolean
---@field runs_policy_code? boolean it runs a policy's own function or pattern

--- With no fields, or no filter at all, any bad attempt matches.
---@param given? outlast.Filter
---@return outlast.CompiledFilter
function filter.compile(given)
  if type(given) == "function" then
    return {
      matches = given,
      description = "the policy's condition",
      runs_policy_code = true,
      may_match_good = true,
    }
  end
  given = given or {}
  expect.keys(given, filter.FIELDS, "a filter")
  local predicates, parts = {}, {}
  for field, value in tables.sorted(given) do
    predicates[#predicates + 1] = compile_field(field, tables.listed(value))
    parts[#parts + 1] = field .. " " .. table.concat(tables.listed(value), " or ")
  end
  if #predicates == 0 then
    return { matches = states.is_failure, description = "a bad attempt" }
  end
  return {
    description = table.concat(parts, " and "),
    signatures = tables.listed(given.signature),
    causes = tables.listed(given.cause),
    runs_policy_code = given.message ~= nil,
    may_match_good = not (given.signal or given.signature or given.cause)
      and tables.any(tables.listed(given.state or "passed"), function(state)
        return not states.is_failure { state = state }
      end),
    matches = function(attempt)
      for _, predicate in ipairs(predicates) do
        if not predicate(attempt) then
          return false
        end
      end
      return true
    end,
  }
end

return filter
