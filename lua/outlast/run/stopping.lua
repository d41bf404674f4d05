--- Acting on rules that fired: stopping the run, or setting a file aside.
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local secrets = require "outlast.secrets"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

local stopping = {}

local FINAL = tables.set { "disk-full", "wedge", "no-gpu-left", "health", "error" }

--- Whether a stop is about the machine or the policy, so that going on would mend nothing.
---@param stop? table
---@return boolean
function stopping.is_final(stop)
  return stop ~= nil and (stop.broken or FINAL[stop.rule]) == true
end

--- The record, which is also what stop.json says.
---@param firing outlast.Firing
---@return table
function stopping.describe(firing)
  return secrets.hide_in {
    event = "stop",
    time = system.now(),
    rule = firing.rule,
    reason = firing.reason,
    node = firing.node,
    nodes = firing.nodes,
    broken = firing.broken,
  }
end

---@param launch outlast.Launch that has a stop
function stopping.save(launch)
  local text = json.encode(launch.stop, true)
  launch.supervisor:save("stop", "replace", launch.folder:file "stop.json", text)
end

--- No further test starts. The first reason is the one that is kept. On a full disk, the record and
--- stop.json may each fail without the other.
---@param launch outlast.Launch
---@param firing outlast.Firing
function stopping.stop(launch, firing)
  launch.supervisor:stop()
  launch.referee:halt()
  if not launch.stop then
    launch.stop = stopping.describe(firing)
    stopping.save(launch)
    failure.catch(launch.append, launch, launch.stop)
    launch.progress:say(("stopping (%s): %s"):format(firing.rule, firing.reason))
  end
end

--- What a deferred test's result says.
---@param defer { rule: string, reason: string }
---@return string
function stopping.why_deferred(defer)
  return ("rule %s: %s"):format(defer.rule, defer.reason)
end

--- Sets aside the rest of the file that `firing.node` is in.
---@param launch outlast.Launch
---@param firing outlast.Firing
function stopping.defer(launch, firing)
  local suite = vocabulary.suite_of(firing.node)
  launch:append { event = "defer", suite = suite, rule = firing.rule, reason = firing.reason }
  launch.supervisor:defer(suite, stopping.why_deferred(firing))
  launch.progress:say(
    ("deferring the rest of %s (%s)"):format(suite, stopping.why_deferred(firing))
  )
end

--- Acts on all that has fired. Deferrals go first, since a journaled stop ends the matter.
---@param launch outlast.Launch
function stopping.act(launch)
  if not launch.referee.firings[1] then
    return
  end
  local firings = launch.referee:take_firings()
  for _, firing in ipairs(firings) do
    if firing.action == "defer" then
      stopping.defer(launch, firing)
    end
  end
  for _, firing in ipairs(firings) do
    if firing.action == "stop" then
      stopping.stop(launch, firing)
    end
  end
end

return stopping
