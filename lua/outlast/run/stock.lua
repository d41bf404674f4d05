--- What there is to run: the survey, each file's plan, and the tests that are held back.
local collect = require "outlast.run.collect"
local marks = require "outlast.run.marks"
local plan = require "outlast.run.plan"
local retest = require "outlast.health.retest"
local survey = require "outlast.run.survey"
local unmatched = require "outlast.run.unmatched"

--- Lua lets garbage grow to the size of what is live, which while planning is every test's ID.
local EAGER_PAUSE = 110

---@class outlast.Stock
---@field survey outlast.Survey
---@field holds outlast.Holds
---@field queued table<string, string[]> the tests with no verdict that are not held back, by suite
---@field suspects table<string, true>

---@param launch outlast.Launch
---@param suspects table<string, true>
---@return outlast.Stock? # nil if the launch was cut short
return function(launch, suspects)
  launch.recipes = {}
  local found, selection = survey.take(launch)
  if not found or not selection then
    return nil
  end
  local holds = collect(launch, found, selection)
  if launch:is_cut_short() then
    return nil
  end
  collectgarbage("incremental", EAGER_PAUSE)
  if not launch.testing then
    unmatched(launch, found, selection, holds)
  end
  marks.apply(launch)
  retest(launch)
  local queued = plan.settle(launch, found, holds)
  return { survey = found, holds = holds, queued = queued, suspects = suspects }
end
