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
  return tables.join(prefix, exec_env.pytest_args or launch.results.run.pytest_args, OUR_ARGUMENTS)
end

function pytest.survey(launch, exec_env, request)
  if tables.set(launch.results.run.pytest_args)["--"] then
    failure.raise "-- is given twice: all that follows the first goes to pytest"
  end
  local more = { seed = launch.results.run.seed or 0, include = tables.keys(launch.policy.include) }
  local command = agent(launch, exec_env, "survey", tables.overlay(request, more))
  for _, path in ipairs(test_ids.suites_of(exec_env.targets or launch.results.run.targets)) do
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
    traced = exec_env.trace_above ~= nil,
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

--- Plain pytest would overwrite the files that the run has written, and empty its --basetemp.
---@param options string[]
---@param survey outlast.Survey
---@param directory string
---@return string[] kept
---@return string[] overrides for the files that no option named
local function without_outputs(options, survey, directory)
  local is_left, kept, is_value = tables.set { (survey.junit or {}).path }, {}, false
  for _, path in pairs(survey.report_files or {}) do
    is_left[path] = true
  end
  for index, option in ipairs(options) do
    local flag, value = option:match "^(%-%-[^=]+)=(.*)$"
    local is_apart = not flag and option:find "^%-%-" and (options[index + 1] or "-"):find "^[^-]"
    flag, value = flag or option, is_apart and options[index + 1] or value
    local path = value and paths.absolute(value, directory) or ""
    local is_dropped = is_left[path] or flag == "--basetemp"
    kept[#kept + 1] = not (is_dropped or is_value) and option or nil
    is_left[path], is_value = nil, is_dropped and is_apart
  end
  local from_ini = next(is_left) and { "-o", "addopts=", "-o", "log_file=", "--junitxml=" } or {}
  return kept, survey.coverage and not from_ini[1] and { "--no-cov" } or from_ini
end

--- The command of PyTorch's own failure messages, which names tests as unittest does.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param nodes string[]
---@return string[][]?
---@return string? directory
local function script_commands(launch, survey, nodes)
  local path = test_ids.suite_of(nodes[1])
  local script = pytest.script_of(launch.policy, paths.relative(path, survey.root), survey.root)
  local names = tables.map(nodes, function(node)
    return (node:match "::([%w_]+::[%w_]+)$" or ""):gsub("::", "."):match ".+"
  end)
  if not script or #names < #nodes then
    return nil
  end
  return { tables.join({ launch.exec_env.python, path }, names) }, script.directory
end

function pytest.standalone_commands(launch, survey, nodes, request)
  if request.as_script then
    return script_commands(launch, survey, nodes)
  end
  local directory, named = launch.exec_env.directory, {}
  for index, id in ipairs(nodes) do
    local node = id:match "^(.-::[^[]*)%[.*%*" or id -- pytest cannot match a masked (*) parameter
    local relative = paths.contains(directory, node) and paths.relative(node, directory)
    named[index] = relative and relative:find "^%w" and directory ~= "/" and relative or node
  end
  local options = pytest.standalone_options(launch.results.run, survey)
  -- pytest's capture would lose what is printed just before a crash.
  local own = nodes[1]:find("::", 1, true) and "-s" or "--collect-only"
  local start = { launch.exec_env.python, "-m", "pytest", own }
  local kept, overrides = without_outputs(options, survey, directory)
  kept = request.without_arguments and (survey.by_hand or {}) or kept
  return { tables.join(start, kept, overrides, named) }
end

return pytest
