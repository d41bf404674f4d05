--- Whether a run selected all the tests of a file.
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"

local selections = {}

local SELECTING_ARGUMENTS = { " %-%a*[km]", " %-%-deselect", "::", " @" }

--- Whether anything but its targets and its shard may leave tests out.
---@param run outlast.RunRecord
---@param launch outlast.LaunchRecord
---@return boolean
function selections.has_filter(run, launch)
  local added = (launch.environment or {}).PYTEST_ADDOPTS or ""
  local arguments = (" %s %s"):format(table.concat(run.pytest_args, " "), added)
  return (run.only or run.select[1] or run.regex) ~= nil
    or run.adapter and run.pytest_args[1] ~= nil
    or tables.any(SELECTING_ARGUMENTS, function(pattern)
      return arguments:find(pattern)
    end)
end

--- Whether a target is this file or folder, or a folder above it.
---@param run outlast.RunRecord
---@param root string
---@param path string relative to the root
---@return boolean
function selections.has_file(run, root, path)
  return tables.any(run.targets[1] and run.targets or run.pytest_args, function(target)
    return paths.contains(paths.absolute(target, run.directory), paths.absolute(path, root))
  end)
end

return selections
