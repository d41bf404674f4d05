--- The command line: parses it, runs the command, and turns failures into messages.
local argparse = require "argparse"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- In the order of `--help`: each command's name, its module in this folder, and its summary.
local COMMANDS = {
  { "run", "launch", "Run tests." },
  { "resume", "launch", "Continue a run." },
  { "rerun", "launch", "Run some tests again." },
  { "explain", "launch", "Find each fault's kernel and least command." },
  { "experiment", "launch", "Compare settings, or measure flakiness." },
  { "bisect", "launch", "Find the tests or the build behind a failure." },
  { "audit", "launch", "Find the exclusions that can be removed." },
  { "script", "launch", "Run a campaign that is written in Lua." },
  { "status", "status", "Show the progress of a run." },
  { "list", "list", "List tests and their results." },
  { "show", "show", "Show every attempt of one test." },
  { "report", "results", "Report on results." },
  { "merge", "results", "Merge results into one run folder." },
  { "diff", "results", "Say what changed between two sets of results." },
  { "history", "results", "Say since when tests fail, over many runs." },
  { "compare", "results", "Set architectures or vendors side by side." },
  { "bundle", "results", "Pack a run's failures for an engineer." },
  { "probe", "probe", "Say whether the GPUs can compute." },
  { "policy", "policy", "List, show, check, learn or replay policies." },
  { "pytorch", "launch", "Run PyTorch's tests as run_tests.py does." },
  { "submit", "launch", "Run tests on a Slurm cluster." },
  { "generate", "generate", "Print the manual page, or completions." },
}

--- For each command, the option that gets the words after `--`, or after a script's name.
local PASSED_ON = {
  run = "pytest_args", experiment = "pytest_args", pytorch = "pytest_args", submit = "pytest_args",
  audit = "pytest_args", script = "arguments",
}

require "outlast.features"

local NARROWEST, WIDEST = 60, 100

--- Runs a command, and returns its exit status. No status means 0.
---@alias outlast.Handler fun(arguments: table): integer?

--- A command module. Each function adds the help and the flags to argparse's command.
---@alias outlast.Commands table<string, fun(command: table, parser: table): outlast.Handler>

local EPILOG = [[
Exit status:
   0      done, and nothing bad
   1      bad results or incidents, or a target that names no test
   2      wrong usage, policy or input
   3      a GPU is missing, busy or faulty, or a health check failed
   4      no tests were selected
   5      stopped early; RUN/stop.json says why
   70     a bug in outlast, or no memory left; resumable
   128+N  interrupted by signal N; resumable

`outlast COMMAND --help` describes a command.]]

--- argparse's own errors suggest -h for any short flag, and use internal argument names.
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

local function show_version()
  local libraries = require "outlast.core.libraries"
  print("outlast " .. require "outlast.util.version")
  for name, release in tables.sorted(tables.overlay(libraries, { argparse = argparse.version })) do
    local note = name == "glibc" and " (the system's)" or ""
    print(("  %s %s"):format(name, release:match "^[%d.]*" .. note):match "^.*%S")
  end
  os.exit(0)
end

--- Loading every command takes longer than running most commands. So if the first word names a
--- command, only that command is loaded, except for `generate`, which describes them all.
---@param first? string
---@return table parser
---@return table<string, { handler: outlast.Handler, module: string }> # by command
local function build_parser(first)
  local parser = argparse "outlast"
  parser:description "Runs test suites through crashes and hangs, to a true verdict for every test."
  local width = math.max(math.min(console.columns() or WIDEST, WIDEST), NARROWEST)
  parser:epilog(EPILOG):command_target("chosen"):help_max_width(width):usage_max_width(width)
  parser:flag("--version", "Show the version, and those of its libraries."):action(show_version)
  parser.error = refuse

  local named = tables.without(COMMANDS, function(entry)
    return entry[1] ~= first or first == "generate"
  end)
  local loaded = {}
  for _, entry in ipairs(named[1] and named or COMMANDS) do
    local name, module, summary = table.unpack(entry)
    local define = require("outlast.cli." .. module)[name]
    local handler = define(parser:command(name):summary(summary), parser)
    loaded[name] = { handler = handler, module = module }
  end
  parser:add_help_command { summary = "Show a command's help." }
  for _, command in ipairs(parser._commands) do
    command.error = refuse -- `help` calls it directly
    command:description((command._description:gsub("\n", " "))) -- argparse wraps it to `width`
  end
  return parser, loaded
end

---@param given string[]
---@return string[] for_outlast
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
  local parser, loaded = build_parser(given[1])
  if #given == 0 then
    console.write(parser:get_help() .. "\n")
    return failure.status.usage
  end
  local for_outlast, passed_on = split(given)
  local arguments = parser:parse(for_outlast)
  local chosen = arguments.chosen
  -- argparse sets a field with the command's name, and `policy` is also the name of a flag.
  arguments.chosen, arguments[chosen] = nil, chosen == "policy" and arguments.policy or nil
  if passed_on and not PASSED_ON[chosen] then
    failure.raise "only run, experiment, audit, pytorch and submit take pytest's arguments after --"
  elseif passed_on then
    arguments[PASSED_ON[chosen]] = passed_on
  end
  -- The commands that run tests record their command line.
  arguments.command = loaded[chosen].module == "launch" and given or nil

  io.stdout:setvbuf "full"
  return loaded[chosen].handler(arguments) or failure.status.ok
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
