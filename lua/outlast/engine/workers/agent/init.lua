--- The agent for an adapter's programs. It is the outlast binary, running as a worker.
---
--- Usage: --agent survey REQUEST TARGET..., --agent file REQUEST ARGUMENT..., or
--- --agent shell REQUEST
local Folder = require "outlast.store.folder"
local adapters = require "outlast.policy.adapter"
local json = require "outlast.core.json"
local protocol = require "outlast.engine.workers.agent.protocol"
local tables = require "outlast.util.tables"

---@param given string[]
---@return integer status
return function(given)
  local request, rest = json.decode(given[2]), table.move(given, 3, #given, 1, {})
  if given[1] == "shell" then
    require "outlast.engine.workers.agent.shell"(request)
    return 0
  end
  local frozen, folder = request.adapter, Folder.at(request.adapter.folder)
  local adapter = adapters.load(tables.overlay(frozen, { text = folder:read_frozen(frozen) }))
  local is_ctest = adapter.framework == "ctest"
  if given[1] == "survey" then
    local survey = require "outlast.engine.workers.agent.survey"
    local take = is_ctest and survey.take_ctest or survey.take
    local found, details = protocol.call_safely(take, adapter, request, rest)
    local why = { reason = details and "usage", message = details }
    protocol.send("collected", tables.overlay(found, why))
  elseif is_ctest then
    require("outlast.engine.workers.agent.ctest").serve(adapter, request, rest)
  elseif adapter.framework then
    require("outlast.engine.workers.agent.cases").serve(adapter, request, rest)
  else
    require("outlast.engine.workers.agent.commands").serve(adapter, request, rest)
  end
  return 0
end
