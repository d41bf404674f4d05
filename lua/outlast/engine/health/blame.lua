--- Decides whether a test is blamed for an attempt that failed around a GPU problem. If the facts
--- point to several tests, each runs again alone, and that result counts.
local states = require "outlast.model.states"

local blame = {}

--- After this many reruns, a test's failure on a healthy GPU counts, so that every run ends.
local MAX_RERUNS = 2

--- Most fields describe the time from the attempt's start until now.
---@class outlast.BlameFacts: outlast.Conditions
---@field state string
---@field kind? outlast.GpuTrouble the kind of GPU problem that the attempt's signature shows
---@field reruns integer how often the test has run again because it was not blamed
---@field lacked_memory? boolean the test ran out of memory while standbys were alive
---@field lost? boolean its GPU was taken out of use
---@field explained? boolean another test was blamed for that loss
---@field lost_others? boolean other GPUs were lost too
---@field disturbed? boolean its worker was alive during a reset or a renumbering of the GPUs
---@field evicted? boolean its worker was alive during a reset that the kernel logged
---@field reset_here? boolean the kernel logged a reset of its GPU
---@field cause_elsewhere? boolean another GPU was reset or lost, or another test caused a reset
---@field caused_by_other? boolean another test caused a reset
---@field others_affected? boolean another test hung or saw a reset too

---@param facts outlast.BlameFacts
---@return outlast.Resolution
local function decide_loss(facts)
  local ambiguous = facts.shared or facts.overlapped and facts.lost_others
  if facts.state == "passed" then
    return (ambiguous or facts.explained) and "counts" or "quarantine"
  elseif facts.explained or facts.wedged and facts.stuck_before then
    return "rerun"
  elseif facts.wedged then
    return facts.stuck_too and "rerun-alone-last" or "quarantine"
  end
  -- Such a verdict may only mean that the GPU was already gone.
  local never_had_gpu = facts.kind == "absent" or not states.is_failure(facts)
  return (ambiguous or never_had_gpu and facts.reruns == 0) and "rerun-alone-last" or "quarantine"
end

--- A reset is signalled to every process on the host's GPUs, and locks /dev/kfd meanwhile.
---@param facts outlast.BlameFacts
---@return outlast.Resolution
local function decide_reset(facts)
  if facts.reset_here and not facts.cause_elsewhere and not facts.shared then
    return "counts"
  elseif facts.cause_elsewhere and not facts.reset_here and facts.reruns == 0 then
    return "rerun"
  end
  return (facts.cause_elsewhere or facts.others_affected) and "rerun-alone" or "counts"
end

---@param facts outlast.BlameFacts
---@return outlast.Resolution
function blame.decide(facts)
  if facts.lost or facts.wedged then
    return decide_loss(facts)
  elseif facts.lacked_memory then
    return "rerun-no-standbys"
  elseif facts.state == "passed" or facts.reruns >= MAX_RERUNS then
    return "counts"
  elseif facts.disturbed and (facts.kind == "absent" or not states.is_failure(facts)) then
    return "rerun"
  elseif facts.state == "timedout" and not facts.kind and not facts.reset_here then
    -- A process that is not notified of a reset hangs with no message.
    return (facts.evicted or facts.caused_by_other) and "rerun" or "counts"
  end
  return (facts.kind == "reset" or facts.kind == "absent") and decide_reset(facts) or "counts"
end

return blame
