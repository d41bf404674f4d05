--- The least command that fails in the same way: the fewest tests, samples and variables, and no
--- outlast. Each command is run as a trial, so none is reported that was not seen to fail.
local priorities = require "outlast.features.explain.priorities"
local shrinking = require "outlast.engine.trials.search"
local tables = require "outlast.util.tables"
local variables = require "outlast.features.explain.variables"

local command = {}

local SAMPLE_VARIABLE = "PYTORCH_OPINFO_SAMPLE_INPUT_INDEX"

--- Stands for all of the run's arguments among the names of variables.
local ARGUMENTS = "="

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

--- What a command has, besides its tests and the variables that every command has.
---@class outlast.CommandChoice
---@field env table<string, string|false>
---@field has_arguments boolean the run's, for pytest
---@field as_script? boolean

---@param choice outlast.CommandChoice
---@return string
local function label_of(choice)
  local parts = tables.join(
    { next(choice.env) and variables.describe(choice.env) },
    { choice.has_arguments and "the run's arguments" or nil }
  )
  local how = choice.as_script and "as a script" or "without outlast"
  return parts[1] and ("%s, with %s"):format(how, table.concat(parts, " and ")) or how
end

---@param search outlast.CauseSearch
---@param choice outlast.CommandChoice
---@param chance number
---@return boolean fails
local function try(search, choice, chance)
  local runner, found = search.host.runner, search.found
  local optional, required = search.host.variables_of(found.node)
  local sample = { [SAMPLE_VARIABLE] = found.sample and tostring(found.sample) }
  local request = {
    nodes = tables.join(found.culprits or {}, { found.node }),
    env = tables.overlay(required, choice.env, sample),
    as_script = choice.as_script,
    without_arguments = not choice.has_arguments,
  }
  local _, line = runner:shell_command(request)
  local arm = { name = "command", label = label_of(choice), line = line }
  arm.unset = tables.keys(optional)
  local failure = line and search:reproduce(arm, chance)
  if failure then
    request.env = tables.overlay(request.env, runner:pin_for(failure.gpu)) -- as the trial had it
    found.command, search.command = runner:shell_command(request), choice
  end
  return failure ~= nil
end

---@param search outlast.CauseSearch
function command.find(search)
  local host = search.host
  local all = { env = host.variables_of(search.found.node), has_arguments = host.has_arguments }
  local signature = host.policy.signatures[search.target.signature]
  local is_of_gpu = search.found.kernel or type(signature) == "table" and signature.gpu
  local serialised = tables.overlay(all, { env = tables.overlay(all.env, SERIALISED) })
  search.priority = priorities.command
  local _ = (next(all.env) or all.has_arguments)
      and try(search, { env = {}, has_arguments = false }, chance_for(search))
    or try(search, all, CHANCE_IF_RANDOM)
    or is_of_gpu and try(search, serialised, chance_for(search))
    or try(search, tables.overlay(all, { as_script = true }), chance_for(search))
end

--- Drops the variables that the command does not need, and the run's arguments.
---@param search outlast.CauseSearch
function command.shorten(search)
  local start, baseline = search.command or { env = {} }, search.baseline
  local most = FAILURES_TO_SPEND * baseline.trials / baseline.failures
  local parts = tables.join({ start.has_arguments and ARGUMENTS or nil }, tables.keys(start.env))
  search.priority = priorities.shorter_command
  shrinking.shrink(parts, function(kept)
    local choice = { env = {}, as_script = start.as_script }
    for _, name in ipairs(kept) do
      choice.env[name] = start.env[name]
    end
    choice.has_arguments = kept[1] == ARGUMENTS
    return search:cost() < most and try(search, choice, chance_for(search))
  end)
end

return command
