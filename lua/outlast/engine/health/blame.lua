--- Whether a test answers for an attempt that went wrong around a GPU's trouble. Where the facts
--- fit several tests, each is run again alone, and what it does then is its own.
local states = require "outlast.model.states"

--- After this many rulings in its favour a test's failure on a sound GPU stands, so that runs end.
local MAX_EXCUSES = 2

--- Most of it is about the time from the attempt's start until now.
---@class outlast.BlameFacts: outlast.Conditions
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

---@param case outlast.BlameFacts
---@return outlast.Resolution
local function rule_on_loss(case)
  local ambiguous = case.shared or case.overlapped and case.lost_others
  if case.state == "passed" then
    return (ambiguous or case.explained) and "counts" or "quarantine"
  elseif case.explained or case.wedged and case.stuck_before then
    return "rerun"
  elseif case.wedged then
    return case.stuck_too and "rerun-alone-last" or "quarantine"
  end
  -- Such a verdict may say no more than that the GPU was gone.
  local never_had_it = case.kind == "absent" or not states.is_failure(case)
  return (ambiguous or never_had_it and case.excuses == 0) and "rerun-alone-last" or "quarantine"
end

--- A reset is signalled to every process on the host's GPUs, and locks /dev/kfd meanwhile.
---@param case outlast.BlameFacts
---@return outlast.Resolution
local function rule_on_reset(case)
  if case.reset_here and not case.cause_elsewhere and not case.shared then
    return "counts"
  elseif case.cause_elsewhere and not case.reset_here and case.excuses == 0 then
    return "rerun"
  end
  return (case.cause_elsewhere or case.fellow_victims) and "rerun-alone" or "counts"
end

---@param case outlast.BlameFacts
---@return outlast.Resolution
return function(case)
  if case.lost or case.wedged then
    return rule_on_loss(case)
  elseif case.starved then
    return "rerun-no-standbys"
  elseif case.state == "passed" or case.excuses >= MAX_EXCUSES then
    return "counts"
  elseif case.disturbed and (case.kind == "absent" or not states.is_failure(case)) then
    return "rerun"
  elseif case.state == "timedout" and not case.kind and not case.reset_here then
    -- A process that is not told of a reset hangs with no message.
    return (case.evicted or case.caused_by_other) and "rerun" or "counts"
  end
  return (case.kind == "reset" or case.kind == "absent") and rule_on_reset(case) or "counts"
end
