--- Estimates the remaining time from the tests' durations in an earlier run.

--- The earlier run's speed has the same weight as this fraction of the present run.
local EARLIER_RUN_WEIGHT = 0.05

--- A running test counts as done by at most this fraction of its earlier duration.
local MAX_DONE = 0.9

---@class outlast.Estimate
---@field private durations outlast.Durations
---@field private total number seconds that the queued tests took in the earlier run
---@field private done number the part of `total` for the tests that have ended
---@field private missed number the part for the tests that were missed
---@field private jobs integer
local Estimate = {}
Estimate.__index = Estimate

---@param durations outlast.Durations
---@param total number
---@param jobs integer
---@return outlast.Estimate
function Estimate.new(durations, total, jobs)
  local self = { durations = durations, total = total, done = 0, missed = 0, jobs = jobs }
  return setmetatable(self, Estimate)
end

---@param result outlast.Result
function Estimate:add(result)
  local field = result.state == "missed" and "missed" or "done"
  self[field] = self[field] + self.durations:of_node(result.node)
end

--- Starts from the earlier run's speed, divided among the jobs, and moves to this run's speed.
---@param elapsed number
---@param activities outlast.Activity[]
---@return number seconds
function Estimate:remaining(elapsed, activities)
  local done, weight = self.done, EARLIER_RUN_WEIGHT * self.total
  for _, activity in ipairs(activities) do
    local most = activity.node and MAX_DONE * self.durations:of_node(activity.node) or 0
    done = done + math.min(activity.seconds, most)
  end
  local pace = (elapsed + weight / self.jobs) / (done + weight)
  return math.max(self.total - self.missed - done, 0) * pace
end

return Estimate
