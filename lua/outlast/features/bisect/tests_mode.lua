--- The mode of a bisection over tests: trials of one test, after fewer and fewer of the others.
local answer = require "outlast.features.bisect.answer"
local document = require "outlast.text.document"
local failure = require "outlast.util.failure"
local find_culprits = require "outlast.engine.trials.find_culprits"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"
local words = require "outlast.util.words"

---@class outlast.BisectMode: outlast.TrialMode
local mode = { tally = answer.tally, findings = answer.findings, finish = answer.save }

function mode.perform(launch, runner)
  local run, before, unavailable = launch.results().run, {}, {}
  local target = run.bisect --[[@as outlast.BisectTarget]]
  for _, node in ipairs(launch.folder:read_frozen_list(run.only)) do
    if node ~= target.node then
      table.insert(runner.runnable[node] and before or unavailable, node)
    end
  end
  local count = words.count(#before + #unavailable, "test")
  launch.say(("it failed after %s in its process: %s"):format(count, target.cause))
  if unavailable[1] and runner.runnable[target.node] then
    launch.say("warning: cannot try these excluded, deferred or missing tests:", unavailable)
  end
  local series = {}
  local function series_for(arm, earlier)
    local arm_env = tables.overlay(runner.default_env, { arm = arm })
    series[arm] = series[arm] or { arm_env = arm_env, node = target.node, before = earlier }
    return series[arm]
  end
  local wanted = { trials = target.trials, series_for = series_for, progress = launch.progress }
  wanted.is_failure = trials.has_failed
  runner:search(function()
    local finding = find_culprits(runner, wanted, before)
    local nodes = tables.join(finding.culprits, { target.node })
    finding.command = runner:shell_command { nodes = nodes, env = runner:variables_of(target.node) }
    return finding
  end)
end

function mode.document(found, limits)
  local section = {
    title = "Bisection",
    { paragraph = document.literal(found.node) },
    { paragraph = document.literal(found.message) },
  }
  section[#section + 1] = found.culprits[1]
    and document.list(found.culprits, limits.rows, document.literal)
  if found.cause_id and found.original_cause_id and found.cause_id ~= found.original_cause_id then
    section[#section + 1] =
      { paragraph = "It fails differently than in its run, so this may be another fault:" }
    section[#section + 1] = {
      items = {
        { "in its run: ", document.literal(found.original_cause) },
        { "here: ", document.literal(found.cause) },
      },
    }
  end
  if found.command then
    local hangs = found.signature == "timedout"
    section[#section + 1] =
      { paragraph = "To reproduce it" .. (hangs and " (it will hang, with no deadline):" or ":") }
    section[#section + 1] = { script = { words.line(found.command) } }
  end
  return { section }
end

function mode.exit_status(launch)
  return mode.findings(launch.results()).culprits[1] and failure.status.ok or failure.status.bad
end

return mode
