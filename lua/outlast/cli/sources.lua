--- The arguments of the commands that read sources.
local flags = require "outlast.cli.flags"
local specs = require "outlast.api.specs"

local sources = {}

sources.HELP =
  "Run folders, bundles, JSON Lines, JUnit XML or run_tests.py logs, compressed or not."

---@param command table
function sources.add(command)
  command:argument("sources", sources.HELP):args("+"):argname "SOURCE"
  flags.add(command, specs.reading)
end

--- Of a command's arguments, those that say how sources are read.
---@param arguments table
---@return outlast.MergeOptions
function sources.options(arguments)
  return {
    by_order = arguments.by_order,
    across_architectures = arguments.across_architectures,
    policy = arguments.policy,
  }
end

---@param arguments table
---@return outlast.Merged
function sources.read(arguments)
  return require("outlast.query.sources").read(arguments.sources, sources.options(arguments))
end

return sources
