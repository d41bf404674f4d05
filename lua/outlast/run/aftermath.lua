--- What follows a launch that has come to an end: cores, a bundle, and the policy's last hooks.
--- None of it changes the verdicts, and only a signal changes the exit status.
local History = require "outlast.history"
local failure = require "outlast.failure"
local say = require "outlast.say"
local stopping = require "outlast.run.stopping"

---@param made outlast.Outcome
---@param what string that is lost if it fails
---@param action function
---@param ... any
---@return any
local function attempt(made, what, action, ...)
  local problem, result = failure.catch(action, ...)
  if problem then
    say("warning: %s: %s", what, problem.message)
    made.status = problem.status > 128 and problem.status or made.status
  end
  return result
end

---@param launch outlast.Launch
---@return string path
local function pack(launch)
  local folder = launch.folder
  local name = ("bundles/stop-%d.tar.zst"):format(launch.record.number)
  local out = folder.name:gsub("/*$", "/", 1) .. name
  require "outlast.bundle"(folder.name, { out = out, is_over = true })
  return folder:path_of(name)
end

---@param launch outlast.Launch
---@param made outlast.Outcome
---@param is_last boolean no other launch follows at once
return function(launch, made, is_last)
  local policy, folder = launch.policy, launch.folder
  local function is_wanted(setting)
    local is_possible = not (launch.settings.options.dumps or launch.lost_folder)
    return setting and is_possible and made.status <= failure.status.stopped
  end
  local is_fit = not stopping.is_final(made.stop) and (made.stop or {}).healthy ~= false
  local has_verdicts = History.kind_of(launch.results.run) == "run"
  local function bundle()
    if is_wanted(policy.bundle.at_stop and made.stop) then
      made.bundle = attempt(made, "no bundle was made", pack, launch) or made.bundle
    end
  end
  bundle() -- first, since a try for a core may take the host down
  if
    is_wanted((policy.cores.keep or 0) > 0 and is_last and is_fit and has_verdicts)
    and attempt(made, "no more cores", require "outlast.cores", folder, launch.settings)
  then
    bundle()
  end
  folder:release_lock() -- a hook reads the folder, and must not find it still running
  if is_last then
    launch.bulletin:close(made)
  end
end
