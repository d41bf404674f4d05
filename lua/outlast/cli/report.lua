--- `outlast report`.
local json = require "outlast.core.json"
local outlast = require "outlast"
local report = require "outlast.report"
local text = require "outlast.report.text"

---@param arguments table
local function report_command(arguments)
  local data = report.of(outlast.open(arguments.folder))
  io.stdout:write(
    arguments.format == "json" and json.encode(data, true) or text.render(data, arguments.folder)
  )
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("report"):summary "Report on a run."
  command:description "Reports the totals, suites, failures and incidents of a run, live or not."
  command:argument("folder", "The run folder."):argname "RUN"
  command
    :option("--format", "Text for people, or JSON for programs.", "text")
    :choices { "text", "json" }
  return { report = report_command }
end
