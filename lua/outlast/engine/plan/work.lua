--- What there is to run: the survey, each file's plan, and the tests that are held back.
local collect = require "outlast.engine.plan.collect"
local marks = require "outlast.engine.plan.marks"
local plan = require "outlast.engine.plan"
local retest = require "outlast.engine.health.retest"
local survey = require "outlast.engine.plan.survey"
local tables = require "outlast.util.tables"
local unmatched = require "outlast.engine.plan.unmatched"

---@class outlast.Work
---@field survey outlast.Survey
---@field exclusions outlast.Exclusions
---@field surveyed table<string, true?> its files
---@field specs table<string, outlast.WorkerSpec?> by file or variant: those that have collected it
---@field suspects table<string, true> each runs first, and alone

---@param launch outlast.Launch
---@param suspects table<string, true>
---@return outlast.Work? # nil if the launch was cut short
return function(launch, suspects)
  local found, selection = survey.take(launch)
  if not found or not selection then
    return nil
  end
  local exclusions, specs = collect(launch, found, selection)
  if launch:is_stopping() then
    return nil
  end
  if not launch.testing then
    unmatched(launch, found, selection, exclusions)
  end
  marks.apply(launch)
  retest(launch)
  local work = { survey = found, exclusions = exclusions, specs = specs, suspects = suspects }
  work.surveyed = tables.set(found.suites)
  plan.update_reasons(launch, work)
  return work
end
