--- A command that a script runs, or a policy's hook asks for: under a deadline, with no shell.
local HelperRunner = require "outlast.util.helper_runner"
local environment = require "outlast.util.environment"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local command = {}

local KEPT_BYTES = 1 << 20

--- The status that a shell, or a keeper, gives for a program that is not there.
command.CANNOT_RUN = 127

--- The program and its arguments, with any of these beside them.
---@class outlast.CommandSpec
---@field [integer] string
---@field timeout? number seconds
---@field env? table<string, string|false>
---@field directory? string
---@field show? boolean print its output as it comes
---@field always? boolean in a script: run it again though it has succeeded before

---@class outlast.CheckedCommand: outlast.CommandSpec
---@field words string[]

---@class outlast.CommandResult
---@field ok boolean it exited with status 0, in time
---@field problem? string if not, such as "make exited with status 2"
---@field status? integer
---@field signal? string that ended it, unless outlast sent it
---@field timedout boolean
---@field output string standard output and error together: the first and the last MiB
---@field seconds number

local TYPES =
  { timeout = "number", env = "table", directory = "string", show = "boolean", always = "boolean" }

---@param spec any
---@return outlast.CheckedCommand
function command.check(spec)
  local checked, named = { words = {} }, {}
  for key, value in pairs(type(spec) == "table" and spec or {}) do
    if math.type(key) == "integer" then
      checked.words[key] = math.type(value) == "integer" and tostring(value) or value
    else
      named[key] = value
    end
  end
  if not tables.is_words(checked.words) then
    failure.raise 'a command is a list of strings, such as { "sh", "-c", "make | tee log" }'
  end
  expect.keys(named, tables.keys(TYPES), "a command")
  for key, value in pairs(named) do
    if type(value) ~= TYPES[key] or key == "timeout" and not (value > 0 and value < math.huge) then
      failure.raise(
        "a command's %s must be a %s",
        key,
        key == "timeout" and "number above 0" or TYPES[key]
      )
    end
  end
  environment.check(named.env or {})
  return tables.overlay(named, checked)
end

--- Within a task: runs it to its end.
---@param helpers outlast.HelperRunner
---@param checked outlast.CheckedCommand
---@param usual { timeout: number, directory: string?, background: boolean?, kept: integer? }
---@return outlast.CommandResult
function command.run(helpers, checked, usual)
  local directory = paths.absolute(checked.directory or ".", usual.directory)
  local timeout = checked.timeout or usual.timeout
  local returned = helpers:run {
    command = checked.words,
    environment = environment.listed(environment.for_workers(checked.env or {}), directory),
    directory = directory,
    timeout = timeout,
    background = usual.background,
    shown = checked.show,
    kept = usual.kept or KEPT_BYTES,
  }
  local mishap = HelperRunner.problem_of(returned, math.min(timeout, math.ceil(returned.seconds)))
  if returned.exit_status == command.CANNOT_RUN and returned.output:find "%S" then
    mishap = ("%s: %s"):format(mishap, words.line(words.trim(returned.output):match "[^\n]+$", 200))
  end
  return {
    ok = not mishap,
    problem = mishap and words.line(checked.words[1], 60) .. " " .. mishap,
    status = returned.exit_status,
    signal = returned.signal,
    timedout = returned.timed_out,
    output = returned.output,
    seconds = returned.seconds,
  }
end

--- The same, outside any run.
---@param checked outlast.CheckedCommand
---@param timeout number unless it has its own
---@return outlast.CommandResult
function command.alone(checked, timeout)
  return HelperRunner.run_task({ terminate = 3, kill = 20 }, function(helpers)
    return command.run(helpers, checked, { timeout = timeout })
  end)
end

return command
