--- A policy's `known`: which tests each entry is about, and which of their failures.
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local filter = require "outlast.policy.filter"
local mask = require "outlast.core.mask"
local plan = require "outlast.core.plan"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local known = {}

--- The filter's fields select which failures of the tests are known. With no fields, all are.
---@class outlast.Known: outlast.FilterFields
---@field reason string
---@field link? string
---@field seen? string the evidence, and the build
---@field flaky? boolean a pass does not show that it is fixed
---@field order_dependent? boolean a pass without the earlier tests does not show that either
---@field incident? boolean it is about its files' workers failing as they exit, and not about tests
---@field tests? table targets, and lists of names by class or file. The key is then only a name

--- A target or, with `pattern`, the tests of that class or file whose names match.
---@class outlast.KnownItem
---@field target string
---@field pattern? string in which `*` is any text
---@field regex? outlast.Regex the same

---@class outlast.Issue
---@field name string its key
---@field entry outlast.Known
---@field items outlast.KnownItem[]
---@field filter outlast.CompiledFilter
---@field takes_any boolean it names nothing about the failure

local FIELD_TYPES = {
  reason = "string", link = "string", seen = "string", flaky = "boolean", tests = "table",
  order_dependent = "boolean", incident = "boolean",
}

---@param parent string
---@param name string
---@return outlast.KnownItem
local function item_within(parent, name)
  if not name:find("*", 1, true) then
    return { target = mask.hide_id(parent .. "::" .. name) }
  end
  local expression = name:gsub("[^%w*]", "\\%0"):gsub("%*+", ".*")
  local compiled = regex.compile("(?s)\\A" .. expression .. "\\z")
  return { target = mask.hide_id(parent), pattern = name, regex = compiled }
end

---@param tests table
---@return outlast.KnownItem[]
local function items_of(tests)
  local items, parents = {}, {}
  for key, value in pairs(tests) do
    local is_target = math.type(key) == "integer" and tables.is_string_list { value }
    local is_parent = type(key) == "string" and tables.is_string_list(value)
    if not (is_target or is_parent) or is_target and key > #tests then
      failure.raise '`tests` takes targets, and entries such as ["a.py::Class"] = { "test_*" }'
    elseif not test_ids.is_target(is_target and value or key) then
      failure.raise("%s is not relative to the run's root", is_target and value or key)
    end
    parents[key] = is_parent and value or nil
  end
  for index, target in ipairs(tests) do
    items[index] = { target = mask.hide_id(target) }
  end
  for parent, names in tables.sorted(parents) do
    for _, name in ipairs(names) do
      table.insert(items, item_within(parent, name))
    end
  end
  return items
end

---@param name string
---@param given string|outlast.Known
---@return outlast.Issue
local function issue_of(name, given)
  local entry = type(given) == "table" and given or { reason = given }
  local fields = tables.omit(entry, tables.keys(FIELD_TYPES))
  return {
    name = name,
    entry = entry,
    items = entry.tests and items_of(entry.tests) or { { target = mask.hide_id(name) } },
    filter = filter.compile(fields),
    takes_any = not (fields.cause or fields.message or fields.signal or fields.signature),
  }
end

--- Fails unless an entry that is a table is valid.
---@param entry table
function known.check(entry)
  expect.keys(entry, tables.join(tables.keys(FIELD_TYPES), filter.FIELDS), "a known issue")
  if type(entry.reason) ~= "string" then
    failure.raise "it needs a `reason`, as a string"
  end
  for field, wanted in tables.sorted(FIELD_TYPES) do
    local value = entry[field]
    if value ~= nil and type(value) ~= wanted or wanted == "string" and (value or ""):find "\0" then
      failure.raise("its `%s` must be a %s", field, wanted)
    end
  end
  if not issue_of("a", entry).items[1] then
    failure.raise "its `tests` is empty"
  end
end

---@param entries table<string, string|outlast.Known>
---@return outlast.Issue[] # in the order of their names
function known.issues(entries)
  return tables.map(tables.keys(entries), function(name)
    return issue_of(name, entries[name])
  end)
end

--- For a test that the item's target contains.
---@param item outlast.KnownItem
---@param node string
---@return boolean
local function has_test(item, node)
  if not item.regex then
    return true
  end
  local parent, name = test_ids.parent(node)
  return parent == item.target and item.regex:find(name or "") ~= nil
end

--- The tests of each item of the issues.
---@param issues outlast.Issue[]
---@param tests outlast.ResultList|string[]
---@return table<outlast.KnownItem, string[]>
function known.members(issues, tests)
  local by_target, by_item = {}, {}
  for _, issue in ipairs(issues) do
    for _, item in ipairs(issue.items) do
      by_target[item.target] = {}
    end
  end
  plan.members(issues[1] and tests or {}, by_target)
  for _, issue in ipairs(issues) do
    for _, item in ipairs(issue.items) do
      by_item[item] = tables.map(by_target[item.target], function(node)
        return not issue.entry.incident and has_test(item, node) and node
      end)
    end
  end
  return by_item
end

--- Returns a function that finds the narrowest issue that a bad attempt or an incident matches.
--- That must have its signature and its cause. An incident that is not at exit may have affected a
--- verdict, and is never known.
---@param issues outlast.Issue[]
---@return fun(attempt: table, output: fun(): string): outlast.Issue?
function known.finder(issues)
  local by_target = {}
  for _, issue in ipairs(issues) do
    for _, item in ipairs(issue.items) do
      by_target[item.target] = by_target[item.target] or {}
      table.insert(by_target[item.target], { issue = issue, item = item })
    end
  end
  local function matches(issue, attempt, output)
    if (issue.entry.incident or false) ~= (attempt.event == "incident") then
      return false
    elseif not issue.entry.message then
      return issue.filter.matches(attempt)
    end
    -- In a multi-process test, the relevant line may be deep in the message, or in the output.
    local whole = (attempt.message or "") .. "\n" .. output()
    return issue.filter.matches(tables.overlay(attempt, { message = whole }))
  end
  return function(attempt, output)
    if attempt.event == "incident" then
      attempt = tables.overlay(attempt, { node = attempt.reason == "exit" and attempt.suite })
    end
    local by_width = attempt.node and test_ids.find_all(by_target, attempt.node) or {}
    for _, candidates in ipairs(by_width) do
      for _, each in ipairs(candidates) do
        if has_test(each.item, attempt.node) and matches(each.issue, attempt, output) then
          return each.issue
        end
      end
    end
    return nil
  end
end

return known
