--- Filters: which attempts a stop rule, or an entry of a policy's `known`, is about.
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local regex = require "outlast.core.regex"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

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
local KNOWN = { state = states.all, signal = states.signals }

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
    return value == (field == "suite" and test_ids.suite_of(attempt.node) or attempt[field])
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
    return { fits = states.is_failure, description = "a bad attempt" }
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

--- The filter's fields say which failures of the test it is about. Without any, it is about all.
---@class outlast.Known: outlast.FilterFields
---@field reason string
---@field link? string

--- Fails if an entry's filter is wrong.
---@param entry string|outlast.Known
---@return { reason: string, link: string?, filter: outlast.CompiledFilter }
function filter.of_known(entry)
  local fields = type(entry) == "table" and tables.overlay(entry) or { reason = entry }
  local reason, link = fields.reason, fields.link
  fields.reason, fields.link = nil, nil
  return { reason = reason, link = link, filter = filter.compile(fields) }
end

---@param entries table<string, string|outlast.Known>
---@return fun(attempt: outlast.Attempt, signature: string?, output: string): string?, string?
function filter.known_labeller(entries)
  local compiled = {}
  for target, entry in pairs(entries) do
    compiled[target] = filter.of_known(entry)
  end
  return function(attempt, signature, output)
    for entry in test_ids.covering(compiled, attempt.node) do
      -- A test of several processes has the telling line deep in its message, or in its output.
      local whole = { signature = signature, message = (attempt.message or "") .. "\n" .. output }
      if entry.filter.fits(tables.overlay(attempt, whole)) then
        return entry.reason, entry.link
      end
    end
    return nil, nil
  end
end

return filter
