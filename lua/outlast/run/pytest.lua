--- How to launch workers that run pytest through the agent (src/pytest).
local environment = require "outlast.run.environment"
local json = require "outlast.core.json"
local paths = require "outlast.paths"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

local pytest = {}

--- pytest's capture would lose what native code writes just before it dies, and would keep a flood
--- of output in memory or on disk. These come last, so that they beat a project's own.
local OUR_ARGUMENTS = { "--capture=no", "--color=no" }

--- Where, and with what, a worker runs.
---@class outlast.Venue
---@field python string
---@field directory string
---@field variables table<string, string>
---@field arm? string

--- The one that a launch's settings make.
---@param launch outlast.Launch
---@return outlast.Venue
function pytest.usual_venue(launch)
  return {
    python = launch.record.python.path,
    directory = launch.results.run.directory,
    variables = launch.settings.machine.variables,
  }
end

---@param launch outlast.Launch
---@param venue outlast.Venue
---@param mode "survey"|"file"
---@param request table
---@param arguments string[]
---@return outlast.Recipe
local function recipe(launch, venue, mode, request, arguments)
  -- -u unbuffers C's standard output as well as Python's, and is not inherited.
  local agent = { venue.python, "-u", launch.folder:file "agent" }
  return launch.supervisor:recipe {
    suite = request.suite,
    arm = venue.arm,
    directory = venue.directory,
    environment = environment.listed(venue.variables, venue.directory),
    command = tables.join(
      agent,
      { mode, json.encode(request) },
      launch.results.run.pytest_args,
      OUR_ARGUMENTS,
      arguments
    ),
  }
end

---@class outlast.SurveyRequest
---@field root? string the one that the run has frozen
---@field deadly string[] conftests not to import
---@field without_conftests boolean
---@field removal string the file in which to name a folder that a conftest removes

--- A worker that finds the targets' files, and imports none of them.
---@param launch outlast.Launch
---@param venue outlast.Venue
---@param request outlast.SurveyRequest
---@return outlast.Recipe
function pytest.survey_recipe(launch, venue, request)
  local targets = {}
  for index, target in ipairs(launch.results.run.targets) do
    local path = target:match "^(.-)::" or target
    targets[index] = path:find "^[-@]" and "./" .. path or path -- or it would be an option
  end
  return recipe(launch, venue, "survey", request, targets)
end

--- A worker that collects one file, and runs whichever of its tests it is granted.
---@param launch outlast.Launch
---@param venue outlast.Venue
---@param survey outlast.Survey
---@param suite string
---@return outlast.Recipe
function pytest.file_recipe(launch, venue, survey, suite)
  local path = paths.absolute(suite, survey.root)
  local dumps = launch.settings.options.dumps or {}
  local request = {
    suite = suite,
    path = path,
    collectors = survey.collectors[suite] or { "Module" },
    gpu = launch.settings.machine.gpus[1] ~= nil,
    core_bytes = dumps.bytes,
  }
  venue = tables.overlay(venue, { directory = dumps.directory })
  return recipe(launch, venue, "file", request, tables.join(survey.arguments, { path }))
end

--- A run's arguments for pytest, as they must be where it is given other tests and no agent.
---@param run outlast.RunRecord
---@param survey outlast.Survey
---@return string[]
function pytest.options_by_hand(run, survey)
  local options, is_target = {}, tables.set(tables.join(survey.named or {}, { "--pyargs" }))
  for _, argument in ipairs(run.pytest_args) do
    options[#options + 1] = not is_target[argument] and argument or nil
    is_target[argument] = nil
  end
  return tables.join(options, survey.by_hand or {})
end

--- A line for a shell that runs these tests in one process, in this order, with plain pytest.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param nodes string[]
---@return string
function pytest.by_hand(launch, survey, nodes)
  local venue, unset, set, targets = launch.venue, {}, {}, {}
  for name, value in tables.sorted(launch.policy.env) do
    local is_secret = value and environment.redact(name, value) ~= value
    unset[#unset + 1] = not value and "-u " .. words.quote(name) or nil
    set[#set + 1] = value and not is_secret and words.quote(name .. "=" .. value) or nil
  end
  for index, node in ipairs(nodes) do
    local suite = vocabulary.suite_of(node)
    local path = paths.absolute(suite, survey.root)
    local near = paths.contains(venue.directory, path) and path:sub(#venue.directory + 2)
    targets[index] = (near and near:find "^%w" and venue.directory ~= "/" and near or path)
      .. node:sub(#suite + 1)
  end
  local options = pytest.options_by_hand(launch.results.run, survey)
  local command = tables.join({ venue.python, "-m", "pytest" }, options, targets)
  local parts = tables.join({ "cd", words.quote(venue.directory), "&& env" }, unset, set)
  return table.concat(parts, " ") .. " " .. words.command(command)
end

return pytest
