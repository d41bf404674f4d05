--- Selects the tests of a run. A test must match the targets, --select, --regex and --shard, and in
--- a rerun also --only.
local core = require "outlast.core.selection"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

---@class outlast.Selection
---@field locate fun(path: string): string?
---@field lists outlast.Index[] from --select
---@field private targets table<string, string[]> for each suite that is selected only in part
---@field only? table<string, string[]> a rerun's nodes, by suite
---@field private named table<string, true> the suites that a target names directly
---@field private exact? boolean
---@field private regex? outlast.Regex
---@field private shard? outlast.Shard
local Selection = {}
Selection.__index = Selection

---@class outlast.Shard
---@field index integer from 1
---@field count integer

--- For each suite, the targets such as `test_a.py::TestB` that select only a part of it.
---@param run outlast.RunRecord
---@param survey outlast.Survey
---@param locate fun(path: string): string?
---@return table<string, string[]>
local function narrowed_suites(run, survey, locate)
  local narrowed = {}
  for _, target in ipairs(run.targets) do
    local path, case = target:match "^(.-)::(.*)$"
    local suite = path and locate(paths.absolute(path, run.directory))
    if suite then
      narrowed[suite] = narrowed[suite] or {}
      table.insert(narrowed[suite], mask.hide_id(suite .. "::" .. case))
    end
  end
  for _, target in ipairs(run.targets) do
    local folder = paths.absolute(target, run.directory)
    for suite in pairs(target:find "::" and {} or narrowed) do
      if paths.contains(folder, paths.absolute(suite, survey.root)) then
        narrowed[suite] = nil
      end
    end
  end
  return narrowed
end

---@param nodes string[]
---@return table<string, string[]>
local function by_suite(nodes)
  local suites = {}
  for _, node in ipairs(nodes) do
    local suite = test_ids.suite_of(node)
    suites[suite] = suites[suite] or {}
    table.insert(suites[suite], mask.hide_id(node))
  end
  return suites
end

---@param run outlast.RunRecord
---@param survey outlast.Survey
---@param folder outlast.Folder
---@return outlast.Selection
function Selection.new(run, survey, folder)
  local locate = matching.locator(survey, run.directory)
  local lists = tables.map(run.select, function(list)
    return matching.index(list.name, folder:read_frozen_list(list), locate)
  end)
  local named = {}
  for _, path in ipairs(test_ids.suites_of(run.targets)) do
    named[locate(paths.absolute(path, run.directory)) or ""] = true
  end
  return setmetatable({
    named = named,
    exact = run.exact,
    locate = locate,
    lists = lists,
    targets = narrowed_suites(run, survey, locate),
    only = run.only and by_suite(folder:read_frozen_list(run.only)),
    regex = run.regex and regex.compile(run.regex),
    shard = run.shard,
  }, Selection)
end

--- Whether a file can contain a selected test, and so must be collected.
---@param suite string
---@return boolean
function Selection:has_suite(suite)
  if self.only and not self.only[suite] then
    return false
  end
  for _, list in ipairs(self.lists) do
    if list.whole[suite] or list.cases[suite] then
      return true
    end
  end
  return #self.lists == 0
end

--- Whether a selected file was requested by name, and not only as part of a folder.
---@param suite string
---@return boolean
function Selection:names(suite)
  return self.named[suite] or self.only ~= nil or self.lists[1] ~= nil
end

--- Whether `choose` can be given a file's tests a few at a time.
---@param suite string
---@return boolean
function Selection:is_piecewise(suite)
  return not (self.targets[suite] or self.lists[1] or self.only)
end

---@param node string
---@return boolean
function Selection:matches_regex(node)
  return not self.regex or self.regex:find(node) ~= nil
end

---@param node string
---@return boolean
function Selection:in_shard(node)
  local shard = self.shard
  return not shard or core.shard_of(node, shard.count) == shard.index
end

---@private
---@param suite string
---@param nodes string[]
---@return table<string, any>? listed nil if the whole suite is selected
function Selection:apply_lists(suite, nodes)
  local listed
  for _, list in ipairs(self.lists) do
    if list.whole[suite] then
      return nil
    end
    listed = tables.overlay(listed or {}, (matching.cases(list, suite, nodes)))
  end
  return listed
end

--- As in pytest, a target includes a class's methods and a test's parameters.
---@param suite string
---@param nodes string[] all tests that the file collected
---@param line? string its worker's answer, with no ID masked
---@return string[] selected
---@return integer elsewhere how many more are selected, but in other shards
---@return string[] unmatched targets
function Selection:choose(suite, nodes, line)
  local targets, positions = tables.unique(self.targets[suite] or {}), {}
  for position, target in ipairs(targets) do
    positions[target] = position
  end
  local has_masked = self.regex and line and tables.any(nodes, function(node)
    return node:find("*", 1, true)
  end)
  local rerun, shard = self.only and tables.set(self.only[suite]), self.shard or {}
  local selected, elsewhere, first_target, used = core.choose(nodes, {
    targets = targets[1] and positions,
    listed = self:apply_lists(suite, nodes),
    rerun = rerun and not rerun[suite] and rerun or nil,
    regex = self.regex,
    unmasked = has_masked and json.decode(line --[[@as string]]).nodes or nil,
  }, shard.index, shard.count)
  if self.exact and targets[1] then
    selected = tables.ranked(selected, function(node)
      return first_target[node]
    end)
  end
  return selected, elsewhere, tables.without(rerun and {} or targets, function(target)
    return used[positions[target]]
  end)
end

return Selection
