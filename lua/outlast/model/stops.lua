--- The checks that stop a run, and what each kind of stop means.
local tables = require "outlast.util.tables"

local stops = {}

--- The `stop` record, which is also saved as stop.json.
---@class outlast.Stop
---@field rule string
---@field reason string
---@field time? number
---@field node? string the test on which it fired
---@field nodes? string[] the tests that led to it
---@field from_policy? boolean `rule` is the name of a policy's rule, not of a built-in check
---@field broken? boolean a policy's function raised an error, or timed out
---@field traceback? string of that function
---@field healthy? boolean whether the GPUs passed the health checks after the stop

---@class outlast.StopFacts
---@field error? outlast.Failure that keeps the launch from continuing
---@field loss? outlast.Loss after which no device is left to run tests on
---@field has_gpus? boolean
---@field firing? outlast.Stop the first of the policy's rules that asks for a stop

stops.DISK_FULL = tables.set { "ENOSPC", "EDQUOT", "EFBIG" }

---@param facts outlast.StopFacts
---@param reason "wedge"|"health"
---@return table?
local function loss_from(facts, reason)
  local loss, suffix = facts.loss, facts.has_gpus and "; no GPU is left" or ""
  return loss and loss.reason == reason and { reason = loss.message .. suffix, node = loss.node }
    or nil
end

--- The first check that returns a table stops the run. The table has the fields of the stop.
---@type { rule: string?, is_machine_fault: boolean?, check: fun(facts: outlast.StopFacts): any }[]
local CHECKS = {
  {
    rule = "disk-full",
    check = function(facts)
      return facts.error and stops.DISK_FULL[facts.error.errno] and { reason = facts.error.message }
    end,
  },
  {
    rule = "error",
    check = function(facts)
      return facts.error and { reason = facts.error.message }
    end,
  },
  {
    rule = "wedge",
    is_machine_fault = true,
    check = function(facts)
      return loss_from(facts, "wedge")
    end,
  },
  {
    rule = "no-gpu-left",
    is_machine_fault = true,
    check = function(facts)
      return facts.has_gpus and loss_from(facts, "health")
    end,
  },
  {
    rule = "health",
    is_machine_fault = true,
    check = function(facts)
      return loss_from(facts, "health")
    end,
  },
  {
    check = function(facts)
      return facts.firing and tables.overlay(facts.firing, { from_policy = true })
    end,
  },
}

--- The `stop` record for these facts, or nil if the run can continue.
---@param facts outlast.StopFacts
---@return outlast.Stop?
function stops.find(facts)
  for _, entry in ipairs(CHECKS) do
    local fields = entry.check(facts)
    if fields then
      return tables.overlay({ event = "stop", rule = entry.rule }, fields)
    end
  end
  return nil
end

--- The built-in check that caused a stop. Nil if a policy's rule caused it.
---@param stop? outlast.Stop
---@return table?
local function check_of(stop)
  for _, entry in ipairs(CHECKS) do
    if stop and not stop.from_policy and stop.rule == entry.rule then
      return entry
    end
  end
  return nil
end

--- Whether the machine or the policy must be fixed before a resume can succeed.
---@param stop? outlast.Stop
---@return boolean
function stops.is_final(stop)
  return stop ~= nil and stop.broken or check_of(stop) ~= nil
end

--- Whether the tests could continue on another machine, and not on this machine.
---@param stop outlast.Stop
---@return boolean
function stops.is_machine_fault(stop)
  return stop.healthy == false or (check_of(stop) or {}).is_machine_fault == true
end

return stops
