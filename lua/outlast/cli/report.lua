--- `outlast report`.
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local sources = require "outlast.cli.sources"
local specs = require "outlast.api.specs"

local EXAMPLES = [[
Examples:
   outlast report runs/first runs/again --format md | gh issue create -t gfx1250 -F -
   outlast report runs/* --update STATUS.md
   outlast report runs/first test-reports/*.xml --format html > report.html]]

---@param arguments table
local function report(arguments)
  io.stdout:write(outlast.report(flags.take(arguments, "sources"), arguments))
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("report"):summary "Report on results."
  command:description "Reports the totals, suites, causes of failure and provenance of any sources."
  command:epilog(EXAMPLES)
  sources.add(command)
  flags.add(command, specs.reporting)
  return { report = report }
end
