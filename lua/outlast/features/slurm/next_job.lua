--- What follows a job that has collected or run tests. It is a function of plain facts.
local failure = require "outlast.util.failure"
local stops = require "outlast.model.stops"

--- A time limit that is too short for a start would otherwise be tried for ever.
local MAX_IDLE_JOBS = 3

---@class outlast.JobEnd
---@field status integer
---@field message? string of the failure, if it ended in one
---@field stop? outlast.Stop
---@field eviction? outlast.Eviction

---@class outlast.NextJob
---@field ending string for people
---@field sick? string why its node is to get no more jobs
---@field goes_on? "later"|"elsewhere" in a job that it has to submit

---@param ended outlast.JobEnd
---@param notes outlast.TaskNotes with this job's progress counted
---@param most_handovers integer
---@return outlast.NextJob
return function(ended, notes, most_handovers)
  local stop, eviction = ended.stop, ended.eviction
  local sick = ended.status == failure.status.gpu and ended.message
    or stop and stops.is_machine_fault(stop) and stop.reason
    or nil
  if eviction == "requeue" or eviction == "cancellation" then
    return { ending = eviction == "requeue" and "requeued" or "cancelled", sick = sick }
  elseif sick and notes.handovers < most_handovers then
    return { ending = "handed over: " .. sick, sick = sick, goes_on = "elsewhere" }
  elseif sick then
    return { ending = "gave up, with no handover left: " .. sick, sick = sick }
  elseif stop then
    return { ending = ("stopped (%s): %s"):format(stop.rule, stop.reason) }
  elseif eviction == "time limit" and notes.idle >= MAX_IDLE_JOBS then
    return { ending = ("gave up: %d jobs gained nothing in their time"):format(notes.idle) }
  elseif eviction then
    return { ending = "went on after its " .. eviction, goes_on = "later" }
  end
  return { ending = ended.message and "failed: " .. ended.message or "finished" }
end
