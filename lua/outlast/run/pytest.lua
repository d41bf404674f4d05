--- The commands of workers that run pytest through the agent (src/pytest).
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local paths = require "outlast.paths"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

---@class outlast.PytestAgent: outlast.Agent
local pytest = {}

--- pytest's capture would lose what native code writes just before it dies, and would keep a flood
--- of output in memory or on disk. This comes last, so that it beats a project's own.
local OUR_ARGUMENTS = { "--capture=no" }

---@param launch outlast.Launch
---@param venue outlast.Venue
---@param mode "survey"|"file"
---@param request table
---@return string[]
local function agent(launch, venue, mode, request)
  -- -u unbuffers C's standard output as well as Python's, and is not inherited.
  local lead = { venue.python, "-u", launch.folder:file "agent", mode, json.encode(request) }
  return tables.join(lead, launch.results.run.pytest_args, OUR_ARGUMENTS)
end

function pytest.survey(launch, venue, request)
  if tables.set(launch.results.run.pytest_args)["--"] then
    failure.raise "-- is given twice: all that follows the first goes to pytest"
  end
  local command = agent(launch, venue, "survey", request)
  for _, path in ipairs(vocabulary.suites_of(launch.results.run.targets)) do
    command[#command + 1] = path:find "^[-@]" and "./" .. path or path -- or it would be an option
  end
  return command
end

function pytest.file(launch, venue, request, survey)
  return tables.join(agent(launch, venue, "file", request), survey.arguments, { request.path })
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

function pytest.by_hand(launch, survey, nodes)
  local venue, targets = launch.venue, {}
  for index, node in ipairs(nodes) do
    local near = paths.contains(venue.directory, node) and paths.relative(node, venue.directory)
    targets[index] = near and near:find "^%w" and venue.directory ~= "/" and near or node
  end
  local options = pytest.options_by_hand(launch.results.run, survey)
  return { tables.join({ venue.python, "-m", "pytest" }, options, targets) }
end

return pytest
