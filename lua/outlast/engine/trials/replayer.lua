--- Runs a test again after the tests that preceded it, within an ordinary run. A replay is a trial:
--- it gets the same health checks as any attempt, and does not set a verdict.
local plan = require "outlast.engine.plan"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local worker_spec = require "outlast.engine.workers.spec"

--- A test's attempt that did not pass, and the tests that ran before it in the same process.
---@class outlast.BadAttempt
---@field attempt outlast.Attempt
---@field before string[]
---@field process string[] which begins with those tests, and which other attempts share
---@field count integer how many they are

---@class outlast.Replayer
---@field launch outlast.Launch
---@field trials outlast.TrialTable
---@field private work outlast.Work
---@field private excluded table<string, table<string, outlast.Exclusion?>?> by suite and node
local Replayer = {}
Replayer.__index = Replayer

---@param launch outlast.Launch
---@param work outlast.Work
---@return outlast.Replayer
function Replayer.new(launch, work)
  launch:append { event = "replays" }
  local self = { launch = launch, work = work, trials = launch:track_trials(), excluded = {} }
  return setmetatable(self, Replayer)
end

--- Whether a test may run again: it is planned, and not excluded, deferred or quarantined.
---@param node string
---@return boolean
function Replayer:may_run(node)
  local results, suite = self.launch.results, test_ids.suite_of(node)
  self.excluded[suite] = self.excluded[suite]
    or self.work.exclusions:of_nodes(suite, results:list("all", suite))
  local result = results:get(node)
  return result ~= nil
    and self.work.surveyed[suite] ~= nil
    and not (self.excluded[suite][node] or self.trials:is_quarantined(node))
    and not states.is_quarantined(result)
end

--- The worker spec for a test or a file. With `arm`, the spec is for the replays of that name.
---@param node string
---@param arm? string
---@return outlast.WorkerSpec
function Replayer:spec(node, arm)
  return worker_spec.for_file(self.launch, self.launch.exec_env, self.work.survey, node, arm)
end

--- Queues one replay. Its outcome appears in `trials`.
---@param bad outlast.BadAttempt
---@param arm string
---@param number integer
---@param fields? table extra fields for the batch
function Replayer:queue(bad, arm, number, fields)
  local node, policy = bad.attempt.node, self.launch.policy
  local nodes = tables.map(bad.before, function(earlier)
    return self:may_run(earlier) and earlier
  end)
  fields = fields or {}
  self.trials:reset(arm, node, number)
  self.launch.supervisor:add(tables.overlay({
    spec = fields.spec or self:spec(node, arm),
    nodes = tables.join(nodes, { node }),
    trial = number,
    replay = true,
    gpus = plan.gpus_for(policy, node),
    alone = self.trials:get(arm, node, number).suspect or plan.runs_alone(policy, node),
  }, fields))
end

--- A test that wedged or lost a GPU in a replay is quarantined, whatever its verdict is.
function Replayer:close()
  local launch = self.launch
  launch:reread()
  local quarantined = self.trials:quarantined()
  for node in tables.sorted(quarantined) do
    local result = launch.results:get(node)
    if result and not states.is_quarantined(result) then
      local message = ("%s wedged, or lost its GPU or the host, in a replay"):format(node)
      local suite = test_ids.suite_of(node)
      launch:record_incident { reason = "replay", suite = suite, message = message }
      launch:revise(result, { quarantined = true })
    end
  end
  if next(quarantined) then
    launch:reread()
  end
end

return Replayer
