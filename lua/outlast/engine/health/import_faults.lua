--- Counts the GPU losses that happen while a file is imported. No test is blamed for such a loss,
--- so without this count one file could lose every GPU in turn, and again on each resume.
local stopping = require "outlast.engine.stopping"
local tables = require "outlast.util.tables"

--- The first loss may be a coincidence.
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

--- The files that were being imported on a lost GPU. Nil if a test was running on that GPU.
---@param state outlast.GpuState
---@return string[]?
function ImportFaults:suspects(state)
  local suites = tables.overlay(state.importing)
  for _, activity in ipairs(self.launch.activities) do
    if tables.set(self.launch.gpu_set:find(activity.gpu))[state] then
      if activity.node then
        return nil
      elseif activity.starting and activity.suite then
        suites[activity.suite] = true
      end
    end
  end
  return not state.node and next(suites) and tables.keys(suites) or nil
end

--- Counts a fault for each file. A file that is not collected yet is dropped from this collection
--- pass, and is collected alone in the next pass. A file at the limit is deferred.
---@param suites string[]
function ImportFaults:add(suites)
  for _, suite in ipairs(suites) do
    local count = (self.counts[suite] or 0) + 1
    self.counts[suite] = count
    local reason = ("it was being imported at %d wedges or losses of a GPU"):format(count)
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
