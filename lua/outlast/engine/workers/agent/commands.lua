--- Runs in a worker. Serves an adapter that has no framework: each case is a command of its own.
local adapters = require "outlast.policy.adapter"
local core = require "outlast.core.agent"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local programs = require "outlast.policy.programs"
local protocol = require "outlast.engine.workers.agent.protocol"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local commands = {}

--- How many bytes are kept at each end of the output.
local LISTING_BYTES, CASE_BYTES = 128 << 20, 1 << 20

local STATES = tables.set { "passed", "skipped", "xfailed", "failed", "error" }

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
  local ran = core.run {
    command = adapters.fill(adapter.list, values),
    environment = values.environment,
    kept = LISTING_BYTES,
  }
  if ran.status ~= 0 then
    io.stdout:write(ran.output):flush()
    failure.raise("listing its cases, it %s", protocol.describe_exit(ran))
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
    return "skipped", protocol.describe_exit(ran)
  elseif ran.status ~= 0 then
    return "failed", protocol.describe_exit(ran)
  elseif adapter.skip_text and ran.output:find(adapter.skip_text, 1, true) then
    return "skipped", "printed " .. adapter.skip_text
  elseif proof and not ran.output:find(proof, 1, true) then
    return "failed", "exited with status 0 before it printed " .. proof
  end
  return "passed", nil
end

---@param adapter outlast.Adapter
---@param values table
---@param core_bytes? integer
---@return table fields
local function run_case(adapter, values, core_bytes)
  core.mark "call"
  local ran = protocol.run_case {
    command = adapters.fill(adapter.run, values),
    environment = values.environment,
    kept = CASE_BYTES,
    core_bytes = core_bytes,
  }
  if not ran then
    return protocol.NO_PROCESS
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
  return protocol.verdict(state, message)
end

---@param adapter outlast.Adapter
---@param request outlast.FileRequest
---@param arguments string[]
function commands.serve(adapter, request, arguments)
  local own = programs.settings(request.programs, request.path, arguments)
  local variables = tables.overlay(own.env, system.environment())
  local values, nodes = { file = request.path, arguments = own.arguments }, {}
  values.environment = environment.listed(variables, variables.PWD or ".")
  adapter.skip_text = own.skip_text or adapter.skip_text
  local listed = protocol.call_safely(list_cases, adapter, values)
  for index, case in ipairs(listed.cases or {}) do
    nodes[index] = request.suite .. "::" .. case
  end
  local collected = listed.cases and { nodes = nodes } or listed
  local function send_collected()
    collected.changed = protocol.has_changed(request)
    protocol.send("collected", collected)
  end
  send_collected()
  for line in core.receive do
    local order = json.decode(line)
    if order.wake then
      send_collected()
    else
      values.case = listed.cases[order.run + 1]
      local fields = protocol.call_safely(run_case, adapter, values, request.core_bytes)
      protocol.send("finished", tables.overlay(fields, { spent = protocol.has_changed(request) }))
    end
  end
end

return commands
