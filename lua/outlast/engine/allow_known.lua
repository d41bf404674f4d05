--- For --allow-known: judges a run's failures by the policy of its last launch, and finds the known
--- failures that now pass.
local causes = require "outlast.core.causes"
local known = require "outlast.policy.known"
local labels = require "outlast.query.labels"
local tables = require "outlast.util.tables"

local allow_known = {}

--- Keeps the record small if a wide entry is out of date.
local MAX_NOW_PASS = 10000

--- Returns a function that gives the issue of a failed test, if every one of its bad attempts
--- matches an issue. Causes are found again, since a resume may have another policy.
---@param launch outlast.Launch
---@return fun(result: outlast.Result): outlast.Issue?
local function issue_finder(launch)
  local results, rules = launch.results, causes.compile(launch.record.causes or {})
  local find_issue, others = known.finder(launch.issues), results:other_failures()
  local function issue_of(bad, path)
    local output = results:output { output = path } or ""
    local current = tables.omit(bad, { "cause_name" })
    current = tables.overlay(current, causes.find(current, output, rules))
    return labels.issue_of(find_issue, current, function()
      return output
    end)
  end
  return function(result)
    for _, attempt in ipairs(others[result.node] or {}) do
      if not issue_of(attempt, attempt.output) then
        return nil
      end
    end
    return issue_of(result, (results.table:output(result.node)))
  end
end

---@param launch outlast.Launch
---@return string[]
local function now_passing(launch)
  local steady = tables.without(launch.issues, function(issue)
    return issue.entry.flaky
  end)
  local passing = {}
  for _, nodes in pairs(known.members(steady, launch.results:list():matching "passed")) do
    for _, node in ipairs(nodes) do
      passing[node] = not launch.results:get(node).flaky or nil
    end
  end
  return table.move(tables.keys(passing), 1, MAX_NOW_PASS, 1, {})
end

--- Journals each label that has changed, so that `--only not-known` has the results that decide the
--- exit status.
---@param launch outlast.Launch
function allow_known.judge(launch)
  local issue_of, any_cause = issue_finder(launch), 0
  for result in launch.results:each "failures" do
    local issue = issue_of(result)
    local entry = issue and issue.entry or {}
    any_cause = any_cause + (issue and issue.takes_any and 1 or 0)
    if entry.reason ~= result.known or entry.link ~= result.link then
      launch:append { event = "label", node = result.node, known = entry.reason, link = entry.link }
    end
  end
  launch:append { event = "allowed", now_pass = now_passing(launch), any_cause = any_cause }
  launch:reread()
end

--- The results that make a finished launch exit 1.
---@param results outlast.Results
---@return integer
function allow_known.count_bad(results)
  local is_judged = results:latest("allowed")[1]
  return is_judged and #results:list("notable"):matching "not-known" or results:tally().bad
end

return allow_known
