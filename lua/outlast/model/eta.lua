--- The time that a live run still needs, from its speed so far.
local system = require "outlast.core.system"

local eta = {}

--- Nil until a test has a verdict, and when no test is pending.
---@param run { elapsed: number?, ended: number?, timesheet: outlast.Timesheet? }
---@param completed integer
---@param pending integer
---@return number? seconds
function eta.of_run(run, completed, pending)
  if completed == 0 or pending == 0 then
    return nil
  end
  local since_last_record = math.max(system.now() - run.ended, 0)
  local spent = run.elapsed + since_last_record - (run.timesheet and run.timesheet.collecting or 0)
  return math.max(spent, 0.001) / completed * pending
end

--- For runs that work at the same time. Tests that none of them has go at their combined speed.
---@param parts { pending: integer?, eta: number? }[]
---@param pending integer in all
---@return number? seconds
function eta.of_parts(parts, pending)
  local speed, longest = 0, 0
  for _, part in ipairs(parts) do
    if part.eta then
      speed, longest = speed + part.pending / part.eta, math.max(longest, part.eta)
    end
  end
  return speed > 0 and math.max(longest, pending / speed) or nil
end

return eta
