--- Turns tests that need an entry into few entries, each with its evidence.
local phrases = require "outlast.text.phrases"
local signatures = require "outlast.core.signatures"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local entries = {}

local REASON_WIDTH = 200

--- The target or pattern of each test. In a file that the sources have only a part of, that is the
--- test itself.
---@param evidence outlast.RunEvidence
---@param groups { node: string }[][]
---@param is_loose? boolean see src/history/cover.h
---@return table<string, outlast.KnownItem> by node
function entries.cover(evidence, groups, is_loose)
  local numbers, exact = {}, {}
  for number, group in ipairs(groups) do
    for _, test in ipairs(group) do
      local is_whole = evidence:is_whole(test_ids.suite_of(test.node))
      numbers[test.node], exact[test.node] = is_whole and number or nil, { target = test.node }
    end
  end
  return tables.overlay(exact, evidence.grid:cover(numbers, is_loose))
end

--- The tests of each target.
---@generic T: { node: string }
---@param evidence outlast.RunEvidence
---@param tests T[]
---@return table<string, T[]>
function entries.by_target(evidence, tests)
  local items, by_target = entries.cover(evidence, { tests }), {}
  for _, test in ipairs(tests) do
    local target = items[test.node].target
    by_target[target] = by_target[target] or {}
    table.insert(by_target[target], test)
  end
  return by_target
end

--- Such as "2026-09-20, on gfx1250, HIP 7.14, torch 2.13". Nil if nothing is recorded.
---@param run outlast.LearnedRun
---@param result? outlast.Result
---@return string?
function entries.build_of(run, result)
  local own = result and (result.architecture or result.hip or result.framework) and result
  local origin = own
    or tables.ranked(run.origins, function(each)
      return -each.verdicts
    end)[1]
    or {}
  local time = result and result.time > 0 and result.time or run.time
  local parts = { time and time < 1e11 and os.date("!%Y-%m-%d", math.floor(time)) or nil }
  parts[#parts + 1] = phrases.build(origin)
  parts[#parts + 1] = run.commit and "commit " .. run.commit:sub(1, 12)
  return parts[1] and words.line(table.concat(parts, ", "), REASON_WIDTH)
end

--- Such as "2 tests, in 5 of 6 runs; last on ...".
---@param tests outlast.Troubled[]
---@return string
function entries.seen(tests)
  local failures, runs, latest = 0, 0, tests[1]
  for _, test in ipairs(tests) do
    failures, runs = failures + test.failures, runs + test.runs
    latest = test.result.time > latest.result.time and test or latest
  end
  local build = entries.build_of(latest.run, latest.result)
  return ("%s%s of %s%s"):format(
    tests[2] and words.count(#tests, "test") .. ", in " or "in ",
    words.number(failures),
    words.count(runs, tests[2] and "result" or "run"),
    build and "; last on " .. build or ""
  )
end

--- The reason for an exclusion. policy/wedges.lua must recognise it.
---@param tests outlast.Troubled[]
---@return string
function entries.exclusion(tests)
  local result = tests[1].result
  if result.reason == "excluded" then
    return result.message or ""
  elseif result.reason == "quarantined" then
    return words.line("quarantined: " .. (result.message or "no reason is known"), REASON_WIDTH)
  end
  local what = result.reason == "host-lost" and "crashed the host"
    or result.signature == "wedge" and "wedged"
    or "lost its GPU"
  return ("%s, %s"):format(what, entries.seen(tests))
end

---@param ways outlast.BadWay[]
---@return string[]
local function causes_of(ways)
  return tables.keys(tables.set(tables.map(ways, function(way)
    return way.cause_id
  end)))
end

--- A class, or a function with parameters.
---@param node string
---@return string
local function family_of(node)
  local parent = test_ids.parent(node) or node
  return parent:find("::", 1, true) and parent or node:match "^(.-::[^[]*)%[" or node
end

--- Tests with the same causes. The flaky tests of a family share their causes, since each has shown
--- only some of them so far.
---@param tests outlast.Troubled[]
---@return outlast.Troubled[][]
function entries.group(tests)
  local families = tables.grouped(tests, function(test)
    return test.kind == "flaky" and family_of(test.node) or test
  end)
  local keys = {}
  for _, family in ipairs(families) do
    local ways = {}
    for _, test in ipairs(family) do
      table.move(test.ways, 1, #test.ways, #ways + 1, ways)
    end
    local causes = table.concat(causes_of(ways))
    for _, test in ipairs(family) do
      keys[test] = ("%s %s %s"):format(test.kind, test.result.order_dependent, causes)
    end
  end
  return tables.grouped(tests, function(test)
    return keys[test]
  end)
end

--- The fields of a group's entry, without its `tests`.
---@param tests outlast.Troubled[]
---@return outlast.Known
---@return string name for an entry that has `tests`
function entries.known(tests)
  local ways = {}
  for _, test in ipairs(tests) do
    table.move(test.ways, 1, #test.ways, #ways + 1, ways)
  end
  local first, causes = tests[1].result, causes_of(ways)
  local line = signatures.normalise(first.cause or first.message or first.state)
  local entry = {
    reason = words.line(line, REASON_WIDTH),
    cause = causes[2] and causes or causes[1],
    flaky = tests[1].kind == "flaky" or nil,
    order_dependent = first.order_dependent or nil,
    seen = entries.seen(tests),
  }
  local label = first.cause_name or first.signature
  return entry, (label and words.slug(label) .. " " or "") .. first.cause_id
end

--- The value of `tests`. Names that share a class or a file are listed under it.
---@param items outlast.KnownItem[]
---@return table
function entries.tests_of(items)
  local whole, names = {}, {}
  for _, item in ipairs(items) do
    local parent, name = test_ids.parent(item.target)
    if item.pattern then
      parent, name = item.target, item.pattern
    end
    if parent and name and (item.pattern or not item.target:find("*", 1, true)) then
      names[parent] = names[parent] or {}
      names[parent][name] = item
    else
      whole[item.target] = true
    end
  end
  local by_parent = {}
  for parent, items_by_name in pairs(names) do
    local sorted = tables.keys(items_by_name)
    local only = not sorted[2] and items_by_name[sorted[1]]
    if only and not only.pattern then
      whole[only.target] = true
    else
      by_parent[parent] = sorted
    end
  end
  return tables.overlay(tables.keys(whole), by_parent)
end

return entries
