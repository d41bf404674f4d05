--- What makes a script safe to run again: each step is skipped if it is done, and goes on if it was
--- begun. Outside a script, each of these just calls its action.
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

--- The script's command line, for its runs' records.
---@type string[]?
local typed

--- Once a signal has come, no other step may start, though the script has caught the error.
---@type outlast.Failure?
local interruption

---@param opened outlast.StepLog
---@param command string[]
function steps.keep(opened, command)
  log, typed = opened, command
end

---@return boolean
function steps.are_kept()
  return log ~= nil
end

function steps.expect_no_signal()
  if interruption then
    error(failure.new("interrupted", interruption.status))
  end
end

--- Calls something that a signal can interrupt.
---@param action function
---@param ... any
---@return any
function steps.attend(action, ...)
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

--- A step that a signal or the machine has kept from its end ends the script too, since the next
--- step would build on half a result. It stays open, and so is where the script goes on.
---@param made outlast.Outcome
---@return outlast.Outcome
local function expect_end(made)
  if made.status >= failure.status.stopped and require("outlast.query.outcome").is_open(made) then
    local why = made.stop and "stopped by " .. made.stop.rule or made.state
    error(failure.new(("%s was %s"):format(made.folder, why), made.status))
  end
  return made
end

---@param folder string
---@return table
local function identify(folder)
  return { folder, (Folder.at(folder):first_record() or {}).time }
end

---@param kept outlast.StepLog
---@param request table
---@param action fun(key: string, note: outlast.Note): outlast.Outcome
---@return outlast.Outcome
local function take(kept, request, action)
  local key, note = kept:next_step(request)
  if note.done and note.out and Folder.at(note.out):holds_run() then
    say_done(note.out)
    return literal.value(note.value)
  end
  local made = steps.attend(function()
    return expect_end(action(key, note))
  end)
  console.flush()
  kept:note(key, { done = true, out = made.folder, value = literal.of(made) })
  return made
end

--- A step that makes a run folder.
---@param command string
---@param from? string the run that it is made from. If that is made anew, this is another step
---@param options outlast.Options|outlast.RerunOptions
---@param action fun(options: table): outlast.Outcome
---@return outlast.Outcome
function steps.launch(command, from, options, action)
  if not log or options.collect_only and not options.out then
    return steps.attend(action, options)
  end
  return take(log, { command, from and identify(from) or {}, options }, function(key, note)
    local fresh <close> = not (options.out or note.out) and Folder.fresh()
    local out = fresh and fresh.name or options.out or note.out
    log:note(key, { out = out })
    -- Between two of its rounds, a rerun that is to settle looks as if it were over.
    local once = not (options.until_settled and note.out)
    return action(
      tables.overlay(options, { out = out, resume = true, once = once, command = typed })
    )
  end)
end

--- A step that goes on with one.
---@param folder string
---@param options outlast.Options
---@param action fun(folder: string, options: outlast.Options): outlast.Outcome
---@return outlast.Outcome
function steps.relaunch(folder, options, action)
  if not log then
    return action(folder, options)
  end
  return take(log, { "resume", identify(folder), options }, function()
    return action(folder, tables.overlay(options, { command = typed }))
  end)
end

--- A command is done only once it has succeeded, so that mending its cause is enough.
---@param checked outlast.CheckedCommand
---@param action fun(): outlast.CommandResult
---@return outlast.CommandResult
function steps.command(checked, action)
  if not log or checked.always then
    return steps.attend(action)
  end
  local key, note = log:next_step { checked.words, checked.env or {}, checked.directory or "." }
  if note.done then
    say_done(("`%s`"):format(words.command(checked.words)))
    return literal.value(note.value)
  end
  local result = steps.attend(action)
  console.flush()
  if result.ok then
    log:note(key, { done = true, value = literal.of(result) })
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
  local key, note = log:next_step { "step", name }
  if note.done then
    say_done("the step " .. name)
    return literal.value(note.value)
  end
  local value = log:within(key, action)
  steps.expect_no_signal() -- which it may have caught
  local text =
    failure.within(("the step %s must return plain data"):format(name), literal.of, value)
  log:note(key, { done = true, value = text })
  return literal.value(text) -- as it will be next time
end

return steps
