--- Starts and resumes runs: creates or opens the run folder, locks it, and runs a launch.
local Folder = require "outlast.store.folder"
local Launch = require "outlast.engine.launch"
local Results = require "outlast.store.results"
local Settings = require "outlast.engine.settings"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local outcome = require "outlast.query.outcome"
local private = require "outlast.store.private"
local request = require "outlast.engine.request"
local say = require "outlast.util.say"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local run = {}

--- How a command other than `run` customises the start of a run.
---@class outlast.StartRequest
---@field request? string from request.digest
---@field before_create? fun() called after the settings are checked, and before the folder is
--- created
---@field inherit? fun(): outlast.Inheritance?, string? or nil and why there is nothing to run
---@field complete? fun(settings: outlast.Settings, first: outlast.RunRecord, folder: table) adds
--- the fields that depend on the policies to the first record

--- Fails unless the folder has settings from which another run can start.
---@param results outlast.Results
function run.expect_settings(results)
  local first, name = results.run, results.folder.name
  local what = first.merged and "a merge"
    or first.arm and "an arm of an experiment"
    or results.kind.title
  if not what then
    return
  elseif results.kind.trial_mode then
    failure.raise("%s is %s, and has no settings to run with: use a run", name, what)
  end
  local runs = tables.map(results:all "source", function(source)
    return source.kind == "run" and source.name
  end)
  failure.raise(
    "%s is %s, and has no settings to run with: use %s, or give `outlast run --select` the IDs "
      .. "from `outlast list`",
    name,
    what,
    runs[1] and ("one of its runs (%s)"):format(words.some(runs, 5)) or "a run"
  )
end

---@param earlier outlast.Results
---@param options outlast.Options
---@return outlast.Outcome? # nil unless the run is complete
local function completed_outcome(earlier, options)
  local finish = earlier:latest("finish")[1]
  local result = finish and outcome.of(earlier, finish.status)
  if not result or outcome.ended_early(result) then
    return nil
  end
  say("%s is done already", result.folder)
  if request.has_other_flags(earlier, options) then
    say "warning: it was run with other options: remove it to use these"
  end
  return result
end

---@param folder outlast.Folder
---@param options outlast.Options
---@param start? outlast.StartRequest|{} if the command that started the run is being repeated
---@return outlast.Outcome
local function continue(folder, options, start)
  folder:expect_run()
  folder:take_lock()
  local earlier = Results.restore(folder, false) -- the lock is ours
  if earlier.run.merged or earlier.run.arm then
    run.expect_settings(earlier)
  elseif start then
    request.expect_same(earlier, options, start.request)
  end
  for _, name in ipairs { "budget", "include_wedges" } do
    if options[name] and not (earlier.kind.takes or {})[name] then
      local what, flag = earlier.kind.title or "a run", name:gsub("_", "-")
      failure.raise("%s is %s, which takes no --%s", folder.name, what, flag)
    end
  end
  local ended = options.once and completed_outcome(earlier, options)
  if ended then
    return ended
  end
  local settings = Settings.read(options, earlier)
  if start and start.complete then
    start.complete(settings, tables.overlay(earlier.run), folder) -- the record has no secrets
  end
  return Launch.run(earlier, settings, settings:freeze_launch(folder))
end

---@param folder outlast.Folder that is locked
---@return boolean
local function has_nothing_to_keep(folder)
  if not file.kind(folder:file "journal.jsonl") then
    return true
  end
  local problem, results = failure.catch(Results.read, folder)
  if problem then
    return false
  end
  local is_empty = results.kind.trial_mode and results.kind.trial_mode().is_empty
  return is_empty and is_empty(results) or results:tally().total == 0
end

---@param folder outlast.Folder
---@param options outlast.Options
---@param start outlast.StartRequest|{}
---@param inheritance? outlast.Inheritance
---@return outlast.Outcome
local function begin(folder, options, start, inheritance)
  local settings = Settings.read(options, inheritance and inheritance.origin.settings)
  if start.before_create then
    start.before_create()
  end
  folder:create()
  local problem, result = failure.catch(function()
    local first = settings:freeze_run(folder)
    if inheritance then
      settings:inherit(folder, first, inheritance)
    end
    first.request = start.request
    if start.complete then
      start.complete(settings, first, folder)
    end
    request.check(first, settings)
    -- Write both records together, so that a folder with a journal can always be resumed.
    local launch = settings:freeze_launch(folder)
    local lines = ("%s\n%s\n"):format(
      json.encode(private.hide(folder, first)),
      json.encode(private.hide(folder, launch))
    )
    file.append(folder.journal, lines)
    folder:publish()
    return Launch.run(Results.restore(folder, true), settings, launch)
  end)
  if problem then
    -- Remove the folder so that the corrected command can use the same --out, unless another launch
    -- has locked it.
    local is_ours = folder:is_locked_here() or not failure.catch(folder.take_lock, folder)
    if is_ours and (problem.is_refusal or has_nothing_to_keep(folder)) then
      failure.catch(folder.discard, folder)
    end
    error(problem)
  end
  return result
end

---@param options outlast.Options
---@param start? outlast.StartRequest
---@return outlast.Outcome
function run.start(options, start)
  if options.resume and not options.out then
    failure.raise "--resume needs --out, to know which run to continue"
  end
  local folder <close> = options.out and Folder.at(options.out) or Folder.fresh()
  if options.resume and folder:has_run() then
    return continue(folder, options, start or {})
  end
  local inheritance, why
  if start and start.inherit then
    inheritance, why = start.inherit()
    if not inheritance then
      say("%s, so nothing was run", why)
      return outcome.of_nothing(failure.status.no_tests)
    end
  end
  local result = begin(folder, options, start or {}, inheritance)
  if options.collect_only and not options.out and result.status < failure.status.stopped then
    folder:discard()
    result.folder = nil
  end
  return result
end

---@param path string
---@param options outlast.Options
---@return outlast.Outcome
function run.resume(path, options)
  local folder <close> = Folder.at(path)
  return continue(folder, options)
end

return run
