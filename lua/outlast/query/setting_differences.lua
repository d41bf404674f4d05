--- How the settings of a merge's runs differ from those of one of them.
local run_flags = require "outlast.model.run_flags"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local MAX_NAMES, MAX_SETTINGS = 3, 10

--- Variables that a scheduler sets for each job.
local PER_JOB = "_VISIBLE_DEVICES$"

--- Whether the run's root needs a mention beside its directory.
---@param each outlast.MergedRun
---@return boolean
local function has_separate_root(each)
  local survey = each.launch.survey
  return survey ~= nil and survey.root ~= each.run.directory
end

--- Each setting as a phrase.
---@param each outlast.MergedRun
---@param with_root boolean
---@return string[]
local function settings_of(each, with_root)
  local run, launch = each.run, each.launch
  local found = tables.map(run_flags.settings(run, launch), words.command)
  local function add(label, value)
    if value then
      table.insert(found, label .. " " .. value)
    end
  end
  add("--", run.pytest_args[1] and words.command(run.pytest_args))
  add("the directory", run.directory)
  add("the root", with_root and launch.survey and launch.survey.root)
  add("the interpreter", not (run.adapter or (launch.flags or {}).python) and launch.python.path)
  add("the GPU", launch.architecture)
  for name, value in tables.sorted((each.summary.setup or {}).environment or {}) do
    local is_flag = ((launch.flags or {}).env or {})[name]
    add("the variable", not (is_flag or name:find(PER_JOB)) and name .. "=" .. value)
  end
  return found
end

---@param list string[]
---@param others string[]
---@return string[]
local function lacking_from(list, others)
  local present = tables.set(others)
  return tables.without(list, function(setting)
    return present[setting]
  end)
end

--- The policies and exclusion lists that both runs have, with other contents.
---@param one outlast.LaunchRecord
---@param other outlast.LaunchRecord
---@return string[]
local function other_versions(one, other)
  local files = {}
  for _, frozen in ipairs(tables.join(other.policies, other.exclude or {})) do
    files[frozen.id] = frozen.file
  end
  return tables.map(tables.join(one.policies, one.exclude or {}), function(frozen)
    local differs = files[frozen.id] and files[frozen.id] ~= frozen.file
    return differs and "another version of " .. frozen.name
  end)
end

--- One line for each group of runs that differ in the same way.
---@param runs outlast.MergedRun[]
---@param chosen outlast.MergedRun
---@return string[]
return function(runs, chosen)
  local texts, names = {}, {}
  for _, each in ipairs(runs) do
    local with_root = has_separate_root(each) or has_separate_root(chosen)
    local own, theirs, parts = settings_of(chosen, with_root), settings_of(each, with_root), {}
    local extra = tables.join(lacking_from(theirs, own), other_versions(each.launch, chosen.launch))
    local absent = lacking_from(own, theirs)
    if extra[1] then
      table.insert(parts, "had " .. words.some(extra, MAX_SETTINGS))
    end
    if absent[1] then
      table.insert(parts, "did not have " .. words.some(absent, MAX_SETTINGS))
    end
    if parts[1] then
      local text = table.concat(parts, "; ")
      names[text] = names[text] or {}
      table.insert(names[text], each.summary.name)
      table.insert(texts, text)
    end
  end
  return tables.map(tables.unique(texts), function(text)
    return words.line(words.some(names[text], MAX_NAMES) .. " " .. text)
  end)
end
