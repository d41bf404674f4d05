--- The search for one cause: runs its trials, counts them, and collects what its steps find.
--- docs/explain.md describes the method.
local TrialRunner = require "outlast.engine.trials.runner"
local core = require "outlast.core.trials"
local json = require "outlast.core.json"
local observe = require "outlast.features.explain.observe"
local phrases = require "outlast.text.phrases"
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local variables = require "outlast.features.explain.variables"

--- No claim is tried if it would need more passes in a row.
local MAX_PASSES = 300

--- How many trials may wait for one failure.
local MAX_WAIT = 60

--- These reasons for no verdict apply to every later trial too.
local BLOCKING = tables.set { "quarantined", "excluded", "deferred", "no-gpu" }

--- A way to run a test. Two with the same `name` and variables share their trials.
---@class outlast.ExplainArm
---@field name string
---@field label? string for the evidence
---@field env? table<string, string|false>
---@field candidate? outlast.Candidate the default is the search's
---@field before? string[] the default is the culprits
---@field is_traced? boolean
---@field is_same? fun(outcome: table): boolean for an arm that is known to change the cause
---@field compiles? boolean its variables may change what is compiled
---@field line? string for a shell, which runs instead of the tests
---@field unset? string[] variables that `line` does not inherit

--- The counts of an arm's trials.
---@class outlast.Evidence: outlast.Sample
---@field step string
---@field tried string
---@field variables? string
---@field passed integer
---@field skipped integer
---@field other integer failures with another cause, and trials that gave no verdict
---@field other_cause? string of the last of those

--- How the search reaches the launch. A simulation supplies its own.
---@class outlast.ExplainHost
---@field runner outlast.TrialRunner
---@field policy outlast.Policy
---@field env_for fun(arm: outlast.ExplainArm, name: string): outlast.ArmEnv
---@field variables_of fun(node: string): table, table those that a command may need, and those
--- that it always has
---@field processes string[][] as in outlast.ExplainPlan
---@field has_arguments boolean the run gave pytest some
---@field trusts_kernels boolean a kernel that the run's output names is the one that faulted

---@class outlast.CauseSearch: outlast.Search
---@field host outlast.ExplainHost
---@field target outlast.ExplainTarget
---@field candidate outlast.Candidate the test that is tried
---@field base outlast.ExplainArm under which the test has the fault
---@field baseline outlast.Sample of `base`
---@field found outlast.ExplainedCause
---@field step string that is running
---@field sample? string the OpInfo sample that its last failure named
---@field failure? outlast.Attempt its last under `base`
---@field is_traced? boolean a traced trial has had the fault
---@field last_gpu? string of its last trial
---@field command? outlast.CommandChoice of `found.command`
---@field claims table<string, table> by step: fields that wait for the fault to be seen again
---@field private series table<string, outlast.Series?>
---@field private rows table<outlast.Series, outlast.Evidence?>
---@field private plain_ids table<string, true?> see observe.lua
---@field private not_passed integer the most culprits that did not pass in a trial that failed
local CauseSearch = {}
CauseSearch.__index = CauseSearch

---@param host outlast.ExplainHost
---@param target outlast.ExplainTarget
---@return outlast.CauseSearch
function CauseSearch.new(host, target)
  local self = setmetatable({
    host = host,
    target = target,
    base = { name = "alone", label = "alone", before = {} },
    baseline = { failures = 0, trials = 0 },
    found = { evidence = {}, not_tried = json.object {} },
    priority = 0,
    claims = {},
    series = {},
    rows = {},
    plain_ids = { [target.cause_id] = true },
    not_passed = 0,
  }, CauseSearch)
  self:choose(target.candidates[1])
  return self
end

---@param candidate outlast.Candidate
function CauseSearch:choose(candidate)
  self.candidate, self.seconds, self.found.node = candidate, candidate.seconds, candidate.node
end

--- Every trial so far.
---@return integer
function CauseSearch:cost()
  local count = 0
  for _, series in pairs(self.series) do
    count = count + (series.used or 0)
  end
  return count
