--- The agent's messages, which docs/architecture.md describes, and running one command for a case.
local changes = require "outlast.engine.plan.changes"
local core = require "outlast.core.agent"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

local protocol = {}

local MESSAGE_BYTES, PIECE_BYTES = 2000, 256 << 10

local SHORTAGE_SECONDS, RETRY_SECONDS = 60, 0.25

--- In a "progress" message, this deadline restores the policy's timeout.
local POLICY_DEADLINE = -1

protocol.NO_PROCESS = {
  state = "missed",
  reason = "no-worker",
  message = "it could not be started: the machine is short of processes",
}

---@param event string
---@param fields table
function protocol.send(event, fields)
  core.send(json.encode(tables.overlay(fields, { event = event })))
end

---@param seconds? number from now; the default is the policy's timeout
function protocol.set_deadline(seconds)
  protocol.send("progress", { deadline = seconds or POLICY_DEADLINE })
end

--- Calls `action`. Any error, including an error in the adapter's code, becomes the state "error".
---@param action function
---@param ... any
---@return table fields
---@return string? details of an error: its message, and a traceback of the adapter's code
function protocol.call_safely(action, ...)
  local traceback
  local ok, result = xpcall(action, function(problem)
    traceback = source.frames_of(debug.traceback(nil, 2))
    return problem
  end, ...)
  if ok then
    return result
  end
  local message = source.name_in(result)
  if failure.is(result) and result.errno == "ENOENT" then
    message = message .. " (if it is a script, check its #! line and its line endings)"
  end
  local details = message .. source.traceback_suffix { traceback = traceback }
  io.stdout:write("outlast: ", details, "\n"):flush()
  return { state = "error", message = message }, details
end

---@param request outlast.FileRequest
---@return boolean
function protocol.has_changed(request)
  local stamp = request.sources[request.path]
  return stamp ~= nil and changes.stamp_of(request.path) ~= stamp
end

---@param ran outlast.Ran
---@return string
function protocol.describe_exit(ran)
  local last = ("\n" .. words.trim(ran.output:sub(-(1 << 20)))):match ".*\n(.*)"
  local how = ran.signal and "died of " .. ran.signal or "exited with status " .. ran.status
  return last == "" and how or how .. ": " .. last
end

--- The message is cut between two words, since the mask would not recognise a part of a secret.
---@param state string
---@param message? any
---@return table fields
function protocol.verdict(state, message)
  local whole = message and tostring(message)
  local head = whole and whole:sub(1, MESSAGE_BYTES)
  local short = head == whole and head or head and (head:match "^.*%s" or "") .. "…"
  return { state = state, message = short and words.line(short) }
end

--- Runs a case's command, and waits while the machine has no free processes. That wait does not
--- count towards the case's timeout. If the command dies of a signal, this process dies of the same
--- signal, as a pytest worker would.
---@param command outlast.AgentCommand
---@param timeout? number
---@return outlast.Ran? # nil if no process could be had
function protocol.run_case(command, timeout)
  for _ = 1, SHORTAGE_SECONDS / RETRY_SECONDS do
    local problem, ran = failure.catch(core.run, tables.overlay(command, { shown = true }))
    if not problem then
      return ran.signal_number and core.die(ran.signal_number) or ran
    elseif problem.errno ~= "EAGAIN" then
      error(problem)
    end
    protocol.set_deadline(SHORTAGE_SECONDS)
    system.sleep(RETRY_SECONDS)
    protocol.set_deadline(timeout)
  end
  return nil
end

--- Sends a listing, in pieces.
---@param request outlast.FileRequest
---@param listed table its `cases`, and other fields of `collected`; or an error
function protocol.send_listing(request, listed)
  local cases, nodes, bytes, piece = listed.cases or {}, {}, 0, 0
  for index, case in ipairs(cases) do
    nodes[#nodes + 1], bytes = request.suite .. "::" .. case, bytes + #case
    if bytes > PIECE_BYTES or index == #cases then
      piece = piece + 1
      protocol.send("listed", { nodes = nodes, piece = piece })
      nodes, bytes = {}, 0
    end
  end
  listed.cases, listed.number = nil, #cases
  protocol.send("collected", listed)
end

--- An ID with a secret comes back masked, with a hash of the true ID: see src/journal/aliases.h.
---@param request outlast.FileRequest
---@param cases string[]
---@param list fun(): { cases: string[] }
local function restore_secrets(request, cases, list)
  local by_hash
  for index, case in ipairs(cases) do
    local hash = case:find("*", 1, true) and case:match "~(%x%x%x%x%x%x%x%x)$"
    if hash and not by_hash then
      by_hash = {}
      for _, each in ipairs(protocol.call_safely(list).cases or {}) do
        by_hash[text.sha256(request.suite .. "::" .. each):sub(1, #hash)] = each
      end
    end
    cases[index] = hash and by_hash[hash] or case
  end
end

--- Says that this worker is ready, and waits as a standby until its first case is granted.
---@param request outlast.FileRequest
---@param list fun(): { cases: string[] }
---@param program? outlast.Program that has started
---@return string[]? cases nil if the worker is not needed
function protocol.await_cases(request, list, program)
  local cases = {}
  protocol.send("collected", { number = 1, changed = protocol.has_changed(request) })
  for line in core.receive, program do
    local command = json.decode(line)
    if command.wake then
      protocol.send("collected", { number = 1, changed = protocol.has_changed(request) })
    elseif command.event == "run" then
      restore_secrets(request, cases, list)
      return cases
    end
    for _, node in ipairs(command.nodes or {}) do
      cases[#cases + 1] = node:sub(#request.suite + #"::" + 1)
    end
  end
  return nil
end

--- Whether the supervisor has started this worker to list the cases, and not to run them.
---@return boolean
function protocol.is_to_list()
  return json.decode(core.receive() or "{}").event == "list"
end

--- Waits until the supervisor has read all that was sent.
function protocol.await_release()
  repeat
  until not core.receive()
end

return protocol
