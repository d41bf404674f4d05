--- The sections of a Markdown or HTML report, in order.
local by_cause = require "outlast.report.by_cause"
local findings = require "outlast.report.findings"
local overview = require "outlast.report.overview"
local provenance = require "outlast.report.provenance"
local reproduce = require "outlast.report.reproduce"
local tables = require "outlast.util.tables"

local contents = {}

--- `blocks` takes the report, the limits and the members. A section is left out if the report's
--- list `needs` is empty, or if it has no blocks.
---@type { title: string, blocks: function, needs: string? }[]
local SECTIONS = {
  { title = "Test results", blocks = overview.summary },
  { title = "Beside the known issues", blocks = findings.beside_known },
  { title = "Failures by cause", blocks = by_cause.causes, needs = "causes" },
  { title = "Explanations", blocks = by_cause.explanations },
  { title = "Skips by reason", blocks = by_cause.skips, needs = "skips" },
  { title = "Completeness", blocks = overview.completeness },
  { title = "Suites", blocks = overview.suites },
  { title = "Order-dependent tests", blocks = findings.order_dependent, needs = "order_dependent" },
  { title = "Flaky tests", blocks = findings.flaky, needs = "flaky" },
  { title = "Failed earlier", blocks = findings.failed_earlier, needs = "failed_earlier" },
  { title = "Changes during the run", blocks = findings.changes },
  { title = "Known issues", blocks = findings.known, needs = "known" },
  { title = "Unresolved", blocks = findings.unresolved },
  { title = "Exclusions", blocks = findings.exclusions, needs = "excluded" },
  { title = "Restarts", blocks = findings.restarts },
  { title = "Incidents", blocks = findings.incidents, needs = "incidents" },
  { title = "Provenance", blocks = provenance.builds, needs = "provenance" },
  { title = "Stops and GPU health", blocks = provenance.endings },
  { title = "Times", blocks = provenance.times },
  { title = "Where the time went", blocks = provenance.timesheet },
  { title = "To reproduce", blocks = reproduce.blocks },
}

---@param data outlast.Report
---@param members outlast.Members
---@param limits outlast.Limits
---@return outlast.Section[]
function contents.sections(data, members, limits)
  return tables.map(SECTIONS, function(section)
    local has_data = not section.needs or data[section.needs][1]
    local blocks = has_data and section.blocks(data, limits, members) or {}
    return blocks[1] and tables.overlay(blocks, { title = section.title })
  end)
end

return contents
