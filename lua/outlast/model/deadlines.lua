--- A policy's `deadlines`: the timeouts of single targets.
local mask = require "outlast.core.mask"
local test_ids = require "outlast.model.test_ids"

local deadlines = {}

--- In place of no timeout, which JSON cannot write.
local NEVER = 1e9

---@class outlast.Deadline
---@field at_least number seconds. A longer `timeouts.test` is kept
---@field reason? string

--- For a launch's record.
---@param policy outlast.Policy
---@return table<string, number>? seconds by target
function deadlines.of_policy(policy)
  local seconds = {}
  for target, entry in pairs(policy.deadlines) do
    local own = type(entry) == "number" and entry
      or math.max(entry.at_least, policy.timeouts.test or NEVER)
    seconds[mask.hide_id((target:gsub("^([^:]*)/$", "%1")))] = math.min(own, NEVER)
  end
  return next(seconds) and seconds
end

--- The timeout of a test, unless it has a marker.
---@param launch { deadlines: table<string, number>?, timeouts: table<string, number?> }
---@param node string
---@return number? seconds
function deadlines.of_test(launch, node)
  return test_ids.find(launch.deadlines or {}, node) or launch.timeouts.test
end

return deadlines
