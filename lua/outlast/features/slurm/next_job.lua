--- Decides what follows a plan or shard job. It is a pure function.
local failure = require "outlast.util.failure"
local stops = require "outlast.model.stops"

--- Without this limit, a job whose time is too short to start would be resubmitted for ever.
local MAX_IDLE_JOBS = 3

---@class outlast.JobEnd
---@field status integer
---@field message? string the error, if the job failed
---@field stop? outlast.Stop
---@field eviction? outlast.Eviction

---@class outlast.NextJob
---@field ending string how the job ended, for messages
---@field node_fault? string why its Slurm node must get no more jobs
---@field continues? "later"|"elsewhere" how the task continues, if a new job must be submitted

---@param ended outlast.JobEnd
---@param notes outlast.TaskNotes with this job's progress counted
---@param max_handovers integer
---@return outlast.NextJob
return function(ended, notes, max_handovers)
  local stop, eviction = ended.stop, ended.eviction
  local fault = ended.status == failure.status.gpu and ended.message
    or stop and stops.is_machine_fault(stop) and stop.reason
    or nil
  if eviction == "requeue" or eviction == "cancellation" then
    return { ending = eviction == "requeue" and "requeued" or "cancelled", node_fault = fault }
  elseif fault and notes.handovers < max_handovers then
    return { ending = "handed over: " .. fault, node_fault = fault, continues = "elsewhere" }
  elseif fault then
    return { ending = "not resubmitted, at the --handovers limit: " .. fault, node_fault = fault }
  elseif stop then
    return { ending = ("stopped (%s): %s"):format(stop.rule, stop.reason) }
  elseif eviction == "time limit" and notes.idle >= MAX_IDLE_JOBS then
    local ending =
      "not resubmitted: %d jobs reached their time limit with no progress; raise --time"
    return { ending = ending:format(notes.idle) }
  elseif eviction then
    return { ending = "resubmitted after its " .. eviction, continues = "later" }
  end
  return { ending = ended.message and "failed: " .. ended.message or "finished" }
end
