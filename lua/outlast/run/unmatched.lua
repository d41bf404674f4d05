--- Pointing out what the user may have expected and will not get: IDs that match no test, and
--- files that hold none.
local matching = require "outlast.run.matching"
local tables = require "outlast.tables"
local words = require "outlast.words"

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

---@param launch outlast.Launch
---@param survey outlast.Survey
---@param selection outlast.Selection
---@param holds outlast.Holds
return function(launch, survey, selection, holds)
  local function report(source, ids)
    if #ids > 0 then
      launch:append { event = "unmatched", source = source, ids = ids }
      local notice = "%s in %s %s no test of this run (matching is exact):"
      local verb = #ids == 1 and "matches" or "match"
      launch.progress:say(notice:format(words.count(#ids, "ID"), source, verb), ids)
    end
  end

  local collections, empty, targets = launch.results:collections(), {}, {}
  for _, suite in ipairs(survey.suites) do
    local collected = collections[suite]
    empty[#empty + 1] = collected.tests == 0 and not collected.state and suite or nil
    targets = collected.unmatched and tables.join(targets, collected.unmatched) or targets
  end
  if #empty > 0 then
    launch.progress:say(words.count(#empty, "file") .. " collected no tests:", empty)
  end
  report("the targets", targets)
  for _, index in ipairs(selection.lists) do
    if not (next(index.whole) or next(index.cases) or index.strays[1]) then
      launch.progress:say(index.name .. " lists no tests")
    end
    report(index.name, unmatched_in(launch, selection, index))
  end
  for _, list in ipairs(holds.lists) do
    -- A policy serves many runs, so a file that is not in this one is no mistake of its own.
    local index = list.from_flag and list.index or tables.overlay(list.index, { strays = {} })
    report(index.name, unmatched_in(launch, selection, index))
  end
end
