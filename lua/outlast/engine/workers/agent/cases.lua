--- Runs in a worker. Lists a GoogleTest or Catch2 program, or has src/native/cases.h run its cases.
local adapters = require "outlast.policy.adapter"
local core = require "outlast.core.agent"
local environment = require "outlast.util.environment"
local frameworks = require "outlast.policy.frameworks"
local programs = require "outlast.policy.programs"
local protocol = require "outlast.engine.workers.agent.protocol"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local cases = {}

local HELP_BYTES = 1 << 20

--- How to start a framework's program.
---@class outlast.Invocation
---@field framework string
---@field path string
---@field arguments string[] the user's
---@field variables table<string, string>
---@field template? string[] an adapter's `run`
---@field directory? string

---@param invocation outlast.Invocation
---@param request outlast.FileRequest
---@param is_listing boolean
---@return outlast.Program
function cases.program(invocation, request, is_listing)
  local framework, path = invocation.framework, invocation.path
  local own = programs.settings(request.programs, path, invocation.arguments)
  local variables = tables.overlay(own.env, invocation.variables)
  variables.GTEST_FILTER = variables.GTEST_FILTER or is_listing and request.filter or nil
  local arguments = frameworks.arguments(framework, own.arguments, is_listing)
  local values = { file = path, arguments = arguments }
  return core.program {
    framework = framework,
    command = adapters.fill(invocation.template or { "{file}", "{arguments}" }, values),
    environment = environment.listed(variables, invocation.directory or variables.PWD or "."),
    directory = invocation.directory,
    core_bytes = request.core_bytes,
    start_seconds = request.start_seconds,
    runs_disabled = frameworks.runs_disabled(own.arguments, variables),
  }
end

--- A name that several cases have is one test. It runs in a process of its own, where all of them
--- count towards its verdict.
---@param invocation outlast.Invocation
---@param request outlast.FileRequest
---@return string[] names
---@return string[] repeated
function cases.list(invocation, request)
  local program <close> = cases.program(invocation, request, true)
  local names, repeated, counts = {}, {}, {}
  for _, name in ipairs(program:list()) do
    counts[name] = (counts[name] or 0) + 1
    if counts[name] <= 2 then
      table.insert(counts[name] == 1 and names or repeated, name)
    end
  end
  return names, repeated
end

--- The function for a program's `revise`, if the policy gives it a `skip_text`.
---@param request outlast.FileRequest
---@param path string
---@return (fun(state: string, output: string): string?, string?)?
function cases.skip_finder(request, path)
  local skip_text = programs.settings(request.programs, path, {}).skip_text
  return skip_text
    and function(state, output)
      return state == "passed" and output:find(skip_text, 1, true) and "skipped" or nil,
        "printed " .. skip_text
    end
end

--- A wrapper script does not show its version of Catch2, so it is asked for its help.
---@param adapter outlast.Adapter
---@param path string
---@return string
local function framework_of(adapter, path)
  local found = adapter.framework == "gtest" and "gtest" or frameworks.detect(path)
  if found and (found == "gtest") == (adapter.framework == "gtest") then
    return found
  end
  local command = adapters.fill(adapter.run, { file = path, arguments = { "--help" } })
  local help = core.run { command = command, kept = HELP_BYTES }.output
  return help:find("list-test-names-only", 1, true) and "catch2-v2" or "catch2"
end

---@param adapter outlast.Adapter
---@param request outlast.FileRequest
---@param arguments string[]
function cases.serve(adapter, request, arguments)
  local function invocation()
    return {
      framework = framework_of(adapter, request.path),
      path = request.path,
      arguments = arguments,
      variables = frameworks.clean(system.environment()),
      template = adapter.run,
    }
  end
  local function list()
    local names, repeated = cases.list(invocation(), request)
    return { cases = names, isolated = repeated[1] and repeated }
  end
  if protocol.is_to_list() then
    protocol.send_listing(request, protocol.call_safely(list))
    return protocol.await_release()
  end
  local started = protocol.call_safely(function()
    local program = cases.program(invocation(), request, false)
    program:prepare()
    return { program = program }
  end)
  if not started.program then
    protocol.send("collected", started)
    return protocol.await_release()
  end
  local granted = protocol.await_cases(request, list, started.program)
  if granted then
    started.program:run { cases = granted, revise = cases.skip_finder(request, request.path) }
    protocol.await_release()
  end
  started.program:finish()
end

return cases
