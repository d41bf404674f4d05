--- Builds the specs for starting a run's workers, with the pytest agent or the adapter agent.
local adapter_commands = require "outlast.engine.workers.adapter"
local caches = require "outlast.engine.workers.caches"
local changes = require "outlast.engine.plan.changes"
local deadlines = require "outlast.model.deadlines"
local environment = require "outlast.util.environment"
local json = require "outlast.core.json"
local marks = require "outlast.engine.plan.marks"
local paths = require "outlast.util.paths"
local pytest = require "outlast.engine.workers.pytest"
local python_files = require "outlast.engine.workers.python_files"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local variants = require "outlast.model.variants"

local worker_spec = {}

--- The least time that a shell command gets to reach its test.
local START_SECONDS = 10

--- An execution environment: the interpreter, directory and variables of a worker.
---@class outlast.ExecEnv
---@field python string
---@field directory string
---@field variables table<string, string>
---@field arm? string
---@field shares_caches? boolean the arm uses the build's compile caches
---@field trace_above? integer as in outlast.WorkerSpecFields
---@field variant? string
---@field targets? string[] this and the next replace the run's
---@field pytest_args? string[]
---@field python_startup? string in addition to the policy's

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
---@field standalone_commands fun(launch: outlast.Launch, survey: table, nodes: table,
--- request: table): string[][]?, string? nil if there are none; and any directory of their own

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
  local startup =
    python_files.startup_variables(launch, exec_env.variables, exec_env.python_startup)
  local variables = tables.overlay(exec_env.variables, startup)
  return launch.supervisor:worker_spec {
    suite = suite,
    variant = exec_env.variant,
    arm = arm or exec_env.arm,
    directory = exec_env.directory,
    environment = environment.listed(variables, exec_env.directory),
    command = command,
    trace_above = exec_env.trace_above,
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
    marks = marks.wanted(launch),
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

--- A worker whose one test is a line for a shell.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param survey outlast.Survey
---@param node string the test that the line stands for
---@param line string
---@return outlast.WorkerSpec
function worker_spec.for_shell(launch, exec_env, survey, node, line)
  local variables =
    tables.overlay(exec_env.variables, caches.variables(launch, exec_env, survey.build))
  -- The line's time includes the start of its process.
  local test, startup = deadlines.of_test(launch.record, node), launch.policy.timeouts.startup
  local start = test and math.min(startup or math.huge, math.max(test, START_SECONDS))
  local request = json.encode { node = node, line = line, seconds = start and start + test }
  return launch.supervisor:worker_spec {
    suite = test_ids.suite_of(node),
    arm = exec_env.arm,
    directory = exec_env.directory,
    environment = environment.listed(variables, exec_env.directory),
    command = { system.itself, "--agent", "shell", request },
    trace_above = exec_env.trace_above,
  }
end

return worker_spec