end

---@param arm outlast.ExplainArm
---@return outlast.Series
function CauseSearch:series_of(arm)
  local candidate, before = arm.candidate or self.candidate, arm.before or self.base.before or {}
  local name = ("%s/%s"):format(candidate.search, arm.name)
  if arm.env or arm.line then -- a resume may have another policy, or another interpreter
    name = name
      .. "-"
      .. text.sha256(json.encode { arm.env or {}, arm.line or "", before }):sub(1, 8)
  end
  if not self.series[name] then
    local line = arm.line
    if not (line or candidate.node:find("::", 1, true)) then
      local env = tables.overlay(self.host.runner:variables_of(candidate.node), arm.env or {})
      line = select(2, self.host.runner:shell_command { nodes = { candidate.node }, env = env })
    end
    self.series[name] = {
      arm_env = self.host.env_for(arm, name),
      node = candidate.node,
      before = before,
      line = line,
      observe = observe(self, candidate.node, line ~= nil),
    }
  end
  return self.series[name] --[[@as outlast.Series]]
end

--- Whether an outcome is a failure with this search's cause.
---@param outcome table
---@param series? outlast.Series
---@return boolean
function CauseSearch:is_same(outcome, series)
  local seen = outcome.seen or {}
  if not core.has_failed(outcome) then
    return false
  elseif series and series.line then
    return tables.any(tables.join({ outcome }, seen.readings or {}), function(reading)
      return self.plain_ids[reading.cause_id]
    end)
  end
  return outcome.cause_id == self.target.cause_id
end

--- The fault is still there, so passes before this failure were not due to its going away.
---@private
---@param outcome table
---@param arm outlast.ExplainArm
function CauseSearch:note_failure(outcome, arm)
  local seen = outcome.seen or {}
  if (arm.candidate or self.candidate) ~= self.candidate then
    return
  end
  self.plain_ids[seen.id_without_stack or self.target.cause_id] = true
  self.sample = seen.sample or self.sample
  if arm == self.base then
    self.failure, self.not_passed = outcome, math.max(self.not_passed, seen.not_passed or 0)
  end
  for step, fields in pairs(self.claims) do
    self.claims[step] = nil
    for name, value in pairs(fields) do
      self.found[name] = value
    end
  end
end

--- A pass is a skip if a culprit did not run as it does in the failures.
---@private
---@param outcome table
---@param series outlast.Series
---@param arm outlast.ExplainArm
---@return "failures"|"passed"|"skipped"|"other"
function CauseSearch:judge(outcome, series, arm)
  if self:is_same(outcome, series) then
    self:note_failure(outcome, arm)
    return "failures"
  elseif arm.is_same and arm.is_same(outcome) then
    return "failures"
  elseif core.has_failed(outcome) then
    return "other"
  elseif outcome.state == "missed" then
    if not arm.candidate and (BLOCKING[outcome.reason] or arm.name == "alone") then
      TrialRunner.end_search {
        verdict = "blocked",
        reason = outcome.reason,
        message = outcome.message,
      }
    end
    return "other"
  end
  local are_culprits_changed = arm ~= self.base
    and ((outcome.seen or {}).not_passed or 0) > self.not_passed
  return outcome.state == "passed" and not are_culprits_changed and "passed" or "skipped"
end

