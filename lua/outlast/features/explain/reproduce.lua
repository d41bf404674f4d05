--- Whether a cause reproduces: alone, how often, or only after which tests.
local TrialRunner = require "outlast.engine.trials.runner"
local find_culprits = require "outlast.engine.trials.find_culprits"
local priorities = require "outlast.features.explain.priorities"
local shrinking = require "outlast.engine.trials.search"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local reproduce = {}

--- After 5 failures in 5 trials, 5 passes are enough to claim a cure among 12 settings.
local FAILURES = 5

--- The most trials for those failures, as a multiple of the policy's `trials`.
local RATE_FACTOR = 3

---@param search outlast.CauseSearch
---@param failure? outlast.Attempt
local function note_alone(search, failure)
  if failure then
    search.found.reproduces, search.gpu = "alone", search.gpu or failure.gpu
  end
end

--- A fault may keep to one GPU, where a pass on another would look like a cure. So a search stays
--- on the GPU of its first trial if that fails, and else on the GPU on which the run failed.
---@param search outlast.CauseSearch
function reproduce.alone(search)
  local runnable = tables.map(search.target.candidates, function(candidate)
    return search.host.runner.runnable[candidate.node] and candidate
  end)
  search:choose(runnable[1] or search.candidate)
  search.priority = priorities.first_trial
  note_alone(search, select(2, search:measure(1, 1)))
  search.priority, search.gpu =
    priorities.alone, search.gpu or search.candidate.gpu or search.last_gpu
  local counts, failure = search:measure(FAILURES, FAILURES)
  note_alone(search, failure)
  for index = 2, counts.failures == 0 and #runnable or 0 do
    local other = runnable[index]
    local arm = { name = "alone", label = other.node .. " alone", candidate = other }
    if search:try_once(arm) then
      search:choose(other)
      search.found.reproduces = "alone"
      search:measure(FAILURES, FAILURES)
      return
    end
  end
  if counts.skipped == counts.trials then
    search.found.failures, search.found.trials = nil, nil
    TrialRunner.end_search { verdict = "blocked", reason = "skipped", message = "it skips now" }
  end
end

---@param search outlast.CauseSearch
---@param before string[]
---@return outlast.BisectFinding
local function search_among(search, before)
  return find_culprits(search.host.runner, {
    trials = search.host.policy.explain.trials,
    series_for = function(name, earlier)
      return search:series_of { name = name, before = earlier }
    end,
    is_failure = function(outcome)
      return search:is_same(outcome)
    end,
  }, before)
end

--- Counts the trials of the search for culprits, in the evidence.
---@param search outlast.CauseSearch
---@param arm outlast.ExplainArm
---@return outlast.Evidence
local function count_finished(search, arm)
  local outcomes = search:series_of(arm).outcomes or {}
  return (search:try(arm, function(row)
    return row.trials >= #outcomes
  end))
end

--- If an earlier test leaves a file, or a state of the GPU, every trial after its first fails, and
--- any test looks like the culprit.
---@param search outlast.CauseSearch
---@param finding outlast.BisectFinding
---@return boolean
local function fails_alone_now(search, finding)
  search.baseline = finding.after
  local failure = search:reproduce(search.base, 0.05)
  search:measure(0, 0)
  return failure ~= nil
end

--- For a test that has not failed alone yet.
---@param search outlast.CauseSearch
function reproduce.after_others(search)
  if search.found.reproduces then
    return
  end
  local runner, candidate = search.host.runner, search.candidate
  local process = search.host.processes[candidate.process] or {}
  local before = tables.map(table.move(process, 1, candidate.earlier or 0, 1, {}), function(node)
    return runner.runnable[node] and node
  end)
  local unavailable = (candidate.earlier or 0) - #before
  search.priority = priorities.culprits
  local finding, why = TrialRunner.catch_end(search_among, search, before)
  local alone = count_finished(search, search.base)
  local label = ("after the %s before it in the run"):format(words.count(#before, "test"))
  count_finished(
    search,
    { name = shrinking.arm_for("after", before), label = label, before = before }
  )
  search:measure(0, 0)
  if not finding then
    TrialRunner.end_search(nil, why)
  elseif finding.verdict == "found" and fails_alone_now(search, finding) then
    search.found.reproduces, search.found.left_by_earlier = "alone", true
  elseif finding.verdict == "found" then
    local name = shrinking.arm_for("again", finding.culprits)
    search.base = { name = name, label = "after its culprits", before = finding.culprits }
    search:measure(finding.after.failures, finding.after.trials)
    search.found.reproduces, search.found.culprits = "after-others", finding.culprits
  elseif finding.verdict == "blocked" and finding.reason ~= "not-reached" then
    TrialRunner.end_search(finding)
  else
    search.found.reproduces = alone.failures > 0 and "alone" or "no"
    search.found.unavailable = alone.failures == 0 and unavailable > 0 and unavailable or nil
  end
end

--- A random fault needs more trials before anything can be compared with it.
---@param search outlast.CauseSearch
function reproduce.rate(search)
  search.priority = priorities.rate
  search:measure(FAILURES, RATE_FACTOR * search.host.policy.explain.trials)
end

return reproduce
