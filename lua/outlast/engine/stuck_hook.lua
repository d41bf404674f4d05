--- Ends the run when a policy's code is stuck in a call that cannot be interrupted. This module
--- runs in a separate Lua state, and returns the exit status of the process. See src/bind/guard.c.
local Results = require "outlast.store.results"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local journal = require "outlast.core.journal"
local json = require "outlast.core.json"
local secrets = require "outlast.store.secrets"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"

---@param arguments string[] the hook's name and, during a run, its folder
---@return integer status
return function(arguments)
  local name, path = arguments[1], arguments[2]
  local reason = name .. " is stuck: it was still inside one call well after its deadline"
  console.write(("\noutlast: %s\n"):format(reason))
  if not path then
    return failure.status.usage
  end
  local results = Results.open(path)
  local writer <close> = journal.open(results.folder.journal, results.whole_size)
  results.folder:release_reserve()
  local firing = { rule = name, broken = true, reason = "the hook " .. reason, time = system.now() }
  local stop = secrets.hide_in(assert(stops.find { firing = firing }))
  failure.catch(file.write, results.folder:file "stop.json", json.encode(stop, true))
  writer:append(stop)
  writer:append { event = "finish", time = firing.time, status = failure.status.stopped }
  return failure.status.stopped
end
