--- Whether a test answers for an attempt that went wrong around a GPU's trouble. Where the facts
--- fit several tests, each is run again alone, and what it does then is its own.
local vocabulary = require "outlast.vocabulary"

--- After this many rulings in its favour a test's failure on a sound GPU stands, so that runs end.
local MOST_EXCUSES = 2

--- Most of it is about the time from the attempt's start until now.
---@class outlast.Charge: outlast.Circumstances
---@field state string
---@field kind? outlast.GpuTrouble its signature's
---@field excuses integer how often the test has been run again for such reasons
---@field starved? boolean it ran out of memory beside standbys
---@field lost? boolean its GPU was taken out of use
---@field explained? boolean and another test has answered for that
---@field lost_others? boolean other GPUs were lost too
---@field disturbed? boolean its worker has lived through a reset or a renumbering of the GPUs
---@field evicted? boolean its worker has lived through a reset that the kernel logged
---@field reset_here? boolean the kernel logged a reset of its GPU
---@field cause_elsewhere? boolean another GPU was reset or lost, or another test caused a reset
---@field caused_by_other? boolean another test did
---@field fellow_victims? boolean another test hung or saw a reset too

---@param case outlast.Charge
---@return outlast.Ruling
local function rule_on_loss(case)
  local ambiguous = case.shared or case.crowded and case.lost_others
  if case.state == "passed" then
    return (ambiguous or case.explained) and "stands" or "quarantine"
  elseif case.explained or case.wedged and case.stuck_before then
    return "again"
  elseif case.wedged then
    return case.stuck_too and "alone-last" or "quarantine"
  end
  -- Such a verdict may say no more than that the GPU was gone.
  local never_had_it = case.kind == "absent" or not vocabulary.is_failure(case)
  return (ambiguous or never_had_it and case.excuses == 0) and "alone-last" or "quarantine"
end

--- A reset is signalled to every process on the host's GPUs, and locks /dev/kfd meanwhile.
---@param case outlast.Charge
---@return outlast.Ruling
local function rule_on_reset(case)
  if case.reset_here and not case.cause_elsewhere and not case.shared then
    return "stands"
  elseif case.cause_elsewhere and not case.reset_here and case.excuses == 0 then
    return "again"
  end
  return (case.cause_elsewhere or case.fellow_victims) and "alone" or "stands"
end

---@param case outlast.Charge
---@return outlast.Ruling
return function(case)
  if case.lost or case.wedged then
    return rule_on_loss(case)
  elseif case.starved then
    return "solitary"
  elseif case.state == "passed" or case.excuses >= MOST_EXCUSES then
    return "stands"
  elseif case.disturbed and (case.kind == "absent" or not vocabulary.is_failure(case)) then
    return "again"
  elseif case.state == "timedout" and not case.kind and not case.reset_here then
    -- A process that is not told of a reset hangs with no message.
    return (case.evicted or case.caused_by_other) and "again" or "stands"
  end
  return (case.kind == "reset" or case.kind == "absent") and rule_on_reset(case) or "stands"
end
