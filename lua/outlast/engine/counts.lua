--- Journals a large run's counts every second, so that `status` need not parse the whole journal:
--- see src/merge/skim.h.
local failure = require "outlast.util.failure"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

--- A smaller run is read in a fraction of a second.
local LEAST_TESTS = 50000

local INTERVAL_SECONDS = 1

---@class outlast.Counts
---@field private launch outlast.Launch
---@field private tally? outlast.Tally nil if this run has no `counts` records
---@field private has_changed? boolean
---@field private next_time number
local Counts = {}
Counts.__index = Counts

---@param launch outlast.Launch
---@return outlast.Counts
function Counts.new(launch)
  return setmetatable({ launch = launch, next_time = 0 }, Counts)
end

---@private
function Counts:record()
  local running = tables.map(self.launch.activities, function(activity)
    local since = system.now() - activity.seconds
    return activity.node and { node = activity.node, gpu = activity.gpu, open_since = since }
  end)
  self.launch:append { event = "counts", tally = self.tally, running = running }
  self.has_changed, self.next_time = false, system.steady() + INTERVAL_SECONDS
end

--- Call this when the launch's results are up to date. Only a pending test may get a result after
--- it, which is not so when a quarantine is lifted.
function Counts:restart()
  local launch = self.launch
  local tally = launch.results:tally()
  local applies = launch.mode.noun == "test" and not launch.settings.options.include_excluded
  self.tally = applies and tally.total >= LEAST_TESTS and tally or nil
  launch.activities = {}
  if self.tally then
    failure.catch(self.record, self)
  end
end

---@param record table any that the supervisor has journaled
function Counts:add(record)
  if self.tally and record.event == "result" then
    states.complete(self.tally, record)
    self.has_changed = true
  end
end

function Counts:tick()
  if self.has_changed and system.steady() >= self.next_time then
    self:record()
  end
end

return Counts
