--- Starting and resuming runs: from options to a locked folder with a launch in it.
local Folder = require "outlast.run.folder"
local History = require "outlast.history"
local Launch = require "outlast.run.launch"
local Results = require "outlast.results"
local Settings = require "outlast.run.settings"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local outcome = require "outlast.outcome"
local private = require "outlast.run.private"
local request = require "outlast.run.request"
local say = require "outlast.say"
local tables = require "outlast.tables"
local words = require "outlast.words"

local run = {}

--- What a command other than `run` starts a run for.
---@class outlast.Brief
---@field request? string from request.digest
---@field make_room? fun() once the settings are known to be sound, and before the folder is made
---@field inherit? fun(): outlast.Inheritance?, string? or else why there is nothing to run
---@field complete? fun(settings: outlast.Settings, first: outlast.RunRecord) settles what the
--- policies have a say in, and adds it to the first record

--- Fails unless other runs can be made from it.
---@param results outlast.Results
function run.expect_settings(results)
  local first, name = results.run, results.folder.name
  local what = first.merged and "a merge"
    or first.arm and "an arm of an experiment"
    or first.experiment and "an experiment"
    or first.bisect and "a bisection"
  if not what then
    return
  end
  local runs = {}
  for _, source in ipairs(results:all "source") do
    runs[#runs + 1] = source.kind == "run" and source.name or nil
  end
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
---@return outlast.Outcome? # if it has come to its end
local function as_it_ended(earlier, options)
  local finish = earlier:latest("finish")[1]
  local made = finish and outcome.of(earlier, finish.status)
  if not made or outcome.is_open(made) then
    return nil
  end
  say("%s is done already", made.folder)
  if request.has_other_flags(earlier, options) then
    say "warning: it was run with other options: remove it to use these"
  end
  return made
end

---@param folder outlast.Folder
---@param options outlast.Options
---@param brief? outlast.Brief|{} if the command that began it is being repeated
---@return outlast.Outcome
local function continue(folder, options, brief)
  folder:expect_run()
  folder:take_lock()
  local earlier = Results.restore(folder, false) -- the lock is ours
  if earlier.run.merged or earlier.run.arm then
    run.expect_settings(earlier)
  elseif brief then
    request.expect_same(earlier, options, brief.request)
  end
  local ended = options.once and as_it_ended(earlier, options)
  if ended then
    return ended
  end
  local settings = Settings.read(options, earlier)
  if brief and brief.complete then
    brief.complete(settings, tables.overlay(earlier.run)) -- for what the record leaves out: secrets
  end
  return Launch.conduct(earlier, settings, settings:freeze_launch(folder))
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
  local is_experiment = History.kind_of(results.run) == "experiment"
  return is_experiment and not results:last "sample" or results:tally().total == 0
end

---@param folder outlast.Folder
---@param options outlast.Options
---@param brief outlast.Brief|{}
---@param inheritance? outlast.Inheritance
---@return outlast.Outcome
local function begin(folder, options, brief, inheritance)
  local settings = Settings.read(options, inheritance and inheritance.results)
  if brief.make_room then
    brief.make_room()
  end
  folder:create()
  local problem, made = failure.catch(function()
    local first = settings:freeze_run(folder)
    first = inheritance and settings:inherit(folder, first, inheritance) or first
    first.request = brief.request
    if brief.complete then
      brief.complete(settings, first)
    end
    request.check(first, settings)
    -- Both at once, so that a folder with a journal can always be resumed.
    local launch = settings:freeze_launch(folder)
    local lines = ("%s\n%s\n"):format(
      json.encode(private.hide(folder, first)),
      json.encode(private.hide(folder, launch))
    )
    file.append(folder.journal, lines)
    folder:publish()
    return Launch.conduct(Results.restore(folder, true), settings, launch)
  end)
  if problem then
    -- Let the corrected command have the same --out.
    if problem.is_refusal or has_nothing_to_keep(folder) then
      failure.catch(folder.discard, folder)
    end
    error(problem)
  end
  return made
end

---@param options outlast.Options
---@param brief? outlast.Brief
---@return outlast.Outcome
function run.start(options, brief)
  if options.resume and not options.out then
    failure.raise "--resume needs --out, to know which run to continue"
  end
  local folder <close> = options.out and Folder.at(options.out) or Folder.fresh()
  if options.resume and folder:holds_run() then
    return continue(folder, options, brief or {})
  end
  local inheritance, why
  if brief and brief.inherit then
    inheritance, why = brief.inherit()
    if not inheritance then
      say("%s, so nothing was run", why)
      return outcome.of_nothing(failure.status.no_tests)
    end
  end
  local made = begin(folder, options, brief or {}, inheritance)
  if options.collect_only and not options.out and made.status < failure.status.stopped then
    folder:discard()
    made.folder = nil
  end
  return made
end

---@param path string
---@param options outlast.Options
---@return outlast.Outcome
function run.resume(path, options)
  local folder <close> = Folder.at(path)
  return continue(folder, options)
end

return run
