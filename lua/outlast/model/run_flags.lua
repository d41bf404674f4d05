--- A run's recorded settings, as the flags of `outlast run` that give the same settings.
local environment = require "outlast.util.environment"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"

local run_flags = {}

--- A flag, and its value if it takes one.
---@alias outlast.RunFlag string[]

--- A built-in name, or a path from the run's directory.
---@param frozen outlast.Frozen
---@param directory string
---@return string
local function reference_to(frozen, directory)
  local is_inside = frozen.id ~= directory and paths.contains(directory, frozen.id)
  return frozen.id:find "^/" and is_inside and paths.relative(frozen.id, directory) or frozen.id
end

--- Whether a policy applies without being named.
---@param policy outlast.Frozen
---@return any
local function is_implied(policy)
  local is_of_site = policy.id:find "/default%.lua$" and policy.name == policy.id
  return policy.detected or is_of_site or policy.id == "default" or policy.id == "added-defaults"
end

--- How the tests run: all but the selection. Secrets are left out, and so are their names.
---@param run outlast.RunRecord
---@param launch outlast.LaunchRecord
---@return outlast.RunFlag[]
function run_flags.settings(run, launch)
  local found, given = {}, launch.flags or {}
  local function add(flag, value)
    if value == true then
      table.insert(found, { flag })
    elseif type(value) == "string" or type(value) == "number" then
      table.insert(found, { flag, tostring(math.type(value) and math.tointeger(value) or value) })
    end
  end
  add("--adapter", run.adapter and run.adapter.id and reference_to(run.adapter, run.directory))
  for _, policy in ipairs(tables.without(launch.policies, is_implied)) do
    add("--policy", reference_to(policy, run.directory))
  end
  for name, value in tables.sorted(tables.omit(given, { "env", "image" })) do
    for _, each in ipairs(tables.listed(value)) do
      add("--" .. tostring(name):gsub("_", "-"), each)
    end
  end
  add("--image", (launch.bundle or {}).image or given.image)
  for name, value in tables.sorted(given.env or {}) do
    if not value then
      add("--unset", name)
    elseif value ~= environment.HIDDEN then
      add("--env", ("%s=%s"):format(name, value))
    end
  end
  for _, list in ipairs(launch.exclude or {}) do
    add("--exclude", not list.inherited and reference_to(list, run.directory))
  end
  add("--include-excluded", launch.include_excluded)
  add("--allow-known", launch.allow_known)
  return found
end

--- Which of the targets' tests run.
---@param run outlast.RunRecord
---@param launch outlast.LaunchRecord
---@return outlast.RunFlag[]
function run_flags.selection(run, launch)
  local found = {}
  for _, list in ipairs(run.select) do
    table.insert(found, { "--select", reference_to(list, run.directory) })
  end
  for _, list in ipairs(launch.defer or {}) do
    table.insert(found, { "--defer", reference_to(list, run.directory) })
  end
  if run.regex then
    table.insert(found, { "--regex", run.regex })
  end
  if run.shard then
    table.insert(found, { "--shard", ("%d/%d"):format(run.shard.index, run.shard.count) })
  end
  return found
end

return run_flags
