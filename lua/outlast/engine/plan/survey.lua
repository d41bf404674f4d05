--- The first step of every launch: which files the targets hold, and what build they run on.
local Selection = require "outlast.engine.plan.selection"
local changes_of = require "outlast.engine.plan.changes"
local checkout = require "outlast.engine.plan.checkout"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"
local worker_spec = require "outlast.engine.workers.spec"

local survey = {}

---@class outlast.Build
---@field interpreter? string
---@field python? string
---@field pytest? string
---@field commit? string
---@field architecture? string
---@field hip? string
---@field packages table<string, string>
---@field files table<string, string> digests of test files, conftests and the ini file
---@field environment table<string, string>

---@class outlast.Survey
---@field root string
---@field arguments string[] for pytest, so that each worker settles on the same root and ini file
---@field named? string[] the arguments for pytest that it takes for targets
---@field by_hand? string[] more arguments, for pytest without outlast
---@field checkout? string git's top folder
---@field diff? string a frozen file, of what was uncommitted there
---@field no_diff? string why that is unknown
---@field untracked? table<string, string> those of `build.files` that git does not track
---@field options? string[] what pytest's own settings add to its arguments. Not journaled
---@field variables? table<string, string> that plugins and conftests have set. Likewise
---@field quoted? string[] variables whose values stand in the tests' text. Likewise
---@field consulted? table<string, string|false> the variables that the tests' own text names
---@field executable? string the interpreter itself, and no wrapper
---@field suites string[]
---@field collectors table<string, string[]> pytest's classes for each suite that is no plain module
---@field broken? table<string, string> why each conftest could not be imported
---@field build outlast.Build
---@field junit? outlast.JunitRequest
---@field coverage? boolean pytest-cov is measuring
---@field report_files? table<string, string> by option: those that each process would overwrite
---@field changes? string[] since the survey before
---@field stale? string[] the suites whose verdicts so far predate those

---@alias outlast.JunitRequest { path: string, prefix: string }

--- What differs between two builds, a line for each thing.
---@param before outlast.Build
---@param after outlast.Build
---@return string[]
function survey.changes_between(before, after)
  local changes = {}
  local function compare(name, old, new, opaque)
    if old == new or old == environment.HIDDEN or new == environment.HIDDEN then
      return
    elseif old and new and environment.hide("", old) == environment.hide("", new) then
      return
    elseif opaque then
      changes[#changes + 1] = name .. (not old and " is new" or new and " changed" or " is gone")
    else
      changes[#changes + 1] = ("%s: %s -> %s"):format(name, old or "(none)", new or "(none)")
    end
  end
  for _, field in ipairs { "interpreter", "python", "pytest", "commit", "architecture", "hip" } do
    compare(field, before[field], after[field])
  end
  for _, field in ipairs { "environment", "files", "packages" } do
    for name in tables.sorted(tables.overlay(before[field], after[field])) do
      local is_foreign = field == "environment" and environment.is_of_another_program(name)
      if name ~= "pytest" and not (is_foreign and not after[field][name]) then
        compare(name, before[field][name], after[field][name], field == "files")
      end
    end
  end
  return changes
end

---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param request outlast.SurveyRequest
---@return outlast.Listing? listing nil if the launch was cut short
---@return string? line
local function ask(launch, exec_env, request)
  local answer, line
  launch.supervisor:add { spec = worker_spec.for_survey(launch, exec_env, request) }
  launch:supervise(1, function(...)
    answer, line = ...
  end)
  return not launch:is_stopping() and answer or nil, line
end

--- Without a conftest the survey may overlook files, so the run must not end as if all were well.
---@param launch outlast.Launch
---@param message string
local function record_incident(launch, message)
  launch:announce { event = "incident", reason = "survey", message = words.line(message, 300) }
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

--- A conftest that takes the survey down must cost only the files below it, whose own workers will
--- meet it again. So the survey is repeated without it or, if none is to blame, without any.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param root? string
---@return outlast.Survey?
local function find_files(launch, exec_env, root)
  local request = { root = root, deadly = {}, without_conftests = false }
  local first
  while true do
    local listing, line = ask(launch, exec_env, request)
    if not listing or not listing.state then
      if listing and request.without_conftests then
        record_incident(launch, "went without any conftest, after " .. first.message)
      end
      return listing and json.decode(line --[[@as string]])
    end
    first = first or listing
    if listing.reason == "usage" or listing.reason == "no-worker" or request.without_conftests then
      local output = words.trim(words.plain(launch.results:output(first) or ""))
      mask.learn_arguments(arguments_in(first.message)) -- pytest quotes those that it rejects
      local detail = first.reason == "usage" and not output:find "Traceback" and "" or output
      failure.raise(
        "%s",
        words.trim(("cannot find the tests: %s\n%s"):format(first.message, detail))
      )
    elseif (listing.importing or "") ~= "" then
      table.insert(request.deadly, listing.importing)
    else
      request.without_conftests = true
    end
  end
end

--- What the survey's process did to files: see src/pytest/outlast_effects.py.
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

--- A rerun knows its tests before it collects them. So one that is gone ends as `not-collected`,
--- and not as a smaller total.
---@param launch outlast.Launch
---@param selection outlast.Selection
---@param surveyed string[]
local function plan_rerun(launch, selection, surveyed)
  local is_surveyed, suites = tables.set(surveyed), tables.join(surveyed)
  for suite in tables.sorted(selection.only) do
    suites[#suites + 1] = not is_surveyed[suite] and selection:has_suite(suite) and suite or nil
  end
  for _, suite in ipairs(suites) do
    local nodes = selection.only[suite]
    local is_whole = tables.set(nodes)[suite]
    nodes = is_whole and nodes or selection:choose(suite, nodes)
    launch:append { event = "plan", suite = suite, nodes = nodes }
  end
end

--- Finds the files and the build of one venue. Returns nil if the launch was cut short.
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
    record_incident(launch, ("went without %s: %s"):format(conftest, why:match "[^\n]*"))
  end
  local ours = #test_ids.suites_of(launch.results.run.targets)
  local named = table.move(found.named, 1, #found.named - ours, 1, {})
  found.broken, found.named = nil, named[1] and named
  found.coverage = found.coverage or nil
  read_effects(launch, found)
  -- What two saved environments share is kept off the record.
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

--- Takes and journals the survey. Returns nothing if the launch was cut short.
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
    local notice = "passing over %s in the policy's `ignore`; name one to run it:"
    launch.progress:say(notice:format(words.count(#ignored, "file")), ignored)
  end
  if selection.only and not previous then
    plan_rerun(launch, selection, suites)
  end
  local changes = previous and survey.changes_between(previous.build, found.build) or {}
  if previous and #changes > 0 then
    found.changes, found.stale = changes, changes_of.stale_suites(previous, found, #changes)
    file.remove(launch.folder:file "workers/ids")
    local notice = "the build or its environment has changed, so the tests are collected again; "
      .. "verdicts so far stand:"
    launch.progress:say(notice, changes)
  end
  checkout.examine(launch, found)
  launch:append(tables.overlay(found, { event = "survey" }))
  launch:reread()
  return found, selection
end

return survey
