--- For --allow-known: judges a run's failures by the policy of its last launch, and finds the known
--- failures that now pass.
local bad_ways = require "outlast.query.bad_ways"
local known = require "outlast.policy.known"
local tables = require "outlast.util.tables"

local allow_known = {}

--- Keeps the record small if a wide entry is out of date.
local MAX_NOW_PASS = 10000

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
  local results, any_cause = launch.results, 0
  local ways_of = bad_ways.finder(launch.record.causes or {}, known.finder(launch.issues))
  local attempts = results:failed_attempts()
  for result in results:each "failures" do
    local output = results:output { output = results.table:output(result.node) }
    local issue = bad_ways.issue_of(ways_of(result, output, attempts[result.node], results))
    local entry = issue and issue.entry or {}
    any_cause = any_cause + (issue and issue.takes_any and 1 or 0)
    if entry.reason ~= result.known or entry.link ~= result.link then
      launch:append { event = "label", node = result.node, known = entry.reason, link = entry.link }
    end
  end
  local incidents = tables.map(results:all "incident", function(incident)
    return ways_of(incident, results:output(incident))[1].issue
  end)
  launch:append {
    event = "allowed",
    now_pass = now_passing(launch),
    any_cause = any_cause,
    incidents = #incidents,
  }
  launch:reread()
end

--- The results and incidents that make a finished launch exit 1.
---@param results outlast.Results
---@return integer
function allow_known.count_bad(results)
  local allowed, incidents = results:latest("allowed")[1], #results:all "incident"
  if not allowed then
    return results:tally().bad + incidents
  end
  return #results:list("notable"):matching "not-known" + incidents - allowed.incidents
end

return allow_known
