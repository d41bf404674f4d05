--- The `outlast run` command that is equivalent to a run, however the run was started.
local features = require "outlast.model.features"
local json = require "outlast.core.json"
local run_flags = require "outlast.model.run_flags"
local tables = require "outlast.util.tables"

local reproduction = {}

---@class outlast.Reproduction
---@field name string of the run, or of a campaign's first part
---@field directory string
---@field arguments string[] of outlast, with the settings of the last launch
---@field pytest_args string[]
---@field selected_by? string[] of a rerun: the arguments of outlast that list its tests
---@field environment table<string, string> without the variables that the arguments set
---@field image? string
---@field python? string
---@field commit? string
---@field script? string the Lua script that started it

--- A rerun's tests are listed from its origin, or else from the rerun itself.
---@param each outlast.MergedRun
---@return string[]? arguments
---@return boolean? is_from_itself
local function selection_of(each)
  local run = each.run
  if not run.only or features.kind_of(run).is_part then
    return nil
  elseif run.which and run.rerun_of then
    return { "list", run.rerun_of, "--only", run.which }
  end
  return { "list", each.folder or each.name }, true
end

---@param each outlast.MergedRun
---@return outlast.Reproduction
local function of_run(each)
  local run, launch, setup = each.run, each.launch, each.summary.setup or { environment = {} }
  local selected_by, is_from_itself = selection_of(each)
  local arguments = { "run" }
  for _, target in ipairs(run.targets) do
    table.insert(arguments, target:find "^%-" and "./" .. target or target)
  end
  -- Several --select lists add up, so a rerun's list stands alone.
  local narrowed = tables.overlay(run, { select = selected_by and {} })
  local flags = tables.join(run_flags.selection(narrowed, launch), run_flags.settings(run, launch))
  arguments = tables.join(arguments, table.unpack(flags))
  if each.folder and not (is_from_itself or features.kind_of(run).is_part) then
    arguments = tables.join(arguments, { "--out", each.folder })
  end
  local set_by_flags, script = tables.keys((launch.flags or {}).env or {}), nil
  for _, earlier in ipairs(each.launches) do
    script = earlier.started_by and earlier.started_by.name or script
  end
  return {
    name = each.name,
    directory = run.directory,
    arguments = arguments,
    pytest_args = run.pytest_args,
    selected_by = selected_by,
    environment = json.object(tables.omit(setup.environment, set_by_flags)),
    image = (launch.bundle or {}).image,
    python = setup.python,
    commit = setup.commit,
    script = script,
  }
end

--- In the order in which the runs began, each command once. So the shards of a campaign have one
--- command, and a rerun follows the runs that it repeats.
---@param runs outlast.MergedRun[]
---@return outlast.Reproduction[]
function reproduction.of(runs)
  local found, seen = {}, {}
  local function add(entry)
    local key = json.encode { entry.directory, entry.arguments, entry.pytest_args }
    if not seen[key] then
      table.insert(found, entry)
      seen[key] = true
    end
  end
  local is_present = {}
  for _, each in ipairs(runs) do
    is_present[each.folder or each] = true
  end
  local function began(each)
    return each.run.time
  end
  for _, each in ipairs(tables.ranked(runs, began)) do
    for _, earlier in ipairs(not is_present[each.run.rerun_of] and each.run.earlier_runs or {}) do
      add(earlier)
    end
    add(of_run(each))
  end
  return found
end

return reproduction
