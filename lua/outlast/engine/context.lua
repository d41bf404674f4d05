--- All that a feature may use of a launch.

---@class outlast.Context
---@field folder outlast.Folder
---@field policy outlast.Policy
---@field options outlast.Options
---@field number integer of the launch, from 1
---@field is_last? boolean once it has ended: no other launch follows at once
---@field results fun(): outlast.Results as of the engine's last step, or the last `append`
---@field append fun(record: table) journals it, and reads the journal again
---@field say fun(message: string, details: string[]?)
---@field stop fun(): outlast.Stop?
---@field is_stopping fun(): boolean it has been stopped or interrupted
---@field attempt_output fun(): string? within an observer's `attempt`
---@field save fun(mode: "append"|"replace", path: string, text: string) on a thread, so no test
--- waits
---@field save_failure fun(wait: boolean?): outlast.Failure? of any `save`
---@field note_unwritten fun(problem: outlast.Failure?, advice: string) the launch then exits with 5

---@param launch outlast.Launch
---@return outlast.Context
return function(launch)
  local context = { folder = launch.folder, policy = launch.policy }
  context.options, context.number = launch.settings.options, launch.record.number

  function context.results()
    return launch.results
  end

  function context.append(record)
    launch:append(record)
    launch:reread()
  end

  function context.say(message, details)
    launch.progress:say(message, details)
  end

  function context.stop()
    return launch.stop
  end

  function context.is_stopping()
    return launch:is_stopping()
  end

  function context.attempt_output()
    return launch.supervisor:output()
  end

  function context.save(mode, path, text)
    launch.supervisor:save("feature", mode, path, text)
  end

  function context.save_failure(wait)
    if wait then
      launch.supervisor:await_saving()
    end
    return launch.supervisor:saving_failure "feature"
  end

  function context.note_unwritten(problem, advice)
    launch:note_unwritten(problem, advice)
  end

  return context
end
