--- Pointing out what the user may have expected and will not get: IDs that match no test, and
--- files that hold none.
local file = require "outlast.core.file"
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

---@param launch outlast.Launch
---@param selection outlast.Selection
---@param index outlast.Index
---@return string[]
local function unmatched_in(launch, selection, index)
  local collections, ids = launch.results:collections(), {}
  for _, entry in ipairs(index.strays) do
    local readings = matching.readings(entry)
    ids[#ids + 1] = readings[#readings]
  end
  for suite in tables.sorted(index.cases) do
    -- Of a file that was not collected, or could not be, nothing is known.
    if collections[suite] and not collections[suite].state then
      local known = tables.set(launch.results:nodes(suite, "planned"))
      for _, id in ipairs(select(2, matching.cases(index, suite, known))) do
        ids[#ids + 1] = selection:fits_regex(id) and selection:in_shard(id) and id or nil
      end
    end
  end
  return ids
end

--- A policy serves many runs, so a target is only taken for a slip if its folder is here and its
--- file is not, or if its file was collected whole and has no such test.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param key string
---@return string[]
local function stray_targets(launch, survey, key)
  local strays, collections = {}, launch.results:collections()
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
    strays[#strays + 1] = (misnamed or misspelt) and target or nil
  end
  return strays
end

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param selection outlast.Selection
---@param exclusions outlast.Exclusions
return function(launch, survey, selection, exclusions)
  local function report(source, ids)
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
  report("the targets", named)
  for _, key in ipairs { "known", "multi_gpu", "serial" } do
    report(("the policy's `%s`"):format(key), stray_targets(launch, survey, key))
  end
  if selection.only then
    return -- its run has told of the lists, most of whose entries a rerun is not about
  end
  for _, index in ipairs(selection.lists) do
    if not (next(index.whole) or next(index.cases) or index.strays[1]) then
      launch.progress:say(index.name .. " lists no tests")
    end
    report(index.name, unmatched_in(launch, selection, index))
  end
  for _, list in ipairs(exclusions.lists) do
    -- A policy serves many runs, so a file that is not in this one is no mistake of its own.
    local index = list.from_flag and list.index or tables.overlay(list.index, { strays = {} })
    report(index.name, unmatched_in(launch, selection, index))
  end
end
