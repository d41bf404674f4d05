--- Files whose import alone may lose a GPU. No test is blamed for such a loss, so without this
--- count one file would take every GPU in turn, and again on each resume.
local stopping = require "outlast.engine.stopping"
local tables = require "outlast.util.tables"

--- The first time, the file may only have been nearby.
local MAX_FAULTS = 2

---@class outlast.ImportFaults
---@field counts table<string, integer?> by file: GPUs that were lost during its import
---@field private launch outlast.Launch
local ImportFaults = {}
ImportFaults.__index = ImportFaults

---@param launch outlast.Launch
---@return outlast.ImportFaults
function ImportFaults.new(launch)
  local counts = {}
  for _, event in ipairs(launch.results:all("launch", "lost")) do
    counts = event.include_deferred and {} or counts
    for _, suite in ipairs(event.importing or {}) do
      counts[suite] = (counts[suite] or 0) + 1
    end
  end
  return setmetatable({ launch = launch, counts = counts }, ImportFaults)
end

--- The files that were being imported on a GPU that is lost, unless a test was running on it.
---@param state outlast.GpuState
---@return string[]?
function ImportFaults:suspects(state)
  local suites = tables.overlay(state.importing)
  for _, activity in ipairs(self.launch.activities) do
    if tables.set(self.launch.gpu_set:on(activity.gpu))[state] then
      if activity.node then
        return nil
      elseif activity.starting and activity.suite then
        suites[activity.suite] = true
      end
    end
  end
  return not state.node and next(suites) and tables.keys(suites) or nil
end

--- Counts a fault against each file. One that is not collected yet leaves the present pass, and is
--- collected alone in the next. At the limit it is deferred.
---@param suites string[]
function ImportFaults:add(suites)
  for _, suite in ipairs(suites) do
    self.counts[suite] = (self.counts[suite] or 0) + 1
    local reason = ("it was being imported at %d wedges or losses of a GPU"):format(
      self.counts[suite]
    )
    if self:is_at_limit(suite) then
      stopping.defer(self.launch, { rule = "import", reason = reason, node = suite })
    end
    if not self.launch.testing then
      self.launch.supervisor:defer(suite, reason)
    end
  end
end

--- Whether a file must not be imported, even to count its tests.
---@param suite string
---@return boolean
function ImportFaults:is_at_limit(suite)
  return (self.counts[suite] or 0) >= MAX_FAULTS
end

return ImportFaults
