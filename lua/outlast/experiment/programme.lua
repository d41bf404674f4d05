--- The programme of an experiment: so many trials of each test under each arm.
local Lab = require "outlast.trials.lab"
local Ledger = require "outlast.trials.ledger"
local Results = require "outlast.results"
local console = require "outlast.core.console"
local environment = require "outlast.run.environment"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local findings = require "outlast.experiment.findings"
local lines = require "outlast.report.lines"
local report = require "outlast.trials.report"
local schedule = require "outlast.experiment.schedule"
local shrink = require "outlast.experiment.shrink"
local sources = require "outlast.experiment.sources"
local stations = require "outlast.experiment.stations"
local summary = require "outlast.trials.summary"
local tables = require "outlast.tables"
local words = require "outlast.words"

local MOST_TRIALS = 200000

---@class outlast.ExperimentProgramme: outlast.TrialProgramme
local programme = {
  noun = "trial",
  rules = Lab.rules,
  findings = findings.of,
  document = require "outlast.experiment.document",
}

--- The one on record, with its secrets if they have been given again.
---@param launch outlast.Launch
---@return outlast.Design
local function design_of(launch)
  local given, frozen = launch.settings.design, launch.results.run.experiment
  ---@cast frozen outlast.Design
  local design = tables.overlay(frozen, { arms = {} })
  for index, arm in ipairs(frozen.arms) do
    local again, env = given and given.arms[index], tables.overlay(arm.env)
    for name, value in pairs(again and again.name == arm.name and again.env or {}) do
      env[name] = value and environment.redact(name, value) == env[name] and value or env[name]
    end
    design.arms[index] = tables.overlay(arm, { env = env })
  end
  return design
end

function programme.venue(launch)
  local venues = {}
  for index, arm in ipairs(design_of(launch).arms) do
    venues[index] = stations.venue(launch, arm) -- each, to refuse a bad one before any wait
  end
  return venues[1]
end

--- The tests are drawn once, so that a resume cannot change what the experiment is about.
---@param launch outlast.Launch
---@param stock outlast.Stock
---@param design outlast.Design
---@return string[] nodes
---@return table? record that is still to be journaled
local function sample_of(launch, stock, design)
  local drawn, candidates = launch.results:last "sample", {}
  if drawn then
    return drawn.nodes, nil
  end
  for _, suite in ipairs(stock.survey.suites) do
    table.move(stock.queued[suite], 1, #stock.queued[suite], #candidates + 1, candidates)
  end
  local nodes = schedule.sample(candidates, design)
  local trials = 1.0 * #nodes * #design.arms * design.trials
  if trials > MOST_TRIALS then
    local advice = "that is %.0f trials, each in a process of its own, and the limit is %s: use "
      .. "--sample, or fewer --trials"
    failure.raise(advice, trials, words.number(MOST_TRIALS))
  end
  return nodes, { event = "sample", nodes = nodes, candidates = #candidates }
end

---@param launch outlast.Launch
---@param design outlast.Design
local function say_size(launch, design)
  local sample = launch.results:last "sample" --[[@as table]]
  local tests = #sample.nodes
  launch.progress:say(
    ("%s%s x %s x %s = %s, in the order of seed %d"):format(
      words.count(tests, "test"),
      tests < sample.candidates and (" (drawn from %s)"):format(words.number(sample.candidates))
        or "",
      words.count(#design.arms, "arm"),
      words.count(design.trials, "trial"),
      words.count(tests * #design.arms * design.trials, "trial"),
      design.seed
    )
  )
end

function programme.perform(launch, stock)
  local design = design_of(launch)
  local nodes, record = sample_of(launch, stock, design)
  local all = nodes[1] and stations.of(launch, design, stock.survey)
  if not all then
    return
  end
  stations.announce(launch, design, all)
  if record then
    launch:append(record)
  end
  launch:reread()
  say_size(launch, design)
  if launch.settings.options.collect_only then
    return
  end

  local lab, patients = Lab.new(launch, stock), launch.ward.patients
  for _, turn in ipairs(schedule.turns(nodes, design, #patients)) do
    local lane = patients[2] and patients[turn.lane].device
    lab:queue({ station = all[turn.arm], node = nodes[turn.node] }, turn.trial, lane)
  end
  launch:begin_tests(findings.tally(launch.results, lab.ledger))
  launch:test()
  if design.shrink and not launch:is_cut_short() then
    launch.total = nil
    lab:search(function()
      return shrink(lab, design, all, nodes)
    end)
  end
end

function programme.tally(results)
  return findings.tally(results, Ledger.read(results))
end

function programme.judge(launch)
  local results = launch.results
  if not results:last "sample" then
    return results:tally().bad > 0 and failure.status.bad or failure.status.no_tests
  end
  local tally = programme.tally(results)
  local none_ran = tally.total == tally.missed and not launch.settings.options.collect_only
  return none_ran and failure.status.bad or failure.status.ok
end

--- These can all be made again from the journal, so a full disk costs nothing that a resume lacks.
---@param folder outlast.Folder
local function save(folder)
  local results = Results.read(folder)
  local found = findings.of(results)
  file.write(results.folder:file "experiment.json", report(results, "json", found)())
  file.write(results.folder:file "experiment.html", report(results, "html", found)())
  sources.write(results, stations.recorded(results))
end

---@param results outlast.Results
---@return string[]
local function why_no_trials(results)
  local said = { "No test could be tried." }
  for result in results:each() do
    local why = ("%s: %s: %s"):format(
      result.node,
      result.reason or result.state,
      lines.cause(result)
    )
    said[#said + 1] = #said <= 10 and "  " .. words.line(why) or nil
  end
  local arms = results.run.experiment.arms
  local advice = "The tests are collected under the first arm, %s: put one first that can."
  said[#said + 1] = said[2]
      and arms[2]
      and results:tally().error > 0
      and advice:format(arms[1].name)
    or nil
  return said[2] and said or { "No tests were selected." }
end

function programme.conclude(launch)
  local results, name = launch.results, launch.folder.name
  local sample = results:last "sample"
  if not sample then
    summary(launch, launch:is_cut_short() and {} or why_no_trials(results))
  elseif launch.settings.options.collect_only then
    console.flush()
    io.stdout:write(table.concat(tables.join(sample.nodes, { "" }), "\n"))
  else
    local problem = failure.catch(save, launch.folder)
    local saved = "In %s: experiment.json, experiment.html, and each arm as a source in arms/"
    launch:note_unwritten(problem, "a resume writes it")
    summary(launch, problem and {} or { saved:format(name), "" })
  end
end

return programme
