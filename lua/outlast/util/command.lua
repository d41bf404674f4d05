--- Running a command for a script or a policy's hook, with a timeout and without a shell.
local HelperRunner = require "outlast.util.helper_runner"
local environment = require "outlast.util.environment"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local command = {}

local OUTPUT_BYTES = 1 << 20

--- The status that a shell, or a keeper, gives if the program does not exist.
command.CANNOT_RUN = 127

--- The program and its arguments, and optional named fields.
---@class outlast.CommandSpec
---@field [integer] string
---@field timeout? number seconds
---@field env? table<string, string|false>
---@field directory? string
---@field show? boolean print its output as it comes
---@field always? boolean in a script: run it again even if it succeeded before

---@class outlast.CheckedCommand: outlast.CommandSpec
---@field words string[]

---@class outlast.CommandResult
---@field ok boolean it exited with status 0, in time
---@field problem? string why it failed, such as "make exited with status 2"
---@field status? integer
---@field signal? string the signal that killed it, unless outlast sent the signal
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
  if not tables.is_string_list(checked.words) then
    failure.raise 'a command is a list of strings, such as { "sh", "-c", "make | tee log" }'
  end
  expect.keys(named, tables.keys(TYPES), "a command")
  for key, value in pairs(named) do
    if type(value) ~= TYPES[key] or key == "timeout" and not (value > 0 and value < math.huge) then
      local wanted = key == "timeout" and "number above 0" or TYPES[key]
      failure.raise("a command's %s must be a %s", key, wanted)
    end
  end
  environment.check(named.env or {})
  return tables.overlay(named, checked)
end

--- Within a task: runs the command and waits for it.
---@param helpers outlast.HelperRunner
---@param checked outlast.CheckedCommand
---@param defaults { timeout: number, directory: string?, background: boolean?, kept: integer? }
---@return outlast.CommandResult
function command.run(helpers, checked, defaults)
  local directory = paths.absolute(checked.directory or ".", defaults.directory)
  local timeout = checked.timeout or defaults.timeout
  local exit = helpers:run {
    command = checked.words,
    environment = environment.listed(environment.for_workers(checked.env or {}), directory),
    directory = directory,
    timeout = timeout,
    background = defaults.background,
    shown = checked.show,
    kept = defaults.kept or OUTPUT_BYTES,
  }
  local problem = HelperRunner.problem_of(exit, math.min(timeout, math.ceil(exit.seconds)))
  if exit.exit_status == command.CANNOT_RUN and exit.output:find "%S" then
    problem = ("%s: %s"):format(problem, words.line(words.trim(exit.output):match "[^\n]+$", 200))
  end
  return {
    ok = not problem,
    problem = problem and words.line(checked.words[1], 60) .. " " .. problem,
    status = exit.exit_status,
    signal = exit.signal,
    timedout = exit.timed_out,
    output = exit.output,
    seconds = exit.seconds,
  }
end

--- Like `command.run`, with a helper runner of its own.
---@param checked outlast.CheckedCommand
---@param timeout number used if the command has no timeout
---@param kept? integer bytes of output, at each end
---@return outlast.CommandResult
function command.run_outside_launch(checked, timeout, kept)
  return HelperRunner.run_task({ terminate = 3, kill = 20 }, function(helpers)
    return command.run(helpers, checked, { timeout = timeout, kept = kept })
  end)
end

return command
