--- The tests that belong to a run but are held back in this launch: excluded, quarantined or
--- deferred.
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
local stopping = require "outlast.engine.stopping"
local tables = require "outlast.util.tables"

---@class outlast.Exclusion
---@field reason string
---@field message? string
---@field is_new? boolean it comes from a list that this resume added

--- One list, with what to say of a test that it names.
---@class outlast.ExclusionList
---@field index outlast.Index
---@field reason "excluded"|"quarantined"|"deferred"
---@field explain fun(entry: string): string
---@field from_flag? boolean
---@field is_new? boolean

---@class outlast.Exclusions
---@field lists outlast.ExclusionList[] exclusions first, since those are not bad
local Exclusions = {}
Exclusions.__index = Exclusions

--- The files that rules have set aside, unless a later launch was told to include them.
---@param launch outlast.Launch
---@return table<string, string> why by suite
local function deferred_by_rules(launch)
  local deferred = {}
  for _, event in ipairs(launch.results.events) do
    if event.event == "defer" then
      deferred[event.suite] = stopping.why_deferred(event)
    elseif event.event == "launch" and event.include_deferred then
      deferred = {}
    end
  end
  return deferred
end

--- A policy writes `test/a.py` whatever the root, which is `test` itself where there is no ini file
--- above it. A test that wedges the host must not run for want of one.
---@param locate fun(path: string): string?
---@param root string
---@return fun(path: string): string?
local function from_above(locate, root)
  return function(path)
    local suite, folder = locate(path), root
    while not suite and folder ~= "/" do
      folder = paths.parent(folder)
      suite = locate(paths.absolute(path, folder))
    end
    return suite
  end
end

---@param launch outlast.Launch
---@param locate fun(path: string): string?
---@param root string
---@return outlast.Exclusions
function Exclusions.new(launch, locate, root)
  local lists, launches = {}, launch.results:all "launch"
  local previous, frozen_before = launches[#launches - 1], {}
  for _, list in ipairs(previous and tables.join(previous.exclude, previous.defer) or {}) do
    frozen_before[list.file] = true
  end
  local function add(reason, name, entries, explain, fields)
    local index = matching.index(name, entries, fields.locate or locate)
    table.insert(
      lists,
      tables.overlay(fields, { index = index, reason = reason, explain = explain })
    )
  end
  local function add_files(reason, frozen)
    for _, list in ipairs(frozen) do
      add(reason, list.name, launch.folder:thaw_list(list), function()
        return "listed in " .. list.name
      end, { from_flag = true, is_new = previous and not frozen_before[list.file] })
    end
  end
  local function add_reasons(reason, reasons)
    add(reason, "the policy's `exclude`", tables.keys(reasons), function(entry)
      return reasons[entry]
    end, { locate = from_above(locate, root) })
  end

  if not launch.record.include_excluded then
    add_reasons("excluded", launch.policy.exclude)
    add_files("excluded", launch.record.exclude)
  end
  local shared, inherited = launch.settings.quarantine, launch.results.run.quarantined
  if shared and not launch.settings.options.include_excluded then
    add("quarantined", shared.path, shared.entries, function(entry)
      return ("%s (%s)"):format(entry:match "^.-  # (.*)" or "listed", shared.path)
    end, {})
  end
  if inherited and not launch.settings.options.include_excluded then
    add("quarantined", "the quarantine", launch.folder:thaw_list(inherited), function()
      return "it is quarantined, or under suspicion, in the run that this repeats"
    end, {})
  end
  add_files("deferred", launch.record.defer)
  add_reasons("deferred", deferred_by_rules(launch))
  return setmetatable({ lists = lists }, Exclusions)
end

--- The hold on a whole file, if there is one.
---@param suite string
---@return outlast.Exclusion?
function Exclusions:of_suite(suite)
  for _, list in ipairs(self.lists) do
    local entry = list.index.whole[suite]
    if entry then
      return { reason = list.reason, message = list.explain(entry), is_new = list.is_new }
    end
  end
  return nil
end

---@param suite string
---@param tests outlast.ResultList its own
---@return table<string, outlast.Exclusion?> # by node
function Exclusions:of_nodes(suite, tests)
  local held, known = {}, nil
  for _, list in ipairs(self.lists) do
    local whole = list.index.whole[suite]
    known = known or (whole or list.index.cases[suite]) and tables.set(tests:ids())
    for node, entry in pairs(whole and known or matching.cases(list.index, suite, known or {})) do
      held[node] = held[node] or { reason = list.reason, message = list.explain(whole or entry) }
    end
  end
  return held
end

return Exclusions
