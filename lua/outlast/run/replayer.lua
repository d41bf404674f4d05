--- Running a test again behind the tests that preceded it, within an ordinary run. A replay is a
--- trial: it has the health gates of any attempt, and is no verdict by itself.
local Ledger = require "outlast.trials.ledger"
local plan = require "outlast.run.plan"
local recipe = require "outlast.run.recipe"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

--- A test's attempt that did not pass, and what had run in its process.
---@class outlast.Occasion
---@field attempt outlast.Attempt
---@field before string[]

---@class outlast.Replayer
---@field launch outlast.Launch
---@field ledger outlast.Ledger
---@field private stock outlast.Stock
---@field private held table<string, table<string, outlast.Hold>?> by suite, and then by node
local Replayer = {}
Replayer.__index = Replayer

---@param launch outlast.Launch
---@param stock outlast.Stock
---@return outlast.Replayer
function Replayer.new(launch, stock)
  local ledger = launch.results:last "replays" and Ledger.read(launch.results) or Ledger.new()
  launch.replays = ledger
  launch:append { event = "replays" }
  return setmetatable({ launch = launch, stock = stock, ledger = ledger, held = {} }, Replayer)
end

--- Whether a test may run again: it is planned, and neither held back nor quarantined.
---@param node string
---@return boolean
function Replayer:may_run(node)
  local results, suite = self.launch.results, vocabulary.suite_of(node)
  self.held[suite] = self.held[suite]
    or self.stock.holds:of_nodes(suite, tables.set(results:nodes(suite)))
  local result = results:get(node)
  return result ~= nil
    and self.stock.survey.build.files[suite] ~= nil
    and not (self.held[suite][node] or self.ledger.quarantined[node])
    and not vocabulary.is_quarantined(result)
end

--- How to launch a worker for a test or a file. With `arm`, it is for the replays of that name.
---@param node string
---@param arm? string
---@return outlast.Recipe
function Replayer:recipe(node, arm)
  return recipe.for_file(self.launch, self.launch.venue, self.stock.survey, node, arm)
end

--- Queues one replay. Its outcome appears in what this returns.
---@param occasion outlast.Occasion
---@param arm string
---@param number integer
---@param fields? table more of its batch's
---@return outlast.Trial
function Replayer:queue(occasion, arm, number, fields)
  local node, nodes, policy = occasion.attempt.node, {}, self.launch.policy
  for _, earlier in ipairs(occasion.before) do
    nodes[#nodes + 1] = self:may_run(earlier) and earlier or nil
  end
  local trial = self.ledger:get(arm, node, number)
  trial.outcome, fields = nil, fields or {}
  self.launch.supervisor:add(tables.overlay({
    recipe = fields.recipe or self:recipe(node, arm),
    nodes = tables.join(nodes, { node }),
    trial = number,
    replay = true,
    gpus = plan.gpus_for(policy, node),
    alone = trial.suspect or plan.runs_alone(policy, node),
  }, fields))
  return trial
end

--- A test that wedged or lost a GPU in a replay is quarantined, whatever its verdict is.
function Replayer:close()
  local launch = self.launch
  launch:reread()
  for node in tables.sorted(self.ledger.quarantined) do
    local result = launch.results:get(node)
    if result and not vocabulary.is_quarantined(result) then
      local message = ("%s wedged, or lost its GPU or the host, in a replay"):format(node)
      local suite = vocabulary.suite_of(node)
      launch:announce { event = "incident", reason = "replay", suite = suite, message = message }
      launch:revise(result, { quarantined = true })
    end
  end
  if next(self.ledger.quarantined) then
    launch:reread()
  end
end

return Replayer
