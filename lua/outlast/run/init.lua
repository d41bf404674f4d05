--- Starting and resuming runs: from options to a locked folder with a launch in it.
local Folder = require "outlast.run.folder"
local Launch = require "outlast.run.launch"
local Results = require "outlast.results"
local Settings = require "outlast.run.settings"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local system = require "outlast.core.system"
local words = require "outlast.words"

local run = {}

---@param options outlast.Options
local function check_targets(options)
  local targets = options.targets or {}
  if #targets + #(options.select or {}) + #(options.pytest_args or {}) == 0 then
    failure.raise "nothing to run: name a test file or folder, such as `outlast run tests`"
  end
  for _, target in ipairs(targets) do
    local path = target:match "^(.-)::"
    if path and file.kind(path) ~= "file" then
      failure.raise("there is no file %s, which the target %s needs", path, target)
    end
  end
end

--- Fails for a merge, whose sources each had their own.
---@param results outlast.Results
function run.expect_settings(results)
  if results.run.merged then
    local advice = "%s is a merge, and has no settings to run with: use one of its runs, or give "
      .. "`outlast run --select` the IDs from `outlast list %s --only WHICH`"
    failure.raise(advice, results.folder.name, words.quote(results.folder.name))
  end
end

---@param folder outlast.Folder
---@param options outlast.Options
---@param repeats_targets boolean
---@return integer status
local function continue(folder, options, repeats_targets)
  folder:expect_run()
  folder:take_lock()
  local earlier = Results.open(folder.name)
  run.expect_settings(earlier)
  local settings = Settings.read(options, earlier)
  if repeats_targets then
    settings:expect_same_tests(earlier)
  end
  return Launch.conduct(earlier, settings, settings:freeze_launch(folder))
end

---@param folder outlast.Folder
---@param options outlast.Options
---@param inheritance? outlast.Inheritance
---@return integer status
local function begin(folder, options, inheritance)
  local settings = Settings.read(options, inheritance and inheritance.results)
  folder:create()
  local problem, status = failure.catch(function()
    -- Both at once, so that a folder with a journal can always be resumed.
    local first = settings:freeze_run(folder)
    first = inheritance and settings:inherit(folder, first, inheritance) or first
    local launch = settings:freeze_launch(folder)
    file.write(folder.journal, json.encode(first) .. "\n" .. json.encode(launch) .. "\n")
    return Launch.conduct(Results.open(folder.name), settings, launch)
  end)
  if problem then
    -- If nothing was run, let the corrected command have the same --out.
    if not folder:holds_run() or Results.open(folder.name):tally().total == 0 then
      folder:discard()
    end
    error(problem)
  end
  return status
end

---@return string
function run.fresh_name()
  local name = "outlast-" .. os.date "%Y%m%d-%H%M%S"
  return file.kind(name) and name .. "-" .. system.process_id() or name
end

---@param options outlast.Options
---@param inheritance? outlast.Inheritance for a rerun
---@return integer status
function run.start(options, inheritance)
  if not inheritance then
    check_targets(options)
  end
  if options.resume and not options.out then
    failure.raise "--resume needs --out, to know which run to continue"
  end
  local folder <close> = Folder.at(options.out or run.fresh_name())
  if options.resume and folder:holds_run() then
    return continue(folder, options, true)
  end
  local status = begin(folder, options, inheritance)
  if options.collect_only and not options.out and status < failure.status.stopped then
    folder:discard()
  end
  return status
end

---@param path string
---@param options outlast.Options
---@return integer status
function run.resume(path, options)
  local folder <close> = Folder.at(path)
  return continue(folder, options, false)
end

return run
