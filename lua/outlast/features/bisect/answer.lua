--- The answer of a bisection of either kind, as data and as bisect.json.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local formats = require "outlast.report.formats"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"

local answer = {}

---@param results outlast.Results
---@return outlast.Tally
function answer.tally(results)
  return results:read_trials():tally()
end

---@param results outlast.Results
---@return table
function answer.findings(results)
  local target, finding = results.run.bisect, results:last "finding"
  ---@cast target outlast.BuildsTarget
  local open = { verdict = "open", message = "It has no answer yet.", culprits = {} }
  local data = tables.overlay(finding or open, {
    format = 1,
    state = results:state_with(finding and 0 or 1),
    node = target.node,
    original_cause = target.cause,
    original_signature = target.signature,
    original_cause_id = target.cause_id,
    repository = target.repository,
  })
  data.event, data.time = nil, nil
  return data
end

---@param launch outlast.Context
---@return string[] lines for the summary
function answer.save(launch)
  local results = launch.results()
  local text = mask.hide_in_json(formats.of_trials(results, "json")(), true)
  local problem = failure.catch(file.write, results.folder:file "bisect.json", text)
  launch.note_unwritten(problem, "resume to write it")
  if launch.is_stopping() then
    return {}
  end
  return { "", (formats.of_trials(results, "text")():gsub("\n$", "")) }
end

return answer
