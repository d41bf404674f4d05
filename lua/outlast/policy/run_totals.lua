--- A run's totals: the `run` argument of rules and hooks. They are computed only from records, so
--- they are the same in a live run and in a replay.
local states = require "outlast.model.states"

---@class outlast.RunTotals
---@field elapsed number seconds of running, over all launches
---@field completed integer tests with a verdict
---@field counts table<string, integer> completed tests, by state
---@field flaky integer
---@field incidents integer
---@field free_disk? integer bytes; nil in `policy replay`
---@field private flaky_nodes table<string, true?>
---@field private origin? number the time at which `elapsed` would have been 0
local RunTotals = {}
RunTotals.__index = RunTotals

---@return outlast.RunTotals
function RunTotals.new()
  local self = { elapsed = 0, completed = 0, counts = {}, flaky = 0, incidents = 0 }
  self.flaky_nodes = {}
  for _, state in ipairs(states.all) do
    self.counts[state] = 0
  end
  return setmetatable(self, RunTotals)
end

--- Whether a record completes a test. A missed test is not completed, and a file is not a test.
---@param record table
---@return boolean
function RunTotals.completes(record)
  return record.event == "result"
    and record.state ~= "missed"
    and record.attempts > 0
    and not record.revises
end

---@param time number
function RunTotals:advance(time)
  self.elapsed = math.max(self.elapsed, self.origin and time - self.origin or 0)
end

---@private
---@param result outlast.Result
function RunTotals:revise(result)
  local was = self.counts[result.revises] and result.revises or "passed"
  local has_verdict = result.state ~= "missed"
  self.counts[was] = self.counts[was] - 1
  self.counts[result.state] = self.counts[result.state] + (has_verdict and 1 or 0)
  self.completed = self.completed - (has_verdict and 0 or 1)
  if self.flaky_nodes[result.node] and not result.flaky then
    self.flaky, self.flaky_nodes[result.node] = self.flaky - 1, nil
  end
end

---@param record table
function RunTotals:add(record)
  if record.event == "launch" then
    self.origin = record.time - self.elapsed
  elseif record.event == "clock" then
    self.origin = self.origin and self.origin + record.jump
  elseif record.time then
    self:advance(record.time)
  end
  if record.event == "incident" then
    self.incidents = self.incidents + 1
  elseif record.event == "good-results" then
    for _, state in ipairs(states.all) do
      self.completed = self.completed + record[state]
      self.counts[state] = self.counts[state] + record[state]
    end
  elseif record.event == "result" and record.revises then
    self:revise(record)
  elseif RunTotals.completes(record) then
    self.completed = self.completed + 1
    self.counts[record.state] = self.counts[record.state] + 1
    self.flaky = self.flaky + (record.flaky and 1 or 0)
    self.flaky_nodes[record.node] = record.flaky or nil
  end
end

return RunTotals
