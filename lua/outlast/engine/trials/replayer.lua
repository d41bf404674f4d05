--- Running a test again behind the tests that preceded it, within an ordinary run. A replay is a
--- trial: it has the health gates of any attempt, and is no verdict by itself.
local plan = require "outlast.engine.plan"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local worker_spec = require "outlast.engine.workers.spec"

--- A test's attempt that did not pass, and what had run in its process.
---@class outlast.BadAttempt
---@field attempt outlast.Attempt
---@field before string[]

---@class outlast.Replayer
---@field launch outlast.Launch
---@field trials outlast.TrialTable
---@field private work outlast.Work
---@field private held table<string, table<string, outlast.Exclusion?>?> by suite, and then by node
local Replayer = {}
Replayer.__index = Replayer

---@param launch outlast.Launch
---@param work outlast.Work
---@return outlast.Replayer
function Replayer.new(launch, work)
  launch:append { event = "replays" }
  return setmetatable(
    { launch = launch, work = work, trials = launch:track_trials(), held = {} },
    Replayer
  )
end

--- Whether a test may run again: it is planned, and neither held back nor quarantined.
---@param node string
---@return boolean
function Replayer:may_run(node)
  local results, suite = self.launch.results, test_ids.suite_of(node)
  self.held[suite] = self.held[suite]
    or self.work.exclusions:of_nodes(suite, results:list("all", suite))
  local result = results:get(node)
  return result ~= nil
    and self.work.survey.build.files[suite] ~= nil
    and not (self.held[suite][node] or self.trials:is_quarantined(node))
    and not states.is_quarantined(result)
end

--- How to launch a worker for a test or a file. With `arm`, it is for the replays of that name.
---@param node string
---@param arm? string
---@return outlast.WorkerSpec
function Replayer:spec(node, arm)
  return worker_spec.for_file(self.launch, self.launch.exec_env, self.work.survey, node, arm)
end

--- Queues one replay. Its outcome appears in `trials`.
---@param occasion outlast.BadAttempt
---@param arm string
---@param number integer
---@param fields? table more of its batch's
function Replayer:queue(occasion, arm, number, fields)
  local node, nodes, policy = occasion.attempt.node, {}, self.launch.policy
  for _, earlier in ipairs(occasion.before) do
    nodes[#nodes + 1] = self:may_run(earlier) and earlier or nil
  end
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
      launch:announce { event = "incident", reason = "replay", suite = suite, message = message }
      launch:revise(result, { quarantined = true })
    end
  end
  if next(quarantined) then
    launch:reread()
  end
end

return Replayer
