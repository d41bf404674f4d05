--- The first step of every launch: finds the test files in the targets, and records the build.
local Selection = require "outlast.engine.plan.selection"
local builds = require "outlast.model.builds"
local checkout = require "outlast.engine.plan.checkout"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local file_changes = require "outlast.engine.plan.changes"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"
local worker_spec = require "outlast.engine.workers.spec"

local survey = {}

---@class outlast.Survey
---@field root string
---@field arguments string[] for pytest, so that each worker uses the same root and ini file
---@field named? string[] the pytest arguments that pytest treats as targets
---@field by_hand? string[] extra arguments for running pytest without outlast
---@field checkout? string git's top folder
---@field diff? string a frozen file with the uncommitted changes
---@field no_diff? string why there is no `diff`
---@field untracked? table<string, string> the entries of `build.files` that git does not track
---@field options? string[] what pytest's own settings add to its arguments. Not journaled
---@field variables? table<string, string> that plugins and conftests have set. Not journaled
---@field quoted? string[] variables whose values appear in the tests' source. Not journaled
---@field consulted? table<string, string|false> the variables that the tests' source names
---@field executable? string the real interpreter, not a wrapper
---@field suites string[]
---@field collectors table<string, string[]> pytest's classes, by suite, unless it is a plain module
---@field broken? table<string, string> why each conftest could not be imported
---@field build outlast.Build
---@field junit? outlast.JunitRequest
---@field coverage? boolean pytest-cov is measuring
---@field report_files? table<string, string> by option: the files that each process would overwrite
---@field changes? string[] since the previous survey
---@field stale? string[] the suites whose verdicts are older than `changes`

---@alias outlast.JunitRequest { path: string, prefix: string }

--- Without a conftest the survey may miss files, so the run must not end as a success.
---@param launch outlast.Launch
---@param message string
local function record_incident(launch, message)
  launch:record_incident { reason = "survey", message = words.line(message, 300) }
end

