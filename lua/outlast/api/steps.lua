--- Makes a script safe to run again: a step that is done is skipped, and a step that was started
--- is resumed. Outside a script, each of these functions only calls its action.
local Folder = require "outlast.store.folder"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local literal = require "outlast.util.literal"
local say = require "outlast.util.say"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local steps = {}

---@type outlast.StepLog?
local log

--- The script and its command line, as options for its runs' records.
---@type outlast.Options
local provenance = {}

--- After a signal, no other step may start, even if the script has caught the error.
---@type outlast.Failure?
local interruption

---@param opened outlast.StepLog
---@param command string[]
---@param script { path: string, text: string }
function steps.use_log(opened, command, script)
  log, provenance = opened, { command = command, started_by = script }
end

--- The options, with the script and its command line if there is one.
---@generic T: table
---@param options T
---@return T
function steps.with_provenance(options)
  return tables.overlay(options, provenance)
end

---@return boolean
function steps.are_logged()
  return log ~= nil
end

function steps.expect_no_signal()
  if interruption then
    error(failure.new("interrupted", interruption.status))
  end
end

--- Calls an action that a signal can interrupt, and remembers if one did.
---@param action function
---@param ... any
---@return any
function steps.interruptible(action, ...)
  steps.expect_no_signal()
  local problem, result = failure.catch(action, ...)
  if problem then
    interruption = log and problem.status > 128 and problem or nil
    error(problem)
  end
  return result
end

---@param what string
local function say_done(what)
  say("%s is done already", words.line(what, 175))
end

--- Identifies a run by its folder and its start time.
---@param folder string
---@return table
local function identify(folder)
  return { folder, (Folder.at(folder):first_record() or {}).time }
end

--- If a signal or the machine ends a run early, the script ends too, because the next step would
--- use an incomplete result. The step is not recorded as done, so the script resumes with it.
---@param step_log outlast.StepLog
---@param request table
---@param action fun(key: string, record: outlast.StepRecord): outlast.Outcome
---@return outlast.Outcome
local function run_step(step_log, request, action)
  local key, record = step_log:next_step(request)
  if record.done and record.out and Folder.at(record.out):has_run() then
    say_done(record.out)
    return literal.value(record.value)
  end
  local outcome = steps.interruptible(function()
    local ended = action(key, record)
    local is_early = ended.status >= failure.status.stopped
    if is_early and require("outlast.query.outcome").ended_early(ended) then
      local why = ended.stop and "stopped by " .. ended.stop.rule or ended.state
      error(failure.new(("%s was %s"):format(ended.folder, why), ended.status))
    end
    return ended
  end)
  console.flush()
  step_log:append(key, { done = true, out = outcome.folder, value = literal.of(outcome) })
  return outcome
end

--- A step that makes a run folder.
---@param command string
---@param from? string the run that the step starts from. If that run is recreated, so is the step
---@param options outlast.Options|outlast.RerunOptions
---@param action fun(options: table): outlast.Outcome
---@return outlast.Outcome
function steps.launch(command, from, options, action)
  if not log or options.collect_only and not options.out then
    return steps.interruptible(action, options)
  end
  local request = { command, from and identify(from) or {}, options }
  return run_step(log, request, function(key, record)
    local fresh <close> = not (options.out or record.out) and Folder.fresh()
    local out = fresh and fresh.name or options.out or record.out
    log:append(key, { out = out })
    -- Between two rounds, a rerun with `until_settled` looks finished.
    local once = not (options.until_settled and record.out)
    local overrides = { out = out, resume = true, once = once }
    return action(steps.with_provenance(tables.overlay(options, overrides)))
  end)
end

--- A step that resumes a run.
---@param folder string
---@param options outlast.Options
---@param action fun(folder: string, options: outlast.Options): outlast.Outcome
---@return outlast.Outcome
function steps.relaunch(folder, options, action)
  if not log then
    return action(folder, options)
  end
  return run_step(log, { "resume", identify(folder), options }, function()
    return action(folder, steps.with_provenance(options))
  end)
end

--- A command is done only when it has succeeded, so a failed command runs again next time.
---@param checked outlast.CheckedCommand
---@param action fun(): outlast.CommandResult
---@return outlast.CommandResult
function steps.command(checked, action)
  if not log or checked.always then
    return steps.interruptible(action)
  end
  local key, record = log:next_step { checked.words, checked.env or {}, checked.directory or "." }
  if record.done then
    say_done(("`%s`"):format(words.command(checked.words)))
    return literal.value(record.value)
  end
  local result = steps.interruptible(action)
  console.flush()
  if result.ok then
    log:append(key, { done = true, value = literal.of(result) })
  end
  return result
end

---@param name string
---@param action function
---@return any
function steps.named(name, action)
  if not log then
    return action()
  end
  local key, record = log:next_step { "step", name }
  if record.done then
    say_done("the step " .. name)
    return literal.value(record.value)
  end
  local value = log:within(key, action)
  steps.expect_no_signal() -- the action may have caught the interruption
  local text =
    failure.within(("the step %s must return plain data"):format(name), literal.of, value)
  log:append(key, { done = true, value = text })
  return literal.value(text) -- the same value as when the step is skipped
end

return steps
