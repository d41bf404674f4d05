--- Running a user's script on the API.
local Log = require "outlast.api.step_log"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local say = require "outlast.util.say"
local source = require "outlast.policy.source"
local steps = require "outlast.api.steps"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

---@class outlast.ScriptOptions
---@field steps? string the file to note them in
---@field fresh? boolean
---@field command string[] as typed

--- The same script with other arguments is another campaign.
---@param path string
---@param arguments string[]
---@return string
local function usual_log(path, arguments)
  local stem = words.slug((path:match("[^/]*$"):gsub("%.lua$", "")))
  local digest = text.sha256(json.encode { paths.absolute(path), arguments })
  return ("outlast-%s-%s.steps"):format(stem, digest:sub(1, 8))
end

---@param frame debuginfo
---@return boolean
local function is_ours(frame)
  return frame.source:find "^@lua/outlast/" ~= nil
end

--- Makes an error a failure that names the script's line, unless it is a bug in outlast.
---@param problem any
---@return any
local function locate(problem)
  local place, level, thrower = nil, 2, nil
  while not place and debug.getinfo(level, "") do
    local frame = debug.getinfo(level, "Sl")
    thrower = thrower or frame.what ~= "C" and frame
    place = frame.what ~= "C" and not is_ours(frame) and frame
    level = level + 1
  end
  if not failure.is(problem) and thrower and is_ours(thrower) then
    return debug.traceback(tostring(problem), 2)
  end
  local made = failure.is(problem) and problem or failure.new(tostring(problem))
  if place and not made.message:find "^[^\n]-%.lua:%d+: " then
    made.message = ("%s:%d: %s"):format(place.short_src, place.currentline, made.message)
  end
  return made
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
return function(path, arguments, options)
  local chunk, problem = load(source.code_of(path, file.read(path)), "@" .. path, "t")
  if not chunk then
    error(failure.new(problem --[[@as string]]))
  end
  local log = Log.open(options.steps or usual_log(path, arguments), options.fresh)
  steps.keep(log, options.command)
  if log:has_notes() then
    say("going on from the steps in %s; `script --fresh FILE` forgets them", log.name)
  end

  local folder, exit = paths.parent(paths.absolute(path)), os.exit
  package.path = ("%s/?.lua;%s/?/init.lua"):format(folder, folder)
  _G.arg = tables.overlay(arguments, { [0] = path })
  rawset(os, "exit", function(status) -- an end like any other
    steps.expect_no_signal()
    status = exit_status(path, status)
    log:remove()
    console.flush()
    exit(status)
  end)
  io.stdout:setvbuf "line"

  local ok, returned = xpcall(chunk, locate, table.unpack(arguments))
  local interruption = failure.catch(steps.expect_no_signal)
  if interruption and (ok or returned.status ~= interruption.status) then
    ok, returned = false, interruption
  end
  if ok or not log:has_notes() then
    log:remove()
  elseif failure.is(returned) then
    returned.message = returned.message .. "\nThe steps that are done will be skipped next time."
  end
  if not ok then
    error(returned, 0)
  end
  return exit_status(path, returned)
end
