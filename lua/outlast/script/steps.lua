--- What makes a script safe to run again: each step is skipped if it is done, and goes on if it was
--- begun. Outside a script, each of these just calls its action.
local Folder = require "outlast.run.folder"
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local tables = require "outlast.tables"
local words = require "outlast.words"

local steps = {}

---@type outlast.StepLog?
local log

--- The script's command line, for its runs' records.
---@type string[]?
local typed

---@param opened outlast.StepLog
---@param command string[]
function steps.keep(opened, command)
  log, typed = opened, command
end

---@return boolean
function steps.are_kept()
  return log ~= nil
end

---@param what string
local function say_done(what)
  console.write(words.line(("outlast: %s is done already"):format(what), 200) .. "\n")
end

--- A step that a signal or the machine has kept from its end ends the script too, since the next
--- step would build on half a result. It stays open, and so is where the script goes on.
---@param made outlast.Outcome
local function expect_end(made)
  if made.status >= failure.status.stopped and require("outlast.outcome").is_open(made) then
    local why = made.stop and "stopped by " .. made.stop.rule or made.state
    error(failure.new(("%s was %s"):format(made.folder, why), made.status))
  end
end

---@param kept outlast.StepLog
---@param request table
---@param action fun(key: string, note: outlast.Note): outlast.Outcome
---@return outlast.Outcome
local function take(kept, request, action)
  local key, note = kept:next_step(request)
  if note.done and note.out and Folder.at(note.out):holds_run() then
    say_done(note.out)
    return note.value
  end
  local made = action(key, note)
  console.flush()
  expect_end(made)
  kept:note(key, { done = true, out = made.folder, value = made })
  return made
end

--- A step that makes a run folder.
---@param request any[]
---@param options outlast.Options|outlast.RerunOptions
---@param action fun(options: table): outlast.Outcome
---@return outlast.Outcome
function steps.launch(request, options, action)
  if not log or options.collect_only and not options.out then
    return action(options)
  end
  return take(log, { request, options }, function(key, note)
    local out = options.out or note.out or require("outlast.run").fresh_name()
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
  return take(log, { "resume", folder, options }, function()
    return action(folder, tables.overlay(options, { command = typed }))
  end)
end

--- A command is done only once it has succeeded, so that mending its cause is enough.
---@param checked outlast.CheckedCommand
---@param action fun(): outlast.CommandResult
---@return outlast.CommandResult
function steps.command(checked, action)
  if not log or checked.always then
    return action()
  end
  local key, note = log:next_step { checked.words, checked.env or {}, checked.directory or "." }
  if note.done then
    say_done(("`%s`"):format(words.command(checked.words)))
    return note.value
  end
  local result = action()
  console.flush()
  if result.ok then
    log:note(key, { done = true, value = result })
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
    return note.value
  end
  local value = log:within(key, action)
  local is_plain, encoded = pcall(json.encode, { value = value })
  if not is_plain then
    failure.raise("the step %s must return plain data: %s", name, tostring(encoded))
  end
  log:note(key, { done = true, value = value })
  return json.decode(encoded).value -- as it will be next time
end

return steps
