--- The shell command that runs some tests of a launch without outlast.
local adapter_commands = require "outlast.engine.workers.adapter"
local environment = require "outlast.util.environment"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local pytest = require "outlast.engine.workers.pytest"
local python_files = require "outlast.engine.workers.python_files"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local variants = require "outlast.model.variants"
local words = require "outlast.util.words"

local standalone = {}

---@class outlast.StandaloneRequest
---@field nodes string[] to run in one process, in this order; or a file, to collect it
---@field env table<string, string|false>
---@field as_script? boolean run the file itself, and not pytest
---@field without_arguments? boolean that the run gave pytest

--- The variables that outlast and the policies give a test.
---@param launch outlast.Launch
---@param node string
---@return table<string, string|false>
function standalone.variables(launch, node)
  local variables = launch.exec_env.variables
  return tables.overlay(
    launch.results.run.adapter and {} or { PYTHONHASHSEED = variables.PYTHONHASHSEED },
    launch.policy.env,
    select(2, variants.of(launch.policy.variants, node)),
    python_files.startup_variables(launch, variables)
  )
end

--- Secrets are left out.
---@param env table<string, string|false>
---@return string[]
local function arguments_of_env(env)
  local unset, set = {}, {}
  for name, value in tables.sorted(env) do
    if not value then
      unset = tables.join(unset, { "-u", name })
    elseif environment.hide(name, value) == value then
      table.insert(set, name .. "=" .. value)
    end
  end
  return tables.join(unset, set)
end

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param request outlast.StandaloneRequest
---@return string? line with its secrets hidden; nil if the tests cannot be run in that way
---@return string? to_run with its secrets, for a shell that then ends as the last process does
function standalone.command(launch, survey, request)
  local located = tables.map(request.nodes, function(node)
    local suite = test_ids.suite_of(node)
    local rest = variants.plain_id(launch.policy.variants, node):sub(#suite + 1)
    return paths.absolute(suite, survey.root) .. rest
  end)
  local agent = launch.results.run.adapter and adapter_commands or pytest
  local commands, directory = agent.standalone_commands(launch, survey, located, request)
  if not commands then
    return nil, nil
  end
  local settings = arguments_of_env(request.env)
  local function line_of(last_prefix, show)
    local lines = {}
    for index, command in ipairs(commands) do
      local needs_env = settings[1] or command[1]:find "^[%w_]+="
      local all = tables.map(tables.join(needs_env and { "env" } or {}, settings, command), show)
      lines[index] = (index == #commands and last_prefix or "") .. words.command(all)
    end
    local body = lines[2] and ("{ %s; }"):format(table.concat(lines, "; ")) or lines[1]
    return ("cd %s && %s"):format(words.quote(show(directory or launch.exec_env.directory)), body)
  end
  local shown = line_of("", function(word) -- before it is quoted, or asterisks would be a glob
    return mask.hide(word)
  end)
  return shown, line_of("exec ", tostring)
end

return standalone
