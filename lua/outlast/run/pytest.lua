--- How to launch workers that run pytest through the agent (src/pytest).
local environment = require "outlast.run.environment"
local json = require "outlast.core.json"
local paths = require "outlast.paths"
local tables = require "outlast.tables"

local pytest = {}

--- pytest's capture would lose what native code writes just before it dies, and would keep a flood
--- of output in memory or on disk. These come last, so that they beat a project's own.
local OUR_ARGUMENTS = { "--capture=no", "--color=no" }

---@param launch outlast.Launch
---@param mode "survey"|"file"
---@param request table
---@param arguments string[]
---@return outlast.Recipe
local function recipe(launch, mode, request, arguments)
  local run = launch.results.run
  -- -u unbuffers C's standard output as well as Python's, and is not inherited.
  local agent = { launch.record.python.path, "-u", launch.folder:file "agent" }
  return launch.supervisor:recipe {
    suite = request.suite,
    directory = run.directory,
    environment = environment.listed(launch.settings.machine.variables, run.directory),
    command = tables.join(
      agent,
      { mode, json.encode(request) },
      run.pytest_args,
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
---@param request outlast.SurveyRequest
---@return outlast.Recipe
function pytest.survey_recipe(launch, request)
  local targets = {}
  for index, target in ipairs(launch.results.run.targets) do
    local path = target:match "^(.-)::" or target
    targets[index] = path:find "^[-@]" and "./" .. path or path -- or it would be an option
  end
  return recipe(launch, "survey", request, targets)
end

--- A worker that collects one file, and runs whichever of its tests it is granted.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param suite string
---@return outlast.Recipe
function pytest.file_recipe(launch, survey, suite)
  local path = paths.absolute(suite, survey.root)
  local request = {
    suite = suite,
    path = path,
    collectors = survey.collectors[suite] or { "Module" },
    gpu = launch.settings.machine.gpus[1] ~= nil,
  }
  return recipe(launch, "file", request, tables.join(survey.arguments, { path }))
end

return pytest
