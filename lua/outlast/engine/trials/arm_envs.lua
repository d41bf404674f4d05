--- Builds each arm's execution environment, and finds how it differs from the baseline.
local builds = require "outlast.model.builds"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local machine = require "outlast.gpu.machine"
local paths = require "outlast.util.paths"
local survey = require "outlast.engine.plan.survey"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local arm_envs = {}

local VALUE_WIDTH = 200

--- An arm's execution environment, with its test files.
---@class outlast.ArmEnv: outlast.ExecEnv
---@field arm string
---@field survey outlast.Survey
---@field suites table<string, true?> the survey's files
---@field is_uncollected? boolean its files may have other tests than the launch collected

---@param exec_env outlast.ExecEnv
---@param found outlast.Survey
---@return outlast.ArmEnv
function arm_envs.with_survey(exec_env, found)
  return tables.overlay(exec_env, { survey = found, suites = tables.set(found.suites) })
end

--- The run's design, with its secrets if they have been given again.
---@param launch outlast.Launch
---@return outlast.Design
function arm_envs.design(launch)
  local given, frozen = launch.settings.design, launch.results.kind.design
  ---@cast frozen outlast.Design
  local design = tables.overlay(frozen, { arms = {} })
  for index, arm in ipairs(frozen.arms) do
    local again, env = given and given.arms[index], tables.overlay(arm.env)
    for name, value in pairs(again and again.name == arm.name and again.env or {}) do
      env[name] = value and environment.redact(name, value) == env[name] and value or env[name]
    end
    design.arms[index] = tables.overlay(arm, { env = env })
  end
  return design
end

--- A resume keeps the interpreter that the first launch found in PATH, even in another shell.
---@param launch outlast.Launch
---@param arm outlast.Arm
---@param search? string the arm's PATH
---@return string
local function find_python(launch, arm, search)
  local asked, own = arm.python or launch.policy.python, launch.record.python
  local earlier = not launch.settings.options.python and launch.results:arms()[arm.name]
  local wanted = asked == own.asked and (arm.env or {}).PATH == nil and own.path
    or earlier and earlier.python
    or asked
  return launch.results.run.adapter and wanted
    or paths.program(wanted, search, launch.results.run.directory)
    or error(failure.new(("arm %s: cannot find the interpreter %s"):format(arm.name, wanted)))
end

--- Evaluates the policy again for another interpreter, since facts such as the ROCm path depend on
--- the interpreter.
---@param launch outlast.Launch
---@param python string
---@return table<string, string|false> changes to the launch's variables
local function settings_for(launch, python)
  local usual, changes = launch.policy.env, {}
  if python == launch.record.python.path or not launch.settings.machine.facts then
    return changes
  end
  local own = usual
  launch.helpers:start(function()
    local settings = launch.settings
    own =
      machine.load_with_facts(launch.helpers, settings.machine, settings.stack, python).policy.env
  end)
  launch:supervise(0)
  for name in pairs(tables.overlay(usual, own)) do
    if own[name] ~= usual[name] then
      changes[name] = own[name] == nil and os.getenv(name) or own[name] or false
    end
  end
  return changes
end

--- Each arm gets its own copy of the policy's caches, since an arm may compile kernels differently.
---@param launch outlast.Launch
---@param arm outlast.Arm
---@return outlast.ExecEnv
function arm_envs.exec_env(launch, arm)
  local variables = tables.overlay(launch.settings.machine.variables)
  for name, value in pairs((launch.settings.design or {}).shared or {}) do
    if launch.policy.env[name] == nil then
      variables[name] = value
    end
  end
  local python = find_python(launch, arm, tables.overlay(variables, arm.env or {}).PATH or nil)
  for name, value in pairs(settings_for(launch, python)) do
    variables[name] = value or nil
  end
  for name in pairs(launch.policy.caches) do
    variables[name] = launch.folder:path_of(("caches/%s/%s"):format(arm.folder, name))
    file.make_folder(variables[name])
  end
  for name, value in pairs(arm.env or {}) do
    if value and value:find(environment.HIDDEN, 1, true) then
      local advice = "arm %s sets %s, and secrets are not saved: repeat its command with --resume"
      failure.raise(advice, arm.name, name)
    end
    variables[name] = value or launch.policy.caches[name] and variables[name] or nil
  end
  local directory = arm.directory or launch.results.run.directory
  if file.kind(directory) ~= "folder" then
    failure.raise("arm %s: there is no directory %s", arm.name, directory)
  end
  return { arm = arm.name, python = python, directory = directory, variables = variables }
end

