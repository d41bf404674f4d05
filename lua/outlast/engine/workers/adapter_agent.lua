--- The agent for an adapter's programs. It is the outlast binary, running as a worker. It uses the
--- same protocol as the pytest agent, and runs each granted case in a separate process.
---
--- Usage: --agent survey REQUEST TARGET..., or --agent file REQUEST ARGUMENT...
local Folder = require "outlast.store.folder"
local adapters = require "outlast.policy.adapter"
local changes = require "outlast.engine.plan.changes"
local core = require "outlast.core.agent"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local source = require "outlast.policy.source"
local survey = require "outlast.engine.workers.adapter_survey"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- How many bytes are kept at each end of the output.
local LISTING_BYTES, CASE_BYTES = 128 << 20, 1 << 20

local MESSAGE_BYTES = 2000

local SHORTAGE_SECONDS, RETRY_SECONDS = 60, 0.25

--- In a "progress" message, this deadline restores the policy's timeout.
local POLICY_DEADLINE = -1

local STATES = tables.set { "passed", "skipped", "xfailed", "failed", "error" }

---@param event string
---@param fields table
local function send(event, fields)
  core.send(json.encode(tables.overlay(fields, { event = event })))
end

--- Calls `action`. Any error, including an error in the adapter's code, becomes the state "error".
---@param action function
---@param ... any
---@return table fields
---@return string? details of an error: its message, and a traceback of the adapter's code
local function call_safely(action, ...)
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

---@param ran outlast.Ran
---@return string
local function describe_exit(ran)
  local last = ("\n" .. words.trim(ran.output)):match ".*\n(.*)"
  local how = ran.signal and "died of " .. ran.signal or "exited with status " .. ran.status
  return last == "" and how or how .. ": " .. last
end

---@param output string
---@return string[]
local function lines_of(output)
  local lines = {}
  for line in output:gmatch "[^\n]+" do
    lines[#lines + 1] = line:find "%S" and words.trim(line) or nil
  end
  return lines
end

---@param adapter outlast.Adapter
---@param values table for the placeholders in its commands
---@return { cases: string[] }
local function list_cases(adapter, values)
  if not adapter.list then
    return { cases = { adapters.ONLY_CASE } }
  end
  local ran = core.run(adapters.fill(adapter.list, values), LISTING_BYTES)
  if ran.status ~= 0 then
    io.stdout:write(ran.output):flush()
    failure.raise("listing its cases, it %s", describe_exit(ran))
  elseif #ran.output > LISTING_BYTES then -- and so its middle may have been dropped
    failure.raise("its list of cases is longer than %s", words.bytes(LISTING_BYTES))
  end
  local listed = (adapter.cases or lines_of)(ran.output)
  if type(listed) ~= "table" or next(listed) and not tables.is_string_list(listed) then
    failure.raise "the adapter's `cases` must return a list of strings"
  end
  return { cases = tables.unique(listed) }
end

--- If the adapter has a `proof`, exit status 0 is not enough to pass, since a case can call
--- exit(0).
---@param adapter outlast.Adapter
---@param ran outlast.Ran
---@param values table
---@return string state
---@return string? message
local function default_verdict(adapter, ran, values)
  local proof = adapter.proof and adapters.fill({ adapter.proof }, values)[1]
  if ran.status == adapter.skip_status then
    return "skipped", describe_exit(ran)
  elseif ran.status ~= 0 then
    return "failed", describe_exit(ran)
  elseif adapter.skip_text and ran.output:find(adapter.skip_text, 1, true) then
    return "skipped", "printed " .. adapter.skip_text
  elseif proof and not ran.output:find(proof, 1, true) then
    return "failed", "exited with status 0 before it printed " .. proof
  end
  return "passed", nil
end

--- Cuts between two words, since the mask would not recognise a part of a secret.
---@param message string
---@return string
local function shorten(message)
  local head = message:sub(1, MESSAGE_BYTES)
  return words.line(head == message and head or (head:match "^.*%s" or "") .. "…")
end

--- Retries while the machine has no free processes. The wait does not count towards the case's
--- timeout.
---@param command string[]
---@param core_bytes? integer
---@return outlast.Ran?
local function run_when_possible(command, core_bytes)
  for _ = 1, SHORTAGE_SECONDS / RETRY_SECONDS do
    local problem, ran = failure.catch(core.run, command, CASE_BYTES, true, core_bytes)
    if not problem then
      return ran
    elseif problem.errno ~= "EAGAIN" then
      error(problem)
    end
    send("progress", { deadline = SHORTAGE_SECONDS })
    system.sleep(RETRY_SECONDS)
    send("progress", { deadline = POLICY_DEADLINE })
  end
  return nil
end

--- If a case dies of a signal, this process dies of the same signal, as a pytest worker would.
---@param adapter outlast.Adapter
---@param values table
---@param core_bytes? integer
---@return table fields
local function run_case(adapter, values, core_bytes)
  core.mark "call"
  local ran = run_when_possible(adapters.fill(adapter.run, values), core_bytes)
  if not ran then
    local message = "it could not be started: the machine is short of processes"
    return { state = "missed", reason = "no-worker", message = message }
  end
  if ran.signal_number then
    core.die(ran.signal_number)
  end
  local state, message = nil, nil
  if adapter.verdict then
    state, message = adapter.verdict(ran, values.case)
  end
  if not state then
    state, message = default_verdict(adapter, ran, values)
  elseif not STATES[state] then
    local advice = words.suggest(tostring(state), tables.keys(STATES))
    failure.raise("the adapter's `verdict` gave '%s': %s", tostring(state), advice)
  end
  return { state = state, message = message and shorten(tostring(message)) }
end

---@param adapter outlast.Adapter
---@param request outlast.FileRequest
---@param arguments string[]
local function serve(adapter, request, arguments)
  local values, nodes = { file = request.path, arguments = arguments }, {}
  local listed = call_safely(list_cases, adapter, values)
  for index, case in ipairs(listed.cases or {}) do
    nodes[index] = request.suite .. "::" .. case
  end
  local collected = listed.cases and { nodes = nodes } or listed
  local function has_changed()
    local stamp = request.sources[request.path]
    return stamp ~= nil and changes.stamp_of(request.path) ~= stamp
  end
  send("collected", tables.overlay(collected, { changed = has_changed() }))
  for line in core.receive do
    local order = json.decode(line)
    if order.wake then
      send("collected", tables.overlay(collected, { changed = has_changed() }))
    else
      values.case = listed.cases[order.run + 1]
      local fields = call_safely(run_case, adapter, values, request.core_bytes)
      send("finished", tables.overlay(fields, { spent = has_changed() }))
    end
  end
end

---@param given string[]
---@return integer status
return function(given)
  local request, rest = json.decode(given[2]), table.move(given, 3, #given, 1, {})
  local frozen, folder = request.adapter, Folder.at(request.adapter.folder)
  local adapter = adapters.load(tables.overlay(frozen, { text = folder:read_frozen(frozen) }))
  if given[1] == "survey" then
    local found, details = call_safely(survey.take, adapter, request, rest)
    send("collected", tables.overlay(found, { reason = details and "usage", message = details }))
  else
    serve(adapter, request, rest)
  end
  return 0
end
