--- How long the queued tests will still take, by their durations in an earlier run.

--- The earlier run's pace counts as much as this share of the present one.
local TRUST = 0.05

--- A test that is still running has at least the rest of its time to go.
local MAX_CREDIT = 0.9

---@class outlast.Estimate
---@field private durations outlast.Durations
---@field private total number seconds that the queued tests took then
---@field private done number of those, for the tests that have ended
---@field private skipped number and for those that were missed
---@field private jobs integer
local Estimate = {}
Estimate.__index = Estimate

---@param durations outlast.Durations
---@param total number
---@param jobs integer
---@return outlast.Estimate
function Estimate.new(durations, total, jobs)
  local self = { durations = durations, total = total, done = 0, skipped = 0, jobs = jobs }
  return setmetatable(self, Estimate)
end

---@param result outlast.Result
function Estimate:add(result)
  local field = result.state == "missed" and "skipped" or "done"
  self[field] = self[field] + self.durations:of_node(result.node)
end

--- It begins at the earlier run's pace, shared among the jobs, and moves to this one's.
---@param elapsed number
---@param activities outlast.Activity[]
---@return number seconds
function Estimate:remaining(elapsed, activities)
  local done, trusted = self.done, TRUST * self.total
  for _, activity in ipairs(activities) do
    local most = activity.node and MAX_CREDIT * self.durations:of_node(activity.node) or 0
    done = done + math.min(activity.seconds, most)
  end
  local pace = (elapsed + trusted / self.jobs) / (done + trusted)
  return math.max(self.total - self.skipped - done, 0) * pace
end

return Estimate
