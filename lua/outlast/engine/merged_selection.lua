--- The targets and filters for a rerun of a merge. The latest run's own would drop the tests that
--- only another source had.
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local merged_selection = {}

--- The fields of a run's record that choose its tests.
---@class outlast.Scope
---@field targets string[]
---@field select outlast.Frozen[]
---@field regex? string
---@field shard? outlast.Shard

---@param run outlast.RunRecord
---@return string
function merged_selection.adapter_of(run)
  return run.adapter and run.adapter.name:match "[^/]*$" or "pytest"
end

--- IDs are relative to the root, so a target keeps its place below the root.
---@param each outlast.MergedRun
---@param root string of the new run
---@return string[] # absolute, except for packages
local function moved_targets(each, root)
  local run = each.run
  local own_root = (each.launch.survey or run).root or run.directory
  local has_packages = tables.set(run.pytest_args)["--pyargs"]
  return tables.map(run.targets, function(target)
    local path = test_ids.suite_of(target)
    local below = paths.relative(paths.absolute(path, run.directory), own_root)
    local moved = paths.absolute(below, root)
    return file.kind(moved) and moved .. target:sub(#path + 1) or has_packages and target
  end)
end

--- A target such as FILE::CLASS stays only if the whole file is to run again, since it then says
--- which of the file's tests are wanted.
---@param targets string[]
---@param nodes string[]
---@param root string
---@return string[]
local function widen(targets, nodes, root)
  local is_whole = {}
  for _, node in ipairs(nodes) do
    if not node:find("::", 1, true) then
      is_whole[paths.absolute(node, root)] = true
    end
  end
  return tables.unique(tables.map(targets, function(target)
    local path = test_ids.suite_of(target)
    return is_whole[path] and target or path
  end))
end

--- The Python files of the tests that no target contains, such as tests from JUnit XML.
---@param targets string[]
---@param nodes string[]
---@param root string
---@return string[]
local function uncovered_files(targets, nodes, root)
  local covered = tables.set(test_ids.suites_of(targets))
  return tables.map(test_ids.suites_of(nodes), function(suite)
    local path = paths.absolute(suite, root)
    local above = path
    while above ~= "/" and not covered[above] do
      above = paths.parent(above)
    end
    return not covered[above] and suite:find "%.py$" and file.kind(path) == "file" and path
  end)
end

--- Whether every source had the same value of a filter, so that it drops none of their tests.
---@param origin outlast.Origin
---@param field "select"|"regex"|"shard"
---@return boolean
local function is_shared(origin, field)
  local values = tables.map(origin.runs, function(each)
    return json.encode { each.run[field] }
  end)
  return #origin.runs == #origin.verdicts.summaries and #tables.unique(values) == 1
end

---@param origin outlast.Origin of a merge
---@param nodes string[] to run
---@return outlast.Scope
function merged_selection.of(origin, nodes)
  local run, targets = origin.settings.run, {}
  local root = (origin.settings:last "survey" or run).root or run.directory
  local has_packages = tables.set(run.pytest_args)["--pyargs"]
  for _, each in ipairs(origin.runs) do
    if merged_selection.adapter_of(each.run) == merged_selection.adapter_of(run) then
      targets = tables.unique(tables.join(targets, moved_targets(each, root)))
    end
  end
  targets = widen(targets, nodes, root)
  if not run.adapter then
    targets = tables.join(targets, uncovered_files(targets, nodes, root))
  end
  return {
    targets = tables.map(targets, function(target)
      if not target:find "^/" then
        return has_packages and target
      end
      local is_inside = paths.contains(run.directory, target)
      return target == run.directory and "."
        or is_inside and paths.relative(target, run.directory)
        or target
    end),
    select = is_shared(origin, "select") and run.select or {},
    regex = is_shared(origin, "regex") and run.regex or nil,
    shard = is_shared(origin, "shard") and run.shard or nil,
  }
end

return merged_selection
