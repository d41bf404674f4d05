--- The commands of workers that run pytest through the agent (src/pytest).
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local text = require "outlast.core.text"
local variants = require "outlast.model.variants"

---@class outlast.PytestAgent: outlast.Agent
local pytest = {}

--- pytest's capture would lose what native code writes just before a crash, and would keep
--- unlimited output in memory or on disk. These arguments come last, to override the project's
--- options.
local OUR_ARGUMENTS = { "--capture=no" }

---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param mode "survey"|"file"|"script"|"coverage"
---@param request table
---@return string[]
local function agent(launch, exec_env, mode, request)
  local folder = launch.folder
  local folders = { notes = folder:path_of "workers", reports = folder:path_of "reports" }
  request = tables.overlay(request, folders)
  -- Tests can inspect their stack. runpy runs a folder, as it runs `python -m pytest`, but does not
  -- run a script.
  local program = launch.modules.agent .. (mode == "script" and "/__main__.py" or "")
  -- -u unbuffers C's standard output as well as Python's, and is not inherited.
  local prefix = { exec_env.python, "-u", program, mode, json.encode(request) }
  return tables.join(prefix, launch.results.run.pytest_args, OUR_ARGUMENTS)
end

function pytest.survey(launch, exec_env, request)
  if tables.set(launch.results.run.pytest_args)["--"] then
    failure.raise "-- is given twice: all that follows the first goes to pytest"
  end
  local more = { seed = launch.results.run.seed or 0, include = tables.keys(launch.policy.include) }
  local command = agent(launch, exec_env, "survey", tables.overlay(request, more))
  for _, path in ipairs(test_ids.suites_of(launch.results.run.targets)) do
    command[#command + 1] = path:find "^[-@]" and "./" .. path or path -- or it would be an option
  end
  return command
end

--- How to run a file as a script. Nil if the file is only imported.
---@param settings { script: outlast.ScriptPolicy?, modules: table<string, true>? }
---@param suite string
---@param root string
---@return outlast.ScriptPolicy?
function pytest.script_of(settings, suite, root)
  local script = settings.script
  if not script or test_ids.find(settings.modules or {}, suite) then
    return nil
  end
  local directory = script.directory and paths.absolute(script.directory, root)
  return { arguments = script.arguments or {}, directory = directory }
end

function pytest.file(launch, exec_env, request, survey)
  local part = variants.part(request.suite, request.variant)
  local ids = ("/workers/ids/%s.json"):format(text.sha256(part):sub(1, 24))
  local is_python = request.collectors[1] == "Module" and not request.collectors[2]
  local script = is_python and pytest.script_of(launch.policy, request.suite, survey.root) or nil
  if script and request.core_bytes then
    script.directory = nil -- a core is written in the working directory
  end
  local parent = launch.results.run.rerun_of
  for _, folder in ipairs(launch.results.run.merged_from or {}) do
    if file.kind(folder .. ids) then
      parent = folder
      break
    end
  end
  request = tables.overlay(request, {
    ids = {
      own = launch.folder.path .. ids,
      inherited = parent and parent .. ids,
      strict = exec_env.arm ~= nil,
    },
    script = script,
    several_files = #survey.suites > 1,
    junit = survey.junit ~= nil,
    coverage = survey.coverage == true,
    report_files = json.object(survey.report_files or {}),
  })
  local command = agent(launch, exec_env, script and "script" or "file", request)
  return tables.join(command, survey.arguments, { request.path })
end

---@param launch outlast.Launch
---@param survey outlast.Survey
---@return string[]
function pytest.coverage(launch, survey)
  local request = { report_files = json.object(survey.report_files or {}) }
  return tables.join(agent(launch, launch.exec_env, "coverage", request), survey.arguments)
end

--- The run's pytest arguments without its targets, for running other tests without the agent.
---@param run outlast.RunRecord
---@param survey outlast.Survey
---@return string[]
function pytest.standalone_options(run, survey)
  local options, is_target = {}, tables.set(tables.join(survey.named or {}, { "--pyargs" }))
  for _, argument in ipairs(run.pytest_args) do
    options[#options + 1] = not is_target[argument] and argument or nil
    is_target[argument] = nil
  end
  return tables.join(options, survey.by_hand or {})
end

function pytest.standalone_commands(launch, survey, nodes)
  local directory, named = launch.exec_env.directory, {}
  for index, id in ipairs(nodes) do
    local node = id:match "^(.-::[^[]*)%[.*%*" or id -- pytest cannot match a masked (*) parameter
    local relative = paths.contains(directory, node) and paths.relative(node, directory)
    named[index] = relative and relative:find "^%w" and directory ~= "/" and relative or node
  end
  local options = pytest.standalone_options(launch.results.run, survey)
  return { tables.join({ launch.exec_env.python, "-m", "pytest" }, options, named) }
end

return pytest
