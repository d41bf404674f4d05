--- Opens the settings of one of a merge's runs, for a new run to take.
local Results = require "outlast.store.results"
local RunEvents = require "outlast.store.run_events"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local file = require "outlast.core.file"
local frozen_copies = require "outlast.store.frozen_copies"
local json = require "outlast.core.json"
local migrate = require "outlast.store.migrate"
local records = require "outlast.model.records"
local tables = require "outlast.util.tables"

local merged_settings = {}

--- Where a bundle has the folder of one of a merge's runs.
---@param merge outlast.Folder
---@param position integer
---@return string # a prefix for the names of its files
local function place_in_bundle(merge, position)
  local folder = merge:file "runs"
  for _, name in ipairs(file.kind(folder) == "folder" and file.list(folder) or {}) do
    if name:match "^(%d+)%-" == tostring(position) then
      return "runs/" .. name .. "/"
    end
  end
  return ""
end

--- Whether the settings have a secret, which only the run's own folder keeps.
---@param kept outlast.Setups
---@return boolean
function merged_settings.have_secrets(kept)
  local launch = kept.launches[#kept.launches]
  local function is_private(record)
    return record.private
  end
  return tables.any(tables.join({ kept.run, launch }, frozen_copies.of_settings(kept)), is_private)
    or not kept.run.masked and tables.any(kept.run.pytest_args, environment.is_hidden)
end

--- The run as the merge has copied it. It has the events with the settings, and no results.
---@param each outlast.MergedRun
---@return outlast.RunEvents
local function from_copies(each)
  local merge = each.found_in --[[@as outlast.Folder]]
  local function refuse(what)
    local advice = "%s lacks %s of its latest run, %s, which is no longer in %s: restore that "
      .. "folder or add a link, or merge the run again from where it is now"
    failure.raise(advice, merge.name, what, each.name, each.folder or "a folder")
  end
  if merged_settings.have_secrets(each) and not file.kind(merge:file "manifest.json") then
    refuse "the secrets in the settings"
  end
  local kept = json.decode(json.encode { run = each.run, launches = { each.launch } })
  local run, launch, prefix = kept.run, kept.launches[1], place_in_bundle(merge, each.position)
  records.expect_whole_launch(launch)
  for _, frozen in ipairs(frozen_copies.of_settings(kept)) do
    if not file.kind(merge:file(frozen.file)) then
      frozen.file = prefix .. frozen.file
    end
    if not file.kind(merge:file(frozen.file)) then
      refuse("the copy of " .. frozen.name)
    end
  end
  run.event, launch.event, launch.durations = "run", "launch", nil
  local survey = launch.survey and tables.overlay(launch.survey, { event = "survey" })
  local events = { run, launch, survey }
  migrate.events(events, true)
  local fields = { folder = merge, events = events, run = run, kind = features.kind_of(run) }
  return setmetatable(fields, RunEvents)
end

--- The run's own folder is preferred, because only that has its secrets.
---@param each outlast.MergedRun
---@return outlast.RunEvents
function merged_settings.open(each)
  local folder = frozen_copies.original_folder(each)
  if not folder then
    return from_copies(each)
  end
  local results = Results.open_restored(folder.path)
  results:close()
  return results
end

return merged_settings
