--- What changed between two nights: in the build, on the machine, and in the tests' files.
local builds = require "outlast.model.builds"
local runs = require "outlast.query.runs"
local tables = require "outlast.util.tables"

local changes = {}

local MACHINE =
  { { "rocm", "ROCm" }, { "driver", "amdgpu" }, { "kernel", "kernel" }, { "name", "host" } }

--- What is recorded of a night's software.
---@class outlast.NightBuild
---@field build outlast.Build without its files
---@field host table<string, string?>
---@field files table<string, string> digests, if it is a run
---@field is_whole boolean otherwise it has only what results say of their origin

--- The builds of a night's first and last run, which differ if it was merged with a later rerun.
--- Nil for a source that records nothing of them, such as JUnit XML.
---@param night outlast.Night
---@param sites outlast.Site[]
---@return { first: outlast.NightBuild, last: outlast.NightBuild }?
function changes.builds_of(night, sites)
  local empty = { packages = {}, environment = {}, files = {} }
  local files = {}
  for _, source in ipairs(night.sources) do
    local survey = source.run_events and source.run_events:last "survey"
    files = survey and survey.build.files or files
  end
  local by_time = tables.ranked(runs.of(night.merged), function(each)
    return each.launch.time
  end)
  local all = {}
  for _, each in ipairs(by_time) do
    for _, launch in ipairs(each.launches) do
      local build = launch.survey and tables.overlay(empty, launch.survey.build)
      all[#all + 1] = build
        and { build = build, host = launch.host, files = files, is_whole = true }
    end
  end
  if all[1] then
    return { first = all[1], last = all[#all] }
  end
  for _, site in ipairs(sites) do
    if site.hip or site.framework then
      local build = tables.overlay(empty, { architecture = site.architecture, hip = site.hip })
      build.packages = { framework = site.framework }
      local only = { build = build, host = {}, files = {}, is_whole = false }
      return { first = only, last = only }
    end
  end
  return nil
end

--- One line for each difference. Nil if that is not known.
---@param before? outlast.NightBuild
---@param after? outlast.NightBuild
---@return string[]?
function changes.between(before, after)
  if not (before and after) or before.is_whole ~= after.is_whole then
    return nil
  end
  local found = builds.changes(before.build, after.build)
  for _, fact in ipairs(MACHINE) do
    local old, new = before.host[fact[1]], after.host[fact[1]]
    if old and new and old ~= new then
      table.insert(found, ("%s: %s -> %s"):format(fact[2], old, new))
    end
  end
  return found
end

--- Those of these test files, and of the conftests above them, that differ.
---@param before outlast.NightBuild
---@param after outlast.NightBuild
---@param suites string[]
---@return string[]
function changes.of_files(before, after, suites)
  local found = {}
  local function compare(path)
    local old, new = before.files[path], after.files[path]
    found[#found + 1] = old and new and old ~= new and path .. " changed" or nil
  end
  for _, suite in ipairs(suites) do
    compare(suite)
    for last in ("/" .. suite):gmatch "()/" do
      compare(suite:sub(1, last - 1) .. "conftest.py")
    end
  end
  return tables.unique(found)
end

return changes
