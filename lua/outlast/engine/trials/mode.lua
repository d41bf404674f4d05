--- The mode of a launch that runs trials. A feature's outlast.TrialMode says which trials.
local TrialRunner = require "outlast.engine.trials.runner"
local arm_envs = require "outlast.engine.trials.arm_envs"
local console = require "outlast.core.console"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"
local worker_spec = require "outlast.engine.workers.spec"

--- What a feature supplies for a run of trials.
---@class outlast.TrialMode
---@field perform fun(launch: outlast.Context, runner: outlast.TrialRunner)
---@field tally fun(results: outlast.Results): outlast.Tally
---@field findings fun(results: outlast.Results): table its answer, as data
---@field document fun(findings: table, limits: outlast.Limits): outlast.Section[] and in words
---@field exit_status fun(launch: outlast.Context): integer unless it was stopped or interrupted
---@field finish fun(launch: outlast.Context): string[]? saves its answer, and returns lines for the
--- summary, or nil for no summary
---@field is_empty? fun(results: outlast.Results): boolean its folder has nothing worth keeping
---@field as_source? fun(folder: outlast.Folder, design: outlast.Design): string the run folder that
--- stands for it in a merge

---@class outlast.ModeOfTrials: outlast.Mode
local mode = { noun = "trial" }

--- A failure is what trials are run for. So it is not retried, ends no process that could continue,
--- and counts for neither a streak nor --stop-on-failure.
function mode.rules(policy)
  local kept = {}
  for name, entry in pairs(policy.stop) do
    local rule = type(entry) == "table" and entry or {}
    if not (rule.is_streak or name == "failure" and rule.is_first_failure) then
      kept[name] = entry
    end
  end
  return tables.overlay(policy, { stop = kept, retry = {}, restart = function() end })
end

--- The baseline's. Each arm's is made, so that a bad arm is refused before any wait.
function mode.exec_env(launch)
  local all = {}
  for index, arm in ipairs(launch.results.kind.design and arm_envs.design(launch).arms or {}) do
    all[index] = arm_envs.exec_env(launch, arm)
  end
  return all[1] or worker_spec.default_env(launch)
end

function mode.perform(launch, work)
  launch.results.kind.trial_mode().perform(launch.context, TrialRunner.new(launch, work))
end

function mode.exit_status(launch)
  return launch.results.kind.trial_mode().exit_status(launch.context)
end

function mode.summarise(launch)
  local results, folder = launch.results, launch.folder.name
  local said = results.kind.trial_mode().finish(launch.context)
  if not said then
    return
  end
  local tally = results:counts()
  local done = tables.overlay(
    tally,
    { total = tally.total - tally.pending, missed = tally.missed - tally.pending }
  )
  local text = { "", phrases.totals(done, "trial") .. ", in " .. words.duration(results.elapsed) }
  for _, event in ipairs(results:latest("lost", "recovery")) do
    text[#text + 1] = phrases.gpu_event(event, folder)
  end
  local interrupt = results:latest("interrupt")[1]
  text[#text + 1] = launch.stop and phrases.stop(launch.stop)
  text[#text + 1] = interrupt and "Interrupted by " .. interrupt.signal
  text = tables.join(text, said)
  text[#text + 1] = launch:is_stopping() and "To go on: outlast resume " .. words.quote(folder)
    or nil
  console.write(words.plain(table.concat(text, "\n")) .. "\n")
end

return mode
