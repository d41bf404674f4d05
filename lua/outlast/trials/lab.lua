--- Running trials in a launch. One that an earlier launch has finished is not run again, so a
--- search resumes by being made afresh: it meets the same outcomes until it reaches new ground.
local Ledger = require "outlast.trials.ledger"
local failure = require "outlast.failure"
local plan = require "outlast.run.plan"
local recipe = require "outlast.run.recipe"
local tables = require "outlast.tables"
local variants = require "outlast.policy.variants"
local vocabulary = require "outlast.vocabulary"

--- A test can end its process at random, and so keep the ones after it from running.
local MOST_SPOILT = 3

--- An arm's.
---@class outlast.Station: outlast.Venue
---@field arm string
---@field survey outlast.Survey
---@field suites table<string, true?> that survey's

--- The trials of one test under one arm.
---@class outlast.Series
---@field station outlast.Station
---@field node string
---@field before? string[] tests of its file that run first, in the same process
---@field outcomes? table[] that Lab:outcome has given
---@field used? integer and how many trials that took

--- What a search has come to.
---@class outlast.Finding
---@field verdict string
---@field message string
---@field culprits string[]

---@class outlast.Lab
---@field launch outlast.Launch
---@field ledger outlast.Ledger
---@field runnable table<string, true?> the tests that are collected, and not held back
---@field private recipes table<string, outlast.Recipe?>
---@field private tried table<outlast.Trial, true?> in this launch
local Lab = {}
Lab.__index = Lab

--- A policy as it applies to trials. A failure is what they are run for, so it is not retried, ends
--- no process that could go on, and makes no streak.
---@param policy outlast.Policy
---@return outlast.Policy
function Lab.rules(policy)
  local stops = {}
  for name, entry in pairs(policy.stop) do
    stops[name] = name ~= "failure" and not (type(entry) == "table" and entry.is_streak) and entry
      or nil
  end
  return tables.overlay(policy, { stop = stops, retry = {}, restart = function() end })
end

---@param venue outlast.Venue
---@param survey outlast.Survey
---@return outlast.Station
function Lab.station(venue, survey)
  return tables.overlay(venue, { survey = survey, suites = tables.set(survey.suites) })
end

---@param launch outlast.Launch
---@param stock outlast.Stock
---@return outlast.Lab
function Lab.new(launch, stock)
  local ledger, runnable = Ledger.read(launch.results), {}
  for _, nodes in pairs(stock.queued) do
    for _, node in ipairs(nodes) do
      runnable[node] = true
    end
  end
  if launch.settings.options.include_excluded then
    ledger.quarantined = {}
  end
  table.insert(launch.observers, ledger)
  return setmetatable(
    { launch = launch, ledger = ledger, runnable = runnable, recipes = {}, tried = {} },
    Lab
  )
end

--- Why a series cannot be run, if it cannot.
---@private
---@param series outlast.Series
---@param nodes string[]
---@return outlast.Hold?
function Lab:hold_on(series, nodes)
  for _, node in ipairs(nodes) do
    if self.ledger.quarantined[node] then
      return { reason = "quarantined", message = node .. " wedged, or lost its GPU or the host" }
    end
  end
  local result = not self.runnable[series.node] and self.launch.results:get(series.node)
  if result and result.reason then
    return { reason = result.reason, message = result.message }
  end
  local is_there = self.runnable[series.node]
    and series.station.suites[vocabulary.suite_of(series.node)]
  return not is_there
      and { reason = "not-collected", message = "its file has no such test, or is not there" }
    or nil
end

--- Queues a trial, unless it is over or is held back.
---@param series outlast.Series
---@param number integer
---@param lane? outlast.Device
function Lab:queue(series, number, lane)
  local launch, station = self.launch, series.station
  local trial = self.ledger:get(station.arm, series.node, number)
  if Ledger.is_over(trial) or self.tried[trial] then
    return
  end
  self.tried[trial] = true
  local nodes = tables.join(series.before or {}, { series.node })
  local hold = self:hold_on(series, nodes)
  if hold then
    if hold.reason ~= (trial.outcome or {}).reason then
      self.ledger:add(launch:miss(trial, hold.reason, hold.message))
    end
    return
  end
  local part = variants.part_of(launch.policy.variants, series.node)
  local key, gpus = station.arm .. "\0" .. part, plan.gpus_for(launch.policy, series.node)
  self.recipes[key] = self.recipes[key] or recipe.for_file(launch, station, station.survey, part)
  trial.outcome, trial.reached = nil, nil
  launch.supervisor:add {
    recipe = self.recipes[key],
    nodes = nodes,
    trial = number,
    gpus = gpus,
    alone = trial.suspect or plan.runs_alone(launch.policy, series.node),
    lane = gpus == 1 and lane or nil,
  }
end

--- Within a search: ends it, with a finding or because the launch is cut short.
---@param finding? outlast.Finding
function Lab.end_search(finding)
  local ending = failure.new "the search has ended" --[[@as table]]
  ending.is_end, ending.finding = true, finding
  error(ending)
end

--- Within a search: the outcome of a series' trial, which is run if need be, with the next few if
--- there are jobs to spare. Trials whose process ended before the test are passed over. If that
--- keeps happening, the outcome is `missed` for the reason "spoilt".
---@param series outlast.Series
---@param index integer
---@return outlast.Attempt|outlast.Result
function Lab:outcome(series, index)
  series.outcomes = series.outcomes or {}
  local spoilt = 0
  while not series.outcomes[index] do
    series.used = (series.used or 0) + 1
    local trial = self.ledger:get(series.station.arm, series.node, series.used)
    if not Ledger.is_over(trial) and not self.tried[trial] and not self.launch:is_cut_short() then
      for number = series.used, series.used + self.launch.jobs - 1 do
        self:queue(series, number)
      end
      self.launch:test()
    end
    if self.launch:is_cut_short() and not Ledger.is_over(trial) then
      Lab.end_search()
    end
    spoilt = trial.outcome and 0 or spoilt + 1
    local last = ("its process kept ending after %s"):format(
      (trial.reached or {}).node or "its start"
    )
    series.outcomes[#series.outcomes + 1] = trial.outcome
      or spoilt >= MOST_SPOILT and { state = "missed", reason = "spoilt", message = last }
      or nil
  end
  return series.outcomes[index]
end

--- Makes a search, and journals what it finds unless the launch is cut short.
---@param search fun(): outlast.Finding
function Lab:search(search)
  local problem, finding = failure.catch(search)
  ---@cast problem table?
  if problem and not problem.is_end then
    error(problem)
  end
  finding = problem and problem.finding or finding
  if finding then
    self.launch:append(tables.overlay(finding, { event = "finding" }))
  end
end

return Lab
