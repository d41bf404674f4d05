--- Warns about IDs that match no test, and about files that have no tests.
local file = require "outlast.core.file"
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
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
      local known = tables.set(launch.results:nodes(suite, "planned"))
      for _, id in ipairs(select(2, matching.cases(index, suite, known))) do
        ids[#ids + 1] = selection:matches_regex(id) and selection:in_shard(id) and id or nil
      end
    end
  end
  return ids
end

--- A policy is used for many runs. So a target counts as a typo only if its folder exists and its
--- file does not, or if its whole file was collected and has no such test.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param key string
---@return string[]
local function mistyped_targets(launch, survey, key)
  local typos, collections = {}, launch.results:collections()
  for target in tables.sorted(launch.policy[key]) do
    local suite = test_ids.suite_of(target)
    local path, collected = paths.absolute(suite, survey.root), collections[suite]
    local nodes = collected and target ~= suite and launch.results:nodes(suite, "planned") or {}
    local misnamed = nodes[1]
      and #nodes == collected.tests
      and not tables.any(nodes, function(node)
        return test_ids.find({ [target] = true }, node)
      end)
    local misspelt = suite:find "%.py$" and not file.kind(path) and file.kind(paths.parent(path))
    typos[#typos + 1] = (misnamed or misspelt) and target or nil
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
  for _, key in ipairs { "known", "multi_gpu", "serial" } do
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
