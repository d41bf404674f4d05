--- The sections of a published report, in order. Those with nothing to say are left out.
local findings = require "outlast.report.findings"
local overview = require "outlast.report.overview"
local provenance = require "outlast.report.provenance"

--- Each takes the data, the limits and the members, and returns a section.
---@type function[]
local SECTIONS = {
  overview.summary,
  overview.completeness,
  findings.causes,
  overview.suites,
  findings.order_dependent,
  findings.flaky,
  findings.failed_earlier,
  findings.changes,
  findings.known,
  findings.unresolved,
  findings.exclusions,
  findings.restarts,
  findings.incidents,
  provenance.builds,
  provenance.endings,
  provenance.times,
  provenance.timesheet,
  provenance.reproduction,
}

---@param data outlast.Report
---@param members outlast.Members
---@param limits outlast.Limits
---@return outlast.Section[]
return function(data, members, limits)
  local sections = {}
  for _, make in ipairs(SECTIONS) do
    local section = make(data, limits, members)
    sections[#sections + 1] = section[1] and section or nil
  end
  return sections
end
