--- Files whose mere import may cost a GPU. No test answers for such a loss, so without this one
--- file would go on to take every GPU in turn, and again on each resume.
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"

local imports = {}

--- The first time it may only have been nearby.
local MOST_STRIKES = 2

--- How often a GPU was lost, with no test on it, while each file was being imported there.
---@param results outlast.Results
---@return table<string, integer?>
function imports.strikes_in(results)
  local strikes = {}
  for _, event in ipairs(results:all("launch", "lost")) do
    strikes = event.include_deferred and {} or strikes
    for _, suite in ipairs(event.importing or {}) do
      strikes[suite] = (strikes[suite] or 0) + 1
    end
  end
  return strikes
end

--- Notes that something went wrong as a file was imported on these patients.
---@param patients outlast.Patient[]
---@param suite string
function imports.note(patients, suite)
  for _, patient in ipairs(patients) do
    patient.importing[suite] = true
  end
end

--- The files that were being imported on a patient that is lost, unless a test was running on it.
---@param launch outlast.Launch
---@param patient outlast.Patient
---@return string[]?
function imports.suspects(launch, patient)
  local suites = tables.overlay(patient.importing)
  for _, activity in ipairs(launch.activities) do
    if tables.set(launch.ward:on(activity.gpu))[patient] then
      if activity.node then
        return nil
      elseif activity.starting and activity.suite then
        suites[activity.suite] = true
      end
    end
  end
  return not patient.node and next(suites) and tables.keys(suites) or nil
end

--- Counts a strike against each. A file that is not collected yet leaves the present pass, to be
--- collected alone in the next. One that has struck out is deferred.
---@param launch outlast.Launch
---@param suites string[]
function imports.strike(launch, suites)
  for _, suite in ipairs(suites) do
    local strikes = (launch.ward.strikes[suite] or 0) + 1
    launch.ward.strikes[suite] = strikes
    local reason = ("it was being imported at %d wedges or losses of a GPU"):format(strikes)
    local firing = { rule = "import", action = "defer", reason = reason, node = suite }
    if strikes >= MOST_STRIKES then
      stopping.defer(launch, firing)
    end
    if not launch.testing then
      launch.supervisor:defer(suite, reason)
    end
  end
end

--- Whether a file must not be imported even to count its tests.
---@param launch outlast.Launch
---@param suite string
---@return boolean
function imports.has_struck_out(launch, suite)
  return (launch.ward.strikes[suite] or 0) >= MOST_STRIKES
end

return imports
