--- What follows a job that has collected or run tests. It is a function of plain facts.
local failure = require "outlast.failure"
local tables = require "outlast.tables"

--- A time limit that is too short for a start would otherwise be tried for ever.
local MOST_IDLE_JOBS = 3

local OF_THE_MACHINE = tables.set { "wedge", "no-gpu-left", "health" }

---@class outlast.JobEnd
---@field status integer
---@field message? string of the failure, if it ended in one
---@field stop? { rule: string, reason: string, healthy: boolean? }
---@field eviction? outlast.Eviction

---@class outlast.Sequel
---@field ending string for people
---@field sick? string why its node is to get no more jobs
---@field goes_on? "later"|"elsewhere" in a job that it has to submit

---@param ended outlast.JobEnd
---@param notes outlast.TaskNotes with this job's progress counted
---@param most_handovers integer
---@return outlast.Sequel
return function(ended, notes, most_handovers)
  local stop, eviction = ended.stop, ended.eviction
  local sick = ended.status == failure.status.gpu and ended.message
    or stop and (OF_THE_MACHINE[stop.rule] or stop.healthy == false) and stop.reason
    or nil
  if eviction == "requeue" or eviction == "cancellation" then
    return { ending = eviction == "requeue" and "requeued" or "cancelled", sick = sick }
  elseif sick and notes.handovers < most_handovers then
    return { ending = "handed over: " .. sick, sick = sick, goes_on = "elsewhere" }
  elseif sick then
    return { ending = "gave up, with no handover left: " .. sick, sick = sick }
  elseif stop then
    return { ending = ("stopped (%s): %s"):format(stop.rule, stop.reason) }
  elseif eviction == "time limit" and notes.idle >= MOST_IDLE_JOBS then
    return { ending = ("gave up: %d jobs gained nothing in their time"):format(notes.idle) }
  elseif eviction then
    return { ending = "went on after its " .. eviction, goes_on = "later" }
  end
  return { ending = ended.message and "failed: " .. ended.message or "finished" }
end
