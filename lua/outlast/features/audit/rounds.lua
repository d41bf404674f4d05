--- Runs an audit's trials in rounds, in which each test that has no verdict yet runs once.
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local verdicts = require "outlast.features.audit.verdicts"
local words = require "outlast.util.words"

---@class outlast.AuditRounds
---@field launch outlast.Context
---@field runner outlast.TrialRunner
---@field arm string
---@field may_precede table<string, boolean?> the tests that are expected to pass
local Rounds = {}
Rounds.__index = Rounds

--- The tests that would run before a test in its process, once the passing entries are removed.
---@param node string
---@return string[]
function Rounds:tests_before(node)
  local before = {}
  for _, each in ipairs(self.launch.results():nodes(test_ids.suite_of(node), "planned")) do
    if each == node then
      break
    end
    before[#before + 1] = self.may_precede[each] and each or nil
  end
  return before
end

--- Queues the next trial of the tests that have had the fewest. A test that is likely to end its
--- process does not share it.
---@param open outlast.Tries[]
---@return outlast.Tries[] queued
function Rounds:queue(open)
  local runner, fewest, nodes, may_share = self.runner, math.huge, {}, {}
  local function env_for(arm)
    return tables.overlay(runner.default_env, { arm = arm, shares_caches = true })
  end
  for _, tries in ipairs(open) do
    fewest = math.min(fewest, tries.count)
  end
  local queued = tables.without(open, function(tries)
    return tries.count > fewest
  end)
  for _, tries in ipairs(queued) do
    local test = tries.test
    if test.is_order_dependent then
      local before = self:tests_before(test.node)
      runner:queue({ arm_env = env_for(tries.arm), node = test.node, before = before }, fewest + 1)
    else
      local may_fail = tries.failures[1] or tries.is_suspect or test.is_known and tries.passes == 0
      nodes[#nodes + 1], may_share[test.node] = test.node, not may_fail
    end
  end
  local options = { is_alone = open[1].test.is_risky, may_share = may_share }
  runner:queue_each(env_for(self.arm), nodes, fewest + 1, options)
  return queued
end

--- Returns when each test is settled. A test whose trial cannot run is left for the next launch.
---@param tests outlast.AuditTest[]
function Rounds:try(tests)
  local trials, incidents = self.runner.trials, verdicts.incidents_of(self.launch.results())
  local all = tables.map(tests, function(test)
    local tries = verdicts.begin(test, self.arm)
    verdicts.update(tries, trials, incidents)
    return tries
  end)
  local open = tables.without(all, verdicts.is_settled)
  while open[1] and not self.launch.is_stopping() do
    local queued, is_stuck, has_advanced = self:queue(open), {}, false
    local number, left = queued[1].count + 1, words.count(#open, "test")
    self.runner:run_some(("auditing: trial %d, %s left"):format(number, left))
    incidents = verdicts.incidents_of(self.launch.results())
    for _, tries in ipairs(queued) do
      is_stuck[tries] = verdicts.update(tries, trials, incidents) ~= nil
      has_advanced = has_advanced or is_stuck[tries] or tries.count >= number
    end
    is_stuck = has_advanced and is_stuck or tables.set(queued)
    open = tables.without(open, function(tries)
      return is_stuck[tries] or verdicts.is_settled(tries)
    end)
  end
  for _, tries in ipairs(all) do
    self.may_precede[tries.test.node] = tries.passes > 0 and not tries.failures[1]
  end
end

--- Order-dependent tests wait until it is known which tests pass. Risky tests come last.
---@param launch outlast.Context
---@param runner outlast.TrialRunner
---@param plan { arm: string, tests: outlast.AuditTest[] }
return function(launch, runner, plan)
  local self = { launch = launch, runner = runner, arm = plan.arm }
  self.may_precede = tables.overlay(runner.runnable)
  setmetatable(self, Rounds)
  local usual, dependent, risky = {}, {}, {}
  for _, test in ipairs(plan.tests) do
    self.may_precede[test.node] = nil
    if not test.held then
      table.insert(test.is_risky and risky or test.is_order_dependent and dependent or usual, test)
    end
  end
  self:try(usual)
  self:try(dependent)
  for _, test in ipairs(risky) do
    self:try { test }
  end
end
