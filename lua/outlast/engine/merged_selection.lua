--- The targets and filters for a rerun of a merge. The latest run's own would drop the tests that
--- only another source had.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local merged_suites = require "outlast.engine.merged_suites"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local merged_selection = {}

--- Variables that add to a framework's arguments, or filter its tests.
local SELECTING_VARIABLES = { "PYTEST_ADDOPTS", "GTEST_FILTER" }

--- Arguments of pytest that are known to change only its output.
local OUTPUT_ARGUMENTS = { "^%-[vqs]+$", "^%-r%a+$", "^%-%-tb=", "^%-%-color=", "^%-%-durations=" }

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
  local own_root = merged_suites.root_of(each)
  local has_packages = tables.set(run.pytest_args)["--pyargs"]
  return tables.map(run.targets, function(target)
    local path = test_ids.suite_of(target)
    local below = paths.relative(paths.absolute(path, run.directory), own_root)
    local moved = paths.absolute(below, root)
    return file.kind(moved) and moved .. target:sub(#path + 1) or has_packages and target
  end)
end

--- A target such as FILE::CLASS stays only if the whole file is to run again, since it then says
--- which of the file's tests are wanted. It does not say that about a file from JUnit XML.
---@param targets string[]
---@param nodes string[]
---@param root string
---@param sources_of fun(node: string): outlast.MergedRun[]
---@return string[]
local function widen(targets, nodes, root, sources_of)
  local is_whole = {}
  for _, node in ipairs(nodes) do
    if not node:find("::", 1, true) and sources_of(node)[1] then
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

--- The arguments and variables that may decide which of a file's tests a run has.
---@param each? outlast.MergedRun nil for a source that is not a run
---@param variables string[]
---@return string
local function selecting_settings(each, variables)
  local function without_output(arguments)
    return tables.without(arguments, function(argument)
      return tables.any(OUTPUT_ARGUMENTS, function(pattern)
        return argument:find(pattern)
      end)
    end)
  end
  local found, environment = {}, each and each.launch.environment or {}
  for _, name in ipairs(variables) do
    local parts = {}
    for part in (environment[name] or ""):gmatch "%S+" do
      table.insert(parts, part)
    end
    local value = table.concat(without_output(parts), " ")
    if value ~= "" then
      table.insert(found, name .. "=" .. words.quote(value))
    end
  end
  local arguments = without_output(each and each.run.pytest_args or {})
  if arguments[1] then
    table.insert(found, "-- " .. words.command(arguments))
  end
  return found[1] and ("`%s`"):format(table.concat(found, " ")) or "no arguments"
end

--- A file that could not be collected does not name its tests. If other arguments deselected some
--- of them, nothing would show that, and the rest would replace the file's error.
---@param origin outlast.Origin of a merge
---@param nodes string[] to run
---@param given table<string, string|false> the variables that this command sets or unsets
function merged_selection.expect_same_arguments(origin, nodes, given)
  local latest = origin.latest --[[@as outlast.MergedRun]]
  local inherited = tables.without(SELECTING_VARIABLES, function(name)
    return given[name] ~= nil
  end)
  local used = selecting_settings(latest, inherited)
  local sources_of = merged_suites.source_finder(origin)
  local function expect_same(node, each)
    local own = selecting_settings(each, inherited)
    if own ~= used then
      local name = each and each.name or origin.verdicts:get(node).source or "its source"
      local problem = "cannot rerun %s from %s: its tests are not known yet, and some could be "
        .. "left out, because %s had %s and the latest run, %s, had %s. %s, and merge the result"
      local advice = each and ("Rerun %s on its own"):format(name)
        or "Give the file to `outlast run`"
      failure.raise(problem, node, origin.folder.name, name, own, latest.name, used, advice)
    end
  end
  local adapter = merged_selection.adapter_of(latest.run)
  for _, node in ipairs(nodes) do
    if not node:find("::", 1, true) then
      local sources = sources_of(node)
      if not sources[1] then
        expect_same(node, nil)
      end
      for _, each in ipairs(sources) do
        if merged_selection.adapter_of(each.run) == adapter then
          expect_same(node, each)
        end
      end
    end
  end
end

---@param origin outlast.Origin
---@param node string
---@param each outlast.MergedRun that its result is from
---@param root string of the new run
local function refuse_other_root(origin, node, each, root)
  local problem = "cannot rerun %s from %s: %s ran it under the root %s, and under %s, the root of "
    .. "the latest run, that ID may be another test. Rerun %s on its own, or a merge of only the "
    .. "runs with its root, and merge the result"
  local own_root = merged_suites.root_of(each)
  failure.raise(problem, node, origin.folder.name, each.name, own_root, root, each.name)
end

--- Fails if a test is from a suite other than the latest run's.
---@param origin outlast.Origin of a merge
---@param nodes string[] to run
---@return outlast.Scope
function merged_selection.of(origin, nodes)
  local run, targets = origin.settings.run, {}
  local root = (origin.settings:last "survey" or run).root or run.directory
  local has_packages = tables.set(run.pytest_args)["--pyargs"]
  local is_same_suite, is_other_suite = merged_suites.same_as_latest(origin, root), {}
  for _, each in ipairs(origin.runs) do
    if merged_selection.adapter_of(each.run) == merged_selection.adapter_of(run) then
      if is_same_suite[each] then
        targets = tables.unique(tables.join(targets, moved_targets(each, root)))
      else
        is_other_suite[each] = true
      end
    end
  end
  local sources_of = merged_suites.source_finder(origin)
  for _, node in ipairs(next(is_other_suite) and nodes or {}) do
    for _, each in ipairs(sources_of(node)) do
      if is_other_suite[each] then
        refuse_other_root(origin, node, each, root)
      end
    end
  end
  targets = widen(targets, nodes, root, sources_of)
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
