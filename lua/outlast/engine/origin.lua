--- What a rerun or an experiment starts from: a run, a merge or a campaign, in its own folder or in
--- an unpacked bundle.
local Campaign = require "outlast.store.campaign"
local Folder = require "outlast.store.folder"
local Merged = require "outlast.query.merged"
local Results = require "outlast.store.results"
local engine = require "outlast.engine"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local merged_settings = require "outlast.store.merged_settings"
local paths = require "outlast.util.paths"
local runs = require "outlast.query.runs"
local sources = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local origin = {}

---@class outlast.Origin
---@field folder outlast.Folder
---@field time number when it was created, which identifies it
---@field verdicts outlast.Merged
---@field settings outlast.RunEvents the run whose settings are taken
---@field results? outlast.Results if it is one run
---@field runs outlast.MergedRun[]
---@field latest? outlast.MergedRun if it is a merge: the run that `settings` is of

---@param results outlast.Results
---@param named? string[] policies, whose signatures and causes `--only` can name
---@return outlast.Origin
function origin.of_run(results, named)
  local verdicts = Merged.of_run(results, named)
  return {
    folder = results.folder,
    time = results.run.time,
    verdicts = verdicts,
    settings = results,
    results = results,
    runs = runs.of(verdicts),
  }
end

--- A run that never found its tests, such as a run that was refused, is the last choice.
---@param all outlast.MergedRun[]
---@param by_order boolean
---@return outlast.MergedRun?
local function latest_of(all, by_order)
  local in_order = by_order and all
    or tables.ranked(all, function(each)
      return each.launch.time
    end)
  local surveyed = tables.map(in_order, function(each)
    return each.launch.survey and each
  end)
  return surveyed[#surveyed] or in_order[#in_order]
end

---@param folder outlast.Folder of a merge or a campaign
---@param named? string[]
---@return outlast.Origin
local function of_merge(folder, named)
  local verdicts = sources.read(folder.name, { policy = named })
  local all = runs.of(verdicts)
  local latest = latest_of(all, verdicts.by_order)
  if not latest then
    local advice = "%s is a merge with no run among its sources, so it has no settings to run "
      .. "with: give `outlast run --select` the IDs from `outlast list`"
    error(failure.new(advice:format(folder.name)))
  end
  return {
    folder = folder,
    time = verdicts.sources[1].run_events.run.time,
    verdicts = verdicts,
    settings = merged_settings.open(latest),
    runs = all,
    latest = latest,
  }
end

--- Changes the settings, in memory, as if the run had been started in `directory`.
---@param settings outlast.RunEvents
---@param directory string absolute
local function move(settings, directory)
  local run, survey = tables.overlay(settings.run), settings:last "survey"
  local old, root = run.directory, (survey or run).root
  local function moved(path)
    local is_moved = paths.contains(old, path) or root and paths.contains(root, path)
    return is_moved and paths.absolute(paths.relative(path, old), directory) or path
  end
  run.targets = tables.map(run.targets, function(target)
    local path = test_ids.suite_of(target)
    return path:find "^/" and moved(path) .. target:sub(#path + 1) or target
  end)
  run.directory, run.root = directory, root and moved(root)
  settings.run = run
  if survey then
    survey.root = run.root
  end
end

---@param path string
---@param options { directory: string?, policy: string[]? } `directory` is where the tests are now
---@return outlast.Origin
function origin.open(path, options)
  local folder, directory = Folder.at(path), options.directory
  local found
  if Campaign.is_at(path) or (folder:first_record() or {}).merged then
    found = of_merge(folder, options.policy)
  else
    local results = Results.open_restored(path)
    engine.expect_settings(results)
    found = origin.of_run(results, options.policy)
  end
  if directory and file.kind(directory) ~= "folder" then
    failure.raise("--directory %s is not a folder", directory)
  elseif directory then
    move(found.settings, paths.absolute(directory))
  elseif file.kind(found.settings.run.directory) ~= "folder" then
    local advice = "the run's tests were in %s, which no longer exists: restore it, or give "
      .. "--directory the folder that takes its place"
    failure.raise(advice, found.settings.run.directory)
  end
  return found
end

return origin