---@param message? string
---@return string[]
local function arguments_in(message)
  local arguments = {}
  for word in (message or ""):gmatch "%S+" do
    arguments[#arguments + 1] = word
  end
  return arguments
end

--- A conftest that crashes the survey must affect only the files below it, whose workers will
--- import it again. So the survey is repeated without that conftest or, if the cause is unknown,
--- without any conftest.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param root? string
---@return outlast.Survey?
local function find_files(launch, exec_env, root)
  local request = { root = root, deadly = {}, without_conftests = false }
  local first
  while true do
    local listing, line = launch:ask_worker(worker_spec.for_survey(launch, exec_env, request))
    if not listing or launch:is_stopping() then
      return nil
    elseif not listing.state then
      if request.without_conftests then
        record_incident(launch, "skipped every conftest, after " .. first.message)
      end
      return json.decode(line --[[@as string]])
    end
    first = first or listing
    if listing.reason == "usage" or listing.reason == "no-worker" or request.without_conftests then
      local output = words.trim(words.plain(launch.results:output(first) or ""))
      mask.learn_arguments(arguments_in(first.message)) -- pytest quotes rejected arguments
      local detail = first.reason == "usage" and not output:find "Traceback" and "" or output
      local message = ("cannot find the tests: %s\n%s"):format(first.message, detail)
      error(failure.new(words.trim(message)))
    elseif (listing.importing or "") ~= "" then
      table.insert(request.deadly, listing.importing)
    else
      request.without_conftests = true
    end
  end
end

--- Reads which files the survey's process wrote or removed. See src/pytest/outlast_effects.py.
---@param launch outlast.Launch
---@param found outlast.Survey
local function read_effects(launch, found)
  local _, saved = failure.catch(file.read, launch.folder:file "workers/survey/seen.json")
  local seen = saved and select(2, failure.catch(json.decode, saved)) or {}
  file.remove(launch.folder:file "workers/survey")
  found.report_files = next(seen.report_files or {}) and seen.report_files
  if launch.uses_standbys and seen.removed then
    local notice = "starting cold: a conftest removes %s as pytest starts or ends, so a standby "
      .. "could remove it during a test. Make it with tempfile, or in a session fixture"
    launch.progress:say(notice:format(words.line(seen.removed)))
    launch:stop_using_standbys()
  end
end

--- A rerun knows its tests before it collects them. So a test that no longer exists ends as
--- `not-collected`, and the total stays the same.
---@param launch outlast.Launch
---@param selection outlast.Selection
---@param surveyed string[]
local function plan_rerun(launch, selection, surveyed)
  local is_surveyed, suites = tables.set(surveyed), tables.join(surveyed)
  for suite in tables.sorted(selection.only) do
    if not is_surveyed[suite] and selection:has_suite(suite) then
      table.insert(suites, suite)
    end
  end
  for _, suite in ipairs(suites) do
    local nodes = selection.only[suite]
    local is_whole = tables.set(nodes)[suite]
    nodes = is_whole and nodes or selection:choose(suite, nodes)
    launch:record_plan(suite, nodes)
  end
end

--- Finds the files and the build of one execution environment. Returns nil if the launch is
--- stopping.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param root? string
---@return outlast.Survey?
function survey.of(launch, exec_env, root)
  launch.progress:begin "finding test files"
  local found = not launch:is_stopping() and find_files(launch, exec_env, root)
  if not found then
    return nil
  end
  mask.learn_arguments(found.options or {})
  secrets.learn_variables(found.variables)
  found.options, found.variables = nil, nil
  for conftest, why in tables.sorted(found.broken) do
    record_incident(launch, ("skipped %s: %s"):format(conftest, why:match "[^\n]*"))
  end
  local target_count = #test_ids.suites_of(exec_env.targets or launch.results.run.targets)
  local named = table.move(found.named, 1, #found.named - target_count, 1, {})
  found.broken, found.named = nil, named[1] and named
  found.coverage = found.coverage or nil
  read_effects(launch, found)
  -- The variables that two saved environments share are not recorded.
  local has_shared = (launch.results.kind.design or {}).shared
  local quoted = tables.set(found.quoted or {})
  found.consulted = not has_shared
      and environment.for_names(found.consulted, exec_env.variables, quoted)
    or nil
  found.quoted = nil
  found.build.interpreter = not launch.results.run.adapter and exec_env.python or nil
  found.build.architecture = launch.record.architecture
  found.build.hip = launch.record.hip and launch.record.hip.version
  found.build.environment = launch.record.environment
  return found
end

--- Takes and journals the survey. Returns nil if the launch is stopping.
---@param launch outlast.Launch
---@return outlast.Survey?
---@return outlast.Selection?
function survey.take(launch)
  local previous = launch.results:last "survey" --[[@as outlast.Survey?]]
  local found = survey.of(launch, launch.exec_env, (previous or launch.results.run).root)
  if not found then
    return nil, nil
  end
  local run = tables.overlay(launch.results.run, { directory = launch.exec_env.directory })
  local selection = Selection.new(run, found, launch.folder)
  local suites, ignored = {}, {}
  for _, suite in ipairs(found.suites or {}) do
    local is_ignored = test_ids.find(launch.policy.ignore, suite) and not selection:names(suite)
    if selection:has_suite(suite) then
      table.insert(is_ignored and ignored or suites, suite)
    end
  end
  found.suites = suites
  if ignored[1] and not previous then
    local notice = "skipping %s in the policy's `ignore`; to run a file, give it as a target:"
    launch.progress:say(notice:format(words.count(#ignored, "file")), ignored)
  end
  if selection.only and not previous then
    plan_rerun(launch, selection, suites)
  end
  local changes = previous and builds.changes(previous.build, found.build) or {}
  if previous and #changes > 0 then
    found.changes, found.stale = changes, file_changes.stale_suites(previous, found, #changes)
    file.remove(launch.folder:file "workers/ids")
    local notice = "the build or its environment has changed, so the tests are collected again; "
      .. "existing verdicts are kept:"
    launch.progress:say(notice, changes)
  end
  checkout.record(launch, found)
  launch:append(tables.overlay(found, { event = "survey" }))
  launch:reread()
  return found, selection
end

return survey
