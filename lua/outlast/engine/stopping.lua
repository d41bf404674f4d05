--- Stops a run, or defers a file, when a check in model/stops.lua or a policy's rule fires.
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local secrets = require "outlast.store.secrets"
local source = require "outlast.policy.source"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local stopping = {}

---@param launch outlast.Launch that has a stop
local function save(launch)
  local text = json.encode(launch.stop, true)
  launch.supervisor:save("stop", "replace", launch.folder:file "stop.json", text)
end

--- The message of a deferred test's result.
---@param defer { rule: string, reason: string }
---@return string
function stopping.why_deferred(defer)
  return ("rule %s: %s"):format(defer.rule, defer.reason)
end

--- Defers the remaining tests of the file that `firing.node` is in.
---@param launch outlast.Launch
---@param firing outlast.Stop
function stopping.defer(launch, firing)
  local suite, why = test_ids.suite_of(firing.node), stopping.why_deferred(firing)
  launch:append { event = "defer", suite = suite, rule = firing.rule, reason = firing.reason }
  launch.supervisor:defer(suite, why)
  launch.progress:say(("deferring the rest of %s (%s)"):format(suite, why))
end

--- Runs the stop checks. After a stop no test starts, and only the first reason is kept. Deferrals
--- are journaled first, since a resume ignores rules that fired before a stop. On a full disk, the
--- journal record and stop.json can fail independently.
---@param launch outlast.Launch
---@param problem? outlast.Failure an error that ends the launch
function stopping.check(launch, problem)
  local gpu_set = launch.gpu_set
  local facts = { error = problem, loss = gpu_set:final_loss(), has_gpus = gpu_set.has_gpus }
  for _, firing in ipairs(launch.evaluator:take_firings()) do
    if firing.action == "defer" then
      stopping.defer(launch, firing)
    else
      facts.firing, firing.action = facts.firing or firing, nil
    end
  end
  local stop = not launch.stop and stops.find(facts)
  if stop then
    launch.supervisor:stop()
    launch.evaluator:halt()
    launch.stop = secrets.hide_in(tables.overlay(stop, { time = system.now() }))
    save(launch)
    failure.catch(launch.append, launch, launch.stop)
    local traceback = source.traceback_suffix(stop)
    launch.progress:say(("stopping (%s): %s%s"):format(stop.rule, stop.reason, traceback))
  end
end

--- Adds the result of the health checks that follow a stop to stop.json.
---@param launch outlast.Launch
---@param healthy boolean
function stopping.note_health(launch, healthy)
  launch.stop.healthy = healthy
  save(launch)
end

return stopping
