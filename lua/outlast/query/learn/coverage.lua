--- Which files the sources have all the tests of. A policy may name a class or a file only then,
--- since a test that was not selected may pass.
local runs = require "outlast.query.runs"
local selections = require "outlast.model.selections"
local tables = require "outlast.util.tables"

local coverage = {}

--- What one source selected.
---@class outlast.Coverage
---@field runs outlast.MergedRun[] that selected whole files, or a shard of them
---@field files table<string, true?> of its reports and lists, which do not say what they selected

--- Call while the results are open. A list with only failures is certainly not whole.
---@param merged outlast.Merged
---@return outlast.Coverage
function coverage.of(merged)
  local all, tally = runs.of(merged), merged:tally()
  local is_cut = tables.any(merged.summaries, function(summary)
    return summary.cut_short or summary.unnamed
  end)
  local is_whole = not (all[1] or is_cut) and tally.passed + tally.skipped > tally.flaky
  local unfiltered = tables.without(all, function(each)
    return not each.launch.survey or selections.has_filter(each.run, each.launch)
  end)
  return { runs = unfiltered, files = tables.set(is_whole and merged:suites() or {}) }
end

--- Whether these sources together have all the tests of a file.
---@param all outlast.Coverage[]
---@param suite string
---@return boolean
function coverage.is_whole(all, suite)
  local shards = {}
  for _, source in ipairs(all) do
    if source.files[suite] then
      return true
    end
    for _, each in ipairs(source.runs) do
      local shard = each.run.shard or { index = 1, count = 1 }
      local is_deselected = tables.any(each.summary.deselected or {}, function(other)
        return other == suite
      end)
      if not is_deselected and selections.has_file(each.run, each.launch.survey.root, suite) then
        shards[shard.count] = tables.overlay(shards[shard.count] or {}, { [shard.index] = true })
        if #tables.keys(shards[shard.count]) == shard.count then
          return true
        end
      end
    end
  end
  return false
end

return coverage
