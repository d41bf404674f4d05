--- Learns a policy from runs: its exclusions, known issues and deadlines. docs/known.md has the
--- rules.
local Evidence = require "outlast.query.learn.evidence"
local deadlines = require "outlast.model.deadlines"
local entries = require "outlast.query.learn.entries"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local known = require "outlast.policy.known"
local known_changes = require "outlast.query.learn.known_changes"
local plan = require "outlast.core.plan"
local policy = require "outlast.policy"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

--- A test is slow above the first share of its timeout, and no longer slow below the second.
local SLOW, QUICK = 1 / 2, 1 / 4

--- A slow test gets this many times its longest duration.
local MARGIN = 3

---@class outlast.LearnOptions: outlast.HistoryOptions

--- In `exclude`, `known` and `deadlines`, false removes an entry of the present policy.
---@class outlast.Learned
---@field exclude table<string, string|false>
---@field known table<string, outlast.Known|false>
---@field deadlines table<string, outlast.Deadline|false>
---@field replaces? table<string, string[]> given a policy file: its entries that change, by key
---@field architectures string[]
---@field runs integer
---@field missed integer tests with no verdict
---@field incidents integer of the last run, which no entry can allow

--- The policy that the changes are to.
---@class outlast.Present
---@field policy outlast.Policy
---@field issues outlast.Issue[]
---@field ids string[] of all tests, if it has any entry
---@field has_file boolean a file was named, and not only built-in policies
---@field may_change fun(key: string, name: string): boolean

