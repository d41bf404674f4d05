--- The least command that fails in the same way: the fewest tests, samples and variables, and no
--- outlast. Each command is run as a trial, so none is reported that was not seen to fail.
local priorities = require "outlast.features.explain.priorities"
local shrinking = require "outlast.engine.trials.search"
local tables = require "outlast.util.tables"
local variables = require "outlast.features.explain.variables"

local command = {}

local SAMPLE_VARIABLE = "PYTORCH_OPINFO_SAMPLE_INPUT_INDEX"

--- Without outlast's wait for the GPU after each test, a process can exit before its fault arrives.
local SERIALISED = { AMD_SERIALIZE_KERNEL = "3" }

--- Variables are dropped from a command only while its cause has cost fewer trials than this many
--- failures take.
local FAILURES_TO_SPEND = 24

--- The chance of passing over a command that does fail. It is small for the last choice.
local CHANCE, CHANCE_IF_RANDOM = 0.2, 0.02

---@param search outlast.CauseSearch
---@return number
local function chance_for(search)
  return search:is_steady() and CHANCE or CHANCE_IF_RANDOM
end

---@param search outlast.CauseSearch
function command.find_sample(search)
  local index = search.sample
  search.priority = priorities.command
  local arm = { name = "sample", label = "one sample", env = { [SAMPLE_VARIABLE] = index } }
  if index and search:reproduce(arm, chance_for(search)) then
    search.found.sample = math.tointeger(index)
  end
end

---@param search outlast.CauseSearch
---@param env table<string, string|false> besides the variables that every command has
---@param chance number
---@param as_script? boolean
---@return boolean fails
local function try(search, env, chance, as_script)
  local host, found = search.host, search.found
  local optional, required = host.variables_of(found.node)
  local sample = { [SAMPLE_VARIABLE] = found.sample and tostring(found.sample) }
  local whole, nodes =
    tables.overlay(required, env, sample), tables.join(found.culprits or {}, { found.node })
  local line, with_exec = host.runner:shell_command(nodes, whole, as_script)
  local label = (as_script and "as a script" or "without outlast")
    .. (next(env) and ", with " .. variables.describe(env) or "")
  local arm = { name = "command", label = label, line = with_exec, unset = tables.keys(optional) }
  if not (line and search:reproduce(arm, chance)) then
    return false
  end
  found.command, search.command = line, { env = env, as_script = as_script }
  return true
end

---@param search outlast.CauseSearch
function command.find(search)
  local all = search.host.variables_of(search.found.node)
  local signature = search.host.policy.signatures[search.target.signature]
  local is_of_gpu = search.found.kernel or type(signature) == "table" and signature.gpu
  search.priority = priorities.command
  local _ = next(all) and try(search, {}, chance_for(search))
    or try(search, all, CHANCE_IF_RANDOM)
    or is_of_gpu and try(search, tables.overlay(all, SERIALISED), chance_for(search))
    or try(search, all, chance_for(search), true)
end

--- Drops the variables that the command does not need.
---@param search outlast.CauseSearch
function command.shorten(search)
  local start, baseline = search.command or { env = {} }, search.baseline
  local most = FAILURES_TO_SPEND * baseline.trials / baseline.failures
  search.priority = priorities.shorter_command
  shrinking.shrink(tables.keys(start.env), function(names)
    local env = {}
    for _, name in ipairs(names) do
      env[name] = start.env[name]
    end
    return search:cost() < most and try(search, env, chance_for(search), start.as_script)
  end)
end

return command
