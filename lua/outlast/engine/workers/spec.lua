--- Builds the specs for starting a run's workers, with the pytest agent or the adapter agent.
local adapter_commands = require "outlast.engine.workers.adapter"
local caches = require "outlast.engine.workers.caches"
local changes = require "outlast.engine.plan.changes"
local environment = require "outlast.util.environment"
local json = require "outlast.core.json"
local marks = require "outlast.engine.plan.marks"
local paths = require "outlast.util.paths"
local pytest = require "outlast.engine.workers.pytest"
local python_files = require "outlast.engine.workers.python_files"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local variants = require "outlast.model.variants"
local words = require "outlast.util.words"

local worker_spec = {}

--- An execution environment: the interpreter, directory and variables of a worker.
---@class outlast.ExecEnv
---@field python string
---@field directory string
---@field variables table<string, string>
---@field arm? string
---@field variant? string

---@class outlast.SurveyRequest
---@field root? string the root from the run's earlier survey
---@field deadly string[] conftests not to import
---@field without_conftests boolean
---@field arguments string[] for an adapter

---@class outlast.FileRequest
---@field suite string
---@field path string
---@field collectors string[]
---@field marks string[] the worker reports which tests have these marks
---@field sources table<string, string> the digests that these paths must still have
---@field variant? string
---@field gpu boolean
---@field is_fault_by_core_limit boolean the core size limit may decide how HIP ends a fault
---@field core_bytes? integer
---@field programs? table<string, outlast.ProgramPolicy> this field and the rest are for adapters
---@field filter? string a GTEST_FILTER that the user set for this run
---@field start_seconds number the deadline for a program's start
---@field state string a folder that the workers of this launch share

--- Builds the command lines for one kind of worker.
---@class outlast.Agent
---@field survey fun(launch: outlast.Launch, exec_env: outlast.ExecEnv, request: table): string[]
---@field file fun(launch: outlast.Launch, exec_env: table, request: table, survey: table): string[]
---@field standalone_commands fun(launch: outlast.Launch, survey: table, nodes: table): string[][]

---@param launch outlast.Launch
---@return outlast.Agent
local function agent_of(launch)
  return launch.results.run.adapter and adapter_commands or pytest
end

--- The execution environment from the launch's settings.
---@param launch outlast.Launch
---@return outlast.ExecEnv
function worker_spec.default_env(launch)
  return {
    python = launch.record.python.path,
    directory = launch.results.run.directory,
    variables = launch.settings.machine.variables,
  }
end

---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param suite? string
---@param command string[]
---@param arm? string overrides `exec_env.arm`
---@return outlast.WorkerSpec
local function make(launch, exec_env, suite, command, arm)
  local variables =
    tables.overlay(exec_env.variables, python_files.startup_variables(launch, exec_env.variables))
  return launch.supervisor:worker_spec {
    suite = suite,
    variant = exec_env.variant,
    arm = arm or exec_env.arm,
    directory = exec_env.directory,
    environment = environment.listed(variables, exec_env.directory),
    command = command,
    takes_lists = suite and (launch.results.run.adapter or {}).framework ~= nil,
  }
end

--- A worker that finds the targets' files, and imports none of them.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param request outlast.SurveyRequest
---@return outlast.WorkerSpec
function worker_spec.for_survey(launch, exec_env, request)
  return make(launch, exec_env, nil, agent_of(launch).survey(launch, exec_env, request))
end

--- A worker that collects one file, and runs the tests that the supervisor grants it.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param survey outlast.Survey
---@param node string the file, one of its variants, or one of its tests
---@param replay? string the arm's name, if the worker runs replays
---@return outlast.WorkerSpec
function worker_spec.for_file(launch, exec_env, survey, node, replay)
  local suite, host = test_ids.suite_of(node), launch.settings.stack.host
  local variant, env = variants.of(launch.policy.variants, node)
  local dumps = launch.settings.options.dumps or {}
  -- Trials do not check whether the file has changed.
  local is_checked = not (launch.mode.noun == "trial" or launch.files_keep_changing)
  local request = {
    suite = suite,
    path = paths.absolute(suite, survey.root),
    collectors = survey.collectors[suite] or { "Module" },
    marks = marks.wanted(launch.policy),
    sources = json.object(is_checked and changes.sources_of(survey, suite) or {}),
    variant = variant,
    gpu = host.gpus > 0,
    is_fault_by_core_limit = host.gpus > 0 and not (host.hip_version and host.hip_older_than "7"),
    core_bytes = dumps.bytes,
  }
  local variables =
    tables.overlay(exec_env.variables, caches.variables(launch, exec_env, survey.build))
  for name, value in pairs(env) do
    variables[name] = value or nil
  end
  local overrides = { directory = dumps.directory, variables = variables, variant = variant }
  exec_env = tables.overlay(exec_env, overrides)
  local command = agent_of(launch).file(launch, exec_env, request, survey)
  return make(launch, exec_env, suite, command, replay)
end

--- A worker that runs pytest-cov's report on the data of all other workers.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@return outlast.WorkerSpec
function worker_spec.for_coverage(launch, survey)
  return make(launch, launch.exec_env, nil, pytest.coverage(launch, survey))
end

--- A line for a shell that runs these tests in this order, without outlast.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param nodes string[]
---@return string
function worker_spec.shell_command(launch, survey, nodes)
  local exec_env, unset, set, located = launch.exec_env, {}, {}, {}
  local seed = launch.results.run.adapter and {}
    or { PYTHONHASHSEED = exec_env.variables.PYTHONHASHSEED }
  local all_variants = launch.policy.variants
  local env = tables.overlay(
    seed,
    launch.policy.env,
    select(2, variants.of(all_variants, nodes[#nodes])),
    python_files.startup_variables(launch, exec_env.variables)
  )
  for name, value in tables.sorted(env) do
    local is_secret = value and environment.hide(name, value) ~= value
    unset[#unset + 1] = not value and "-u " .. words.quote(name) or nil
    set[#set + 1] = value and not is_secret and words.quote(name .. "=" .. value) or nil
  end
  for index, node in ipairs(nodes) do
    local suite = test_ids.suite_of(node)
    located[index] = paths.absolute(suite, survey.root)
      .. variants.plain_id(all_variants, node):sub(#suite + 1)
  end
  local prefix, lines = table.concat(tables.join({ "env" }, unset, set), " "), {}
  for index, command in ipairs(agent_of(launch).standalone_commands(launch, survey, located)) do
    lines[index] = prefix .. " " .. words.command(command)
  end
  local all = lines[2] and ("{ %s; }"):format(table.concat(lines, "; ")) or lines[1]
  return ("cd %s && %s"):format(words.quote(exec_env.directory), all)
end

return worker_spec
