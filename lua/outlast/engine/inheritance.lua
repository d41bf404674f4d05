--- What a new run inherits from an earlier run or a merge: its tests, and the tests to hold back.
local Results = require "outlast.store.results"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local frozen_copies = require "outlast.store.frozen_copies"
local json = require "outlast.core.json"
local merged_selection = require "outlast.engine.merged_selection"
local merged_settings = require "outlast.store.merged_settings"
local only = require "outlast.query.only"
local recover = require "outlast.engine.recover"
local say = require "outlast.util.say"
local setting_differences = require "outlast.query.setting_differences"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local inheritance = {}

local MAX_DIFFERENCES = 10

---@class outlast.Inheritance
---@field origin outlast.Origin
---@field nodes string[] to run
---@field which? string the value of --only that chose them
---@field scope outlast.Scope
---@field quarantined string[]
---@field excluded string[] of a merge: the nodes that their own runs excluded

--- The tests that a run had inherited as quarantined.
---@param origin outlast.Origin
---@param each outlast.MergedRun
---@return string[]
local function inherited_by(origin, each)
  local frozen = each.run.quarantined
  if frozen and origin.results then
    return origin.folder:read_frozen_list(frozen)
  end
  local text = frozen and frozen_copies.read(each, each.found_in, frozen)
  return text and failure.within(each.name, json.decode, text) or {}
end

--- The tests that may have crashed a run's host. A merge does not keep open attempts.
---@param origin outlast.Origin
---@param each outlast.MergedRun
---@return string[]
local function suspects_of(origin, each)
  if origin.results then
    return recover.suspects_of(origin.results)
  elseif each.summary.state == "finished" or each.summary.state == "planned" then
    return {}
  end
  local folder = frozen_copies.original_folder(each)
  if folder then
    local results = Results.open(folder.path)
    local suspects = recover.suspects_of(results)
    results:close()
    return suspects
  elseif each.summary.state == "killed" then
    local warning = "warning: %s was killed, and its folder is gone: if one of its tests crashed "
      .. "the host, that test is not quarantined"
    say(warning, each.name)
  end
  return {}
end

--- A quarantine ends with a later verdict, and not with a verdict from before it.
---@param origin outlast.Origin
---@return string[]
local function quarantined_in(origin)
  local quarantined = {}
  for _, result in ipairs(origin.verdicts:list "quarantined") do
    -- The reason "quarantined" comes from the quarantine file, which the new run reads again.
    quarantined[result.node] = result.reason ~= "quarantined" or nil
  end
  local function hold(nodes, since)
    for _, node in ipairs(nodes) do
      local result = origin.verdicts:get(node)
      if not result or result.state == "missed" or result.time <= since then
        quarantined[node] = true
      end
    end
  end
  for _, each in ipairs(origin.runs) do
    hold(inherited_by(origin, each), origin.results and 0 or each.run.time)
    hold(suspects_of(origin, each), origin.results and math.huge or each.summary.ended)
  end
  return tables.keys(quarantined)
end

--- For a new run that repeats `nodes`.
---@param origin outlast.Origin
---@param nodes string[]
---@return outlast.Inheritance
function inheritance.of(origin, nodes)
  local found = { origin = origin, nodes = nodes, quarantined = quarantined_in(origin) }
  if origin.latest then
    found.scope = merged_selection.of(origin, nodes)
    found.excluded = tables.map(nodes, function(node)
      return origin.verdicts:get(node).reason == "excluded" and node
    end)
  else
    found.scope, found.excluded = origin.settings.run, {}
  end
  return found
end

--- Says whose settings a rerun of a merge has, and how the other runs differ.
---@param origin outlast.Origin
---@param latest outlast.MergedRun
local function explain_settings(origin, latest)
  local differences = setting_differences(origin.runs, latest)
  say("using the settings of %s, the latest run of %s", latest.name, origin.folder.name)
  for index = 1, math.min(#differences, MAX_DIFFERENCES) do
    say("unlike that run, %s", differences[index])
  end
  if #differences > MAX_DIFFERENCES then
    say("other runs differ in %s", words.count(#differences - MAX_DIFFERENCES, "more way"))
  end
  local adapter = merged_selection.adapter_of(latest.run)
  local others = tables.map(origin.runs, function(each)
    return merged_selection.adapter_of(each.run) ~= adapter and each.name
  end)
  if others[1] then
    local warning = "warning: the adapter is %s, so any tests of %s will be not-collected: rerun "
      .. "them from a merge of their own"
    say(warning, adapter, words.some(others, 3))
  end
end

--- For the tests that match `only`.
---@param origin outlast.Origin
---@param options { only: string, include_excluded: boolean?, env: table? }
---@return outlast.Inheritance?
---@return string? why if no test matches
function inheritance.choose(origin, options)
  local nodes = only.select(origin.verdicts, options.only):ids()
  if not nodes[1] then
    return nil, ("%s has no test that matches --only %s"):format(origin.folder.name, options.only)
  elseif options.only:lower():find "excluded" and not options.include_excluded then
    say "excluded tests stay excluded without --include-excluded"
  end
  local found = inheritance.of(origin, nodes)
  if origin.latest then
    merged_selection.expect_same_arguments(origin, nodes, options.env or {})
    explain_settings(origin, origin.latest)
  end
  local is_bundle = file.kind(origin.settings.folder:file "manifest.json")
  local settings = origin.latest or origin.runs[1]
  if is_bundle and settings and merged_settings.have_secrets(settings) then
    say "warning: a bundle has no secrets, so those in its settings are replaced by asterisks"
  end
  return tables.overlay(found, { which = options.only })
end

return inheritance
