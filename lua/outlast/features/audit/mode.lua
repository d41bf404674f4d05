--- The mode of an audit: rounds of trials, in which each test that has no verdict yet runs once.
local Scope = require "outlast.features.audit.scope"
local document = require "outlast.features.audit.document"
local entries = require "outlast.features.audit.entries"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local formats = require "outlast.report.formats"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local rule = require "outlast.policy.rule"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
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
  plan.files = #scope.survey.suites
  if
    json.encode(plan) ~= json.encode(tables.omit(scope.results:last "auditing" or {}, { "time" }))
  then
    launch.append(plan)
  end
  return plan
end

--- The tests that run before a test in its file, without those that are excluded or audited.
---@param scope outlast.AuditScope
---@param is_ordinary table<string, true?>
---@param node string
---@return string[]
local function tests_before(scope, is_ordinary, node)
  local before = {}
  for _, each in ipairs(scope.results:nodes(test_ids.suite_of(node), "planned")) do
    if each == node then
      break
    end
    before[#before + 1] = is_ordinary[each] and each
  end
  return before
end

---@class outlast.AuditRounds
---@field launch outlast.Context
---@field runner outlast.TrialRunner
---@field scope outlast.AuditScope
---@field arm string
---@field is_ordinary table<string, true?>

--- Queues the next trial of the tests that have had the fewest. Only tests that have passed share
--- a process.
---@param rounds outlast.AuditRounds
---@param open outlast.Tries[]
---@return outlast.Tries[] queued
local function queue_round(rounds, open)
  local runner, fewest, nodes, has_passed = rounds.runner, math.huge, {}, {}
  local function env_for(arm)
    return tables.overlay(runner.default_env, { arm = arm, shares_caches = true })
  end
  for _, tries in ipairs(open) do
    fewest = math.min(fewest, tries.count)
  end
  local queued = tables.without(open, function(tries)
    return tries.count > fewest
  end)
  for _, tries in ipairs(queued) do
    local node = tries.test.node
    if tries.test.is_order_dependent then
      local before = tests_before(rounds.scope, rounds.is_ordinary, node)
      runner:queue({ arm_env = env_for(tries.arm), node = node, before = before }, fewest + 1)
    else
      nodes[#nodes + 1], has_passed[node] = node, tries.passes > 0
    end
  end
  local options = { is_alone = open[1].test.is_risky, may_share = has_passed }
  runner:queue_each(env_for(rounds.arm), nodes, fewest + 1, options)
  return queued
end

--- A test whose trial cannot run is left for the next launch.
---@param rounds outlast.AuditRounds
---@param tests outlast.AuditTest[]
local function try(rounds, tests)
  local trials = rounds.runner.trials
  local open = tables.map(tests, function(test)
    local tries = verdicts.begin(test, rounds.arm)
    verdicts.update(tries, trials)
    return not verdicts.is_settled(tries) and tries
  end)
  while open[1] and not rounds.launch.is_stopping() do
    local queued, is_stuck, has_advanced = queue_round(rounds, open), {}, false
    local number = queued[1].count + 1
    rounds.runner:run_some(
      ("auditing: trial %d, %s left"):format(number, words.count(#open, "test"))
    )
    for _, tries in ipairs(queued) do
      is_stuck[tries] = verdicts.update(tries, trials) ~= nil
      has_advanced = has_advanced or is_stuck[tries] or tries.count >= number
    end
    is_stuck = has_advanced and is_stuck or tables.set(queued)
    open = tables.without(open, function(tries)
      return is_stuck[tries] or verdicts.is_settled(tries)
    end)
  end
end

function mode.perform(launch, runner)
  local scope = Scope.new(launch.results())
  local plan, usual, risky = make_plan(launch, scope, runner), {}, {}
  local rounds = { launch = launch, runner = runner, scope = scope, arm = plan.arm }
  rounds.is_ordinary = tables.overlay(runner.runnable)
  for _, test in ipairs(plan.tests) do
    rounds.is_ordinary[test.node] = nil
    if not test.held then
      table.insert(test.is_risky and risky or usual, test)
    end
  end
  local size = ("%s, with %s to try"):format(
    words.count(#plan.entries, "entry", "entries"),
    words.count(#usual + #risky, "test")
  )
  launch.say(("auditing %s, into %s"):format(size, launch.folder.name))
  try(rounds, usual)
  for _, test in ipairs(risky) do
    try(rounds, { test })
  end
end

function mode.tally(results)
  return results:read_trials():tally()
end

function mode.progress(results)
  local plan = results:last "auditing" or { tests = {} }
  local trials, settled = results:read_trials(), 0
  for _, test in ipairs(plan.tests) do
    local tries = verdicts.begin(test, plan.arm)
    verdicts.update(tries, trials)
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
