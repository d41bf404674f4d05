--- The attempts that a stop rule is about.
local expect = require "outlast.expect"
local failure = require "outlast.failure"
local regex = require "outlast.core.regex"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

local filter = {}

--- Every field that is given must fit. Each takes one value, or a list of which any will do.
---@class outlast.FilterFields
---@field state? string|string[]
---@field signal? string|string[]
---@field signature? string|string[]
---@field suite? string|string[]
---@field message? string|string[] regular expressions

---@alias outlast.Filter outlast.FilterFields|fun(attempt: outlast.Attempt): any

local FIELDS = { "message", "signal", "signature", "state", "suite" }
local KNOWN = { state = vocabulary.states, signal = vocabulary.signals }

---@param field string
---@param value any
---@return fun(attempt: outlast.Attempt): any
local function compile_value(field, value)
  if type(value) ~= "string" then
    failure.raise("a filter's %s must be a string or a list of them", field)
  elseif KNOWN[field] then
    expect.one_of(value, KNOWN[field], field)
  end
  if field == "message" then
    local pattern = regex.compile(value)
    return function(attempt)
      return attempt.message and pattern:find(attempt.message)
    end
  end
  return function(attempt)
    return value == (field == "suite" and vocabulary.suite_of(attempt.node) or attempt[field])
  end
end

---@param field string
---@param values any[]
---@return fun(attempt: outlast.Attempt): boolean
local function compile_field(field, values)
  local tests = {}
  for index, value in ipairs(values) do
    tests[index] = compile_value(field, value)
  end
  return function(attempt)
    for _, test in ipairs(tests) do
      if test(attempt) then
        return true
      end
    end
    return false
  end
end

---@class outlast.CompiledFilter
---@field fits fun(attempt: outlast.Attempt): any
---@field description string such as "signal SIGABRT"
---@field signatures? string[]
---@field foreign? boolean it runs a policy's own function or pattern

--- With no fields, or no filter at all, any bad attempt fits.
---@param given? outlast.Filter
---@return outlast.CompiledFilter
function filter.compile(given)
  if type(given) == "function" then
    return { fits = given, description = "the policy's condition", foreign = true }
  end
  given = given or {}
  expect.keys(given, FIELDS, "a filter")
  local tests, parts = {}, {}
  for field, value in tables.sorted(given) do
    tests[#tests + 1] = compile_field(field, tables.listed(value))
    parts[#parts + 1] = field .. " " .. table.concat(tables.listed(value), " or ")
  end
  if #tests == 0 then
    return { fits = vocabulary.is_failure, description = "a bad attempt" }
  end
  return {
    description = table.concat(parts, " and "),
    signatures = tables.listed(given.signature),
    foreign = given.message ~= nil,
    fits = function(attempt)
      for _, test in ipairs(tests) do
        if not test(attempt) then
          return false
        end
      end
      return true
    end,
  }
end

return filter
