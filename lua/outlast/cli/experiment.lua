--- `outlast experiment`.
local Folder = require "outlast.store.folder"
local answer = require "outlast.cli.answer"
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

local DESCRIPTION = [[
Runs tests many times under each of several settings, its arms, and says which of them fail more or
less often than the first. Each trial is a process of its own. With one arm it measures flakiness.]]

local EXAMPLES = [[
Examples:
   outlast experiment kernarg.lua --out runs/kernarg
   outlast experiment runs/first --only SIGABRT --sample 10 --vary HIP_FORCE_DEV_KERNARG=unset,1
   outlast experiment test/test_rng.py --trials 50
   outlast experiment test/test_rng.py::test_seed --good laptop.env --bad ci.env]]

---@param arguments table
---@return integer status
local function experiment(arguments)
  local targets = {}
  for _, word in ipairs(arguments.targets) do
    local role = word:find "%.lua$" and "file" or Folder.at(word):holds_run() and "from"
    if role and arguments[role] then
      failure.raise("%s and %s are both named, and only one can be", arguments[role], word)
    elseif role then
      arguments[role] = word
    else
      targets[#targets + 1] = word
    end
  end
  arguments.targets = targets
  local format = flags.take(arguments, "format")
  return answer(outlast.experiment(arguments), format)
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("experiment"):summary "Compare settings, or measure flakiness."
  command:description(DESCRIPTION):epilog(EXAMPLES)
  command:usage "Usage: outlast experiment [FILE.lua] [TARGET...|RUN] [--out DIR] [flags] [-- ARGS]"
  command
    :argument("targets", "An experiment's file, and test files, folders or IDs, or a run.")
    :args("*")
    :argname "TARGET"
  flags.add(command, tables.join(specs.starting, { specs.adapter }))
  command:option("--format", "Of the answer (text)."):choices { "text", "md", "html", "json" }
  command:group("Arms", flags.add(command, specs.arms))
  local selecting = specs.for_trials(tables.join(specs.selecting, specs.holding))
  command:group("What", flags.add(command, tables.join(specs.sampling, selecting)))
  flags.add_policy(command, specs.for_trials)
  return { experiment = experiment }
end
