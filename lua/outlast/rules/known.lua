--- Labelling a failure that a policy's `known` table expects. A label changes nothing else.
local filter = require "outlast.rules.filter"
local tables = require "outlast.tables"
local targets = require "outlast.targets"

local known = {}

--- The filter's fields say which failures of the test it is about. Without any, it is about all.
---@class outlast.Known: outlast.FilterFields
---@field reason string
---@field link? string

--- Fails if an entry's filter is wrong.
---@param entry string|outlast.Known
---@return { reason: string, link: string?, filter: outlast.CompiledFilter }
function known.compile(entry)
  local fields = type(entry) == "table" and tables.overlay(entry) or { reason = entry }
  local reason, link = fields.reason, fields.link
  fields.reason, fields.link = nil, nil
  return { reason = reason, link = link, filter = filter.compile(fields) }
end

---@param entries table<string, string|outlast.Known>
---@return fun(attempt: outlast.Attempt, signature: string?, output: string): string?, string?
function known.labeller(entries)
  local compiled = {}
  for target, entry in pairs(entries) do
    compiled[target] = known.compile(entry)
  end
  return function(attempt, signature, output)
    for entry in targets.covering(compiled, attempt.node) do
      -- A test of several processes has the telling line deep in its message, or in its output.
      local whole = { signature = signature, message = (attempt.message or "") .. "\n" .. output }
      if entry.filter.fits(tables.overlay(attempt, whole)) then
        return entry.reason, entry.link
      end
    end
    return nil, nil
  end
end

return known
