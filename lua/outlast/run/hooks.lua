--- A launch's answers to the supervisor.
local file = require "outlast.core.file"
local signatures = require "outlast.rules.signatures"
local stopping = require "outlast.run.stopping"
local system = require "outlast.core.system"
local vocabulary = require "outlast.vocabulary"

---@param launch outlast.Launch
---@param listed? fun(listing: outlast.Listing, line: string?)
---@return outlast.Hooks
return function(launch, listed)
  local referee, progress = launch.referee, launch.progress
  local hooks = { listed = listed, classify = signatures.classifier(launch.policy.signatures) }

  -- Whatever fires on an attempt makes it the last, and is acted on with the result that follows.
  function hooks.decide(attempt)
    referee:add(attempt)
    if not vocabulary.is_failure(attempt) then
      return false, true
    end
    local keep_worker = referee:keeps_worker(attempt)
    local retry = referee:wants_retry(attempt)
    if retry then
      progress:retrying(attempt)
    end
    return retry, keep_worker
  end

  function hooks.recorded(record)
    progress:add(record)
    referee:add(record)
    stopping.act(launch)
    if record.event == "incident" and record.reason == "wedge" then
      stopping.stop(launch, { rule = "wedge", action = "stop", reason = record.message })
    end
  end

  function hooks.tick(activities)
    referee.standing.free_disk = file.free_bytes(launch.folder.path)
    referee:tick(system.now())
    stopping.act(launch)
    progress:tick(activities, launch.supervisor:interruption() ~= nil)
  end

  return hooks
end
