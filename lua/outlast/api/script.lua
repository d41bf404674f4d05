--- Runs a user's script, which uses the Lua API.
local Log = require "outlast.api.step_log"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local say = require "outlast.util.say"
local source = require "outlast.policy.source"
local steps = require "outlast.api.steps"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

local script = {}

---@class outlast.ScriptOptions
---@field steps? string the path of the step log
---@field fresh? boolean
---@field command string[] as typed

--- The name depends on the arguments too: with other arguments, a script has other steps.
---@param path string
---@param arguments string[]
---@return string
local function default_log_name(path, arguments)
  local stem = words.slug((path:match("[^/]*$"):gsub("%.lua$", "")))
  local digest = text.sha256(json.encode { paths.absolute(path), arguments })
  return ("outlast-%s-%s.steps"):format(stem, digest:sub(1, 8))
end

---@param frame debuginfo
---@return boolean
local function is_in_outlast(frame)
  return frame.source:find "^@lua/outlast/" ~= nil
end

--- Turns an error into a failure that names the script's line, unless it is a bug in outlast.
---@param problem any
---@return any
local function add_script_line(problem)
  local place, level, thrower = nil, 2, nil
  while not place and debug.getinfo(level, "") do
    local frame = debug.getinfo(level, "Sl")
    thrower = thrower or frame.what ~= "C" and frame
    place = frame.what ~= "C" and not is_in_outlast(frame) and frame
    level = level + 1
  end
  if not failure.is(problem) and thrower and is_in_outlast(thrower) then
    return debug.traceback(tostring(problem), 2)
  end
  local located = failure.is(problem) and problem or failure.new(tostring(problem))
  if place and not located.message:find "^[^\n]-%.lua:%d+: " then
    located.message = ("%s:%d: %s"):format(place.short_src, place.currentline, located.message)
  end
  return located
end

---@param path string
---@param returned any
---@return integer
local function exit_status(path, returned)
  local status = type(returned) == "table" and returned.status or returned
  if status == nil or type(status) == "boolean" then
    return status == false and failure.status.bad or failure.status.ok
  elseif type(status) == "table" and (status.arms or status.targets) then
    failure.raise("%s looks like an experiment's file: give it to `outlast experiment`", path)
  elseif math.type(status) ~= "integer" or status < 0 or status > 255 then
    local advice =
      "%s must return nothing, a boolean, a status from 0 to 255 or what a run returned"
    failure.raise(advice, path)
  end
  return status
end

---@param path string
---@param arguments string[]
---@param options outlast.ScriptOptions
---@return integer status
function script.run(path, arguments, options)
  local contents = file.read(path)
  local chunk, problem = load(source.code_of(path, contents), "@" .. path, "t")
  if not chunk then
    error(failure.new(problem --[[@as string]]))
  end
  local log = Log.open(options.steps or default_log_name(path, arguments), options.fresh)
  mask.learn_assignments(contents, true) -- its runs keep a copy of it
  steps.use_log(log, options.command, { path = paths.absolute(path), text = contents })
  if log:has_records() then
    say("resuming from the steps in %s; to start again, use `script --fresh FILE`", log.name)
  end

  local folder, exit = paths.parent(paths.absolute(path)), os.exit
  package.path = ("%s/?.lua;%s/?/init.lua"):format(folder, folder)
  _G.arg = tables.overlay(arguments, { [0] = path })
  rawset(os, "exit", function(status) -- os.exit ends the script as a return does
    steps.expect_no_signal()
    status = exit_status(path, status)
    log:remove()
    console.flush()
    exit(status)
  end)
  io.stdout:setvbuf "line"

  local ok, returned = xpcall(chunk, add_script_line, table.unpack(arguments))
  local interruption = failure.catch(steps.expect_no_signal)
  if interruption and (ok or returned.status ~= interruption.status) then
    ok, returned = false, interruption
  end
  if ok or not log:has_records() then
    log:remove()
  elseif failure.is(returned) then
    returned.message = returned.message .. "\nThe steps that are done will be skipped next time."
  end
  if not ok then
    error(returned, 0)
  end
  return exit_status(path, returned)
end

return script
