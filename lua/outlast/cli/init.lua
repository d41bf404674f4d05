--- The command line: parses it, runs the command, and turns failures into messages.
local argparse = require "argparse"
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local version = require "outlast.version"
local words = require "outlast.words"

--- Each of these modules adds its commands to the parser, and returns what runs them.
local COMMANDS = { "run", "status", "list", "show", "report", "merge", "diff", "probe", "policy" }

---@alias outlast.Handlers table<string, fun(arguments: table): integer?>

local EPILOG = [[
Exit status:
   0  done, and nothing bad           4  no tests were selected
   1  bad results or incidents        5  stopped early; RUN/stop.json says why
   2  wrong usage, policy or input    128+N  interrupted by signal N; resumable
   3  a GPU is missing, busy or sick

`outlast COMMAND --help` describes a command.]]

---@return table parser
---@return outlast.Handlers
local function build_parser()
  local parser = argparse "outlast"
  parser:description "Runs test suites through crashes and hangs, to a true verdict for every test."
  parser:epilog(EPILOG):command_target("chosen"):help_max_width(100):usage_max_width(100)
  parser:flag("--version", "Show the version and exit."):action(function()
    print("outlast " .. version)
    os.exit(0)
  end)
  function parser.error(command, message)
    local name = command:get_usage():match "^Usage: ([%a ]*%l)"
    local for_pytest = name == "outlast run" and message:find "^unknown option"
    local hint = for_pytest and "Arguments for pytest go after --. " or ""
    failure.raise("%s\n%sSee `%s --help`.", message, hint, name)
  end

  local handlers = {}
  for _, module in ipairs(COMMANDS) do
    for name, handler in pairs(require("outlast.cli." .. module)(parser)) do
      handlers[name] = handler
    end
  end
  return parser, handlers
end

---@param given string[]
---@return integer status
local function dispatch(given)
  local parser, handlers = build_parser()
  if #given == 0 then
    console.write(parser:get_help() .. "\n")
    return failure.status.usage
  end
  local ours, for_pytest = given, nil
  for index, word in ipairs(given) do
    if word == "--" then
      ours = table.move(given, 1, index - 1, 1, {})
      for_pytest = table.move(given, index + 1, #given, 1, {})
      break
    end
  end
  local arguments = parser:parse(ours)
  if for_pytest and arguments.chosen ~= "run" then
    failure.raise "only `outlast run` takes arguments for pytest after --"
  end
  arguments.pytest_args, arguments.command = for_pytest, given

  io.stdout:setvbuf "full"
  local status = handlers[arguments.chosen](arguments)
  local flushed, cause = io.stdout:flush()
  if not flushed then
    failure.raise("cannot write the output: %s", cause)
  end
  return status or failure.status.ok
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
