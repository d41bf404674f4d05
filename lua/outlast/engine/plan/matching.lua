--- Matches a list's entries to the suites and nodes of a run. Nothing matches by prefix.
local core = require "outlast.core.plan"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"

local matching = {}

--- Limits memory use, since each reading copies the entry. No real ID has this many places where a
--- comment could begin.
local MAX_READINGS = 100

--- The entries of a list, grouped by suite.
---@class outlast.Index
---@field name string
---@field whole table<string, string> the suites that are named whole, each with its entry
---@field cases table<string, { entry: string, case: string }[]> by suite; `case` follows its "::"
---@field unknown_files string[] entries whose file is not in the run

--- The possible readings of an entry: the whole text, or the text before a comment or before the "
--- <- file.py" of `pytest -vv`.
---@param entry string
---@return string[] readings longest first
function matching.readings(entry)
  local readings = { entry }
  local first, last = entry:find "%s+"
  while first and last and #readings <= MAX_READINGS do
    if entry:find("^#", last + 1) or entry:find("^<%- ", last + 1) then
      table.insert(readings, 2, entry:sub(1, first - 1))
    end
    first, last = entry:find("%s+", last + 1)
  end
  return readings
end

--- Returns a function that finds the suite for a path. The path is relative to the root, as in an
--- ID, or to the run's directory.
---@param survey outlast.Survey
---@param directory string
---@return fun(path: string): string?
function matching.locator(survey, directory)
  local function real(path, base)
    local absolute = paths.absolute(path, base)
    return file.real_path(absolute) or absolute
  end
  local known, by_file = {}, {}
  for _, suite in ipairs(survey.suites) do
    known[suite], known[paths.absolute(suite, survey.root)] = suite, suite
    by_file[real(suite, survey.root)] = suite
  end
  return function(path)
    if known[path] == nil then
      local slashed = path:gsub("\\", "/")
      known[path] = by_file[real(slashed, survey.root)]
        or by_file[real(slashed, directory)]
        or false
    end
    return known[path] or nil
  end
end

--- Also looks for a path in the folders above the root. A policy writes `test/a.py`, but without an
--- ini file the root is `test` itself. A test that wedges the host must stay excluded then too.
---@param locate fun(path: string): string?
---@param root string
---@return fun(path: string): string?
function matching.with_parents(locate, root)
  return function(path)
    local suite, folder = locate(path), root
    while not suite and folder ~= "/" do
      folder = paths.parent(folder)
      suite = locate(paths.absolute(path, folder))
    end
    return suite
  end
end

---@param name string
---@param entries string[]
---@param locate fun(path: string): string?
---@return outlast.Index
function matching.index(name, entries, locate)
  local index = { name = name, whole = {}, cases = {}, unknown_files = {} }
  local function place(entry)
    local path, case = entry:match "^(.-)::(.*)$"
    local suite = path and locate(path)
    if suite then
      index.cases[suite] = index.cases[suite] or {}
      table.insert(index.cases[suite], { entry = entry, case = case })
      return
    end
    for _, reading in ipairs(matching.readings(entry)) do
      suite = locate(reading)
      if suite then
        index.whole[suite] = entry
        return
      end
    end
    index.unknown_files[#index.unknown_files + 1] = entry
  end
  for _, entry in ipairs(entries) do
    place(entry)
  end
  return index
end

--- The nodes of one suite that a list names: directly, or by their class or function.
---@param index outlast.Index
---@param suite string
---@param tests outlast.ResultList|string[] the suite's
---@return table<string, string> entries by node
---@return string[] unmatched IDs, without their comments
function matching.cases(index, suite, tests)
  local matched, unmatched, members, named = {}, {}, {}, index.cases[suite] or {}
  local targets_of = tables.map(named, function(each)
    local targets = {}
    for _, reading in ipairs(matching.readings(each.case)) do
      local target = suite .. "::" .. reading
      targets[#targets + 1], targets[#targets + 2] = target, mask.hide_id(target)
    end
    for _, target in ipairs(targets) do
      members[target] = members[target] or {}
    end
    return targets
  end)
  if named[1] then
    core.members(tests, members)
  end
  for position, targets in ipairs(targets_of) do
    local target = targets[#targets]
    for at = #targets, 1, -1 do
      target = members[targets[at]][1] and targets[at] or target
    end
    local nodes = tables.set(members[target])[target] and { target } or members[target]
    for _, node in ipairs(nodes) do
      matched[node] = node ~= target and matched[node] or named[position].entry
    end
    unmatched[#unmatched + 1] = not nodes[1] and target or nil
  end
  return matched, unmatched
end

return matching