--- The policies that were named, as a run on the GPU of `run` has them.
---@param named string[]
---@param run outlast.LearnedRun
---@return outlast.Present
local function load_present(named, run)
  local origin = run.origins[1] or {}
  local architecture = origin.architecture ~= "cpu" and origin.architecture or nil
  local host = { architecture = architecture, gpus = architecture and 1 or 0 }
  host.hip_version = (origin.hip or ""):match "^%d[%d.]*%d"
  local stack = policy.load(named, nil, nil, host)
  if not named[1] then -- the output is then complete by itself
    stack.policy.exclude, stack.policy.known, stack.policy.deadlines = {}, {}, {}
  end
  local function may_change(key, name)
    return policy.is_users(stack, key, name)
  end
  return {
    policy = stack.policy,
    issues = known.issues(stack.policy.known),
    has_file = tables.any(named, function(name)
      local found = source.find(name)
      return found[#found].id:find "^/"
    end),
    may_change = may_change,
  }
end

--- Removes the present entries of a key that have no test, or only tests that need no entry.
---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@param key "exclude"|"deadlines"
---@param is_needed fun(node: string, entry: any): any
---@return table<string, any>
local function removals(evidence, present, key, is_needed)
  local members, changes = {}, {}
  for target in pairs(present.policy[key]) do
    members[target] = present.may_change(key, target) and {} or nil
  end
  plan.members(present.ids, members)
  for target, nodes in pairs(members) do
    local is_whole = nodes[1] == target or evidence:is_whole(test_ids.suite_of(target))
    local is_unused = nodes[1]
      and is_whole
      and not tables.any(nodes, function(node)
        return is_needed(node, present.policy[key][target])
      end)
    if is_unused or evidence:lacks(target, nodes) then
      changes[target] = false
    end
  end
  return changes
end

---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@param wedges outlast.Troubled[]
---@return table<string, string|false>
local function exclude_changes(evidence, present, wedges)
  local is_wedge, reasons = {}, {}
  for _, test in ipairs(wedges) do
    is_wedge[test.node] = true
  end
  for _, reason in pairs(present.policy.exclude) do
    reasons[reason] = true
  end
  local changes = removals(evidence, present, "exclude", function(node)
    return is_wedge[node] or not evidence:is_fixed(node)
  end)
  local new = tables.without(wedges, function(test)
    return test_ids.find(present.policy.exclude, test.node)
      or test.result.reason == "excluded" and reasons[test.result.message]
  end)
  for target, tests in pairs(entries.by_target(evidence, new)) do
    changes[target] = entries.exclusion(tests)
  end
  return changes
end

--- The shortest timeout that the runs or the policy have.
---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@return number
local function usual_timeout(evidence, present)
  local timeout = present.policy.timeouts.test or math.huge
  for _, run in ipairs(evidence.runs) do
    timeout = math.min(timeout, run.timeout or math.huge)
  end
  return timeout
end

---@param evidence outlast.RunEvidence
---@param tests { node: string, seconds: number }[]
---@return outlast.Deadline
local function deadline_for(evidence, tests)
  local longest = tables.ranked(tests, function(test)
    return -test.seconds
  end)[1]
  local wanted = MARGIN * longest.seconds
  local step = wanted > 60 and 60 or 1
  local run = evidence.runs[evidence:outcomes(longest.node):match "()[.Rx][^.Rx]*$"]
  local build = entries.build_of(run)
  return {
    at_least = step * math.ceil(wanted / step),
    reason = ("%s in up to %s%s"):format(
      tests[2] and words.count(#tests, "test") .. " passed" or "passed",
      words.duration(longest.seconds),
      build and "; last on " .. build or ""
    ),
  }
end

---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@return table<string, outlast.Deadline|false>
---@return table<string, true?> slow the tests that get a longer deadline
local function deadline_changes(evidence, present)
  local timeout = usual_timeout(evidence, present)
  local durations = evidence.grid:slower_than(QUICK * timeout)
  local changes = removals(evidence, present, "deadlines", function(node, entry)
    return type(entry) == "number" or durations[node] or not evidence:is_fixed(node)
  end)
  local limits = { deadlines = deadlines.of_policy(present.policy), timeouts = { test = timeout } }
  local is_slow = {}
  local new = tables.map(tables.keys(durations), function(node)
    is_slow[node] = durations[node] > SLOW * timeout or nil
    return durations[node] > SLOW * deadlines.of_test(limits, node)
      and not evidence:outcomes(node):find "g[m-]*$"
      and { node = node, seconds = durations[node] }
  end)
  for target, tests in pairs(entries.by_target(evidence, new)) do
    changes[target] = deadline_for(evidence, tests)
  end
  return changes, is_slow
end

---@param evidence outlast.RunEvidence
---@param options outlast.LearnOptions
---@return string[]
local function architectures_of(evidence, options)
  local found = {}
  for _, run in ipairs(evidence.runs) do
    for _, origin in ipairs(run.origins) do
      found[origin.architecture or ""] = origin.architecture and true
    end
  end
  local names = tables.keys(found)
  if names[2] and not options.across_architectures then
    local advice = "the sources are from %s, and a policy is for one architecture: "
      .. "learn from the runs of one, or give --across-architectures"
    failure.raise(advice, words.line(words.some(names, 5)))
  end
  return names
end

---@param learned outlast.Learned
---@param present outlast.Present
---@return table<string, string[]>
local function replaced_by(learned, present)
  local replaces = {}
  for _, key in ipairs { "exclude", "known", "deadlines" } do
    replaces[key] = tables.map(tables.keys(learned[key]), function(name)
      return learned[key][name] and present.policy[key][name] and name
    end)
  end
  return replaces
end

---@param names string[]
---@param options outlast.LearnOptions
---@return outlast.Learned
return function(names, options)
  local named, present = options.policy or {}, nil
  local evidence = Evidence.read(names, options, function(run)
    present = present or load_present(named, run)
    return present.issues
  end)
  ---@cast present outlast.Present
  local _ <close> = failure.finally(evidence.grid.close, evidence.grid)
  local architectures = architectures_of(evidence, options)
  present.ids = named[1] and evidence.grid:ids() or {}
  local longer, is_slow = deadline_changes(evidence, present)
  local wedges, failing = {}, {}
  for _, test in ipairs(evidence:findings()) do
    local needs_time = test.kind == "flaky"
      and is_slow[test.node]
      and not tables.any(test.ways, function(way)
        return way.state ~= "timedout" and not (way.message or ""):find "^timed out after"
      end)
    if not needs_time then
      table.insert(test.kind == "wedge" and wedges or failing, test)
    end
  end
  local incidents = tables.without(evidence.runs[#evidence.runs].incidents, function(incident)
    return incident.reason == "exit" and incident.suite or incident.reason == "wedge" and wedges[1]
  end)
  local learned = {
    exclude = json.object(exclude_changes(evidence, present, wedges)),
    known = json.object(known_changes(evidence, present, failing)),
    deadlines = json.object(longer),
    architectures = architectures,
    runs = #evidence.runs,
    missed = evidence:count_missed(),
    incidents = #incidents,
  }
  learned.replaces = present.has_file and replaced_by(learned, present) or nil
  return learned
end