--- The variables that two arms give different values, apart from those that outlast sets.
---@param launch outlast.Launch
---@param one outlast.ExecEnv
---@param other outlast.ExecEnv
---@return string[]
function arm_envs.varied(launch, one, other)
  local function is_cache(value)
    return value and paths.contains(launch.folder:path_of "caches", value)
  end
  return tables.without(tables.keys(tables.overlay(one.variables, other.variables)), function(name)
    local first, second = one.variables[name], other.variables[name]
    return first == second or name == "PWD" or is_cache(first) and is_cache(second)
  end)
end

--- Describes how a variable differs, such as "NAME: unset -> 1".
---@param name string
---@param one outlast.ExecEnv
---@param other outlast.ExecEnv
---@return string
function arm_envs.change_of(name, one, other)
  local function shown(value)
    return value and words.shorten_middle(words.quote(environment.hide(name, value)), VALUE_WIDTH)
      or "(unset)"
  end
  return ("%s: %s -> %s"):format(name, shown(one.variables[name]), shown(other.variables[name]))
end

---@param launch outlast.Launch
---@param one outlast.ArmEnv
---@param other outlast.ArmEnv
---@return string[]
local function differences(launch, one, other)
  local found = tables.map(arm_envs.varied(launch, one, other), function(name)
    return arm_envs.change_of(name, one, other)
  end)
  if file.real_path(one.directory) ~= file.real_path(other.directory) then
    found[#found + 1] = ("directory: %s -> %s"):format(one.directory, other.directory)
  end
  return tables.join(found, builds.changes(one.survey.build, other.survey.build))
end

--- An arm with a different interpreter or directory has its own build and root.
---@param launch outlast.Launch
---@param design outlast.Design
---@param first outlast.Survey the baseline's
---@return outlast.ArmEnv[]? # nil if the launch is stopping
local function survey_arms(launch, design, first)
  local all, surveys = {}, {}
  for index, arm in ipairs(design.arms) do
    local exec_env = arm_envs.exec_env(launch, arm)
    local key = exec_env.python .. "\0" .. exec_env.directory
    local root = exec_env.directory == launch.exec_env.directory and first.root or nil
    surveys[key] = index == 1 and first
      or surveys[key]
      or failure.within("arm " .. arm.name, survey.of, launch, exec_env, root)
    if not surveys[key] then
      return nil
    end
    all[index] = arm_envs.with_survey(exec_env, surveys[key])
  end
  return all
end

--- Prints and journals how each arm differs from the baseline, and which arms are identical.
---@param launch outlast.Launch
---@param design outlast.Design
---@param all outlast.ArmEnv[]
local function record_arms(launch, design, all)
  local recorded = launch.results:arms()
  local absent = tables.without(tables.keys(design.shared or {}), function(name)
    return all[1].variables[name]
  end)
  if absent[1] then
    local warning = "warning: both environments had these variables, whose values are not saved: "
      .. "export them, or repeat the command with --resume"
    launch.progress:say(warning, absent)
  end
  for index, arm_env in ipairs(all) do
    local found, same_as = differences(launch, all[1], arm_env), nil
    for other = 1, index - 1 do
      same_as = same_as or not differences(launch, all[other], arm_env)[1] and all[other].arm or nil
    end
    if found[1] then
      launch.progress:say(("arm %s differs from %s in"):format(arm_env.arm, all[1].arm), found)
    end
    if same_as then
      local warning =
        "warning: arm %s is the same as %s: no variable, interpreter or directory differs"
      launch.progress:say(warning:format(arm_env.arm, same_as))
    end
    local before = recorded[arm_env.arm]
    local earlier = before and before.differences
    local drifted = earlier and not tables.equal(earlier, found) or nil
    if drifted then
      local warning = "warning: the earlier trials of arm %s differed in another way"
      launch.progress:say(warning:format(arm_env.arm), earlier)
    end
    local set = tables.overlay(launch.policy.env, launch.policy.caches, design.arms[index].env)
    launch:append {
      event = "arm",
      name = arm_env.arm,
      python = arm_env.python,
      directory = arm_env.directory,
      root = arm_env.survey.root,
      environment = environment.for_record(arm_env.variables, set),
      unset = environment.unset_by(set),
      build = arm_env.survey ~= all[1].survey and arm_env.survey.build or nil,
      differences = found,
      same_as = same_as,
      drifted = drifted,
    }
  end
end

---@param launch outlast.Launch
---@param first outlast.Survey the baseline's
---@return outlast.ArmEnv[]? # nil if the launch is stopping
function arm_envs.prepare(launch, first)
  local design = arm_envs.design(launch)
  local all = survey_arms(launch, design, first)
  if all then
    record_arms(launch, design, all)
    launch:reread()
  end
  return all
end

return arm_envs
