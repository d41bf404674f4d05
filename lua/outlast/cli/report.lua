--- `outlast report`.
local failure = require "outlast.failure"
local outlast = require "outlast"
local sources = require "outlast.cli.sources"

local EXAMPLES = [[
Examples:
   outlast report runs/first runs/again --format md | gh issue create -t gfx1250 -F -
   outlast report runs/* --update STATUS.md
   outlast report runs/first test-reports/*.xml --format html > report.html]]

---@param arguments table
local function report(arguments)
  if arguments.update and (arguments.format or "md") ~= "md" then
    failure.raise("--update writes Markdown, and so cannot go with --format %s", arguments.format)
  end
  local merged = sources.read(arguments.sources, arguments)
  if arguments.update then
    outlast.update(merged, arguments.update)
  else
    io.stdout:write(outlast.report(merged, arguments.format))
  end
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("report"):summary "Report on results."
  command:description "Reports the totals, suites, causes of failure and provenance of any sources."
  command:epilog(EXAMPLES)
  sources.add(command)
  command
    :option("--format", "md fits a GitHub issue, and html is one file (text).")
    :choices { "text", "md", "html", "json", "junit" }
  command
    :option("--update", "Write Markdown into this file, between outlast's markers.")
    :argname "FILE"
  return { report = report }
end
