--- Runs in a worker. Serves one test, which is a line for a shell.
local core = require "outlast.core.agent"
local json = require "outlast.core.json"
local protocol = require "outlast.engine.workers.agent.protocol"

--- Only the last line is needed here. The supervisor gets all the output.
local KEPT_BYTES = 64 << 10

---@class outlast.ShellRequest
---@field node string
---@field line string
---@field seconds? number its deadline, if not the policy's

---@param request outlast.ShellRequest
---@return table fields
local function run(request)
  core.mark "call"
  protocol.set_deadline(request.seconds)
  local command = { command = { "/bin/sh", "-c", request.line }, kept = KEPT_BYTES }
  local ran = protocol.run_case(command, request.seconds)
  if not ran then
    return protocol.NO_PROCESS
  elseif ran.status == 0 then
    return protocol.verdict "passed"
  end
  return protocol.verdict("failed", protocol.describe_exit(ran))
end

---@param request outlast.ShellRequest
return function(request)
  protocol.send("collected", { nodes = { request.node } })
  for order in core.receive do
    if json.decode(order).wake then
      protocol.send("collected", { nodes = { request.node } })
    else
      protocol.send("finished", protocol.call_safely(run, request))
    end
  end
end
