--- The only interface through which a feature uses a launch.

local context = {}

---@class outlast.Context
---@field folder outlast.Folder
---@field policy outlast.Policy
---@field stack outlast.Stack the layers of that policy
---@field options outlast.Options
---@field number integer of the launch, from 1
---@field is_last? boolean set when the launch ends: no other launch follows immediately
---@field results fun(): outlast.Results as of the engine's last step, or the last `append`
---@field append fun(record: table) journals the record, and updates `results`
---@field progress outlast.Progress
---@field say fun(message: string, details: string[]?)
---@field stop fun(): outlast.Stop?
---@field is_stopping fun(): boolean the launch has been stopped or interrupted
---@field attempt_output fun(): string? only valid in an observer's `attempt` method
---@field save fun(mode: "append"|"replace", path: string, text: string) writes on a thread, so
--- that no test waits
---@field save_failure fun(wait: boolean?): outlast.Failure? the error of an earlier `save`
---@field note_unwritten fun(problem: outlast.Failure?, advice: string) the launch then exits with 5

---@param launch outlast.Launch
---@return outlast.Context
function context.new(launch)
  local self = { folder = launch.folder, policy = launch.policy, progress = launch.progress }
  self.options, self.number = launch.settings.options, launch.record.number
  self.stack = launch.settings.stack

  function self.results()
    return launch.results
  end

  function self.append(record)
    launch:append(record)
    launch:reread()
  end

  function self.say(message, details)
    launch.progress:say(message, details)
  end

  function self.stop()
    return launch.stop
  end

  function self.is_stopping()
    return launch:is_stopping()
  end

  function self.attempt_output()
    return launch.supervisor:output()
  end

  function self.save(mode, path, text)
    launch.supervisor:save("feature", mode, path, text)
  end

  function self.save_failure(wait)
    if wait then
      launch.supervisor:await_saving()
    end
    return launch.supervisor:saving_failure "feature"
  end

  function self.note_unwritten(problem, advice)
    launch:note_unwritten(problem, advice)
  end

  return self
end

return context
