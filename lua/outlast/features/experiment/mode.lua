--- The mode of an experiment: a fixed number of trials of each test under each arm.
local Results = require "outlast.store.results"
local arm_runs = require "outlast.features.experiment.arm_runs"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local find_variables = require "outlast.engine.trials.find_variables"
local findings = require "outlast.features.experiment.findings"
local formats = require "outlast.report.formats"
local phrases = require "outlast.text.phrases"
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local MAX_TRIALS = 200000

---@class outlast.ExperimentMode: outlast.TrialMode
local mode = {
  findings = findings.of,
  document = require("outlast.features.experiment.document").sections,
  as_source = arm_runs.source_of,
}

--- The sample is drawn once, so that a resume cannot change the experiment's tests.
---@param candidates string[]
---@param design outlast.Design
---@return table record
local function draw_sample(candidates, design)
  local nodes = stats.sample(candidates, design.seed, design.sample)
  local trials = 1.0 * #nodes * #design.arms * design.trials
  if trials > MAX_TRIALS then
    local advice = "the experiment has %.0f trials, each a process, and the limit is %s: use "
      .. "--sample, or fewer --trials"
    failure.raise(advice, trials, words.number(MAX_TRIALS))
  end
  return { event = "sample", nodes = nodes, candidates = #candidates }
end

---@param sample table
---@param design outlast.Design
---@return string
local function size_of(sample, design)
  local tests, drawn = #sample.nodes, " (drawn from %s)"
  return ("%s%s x %s x %s = %s, in the order of seed %d"):format(
    words.count(tests, "test"),
    tests < sample.candidates and drawn:format(words.number(sample.candidates)) or "",
    words.count(#design.arms, "arm"),
    words.count(design.trials, "trial"),
    words.count(tests * #design.arms * design.trials, "trial"),
    design.seed
  )
end

function mode.perform(launch, runner)
  local design, drawn = launch.results().run.experiment, launch.results():last "sample"
  ---@cast design outlast.Design
  local sample = drawn or draw_sample(runner.nodes, design)
  local envs = sample.nodes[1] and runner:prepare_arms()
  if not envs then
    return
  elseif not drawn then
    launch.append(sample)
  end
  launch.say(size_of(sample, design))
  if launch.options.collect_only then
    return
  end
  local turns =
    stats.turns(sample.nodes, design.seed, #design.arms, design.trials, runner:count_gpus())
  for _, turn in ipairs(turns) do
    runner:queue({ arm_env = envs[turn.arm], node = turn.node }, turn.trial, turn.gpu)
  end
  runner:run(findings.tally(launch.results(), runner.trials))
  if design.shrink and not launch.is_stopping() then
    runner:search(function()
      return find_variables(runner, envs, sample.nodes)
    end)
  end
end

function mode.tally(results)
  return findings.tally(results, results:read_trials())
end

function mode.is_empty(results)
  return not results:last "sample"
end

function mode.exit_status(launch)
  local results = launch.results()
  if mode.is_empty(results) then
    return results:tally().bad > 0 and failure.status.bad or failure.status.no_tests
  end
  local tally = mode.tally(results)
  local none_ran = tally.total == tally.missed and not launch.options.collect_only
  return none_ran and failure.status.bad or failure.status.ok
end

--- All these files are generated from the journal, so after a full disk a resume writes them.
---@param folder outlast.Folder
local function save(folder)
  local results = Results.read(folder)
  local found = findings.of(results)
  file.write(results.folder:file "experiment.json", formats.of_trials(results, "json", found)())
  file.write(results.folder:file "experiment.html", formats.of_trials(results, "html", found)())
  arm_runs.write(results)
end

---@param results outlast.Results
---@return string[]
local function why_no_trials(results)
  local lines = { "No test could be tried." }
  for result in results:each() do
    local state = result.reason or result.state
    local why = ("%s: %s: %s"):format(result.node, state, phrases.cause(result))
    lines[#lines + 1] = #lines <= 10 and "  " .. words.line(why) or nil
  end
  local arms = results.run.experiment.arms
  if not lines[2] then
    return { "No tests were selected." }
  elseif arms[2] and results:tally().error > 0 then
    local advice = "The tests are collected under the first arm, %s: put an arm first that works."
    lines[#lines + 1] = advice:format(arms[1].name)
  end
  return lines
end

function mode.finish(launch)
  local sample = launch.results():last "sample"
  if not sample then
    return launch.is_stopping() and {} or why_no_trials(launch.results())
  elseif launch.options.collect_only then
    console.flush()
    io.stdout:write(table.concat(tables.join(sample.nodes, { "" }), "\n"))
    return nil
  end
  local problem = failure.catch(save, launch.folder)
  local saved = "In %s: experiment.json, experiment.html, and each arm as a source in arms/"
  launch.note_unwritten(problem, "resume to write it")
  return problem and {} or { saved:format(launch.folder.name), "" }
end

return mode
