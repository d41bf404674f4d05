--- `outlast bisect`.
local answer = require "outlast.cli.answer"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"

local DESCRIPTION = [[
For a test that failed in a run and passes alone: finds, among the tests that ran before it in its
process, a set that makes it fail and from which none can be spared. Prints their IDs, and on
standard error a command that reproduces the failure. Exits 1 if there is no culprit.]]

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("bisect"):summary "Find the tests that made another fail."
  command:description(DESCRIPTION)
  command:usage "Usage: outlast bisect RUN --node ID [--out DIR] [flags]"
  command:epilog "Example:\n   outlast bisect runs/first --node test_a.py::test_b > culprits.txt"
  command:argument("folder", "The run in which it failed."):argname "RUN"
  flags.add(command, specs.bisecting):count(1)
  flags.add(command, specs.starting)
  flags.add_policy(command, specs.for_trials)
  return {
    bisect = function(arguments)
      return answer(outlast.bisect(flags.take(arguments, "folder"), arguments))
    end,
  }
end
