--- The software that a run's tests ran on.
local environment = require "outlast.util.environment"
local tables = require "outlast.util.tables"

local builds = {}

---@class outlast.Build
---@field interpreter? string
---@field python? string
---@field pytest? string
---@field commit? string
---@field architecture? string
---@field hip? string
---@field packages table<string, string>
---@field files table<string, string> digests of test files, conftests and the ini file
---@field environment table<string, string>

--- The differences between two builds, one per line.
---@param before outlast.Build
---@param after outlast.Build
---@return string[]
function builds.changes(before, after)
  local changes = {}
  local function compare(name, old, new, opaque)
    if old == new or old == environment.HIDDEN or new == environment.HIDDEN then
      return
    elseif old and new and environment.hide("", old) == environment.hide("", new) then
      return
    elseif opaque then
      changes[#changes + 1] = name .. (not old and " is new" or new and " changed" or " is gone")
    else
      changes[#changes + 1] = ("%s: %s -> %s"):format(name, old or "(none)", new or "(none)")
    end
  end
  for _, field in ipairs { "interpreter", "python", "pytest", "commit", "architecture", "hip" } do
    compare(field, before[field], after[field])
  end
  for _, field in ipairs { "environment", "files", "packages" } do
    for name in tables.sorted(tables.overlay(before[field], after[field])) do
      local is_foreign = field == "environment" and environment.is_of_another_program(name)
      if name ~= "pytest" and not (is_foreign and not after[field][name]) then
        compare(name, before[field][name], after[field][name], field == "files")
      end
    end
  end
  return changes
end

return builds
