--- The mode of an explanation: one search for each cause, all at once.
local CauseSearch = require "outlast.features.explain.search"
local builds = require "outlast.model.builds"
local explanation = require "outlast.report.explanation"
local explanations = require "outlast.query.explanations"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local formats = require "outlast.report.formats"
local frameworks = require "outlast.policy.frameworks"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local steps = require "outlast.features.explain.steps"
local tables = require "outlast.util.tables"
local variables = require "outlast.features.explain.variables"
local words = require "outlast.util.words"

--- With these a fault ends its process, and leaves no dump of the GPU's memory.
local SAFETY_VARIABLES = { "HSA_DISABLE_COREDUMP_ON_EXCEPTION", "HIP_SKIP_ABORT_ON_GPU_ERROR" }

---@class outlast.ExplainMode: outlast.TrialMode
local mode = { findings = explanations.of, document = explanation.sections, is_whole = true }

--- An arm that may compile differently has caches of its own, which all causes share.
---@param launch outlast.Context
---@param usual outlast.ArmEnv
---@return fun(arm: outlast.ExplainArm, name: string): outlast.ArmEnv
local function env_maker(launch, usual)
  local is_made = {}
  return function(arm, name)
    local env = arm.line and frameworks.clean(usual.variables) or tables.overlay(usual.variables)
    for _, variable in ipairs(arm.unset or {}) do
      local is_exported = launch.results().run.explain.variables[variable] == nil
      env[variable] = is_exported and os.getenv(variable) or nil
    end
    for variable in pairs(arm.compiles and launch.policy.caches or {}) do
      env[variable] = launch.folder:path_of(("caches/%s/%s"):format(name:match "/(.*)", variable))
      is_made[env[variable]] = is_made[env[variable]] or file.make_folder(env[variable]) or true
    end
    for variable, value in pairs(arm.env or {}) do
      env[variable] = value or nil
    end
    local level = math.tointeger(tonumber(usual.variables.AMD_LOG_LEVEL or "")) or 0
    return tables.overlay(usual, {
      arm = name,
      variables = env,
      shares_caches = not arm.compiles,
      trace_above = arm.is_traced and level or nil,
    })
  end
end

---@param launch outlast.Context
---@param runner outlast.TrialRunner
---@return outlast.ExplainHost
local function host_of(launch, runner)
  local results, usual = launch.results(), runner.default_env.variables
  local record = results:last "launch" --[[@as outlast.LaunchRecord]]
  local inherited = results.run.explain.variables
  local exported = tables.overlay(inherited, variables.of_run(record, results:last "survey"))
  local function variables_of(node)
    local optional, required = tables.overlay(exported, runner:variables_of(node)), {}
    for _, name in ipairs(SAFETY_VARIABLES) do
      required[name], optional[name] = record.gpus[1] and usual[name], nil
    end
    -- Otherwise HIP 7 prints a fault only under outlast's limit on core dumps, and not in a shell.
    local hip = math.tointeger(tonumber(((record.hip or {}).version or ""):match "^%d+" or "")) or 7
    required.HIP_SKIP_ABORT_ON_GPU_ERROR = required.HIP_SKIP_ABORT_ON_GPU_ERROR
      or record.gpus[1] and hip >= 7 and "0"
      or nil
    for name, value in pairs(optional) do
      if value and not variables.is_public(name, value) then
        optional[name] = nil
      end
    end
    return optional, required
  end
  return {
    runner = runner,
    policy = launch.policy,
    env_for = env_maker(launch, runner.default_env),
    variables_of = variables_of,
    has_arguments = not results.run.adapter and results.run.pytest_args[1] ~= nil,
    processes = launch.folder:read_frozen_list(results.run.explain.processes),
    -- The last kernel in a log says nothing unless launches were serialised.
    trusts_kernels = (tonumber(inherited.AMD_LOG_LEVEL) or 0) < 3
      or inherited.AMD_SERIALIZE_KERNEL == "3",
  }
end

