--- `outlast pytorch`.
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

local DESCRIPTION = [[
Takes the command line of run_tests.py, and runs its tests with the `pytorch` policy. The log has
that tool's format, and the run folder is beside it, as LOG.run.]]

local EXAMPLES = [[
Examples:
   outlast pytorch --include-inductor-all-tests --pytorch-path /workspace/pytorch --log-file all.log
   outlast pytorch --rerun-failed all.log --pytorch-path /workspace/pytorch]]

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("pytorch"):summary "Run PyTorch's tests as run_tests.py does."
  command:description(DESCRIPTION):epilog(EXAMPLES)
  command:usage "Usage: outlast pytorch [FILE.csv] --pytorch-path PATH [flags] [-- PYTEST_ARGS]"
  command:argument("csv_file", "IDs, in a column named test_name."):args("?"):argname "FILE.csv"
  flags.add(command, { specs.pytorch_path }):count(1)
  local files = command:option("-i --input-files", "Files below test/."):args("+"):argname "FILE"
  command:group("What", files, flags.add(command, tables.join(specs.pytorch_tests, specs.holding)))
  command:group("The log", flags.add(command, tables.join(specs.pytorch_log, specs.ordering)))
  flags.add_policy(command)
  return {
    pytorch = function(arguments)
      return outlast.pytorch(arguments).status
    end,
  }
end
