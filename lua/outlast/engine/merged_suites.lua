--- Which of a merge's runs ran the same suite. IDs are relative to the root, so the same ID under
--- another root can be another test, whose pass must not replace a failure.
local file = require "outlast.core.file"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local merged_suites = {}

--- For a run that never found its tests, this is its working directory.
---@param each outlast.MergedRun
---@return string
function merged_suites.root_of(each)
  return (each.launch.survey or each.run).root or each.run.directory
end

---@param each outlast.MergedRun
---@return string
local function real_root(each)
  local root = merged_suites.root_of(each)
  return file.real_path(root) or root
end

--- Whether the roots have the same path from their checkouts, or else from their directories.
---@param one outlast.MergedRun
---@param other outlast.MergedRun
---@return boolean
local function have_same_layout(one, other)
  local own, others = (one.launch.survey or {}).checkout, (other.launch.survey or {}).checkout
  if not (own and others) then
    own, others = one.run.directory, other.run.directory
  end
  return paths.relative(merged_suites.root_of(one), own)
    == paths.relative(merged_suites.root_of(other), others)
end

--- If a shard ran under two roots, there are several sets of shards, which may be several suites.
---@param runs outlast.MergedRun[]
---@return boolean
local function has_one_set_of_shards(runs)
  local roots = {}
  for _, each in ipairs(runs) do
    local shard = each.run.shard
    if shard and not each.run.rerun_of then
      local key, root = shard.index .. "/" .. shard.count, real_root(each)
      if (roots[key] or root) ~= root then
        return false
      end
      roots[key] = root
    end
  end
  return true
end

---@param one outlast.RunRecord
---@param other outlast.RunRecord
---@return boolean
local function are_shards_of_same_targets(one, other)
  return one.shard ~= nil
    and other.shard ~= nil
    and one.shard.count == other.shard.count
    and words.command(one.targets) == words.command(other.targets)
end

--- The runs whose tests are evidently those under `root`.
---@param origin outlast.Origin of a merge
---@param root string of the new run, which is the latest run's unless --directory moved it
---@return table<outlast.MergedRun, true?>
function merged_suites.same_as_latest(origin, root)
  local latest = origin.latest --[[@as outlast.MergedRun]]
  local found, same = { latest }, { [latest] = true }
  local roots, seeds = { [file.real_path(root) or root] = true }, {}
  local has_one_set = has_one_set_of_shards(origin.runs)
  local function is_copy(each)
    local is_shard = has_one_set and are_shards_of_same_targets(each.run, latest.run)
    local is_gone = not file.kind(merged_suites.root_of(each))
    return (is_shard or is_gone) and have_same_layout(each, latest)
  end
  for _, known in ipairs(found) do -- the list grows
    -- A rerun has the seed of its origin, and a campaign's shards have the seed of its plan.
    roots[real_root(known)], seeds[known.run.seed or known] = true, true
    for _, each in ipairs(origin.runs) do
      if not same[each] and (seeds[each.run.seed] or roots[real_root(each)] or is_copy(each)) then
        same[each] = true
        table.insert(found, each)
      end
    end
  end
  return same
end

--- Finds the runs that a test's result may be from: none if it is from a file such as JUnit XML.
--- The name in its `source` is not enough. Runs can share a name, and the results of a merge of one
--- run get the name of that merge when it is merged again.
---@param origin outlast.Origin of a merge
---@return fun(node: string): outlast.MergedRun[]
function merged_suites.source_finder(origin)
  local is_file = tables.set(tables.map(origin.verdicts.summaries, function(summary)
    return summary.kind ~= "run" and summary.name
  end))
  return function(node)
    local result = origin.verdicts:get(node) --[[@as outlast.Result]]
    if is_file[result.source] then
      return {}
    end
    local time = result.reason ~= "pending" and result.time
    local active = tables.without(origin.runs, function(each)
      return time and (time < each.run.time or time > (each.summary.ended or math.huge))
    end)
    local function with_name(list)
      return tables.map(list, function(each)
        return each.summary.name == result.source and each
      end)
    end
    if not active[1] then
      return with_name(origin.runs)
    end
    local named = with_name(active)
    return named[1] and named or active
  end
end

return merged_suites