--- A resume repeats the saved steps, and must not replace what they led to by their beginnings.
---@param launch outlast.Context
---@param search outlast.CauseSearch
---@param position integer
---@param saved? outlast.ExplainedCause
---@return fun(found: outlast.ExplainedCause, is_last: boolean?)
local function saver(launch, search, position, saved)
  local cost, encoded = saved and saved.cost or 0, saved and json.encode(saved)
  local told = saved and explanation.brief(saved)
  return function(found, is_last)
    if (is_last or found.cost > cost) and json.encode(found) ~= encoded then
      cost, encoded = found.cost, json.encode(found)
      search.host.runner:note { event = "explained", position = position, found = found }
      local brief = explanation.brief(found)
      if brief ~= told and found.reproduces then
        launch.say(words.line(("%s: %s"):format(search.target.cause_id, brief), 300))
      end
      told = brief
    end
  end
end

--- How this launch's build differs from the run's. The run's variables that the shell lacks are set
--- again, and so are no difference.
---@param results outlast.Results
---@return string[]?
local function changes_since_run(results)
  local plan = results.run.explain --[[@as outlast.ExplainPlan]]
  local now = results:last("survey").build
  if not plan.build then
    return nil
  end
  local before = tables.overlay({ packages = {}, environment = {} }, plan.build, { files = {} })
  local environment = tables.overlay(now.environment)
  for name in pairs(before.environment) do
    environment[name] = environment[name] or plan.variables[name]
  end
  local changes =
    builds.changes(before, tables.overlay(now, { files = {}, environment = environment }))
  local timeout = results:last("launch").timeouts.test
  if timeout ~= plan.timeout then
    table.insert(
      changes,
      ("the timeout: %s s -> %s s"):format(plan.timeout or "no", timeout or "no")
    )
  end
  return changes[1] and changes
end

function mode.perform(launch, runner)
  local changes = changes_since_run(launch.results())
  launch.append { event = "explaining", budget = launch.options.budget, changes = changes }
  if changes then
    launch.say("warning: this differs from the run:", changes)
  end
  local results, budget = launch.results(), nil
  local plan = results.run.explain --[[@as outlast.ExplainPlan]]
  for _, record in ipairs(results:all "explaining") do
    budget = record.budget or budget
  end
  local host = host_of(launch, runner)
  local searches, saved = {}, explanations.saved(results)
  for position, target in ipairs(plan.causes) do
    local search = CauseSearch.new(host, target)
    local save = saver(launch, search, position, saved[position])
    function search.run()
      steps.take(search, save)
    end
    searches[position] = search
  end
  local limit = budget and ", within " .. words.duration(budget) or ""
  local causes = words.count(#searches, "cause")
  launch.say(("explaining %s of %s%s, into %s"):format(causes, plan.run, limit, launch.folder.name))
  runner:search_all(searches, { budget = budget, title = "explaining: %d of %d causes done" })
end

function mode.tally(results)
  return results:read_trials():tally()
end

function mode.progress(results)
  local all, done, cut = explanations.of(results).causes, 0, 0
  for _, cause in ipairs(all) do
    if explanations.has_reason(cause, "budget") then
      cut = cut + 1
    elseif not explanations.has_reason(cause, "unfinished") then
      done = done + 1
    end
  end
  local line = ("%s of %s done"):format(words.number(done), words.count(#all, "cause"))
  return cut > 0 and ("%s, and %s cut short by the budget"):format(line, words.number(cut)) or line
end

function mode.exit_status()
  return failure.status.ok
end

---@param results outlast.Results
---@param found outlast.Explanation
---@param is_over boolean
local function save(results, found, is_over)
  local json_text = mask.hide_in_json(formats.of_trials(results, "json", found)(), true)
  file.write(results.folder:file "explain.json", json_text)
  local markdown = mask.hide(formats.of_trials(results, "md", found)())
  file.write(results.folder:file "explain.md", markdown)
  if is_over then
    file.remove(results.folder:file "caches")
  end
end

function mode.finish(launch)
  local results = launch.results()
  local found = explanations.of(results)
  local problem = failure.catch(save, results, found, not launch.is_stopping())
  launch.note_unwritten(problem, "resume to write it")
  local saved = "In %s: explain.json, and explain.md with a bug report for each cause"
  local is_cut = tables.any(found.causes, function(cause)
    return explanations.has_reason(cause, "budget")
  end)
  local more = "The budget was spent. To go on: outlast resume %s --budget SECONDS"
  return tables.join(
    { not problem and saved:format(launch.folder.name) or nil },
    { is_cut and more:format(words.quote(launch.folder.name)) or nil },
    { "" }
  )
end

return mode
