--- What a policy that is a function is told of the machine.
local failure = require "outlast.util.failure"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local host = {}

--- What has been found out so far.
---@class outlast.Discoveries
---@field architecture? string such as "gfx942"; nil on the CPU
---@field revision? integer of the first GPU's silicon, which is 0 for A0
---@field gpus integer how many the run uses
---@field gpu_memory? integer bytes, of each
---@field hip_version? string such as "7.15.26305"; nil until, or unless, HIP has said
---@field facts? table<string, table> what the commands under `facts` printed, once they have

---@class outlast.Host: outlast.System, outlast.Discoveries
---@field facts table<string, table?>
---@field hip_older_than fun(version: string): boolean true too if the version is unknown

---@param version any
---@return string # which sorts as the version does
local function sortable(version)
  if type(version) ~= "string" or not (version .. "."):find "^%d[%d.]*%.$" then
    failure.raise 'host.hip_older_than takes a version such as "7.1", and is called with a dot'
  end
  local parts = { 0, 0, 0 }
  local index = 0
  for digits in version:gmatch "%d+" do
    index = index + 1
    parts[index] = tonumber(digits)
  end
  return ("%020.0f%020.0f%020.0f"):format(table.unpack(parts))
end

---@param found? outlast.Discoveries
---@return outlast.Host
function host.facts(found)
  local facts = tables.overlay(system.host(), { gpus = 0, facts = {} }, found or {})
  function facts.hip_older_than(version)
    return sortable(facts.hip_version or "0") < sortable(version)
  end
  return facts
end

return host
