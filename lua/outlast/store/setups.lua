--- The settings and environment of each launch. A merge keeps them for its runs, so that a failure
--- can be reproduced from the merge alone.
local records = require "outlast.model.records"
local tables = require "outlast.util.tables"

local setups = {}

--- The setups of one run.
---@class outlast.Setups
---@field source? string its id within a merge
---@field name? string
---@field folder? string the run's folder at the time of the merge
---@field run outlast.RunRecord
---@field launches outlast.LaunchSetup[]
---@field arms table[] the `arm` records

---@class outlast.LaunchSetup: outlast.LaunchRecord
---@field survey? outlast.Survey without its lists of files
---@field run? outlast.RunRecord only from `setups.find`
---@field launches? outlast.LaunchSetup[] only from `setups.find`: all launches of the run
---@field untracked? table<string, string> see features/bundle/untracked.lua

---@param run_events outlast.RunEvents of a run, not of a merge
---@return outlast.Setups
local function of_run(run_events)
  local launches = {}
  for _, event in ipairs(run_events:all("launch", "survey")) do
    local last = launches[#launches]
    if event.event == "launch" then
      launches[#launches + 1] = tables.overlay(event, { survey = last and last.survey })
    elseif last then
      last.survey = tables.overlay(event, { build = tables.overlay(event.build) })
      last.survey.suites, last.survey.collectors, last.survey.build.files = nil, nil, nil
    end
  end
  return { run = run_events.run, launches = launches, arms = run_events:all "arm" }
end

---@param run_events outlast.RunEvents
---@return outlast.Setups[]
function setups.of(run_events)
  return run_events.run.merged and run_events:all "setups" or { of_run(run_events) }
end

--- The `setups` record for a merge, if the source summary describes a run.
---@param summary outlast.SourceSummary
---@param run_events outlast.RunEvents that the summary came from
---@return table?
function setups.record(summary, run_events)
  for _, kept in ipairs(setups.of(run_events)) do
    if kept.source == summary.id then
      return kept
    elseif not run_events.run.merged then
      local folder = run_events.folder and run_events.folder.path
      local place = { event = "setups", source = summary.id, name = summary.name, folder = folder }
      return tables.overlay(kept, place)
    end
  end
  return nil
end

--- The setup of an attempt, or of a result without attempts. With no record, the setup of the last
--- launch of the last run.
---@param all outlast.Setups[]
---@param record? table
---@return outlast.LaunchSetup?
function setups.find(all, record)
  record = record or {}
  local own, launch = not record.source and all[#all] or nil, nil
  for _, each in ipairs(all) do
    local key = record.worker and each.source or each.name -- a result names its source
    own = record.source and key == record.source and each or own
  end
  local launches = own and own.launches or {}
  for _, each in ipairs(launches) do
    launch = each.time <= (record.time or 0) and each or launch
  end
  local number = math.tointeger(tonumber((record.worker or ""):match "^%d+"))
  launch = launches[number] or launch or launches[#launches]
  if not (own and launch) then
    return nil
  end
  records.expect_whole_launch(launch)
  launch = tables.overlay(launch, { run = own.run, launches = launches })
  for _, arm in ipairs(launch.survey and own.arms or {}) do
    if arm.name == record.arm then
      launch.environment, launch.python = arm.environment, { path = arm.python }
      launch.run = tables.overlay(own.run, { directory = arm.directory })
      launch.survey = tables.overlay(launch.survey, { root = arm.root, build = arm.build })
      launch.unset = arm.unset
    end
  end
  return launch
end

return setups
