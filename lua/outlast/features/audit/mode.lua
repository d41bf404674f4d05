--- The mode of an audit: finds the tests of its entries, tries them, and saves the verdicts.
local Scope = require "outlast.features.audit.scope"
local document = require "outlast.features.audit.document"
local entries = require "outlast.features.audit.entries"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local formats = require "outlast.report.formats"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local rounds = require "outlast.features.audit.rounds"
local rule = require "outlast.policy.rule"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local verdicts = require "outlast.features.audit.verdicts"
local words = require "outlast.util.words"

--- With 95% confidence, these rule out failure rates of 14% and of 5%.
local TRIALS, TRIALS_IF_FLAKY = 20, 60

local MAX_TESTS = 100000

local NEEDS_FLAG = "it may take down a GPU or the host: give --include-wedges"

---@class outlast.AuditMode: outlast.TrialMode
local mode = { findings = verdicts.of, document = document.sections }

--- Failures are expected, so only limits on time and disk space stop an audit. A process ends at
--- its first failure, as in a run.
function mode.rules(policy)
  local limits = {}
  for name, entry in pairs(policy.stop) do
    limits[name] = rule.from(entry, "stop").is_limit and entry or nil
  end
  return tables.overlay(tables.omit(policy, { "restart" }), { stop = limits, retry = {} })
end

--- PyTorch must not skip the disabled tests that are to be tried.
function mode.adjust_env(launch, exec_env)
  local request = launch.results().run.audit --[[@as outlast.AuditRequest]]
  local has_disabled = tables.any(launch.folder:read_frozen_list(request.lists), function(listed)
    return listed.kind == "disabled"
  end)
  local lift = system.embedded("lua/outlast/features/audit")["lift.py"]
  local call = ("_LiftedSkips.install(%s, %q)\n"):format(json.encode(request.lift), entries.MARK)
  return tables.overlay(exec_env, {
    variables = tables.omit(exec_env.variables, { has_disabled and "DISABLED_TESTS_FILE" or nil }),
    python_startup = next(request.lift) and lift .. call,
  })
end

--- Each test once, with the most that any of its entries asks for.
---@param launch outlast.Context
---@param scope outlast.AuditScope
---@param all outlast.AuditEntry[]
---@return outlast.AuditTest[] # in the order of their files
local function tests_of(launch, scope, all)
  local asked, by_node = scope.results.run.audit.trials, {}
  local withheld = entries.withheld(launch, scope)
  for _, entry in ipairs(all) do
    for _, node in ipairs(entry.nodes) do
      local test = by_node[node] or { node = node, trials = 0 }
      test.trials = asked or math.max(test.trials, entry.is_flaky and TRIALS_IF_FLAKY or TRIALS)
      test.is_known = test.is_known or entry.kind == "known" or nil
      test.is_risky = test.is_risky or entry.is_risky
      test.is_order_dependent = not test.is_risky
          and (test.is_order_dependent or entry.is_order_dependent)
        or nil
      local is_held = test.is_risky and not launch.options.include_wedges
      test.held = withheld[node] or is_held and NEEDS_FLAG or nil
      by_node[node] = test
    end
  end
  return tables.map(scope.nodes, function(node)
    return by_node[node]
  end)
end

--- Trials on an earlier build do not count, so each build has its own arm.
---@param results outlast.Results
---@return string
local function arm_of(results)
  local builds = tables.map(results:all "survey", function(survey)
    return survey.changes
  end)
  return "build " .. #builds + 1
end

---@param launch outlast.Context
---@param scope outlast.AuditScope
---@param runner outlast.TrialRunner
---@return table record
local function make_plan(launch, scope, runner)
  local all = entries.gather(launch, scope, runner.default_env.variables)
  local tests = tests_of(launch, scope, all)
  if #tests > MAX_TESTS then
    local advice = "the entries have %s tests, and the limit is %s: audit fewer targets at a time"
    failure.raise(advice, words.number(#tests), words.number(MAX_TESTS))
  end
  local plan = { event = "auditing", arm = arm_of(scope.results), entries = all, tests = tests }
  local uncollected = tables.without(scope.survey.suites, function(suite)
    return (scope.collections[suite] or {}).state ~= "error"
  end)
  plan.files, plan.uncollected = #scope.survey.suites, uncollected[1] and uncollected
  if
    json.encode(plan) ~= json.encode(tables.omit(scope.results:last "auditing" or {}, { "time" }))
  then
    launch.append(plan)
  end
  return plan
end

function mode.perform(launch, runner)
  local scope = Scope.new(launch.results())
  local plan = make_plan(launch, scope, runner)
  local tests = tables.without(plan.tests, function(test)
    return test.held
  end)
  local listed = words.count(#plan.entries, "entry", "entries")
  local size = ("%s, with %s to try"):format(listed, words.count(#tests, "test"))
  launch.say(("auditing %s, into %s"):format(size, launch.folder.name))
  rounds(launch, runner, plan)
end

function mode.tally(results)
  return results:read_trials():tally()
end

function mode.progress(results)
  local plan = results:last "auditing" or { tests = {} }
  local trials, incidents, settled = results:read_trials(), verdicts.incidents_of(results), 0
  for _, test in ipairs(plan.tests) do
    local tries = verdicts.begin(test, plan.arm)
    verdicts.update(tries, trials, incidents)
    settled = settled + ((test.held or verdicts.is_settled(tries)) and 1 or 0)
  end
  return ("%s of %s done"):format(words.number(settled), words.count(#plan.tests, "test"))
end

function mode.is_empty(results)
  return not results:last "auditing"
end

function mode.exit_status(launch)
  local plan = launch.results():last "auditing"
  return plan and plan.entries[1] and failure.status.ok or failure.status.no_tests
end

function mode.finish(launch)
  local results = launch.results()
  local problem = failure.catch(function()
    local text = mask.hide_in_json(formats.of_trials(results, "json")(), true)
    file.write(results.folder:file "audit.json", text)
  end)
  launch.note_unwritten(problem, "resume to write it")
  return problem and {} or { ("In %s: audit.json"):format(launch.folder.name), "" }
end

return mode