--- Runs more trials of an arm, until `is_enough` is true of their counts.
---@param arm outlast.ExplainArm
---@param is_enough fun(counts: outlast.Evidence): boolean
---@return outlast.Evidence
---@return outlast.Attempt? failure the last with this cause, among the trials that this call added
function CauseSearch:try(arm, is_enough)
  local series, last = self:series_of(arm), nil
  local row = self.rows[series] or { failures = 0, trials = 0, passed = 0, skipped = 0, other = 0 }
  while not is_enough(row) do
    local outcome = self.host.runner:outcome(series, row.trials + 1) --[[@as table]]
    local kind = self:judge(outcome, series, arm)
    if not self.rows[series] then
      row.step, row.tried, row.variables =
        self.step, arm.label, arm.env and variables.describe(arm.env)
      self.rows[series] = row
      table.insert(self.found.evidence, row)
    end
    self.last_gpu = outcome.gpu
    row.trials, row[kind] = row.trials + 1, row[kind] + 1
    if kind == "failures" then
      last = outcome
    elseif kind == "other" then
      local read = series.line and ((outcome.seen or {}).readings or {})[1] or outcome
      row.other_cause = phrases.cause { message = read.cause or outcome.message or outcome.reason }
    end
  end
  return row, last --[[@as outlast.Attempt?]]
end

---@param arm outlast.ExplainArm
---@return outlast.Attempt? failure
function CauseSearch:try_once(arm)
  local _, last = self:try(arm, function(counts)
    return counts.trials > 0
  end)
  return last
end

--- Runs the test as it is, until it has `failures` failures or `trials` trials, or skips.
---@param failures integer
---@param trials integer
---@return outlast.Evidence
---@return outlast.Attempt? failure
function CauseSearch:measure(failures, trials)
  local row, last = self:try(self.base, function(counts)
    local only_skips = counts.skipped > 0 and counts.skipped == counts.trials
    return counts.failures >= failures or counts.trials >= trials or only_skips
  end)
  self.baseline = { failures = row.failures, trials = row.trials }
  self.found.failures, self.found.trials = row.failures, row.trials
  self.found.otherwise = row.other > 0 and { trials = row.other, cause = row.other_cause } or nil
  return row, last
end

--- Whether the test has failed in every trial as it is.
---@return boolean
function CauseSearch:is_steady()
  return self.baseline.failures == self.baseline.trials
end

--- Waits for one failure under an arm. It gives up when, if the arm made no difference, so many
--- trials without one would have the probability `chance`.
---@param arm outlast.ExplainArm
---@param chance number
---@return outlast.Attempt? failure
function CauseSearch:reproduce(arm, chance)
  local most = math.min(stats.passes_needed(self.baseline, chance, MAX_WAIT), MAX_WAIT)
  local is_steady = self:is_steady()
  local start = self:try(arm, function()
    return true
  end)
  local failures, trials, passed = start.failures, start.trials, start.passed
  local _, last = self:try(arm, function(counts)
    local is_unlike = counts.trials - trials > counts.passed - passed
    return counts.failures > failures or counts.trials >= trials + most or is_steady and is_unlike
  end)
  return last
end

--- Whether the fault is frequent enough to show that an arm stops it.
---@param alpha number
---@return boolean
function CauseSearch:can_compare(alpha)
  return stats.passes_needed(self.baseline, alpha, MAX_PASSES) <= MAX_PASSES
end

--- "passes" only after so many passes in a row that an arm which made no difference would have
--- them with at most the probability `alpha`. A skip or another failure makes it "unclear".
---@param arm outlast.ExplainArm
---@param alpha number
---@param baseline? outlast.Sample in place of the search's
---@return "passes"|"fails"|"unclear"
function CauseSearch:compare(arm, alpha, baseline)
  local needed = stats.passes_needed(baseline or self.baseline, alpha, MAX_PASSES)
  if needed > MAX_PASSES then
    return "unclear"
  end
  local row = self:try(arm, function(counts)
    return counts.passed >= needed or counts.passed < counts.trials
  end)
  return row.failures > 0 and "fails" or row.passed == row.trials and "passes" or "unclear"
end

--- Adds findings that rest on passes. They count only once the fault has been seen again, since a
--- fault can also go away by itself, as after a reset of the GPU.
---@param fields table
function CauseSearch:claim(fields)
  self.claims[self.step] = fields
end

--- Runs the test as it is if any claim still waits for that.
function CauseSearch:confirm_claims()
  if next(self.claims) then
    self:reproduce({ name = "control", label = "again, with no change" }, 0.001)
  end
end

return CauseSearch
