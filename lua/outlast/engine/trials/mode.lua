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
---@field findings fun(results: outlast.Results): table the findings, as data
---@field document fun(findings: table, limits: outlast.Limits): outlast.Section[] as text
---@field exit_status fun(launch: outlast.Context): integer not called after a stop or interrupt
---@field finish fun(launch: outlast.Context): string[]? saves the findings, and returns lines for
--- the summary, or nil for no summary
---@field rules? fun(policy: outlast.Policy): outlast.Policy replaces the usual rules of trials
---@field adjust_env? fun(launch: outlast.Context, exec_env: outlast.ExecEnv): outlast.ExecEnv? in
--- which the launch collects its tests
---@field progress? fun(results: outlast.Results): string a line for `status`
---@field is_whole? boolean its Markdown is not shortened to fit a GitHub issue
---@field is_empty? fun(results: outlast.Results): boolean the folder has nothing worth keeping
---@field as_source? fun(folder: outlast.Folder, design: outlast.Design): string the run folder that
--- represents this run in a merge

---@class outlast.ModeOfTrials: outlast.Mode
local mode = { noun = "trial" }

--- Trials are expected to fail. So a failure is not retried, does not restart the worker, and does
--- not count for a streak rule or --stop-on-failure.
function mode.rules(policy, kind)
  if kind.trial_mode().rules then
    return kind.trial_mode().rules(policy)
  end
  local kept = {}
  for name, entry in pairs(policy.stop) do
    local rule = type(entry) == "table" and entry or {}
    if not (rule.is_streak or name == "failure" and rule.is_first_failure) then
      kept[name] = entry
    end
  end
  return tables.overlay(policy, { stop = kept, retry = {}, restart = function() end })
end

--- Returns the baseline's environment. Builds every arm's environment, so that an invalid arm is
--- refused immediately.
function mode.exec_env(launch)
  if not launch.results.kind.design then
    local exec_env, inherited = worker_spec.default_env(launch), launch.results.kind.variables
    inherited = tables.omit(inherited or {}, tables.keys(launch.policy.env))
    exec_env.variables = tables.overlay(inherited, exec_env.variables)
    local adjust = launch.results.kind.trial_mode().adjust_env
    return adjust and adjust(launch.context, exec_env) or exec_env
  end
  return tables.map(arm_envs.design(launch).arms, function(arm)
    return arm_envs.exec_env(launch, arm)
  end)[1]
end

function mode.perform(launch, work)
  launch.results.kind.trial_mode().perform(launch.context, TrialRunner.new(launch, work))
end

function mode.exit_status(launch)
  return launch.results.kind.trial_mode().exit_status(launch.context)
end

function mode.summarise(launch)
  local results, folder = launch.results, launch.folder.name
  local lines = results.kind.trial_mode().finish(launch.context)
  if not lines then
    return
  end
  local tally = results:counts()
  local done = tables.overlay(tally)
  done.total, done.missed = tally.total - tally.pending, tally.missed - tally.pending
  local text = { "", phrases.totals(done, "trial") .. ", in " .. words.duration(results.elapsed) }
  for _, event in ipairs(results:latest("lost", "recovery")) do
    text[#text + 1] = phrases.gpu_event(event, folder)
  end
  local interrupt = results:latest("interrupt")[1]
  text[#text + 1] = launch.stop and phrases.stop(launch.stop)
  text[#text + 1] = interrupt and "Interrupted by " .. interrupt.signal
  text = tables.join(text, lines)
  if launch:is_stopping() then
    text[#text + 1] = "To resume: outlast resume " .. words.quote(folder)
  end
  console.write(words.plain(table.concat(text, "\n")) .. "\n")
end

return mode
