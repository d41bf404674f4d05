--- Saving the host's facts while they are there to be had. src/gpu/evidence.c does the reading.
local environment = require "outlast.run.environment"
local system = require "outlast.core.system"

local SECONDS = 60

--- Within a task.
---@param errands outlast.Errands
---@param path string of the folder
---@param keeper? integer of whatever outlived SIGKILL
---@return string? complaint
return function(errands, path, keeper)
  local outcome = errands:run {
    command = { system.itself, "--evidence", path, tostring(keeper or 0) },
    environment = environment.listed(system.environment(), "/"),
    directory = "/",
    timeout = SECONDS,
    essential = true,
  }
  local mishap = errands.mishap(outcome, SECONDS)
  local cause = outcome.output:match "[^\n]+"
  return mishap
    and ("the evidence is incomplete: saving it %s%s"):format(mishap, cause and ": " .. cause or "")
end
