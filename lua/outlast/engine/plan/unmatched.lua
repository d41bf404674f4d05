--- Warns about IDs that match no test, and about files that have no tests.
local core = require "outlast.core.plan"
local file = require "outlast.core.file"
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
local policies = require "outlast.policy"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local unmatched = {}

---@param launch outlast.Launch
---@param selection outlast.Selection
---@param index outlast.Index
---@return string[]
local function unmatched_in(launch, selection, index)
  local collections = launch.results:collections()
  local ids = tables.map(index.unknown_files, function(entry)
    return table.remove(matching.readings(entry))
  end)
  for suite in tables.sorted(index.cases) do
    -- Skip files that were not collected, or failed to collect: their tests are unknown.
    if collections[suite] and not collections[suite].state then
      local tests = launch.results:list("planned", suite)
      for _, id in ipairs(select(2, matching.cases(index, suite, tests))) do
        ids[#ids + 1] = selection:matches_regex(id) and selection:in_shard(id) and id or nil
      end
    end
  end
  return ids
end

--- Whether a known issue's path can match no ID under this root. An entry that may be for another
--- suite counts only if its path leads into the root from a folder above it.
---@param suite string
---@param root string
---@param is_users? boolean
---@return boolean
local function is_nowhere(suite, root, is_users)
  if file.kind(paths.absolute(suite, root)) then
    return false
  end
  local folder = root
  while folder ~= "/" do
    folder = paths.parent(folder)
    local path = paths.absolute(suite, folder)
    if paths.contains(root, path) and file.kind(path) then
      return true
    end
  end
  return is_users == true
end

--- A policy is used for many runs. So a target counts as a typo only if its folder exists and its
--- file does not, or if its whole file was collected and has no such test. A known issue also
--- counts if it can match no test under this root.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param key string
---@return string[]
local function mistyped_targets(launch, survey, key)
  local typos, collections, by_suite = {}, launch.results:collections(), {}
  local targets = key == "known" and policies.known_targets(launch.settings.stack)
    or launch.policy[key]
  for target in pairs(targets) do
    local suite = test_ids.suite_of(target)
    if collections[suite] and target ~= suite then
      by_suite[suite] = by_suite[suite] or {}
      by_suite[suite][target] = {}
    end
  end
  for suite, members in pairs(by_suite) do
    local tests = launch.results:list("planned", suite)
    core.members(tests, members, true)
    by_suite[suite] = #tests > 0 and #tests == collections[suite].tests and members or nil
  end
  for target, is_users in tables.sorted(targets) do
    local suite = test_ids.suite_of(target)
    local path, members = paths.absolute(suite, survey.root), (by_suite[suite] or {})[target]
    local misnamed = members and not members[1]
    local misspelt = suite:find "%.py$" and not file.kind(path) and file.kind(paths.parent(path))
    local is_lost = key == "known"
      and not collections[suite]
      and is_nowhere(suite, survey.root, is_users)
    typos[#typos + 1] = (misnamed or misspelt or is_lost) and target or nil
  end
  return typos
end

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param selection outlast.Selection
---@param exclusions outlast.Exclusions
function unmatched.report(launch, survey, selection, exclusions)
  local function warn(source, ids)
    if #ids > 0 then
      launch:append { event = "unmatched", source = source, ids = ids }
      local notice = "%s in %s %s no test of this run (nothing matches by prefix):"
      local verb = #ids == 1 and "matches" or "match"
      launch.progress:say(notice:format(words.count(#ids, "ID"), source, verb), ids)
    end
  end

  local collections, empty, named = launch.results:collections(), {}, {}
  for _, suite in ipairs(survey.suites) do
    local collected = collections[suite]
    empty[#empty + 1] = collected.tests == 0 and not collected.state and suite or nil
    named = collected.unmatched and tables.join(named, collected.unmatched) or named
  end
  if #empty > 0 then
    launch.progress:say(words.count(#empty, "file") .. " collected no tests:", empty)
  end
  warn("the targets", named)
  for _, key in ipairs { "deadlines", "known", "multi_gpu", "serial" } do
    warn(("the policy's `%s`"):format(key), mistyped_targets(launch, survey, key))
  end
  if selection.only then
    return -- the original run has reported the lists, and a rerun needs few of their entries
  end
  for _, index in ipairs(selection.lists) do
    if not (next(index.whole) or next(index.cases) or index.unknown_files[1]) then
      launch.progress:say(index.name .. " lists no tests")
    end
    warn(index.name, unmatched_in(launch, selection, index))
  end
  for _, list in ipairs(exclusions.lists) do
    -- A policy is used for many runs, so it may name files that are not in this run.
    local index = tables.overlay(list.index, list.from_flag and {} or { unknown_files = {} })
    warn(index.name, unmatched_in(launch, selection, index))
  end
end

return unmatched
