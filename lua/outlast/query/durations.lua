--- How long tests took in an earlier run. Used to order the files and to estimate the time left.
local Merged = require "outlast.query.merged"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- Every test takes some time, but a source may round a short duration down to 0.
local MIN_SECONDS = 0.001

---@class outlast.Durations
---@field seconds table<string, number> by node, over all its attempts
---@field private suites table<string, { tests: integer, seconds: number }>
---@field private all { suites: integer, tests: integer, seconds: number }
local Durations = {}
Durations.__index = Durations

---@param seconds table<string, number>
---@return outlast.Durations
function Durations.new(seconds)
  local suites, all = {}, { suites = 0, tests = 0, seconds = 0 }
  for node, taken in pairs(seconds) do
    local suite = test_ids.suite_of(node)
    all.suites = all.suites + (suites[suite] and 0 or 1)
    local sum = suites[suite] or { tests = 0, seconds = 0 }
    suites[suite], sum.tests, sum.seconds = sum, sum.tests + 1, sum.seconds + taken
    all.tests, all.seconds = all.tests + 1, all.seconds + taken
  end
  return setmetatable({ seconds = seconds, suites = suites, all = all }, Durations)
end

--- Returns nil if no test has a duration.
---@param verdicts outlast.ResultTable
---@param nodes? string[] all tests, unless given
---@return outlast.Durations?
function Durations.of(verdicts, nodes)
  local seconds, any = json.object {}, false
  for _, node in ipairs(nodes or verdicts:list():ids()) do
    local result = verdicts:get(node) --[[@as outlast.Result]]
    if result.state ~= "missed" and node ~= test_ids.suite_of(node) then
      seconds[node] = math.max(result.duration * math.max(result.attempts, 1), MIN_SECONDS)
      any = any or result.duration > 0
    end
  end
  return any and Durations.new(seconds) or nil
end

---@param sources string[]
---@return outlast.Durations
function Durations.read(sources)
  local merged = failure.within("--durations", Merged.read, sources)
  local durations = Durations.of(merged)
  merged:close()
  if not durations then
    error(failure.new(("--durations: no test in %s has a duration"):format(merged:name())))
  end
  return durations
end

--- The estimate for a new test: the mean of its file, or else the mean of all tests.
---@param suite string
---@return number
function Durations:mean(suite)
  local sum = self.suites[suite] or self.all
  return sum.seconds / sum.tests
end

---@param node string
---@return number
function Durations:of_node(node)
  return self.seconds[node] or self:mean(test_ids.suite_of(node))
end

--- The estimate for a new file, before it is collected, is the mean of all files.
---@param suite string
---@return number
function Durations:of_suite(suite)
  return self.suites[suite] and self.suites[suite].seconds or self.all.seconds / self.all.suites
end

--- Longest first, and otherwise in the order given.
---@param suites string[]
---@param seconds_of fun(suite: string): number
---@return string[]
function Durations.sort(suites, seconds_of)
  return tables.ranked(suites, function(suite)
    return -seconds_of(suite)
  end)
end

return Durations
