--- The command line: parses it, runs the command, and turns failures into messages.
local argparse = require "argparse"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- Each of these modules adds its commands to the parser, and returns what runs them.
local COMMANDS = {
  "run", "experiment", "bisect", "script", "status", "list", "show", "report", "merge", "diff",
  "bundle", "probe", "policy", "pytorch", "submit", "about",
}

--- The option that takes whatever follows `--`, or a script's name.
local PASSED_ON = {
  run = "pytest_args", experiment = "pytest_args", pytorch = "pytest_args", submit = "pytest_args",
  script = "arguments",
}

--- These put the command line on record.
local RECORDING =
  tables.set { "run", "resume", "rerun", "experiment", "bisect", "script", "pytorch", "submit" }

require "outlast.features"

local NARROWEST, WIDEST = 60, 100

---@alias outlast.Handlers table<string, fun(arguments: table): integer?>

local EPILOG = [[
Exit status:
   0      done, and nothing bad
   1      bad results or incidents, or a target that names no test
   2      wrong usage, policy or input
   3      a GPU is missing, busy or sick, or a health check failed
   4      no tests were selected
   5      stopped early; RUN/stop.json says why
   70     a bug in outlast, or no memory left; resumable
   128+N  interrupted by signal N; resumable

`outlast COMMAND --help` describes a command.]]

--- argparse would offer -h for any short flag, and call an argument by its name in the code.
---@param command table
---@param message string
local function refuse(command, message)
  message = message:gsub("\nDid you mean '%-h'%?$", "")
  for _, argument in ipairs(command._arguments) do
    local missing = message == ("missing argument '%s'"):format(argument._name)
    message = missing and "missing argument " .. (argument._argname or argument._name) or message
  end
  local name = command:get_usage():match "^Usage: ([%a ]*%l)"
  local for_pytest = PASSED_ON[name:match "%l+$"] == "pytest_args"
    and message:find "^unknown option"
  local hint = for_pytest and "Arguments for pytest go after --. " or ""
  failure.raise("%s\n%sSee `%s --help`.", message, hint, name)
end

--- Loading every command takes longer than most commands do.
---@param command? string
---@return string[]
local function modules_for(command)
  local has_own = command ~= "about" and tables.set(COMMANDS)[command or ""]
  return has_own and { command, "about" } or COMMANDS
end

---@param modules string[]
---@return table parser
---@return outlast.Handlers
local function build_parser(modules)
  local parser = argparse "outlast"
  parser:description "Runs test suites through crashes and hangs, to a true verdict for every test."
  local width = math.max(math.min(console.columns() or WIDEST, WIDEST), NARROWEST)
  parser:epilog(EPILOG):command_target("chosen"):help_max_width(width):usage_max_width(width)
  parser.error = refuse

  local handlers = {}
  for _, module in ipairs(modules) do
    for name, handler in pairs(require("outlast.cli." .. module)(parser)) do
      handlers[name] = handler
    end
  end
  parser:add_help_command { summary = "Show a command's help." }
  for _, command in ipairs(parser._commands) do
    command.error = refuse -- which `help` calls by itself
    command:description((command._description:gsub("\n", " "))) -- to be wrapped at that width
  end
  return parser, handlers
end

---@param given string[]
---@return string[] ours
---@return string[]? passed_on
local function split(given)
  for index, word in ipairs(given) do
    local is_script = given[1] == "script"
      and index > 1
      and not word:find "^%-"
      and given[index - 1] ~= "--steps"
    if is_script or word == "--" then
      local last = is_script and index or index - 1
      return table.move(given, 1, last, 1, {}), table.move(given, index + 1, #given, 1, {})
    end
  end
  return given, nil
end

---@param given string[]
---@return integer status
local function dispatch(given)
  mask.learn_arguments(given)
  local parser, handlers = build_parser(modules_for(given[1]))
  if #given == 0 then
    console.write(parser:get_help() .. "\n")
    return failure.status.usage
  end
  local ours, passed_on = split(given)
  local arguments = parser:parse(ours)
  local chosen = arguments.chosen
  -- argparse marks the command under its own name, which for `policy` is also a flag's.
  arguments.chosen, arguments[chosen] = nil, chosen == "policy" and arguments.policy or nil
  if passed_on and not PASSED_ON[chosen] then
    failure.raise "only run, experiment, pytorch and submit take arguments for pytest after --"
  elseif passed_on then
    arguments[PASSED_ON[chosen]] = passed_on
  end
  arguments.command = RECORDING[chosen] and given or nil

  io.stdout:setvbuf "full"
  return handlers[chosen](arguments) or failure.status.ok
end

---@param given string[]
---@return integer status
return function(given)
  local problem, status = failure.catch(dispatch, given)
  if problem then
    console.write(("outlast: %s\n"):format(words.plain(problem.message)))
    return problem.status
  end
  return status
end
