--- The changes to a policy's `known`. With no present policy, every entry is new.
local bad_ways = require "outlast.query.bad_ways"
local entries = require "outlast.query.learn.entries"
local incidents = require "outlast.query.learn.incidents"
local known = require "outlast.policy.known"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- The items of an issue that are out of date: a test of theirs passes now, fails in another way,
--- or is gone. An entry that names no cause may be wide on purpose, so all its tests must be fixed.
---@param evidence outlast.RunEvidence
---@param issue outlast.Issue
---@param members table<outlast.KnownItem, string[]>
---@param troubled table<string, outlast.Troubled?> by node
---@return table<outlast.KnownItem, true?>
local function stale_items(evidence, issue, members, troubled)
  local stale, is_narrow = {}, issue.entry.cause and not issue.entry.flaky
  local function is_over(node)
    local test = troubled[node]
    if not test then
      return evidence:is_fixed(node, issue.entry.flaky)
    end
    return is_narrow and not tables.any(test.ways, function(way)
      return way.issue
    end)
  end
  local function may_fail(node)
    return not (is_over(node) or evidence:outcomes(node):find "^[sxm-]*[sx][sxm-]*$")
  end
  for _, item in ipairs(issue.items) do
    local nodes = members[item]
    local is_whole = nodes[1] == item.target or evidence:is_whole(test_ids.suite_of(item.target))
    local is_stale = tables.any(nodes, is_over) and (is_narrow or not tables.any(nodes, may_fail))
    stale[item] = is_whole and (is_stale or evidence:lacks(item.target, nodes)) or nil
  end
  return stale
end

--- A key that no other entry has.
---@param name string
---@param is_taken fun(key: string): any
---@return string
local function free_key(name, is_taken)
  local key, number = name, 1
  while is_taken(key) do
    number = number + 1
    key = ("%s (%d)"):format(name, number)
  end
  return key
end

---@param tests outlast.Troubled[]
---@param items table<string, outlast.KnownItem>
---@return outlast.KnownItem[]
local function items_of(tests, items)
  return tables.map(tests, function(test)
    return items[test.node]
  end)
end

---@param test outlast.Troubled
---@param issue outlast.Issue
---@return boolean
local function has_issue(test, issue)
  return tables.any(test.ways, function(way)
    return way.issue == issue
  end)
end

--- For each of the present issues that is out of date: the items to keep, and the tests that still
--- fail and are in none of those.
---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@param tests outlast.Troubled[]
---@return { issue: outlast.Issue, kept: outlast.KnownItem[], [integer]: outlast.Troubled }[]
local function find_outdated(evidence, present, tests)
  local troubled, members = {}, known.members(present.issues, present.ids)
  for _, test in ipairs(tests) do
    troubled[test.node] = test
  end
  return tables.map(present.issues, function(issue)
    local may_change = not issue.entry.incident and present.may_change("known", issue.name)
    local stale = may_change and stale_items(evidence, issue, members, troubled) or {}
    local outdated, is_listed = { issue = issue, kept = {} }, {}
    for _, item in ipairs(issue.items) do
      outdated.kept[#outdated.kept + 1] = not stale[item] and item or nil
      for _, node in ipairs(stale[item] and members[item] or {}) do
        local test = not is_listed[node] and troubled[node]
        local still_fails = test and has_issue(test, issue)
        outdated[#outdated + 1], is_listed[node] = still_fails and test or nil, true
      end
    end
    return next(stale) and outdated
  end)
end

---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@param tests outlast.Troubled[] that fail, or are flaky
---@return table<string, outlast.Known|false> # by key; false removes an entry
return function(evidence, present, tests)
  local changes, outdated = {}, find_outdated(evidence, present, tests)
  local narrowed = entries.cover(evidence, outdated, true)
  for _, each in ipairs(outdated) do
    local items = tables.join(each.kept, items_of(each, narrowed))
    local failing = tables.map(tests, function(test)
      return has_issue(test, each.issue) and test
    end)
    local seen = each.issue.entry.seen and failing[1] and entries.seen(failing)
    changes[each.issue.name] = items[1] ~= nil
      and tables.overlay(each.issue.entry, { tests = entries.tests_of(items), seen = seen })
  end
  local function is_taken(key)
    return changes[key] or changes[key] == nil and present.policy.known[key]
  end
  local new, unneeded = incidents.changes(evidence, present)
  for _, name in ipairs(unneeded) do
    changes[name] = false
  end
  for _, entry in ipairs(new) do
    changes[free_key("at exit " .. entry.cause, is_taken)] = entry
  end
  local groups = entries.group(tables.without(tests, function(test)
    return bad_ways.issue_of(test.ways)
  end))
  local items = entries.cover(evidence, groups, true)
  for _, group in ipairs(groups) do
    local entry, name = entries.known(group)
    local listed = entries.tests_of(items_of(group, items))
    local is_plain = listed[1] and not next(tables.omit(listed, { 1 })) and not is_taken(listed[1])
    entry.tests = not is_plain and listed or nil
    changes[is_plain and listed[1] or free_key(name, is_taken)] = entry
  end
  return changes
end
