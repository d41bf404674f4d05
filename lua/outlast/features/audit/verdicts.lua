--- What the trials of an audit say about each test and each entry.
local core = require "outlast.core.trials"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"

local verdicts = {}

--- A test that never passes gets this many trials, or a quarter of its trials if that is more.
local FAILURES_NEEDED = 5

--- An entry has the first of these that any of its tests has.
verdicts.ORDER = { "fails-differently", "fails", "flaky", "not-tried", "passes" }

--- A test to try, as the journal has it.
---@class outlast.AuditTest
---@field node string
---@field trials integer how often it must pass
---@field held? string why it is not tried
---@field is_risky? boolean
---@field is_order_dependent? boolean
---@field is_known? boolean it is expected to fail

--- A test's trials so far.
---@class outlast.Tries
---@field test outlast.AuditTest
---@field arm string
---@field count integer
---@field passes integer
---@field failures table[] attempts, results and incidents
---@field is_suspect? boolean a process that ran it had an incident, so it no longer shares one
---@field obstacle? string why it gets no more trials

---@class outlast.AuditedTest
---@field node string
---@field verdict string
---@field trials integer
---@field failures integer
---@field cause_id? string
---@field message? string the failure, or why it was not tried

---@class outlast.AuditedEntry
---@field entry string
---@field verdict string
---@field kind string
---@field source string
---@field reason? string
---@field link? string
---@field message? string
---@field tests outlast.AuditedTest[]
---@field hides_more? string[]

---@class outlast.Audit
---@field format integer
---@field entries outlast.AuditedEntry[]
---@field files integer of the targets
---@field uncollected? string[] those that could not be collected
---@field lifted string[] the decorators

---@param test outlast.AuditTest
---@param arm string of the audit
---@return outlast.Tries
function verdicts.begin(test, arm)
  local own = test.is_order_dependent and ("%s, with the tests before %s"):format(arm, test.node)
  return { test = test, arm = own or arm, count = 0, passes = 0, failures = {} }
end

--- Whether more trials could not change a test's verdict.
---@param tries outlast.Tries
---@return boolean
function verdicts.is_settled(tries)
  local last, wanted = tries.failures[#tries.failures], tries.test.trials
  if tries.passes + #tries.failures >= wanted or tries.obstacle then
    return true
  end
  local is_steady = #tries.failures >= math.max(FAILURES_NEEDED, math.floor(wanted / 4))
  return last ~= nil and (tries.passes > 0 or is_steady or states.is_quarantined(last))
end

--- A crash as a process exits would fail a run, though its tests have passed, unless it is known.
---@param results outlast.Results
---@return table<string, table?> # by worker
function verdicts.incidents_of(results)
  local by_worker = {}
  for _, incident in ipairs(results:all "incident") do
    by_worker[incident.worker or ""] = not incident.known and incident or nil
  end
  return by_worker
end

--- Adds the trials that have ended since the last call. A test's first incident may be another
--- test's, and that trial does not count.
---@param tries outlast.Tries
---@param trials outlast.TrialTable
---@param incidents table<string, table?>
---@return outlast.Result? missed the next trial's result, if it could not run
function verdicts.update(tries, trials, incidents)
  while not verdicts.is_settled(tries) do
    local trial = trials:get(tries.arm, tries.test.node, tries.count + 1)
    local outcome = trial.outcome
    if not (outcome and trial.is_over) then
      return outcome --[[@as outlast.Result?]]
    end
    tries.count = tries.count + 1
    tries.failures[#tries.failures + 1] = core.has_failed(outcome) and outcome or nil
    local is_good = outcome.state == "passed" or outcome.state == "xfailed"
    local incident = is_good and incidents[outcome.worker]
    if incident then
      local cause = ("it passed, and then its process failed: %s"):format(
        incident.cause or incident.message
      )
      tries.failures[#tries.failures + 1] = tries.is_suspect
          and tables.overlay(incident, { cause = cause })
        or nil
      tries.is_suspect = true
    elseif is_good then
      tries.passes = tries.passes + 1
    elseif outcome.state == "skipped" then
      tries.obstacle = "it skips: " .. (outcome.message or "it gives no reason")
    end
  end
  return nil
end

---@param entry outlast.AuditEntry
---@param failed outlast.Attempt
---@return boolean
local function is_different(entry, failed)
  if entry.kind ~= "known" or core.was_rerun(failed) then
    return false
  end
  local named = entry.causes and tables.set(entry.causes)
  return not failed.known
    or failed.quarantined
    or named and not (named[failed.cause_id] or named[failed.cause_name])
    or false
end

---@param entry outlast.AuditEntry
---@param tries outlast.Tries
---@param missed? outlast.Result
---@return outlast.AuditedTest
local function judge_test(entry, tries, missed)
  local judged = { node = tries.test.node, trials = tries.count, failures = #tries.failures }
  local different = tables.without(tries.failures, function(failed)
    return not is_different(entry, failed)
  end)
  local failed = different[1] or tries.failures[1]
  if failed then
    judged.verdict = different[1] and "fails-differently" or tries.passes > 0 and "flaky" or "fails"
    judged.cause_id, judged.message =
      failed.cause_id, failed.cause or failed.message or failed.reason
  elseif tries.passes >= tries.test.trials then
    judged.verdict = "passes"
  else
    local unfinished = ("only %d of its %d trials have run"):format(tries.count, tries.test.trials)
    judged.verdict = "not-tried"
    judged.message = tries.obstacle
      or tries.test.held
      or missed and (missed.message or missed.reason)
      or unfinished
  end
  return judged
end

--- A test that skips needs no entry, so the entry's other tests decide.
---@param entry outlast.AuditEntry
---@param tests outlast.AuditedTest[]
---@param skips table<string, any> by node
---@return string verdict
---@return string? message
local function judge_entry(entry, tests, skips)
  local first = { [entry.of_file or "not-tried"] = entry.obstacle and { message = entry.obstacle } }
  for _, test in ipairs(tests) do
    if not (skips[test.node] and test.verdict == "not-tried") then
      first[test.verdict] = first[test.verdict] or test
    end
  end
  for _, verdict in ipairs(verdicts.ORDER) do
    if first[verdict] then
      return verdict, first[verdict].message
    end
  end
  return tests[1] and "not-tried" or "matches-nothing", tests[1] and tests[1].message
end

---@param results outlast.Results
---@return outlast.Audit
function verdicts.of(results)
  local plan = results:last "auditing" or { entries = {}, tests = {}, files = 0 }
  local trials, tries, missed, skips = results:read_trials(), {}, {}, {}
  local incidents = verdicts.incidents_of(results)
  for _, test in ipairs(plan.tests) do
    tries[test.node] = verdicts.begin(test, plan.arm)
    missed[test.node] = verdicts.update(tries[test.node], trials, incidents)
    skips[test.node] = tries[test.node].obstacle
  end
  local entries = tables.map(plan.entries, function(entry)
    local tests = tables.map(entry.nodes, function(node)
      return tries[node] and judge_test(entry, tries[node], missed[node])
    end)
    local judged = { entry = entry.entry, kind = entry.kind, source = entry.source, tests = tests }
    judged.reason, judged.link, judged.hides_more = entry.reason, entry.link, entry.hides_more
    judged.verdict, judged.message = judge_entry(entry, tests, skips)
    return judged
  end)
  local lifted = tables.keys(results.run.audit.lift)
  return {
    format = 1,
    entries = entries,
    files = plan.files,
    uncollected = plan.uncollected,
    lifted = lifted,
  }
end

return verdicts
