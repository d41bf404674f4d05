--- The tests of a run that this launch does not run: excluded, quarantined or deferred tests.
local matching = require "outlast.engine.plan.matching"
local stopping = require "outlast.engine.stopping"
local tables = require "outlast.util.tables"

---@class outlast.Exclusion
---@field reason string
---@field message? string
---@field is_new? boolean it comes from a list that this resume added

--- One list of tests. `explain` gives the message for a test in the list.
---@class outlast.ExclusionList
---@field index outlast.Index
---@field reason "excluded"|"quarantined"|"deferred"
---@field explain fun(entry: string): string
---@field from_flag? boolean
---@field is_new? boolean

---@class outlast.Exclusions
---@field lists outlast.ExclusionList[] "excluded" lists come first, since that reason is not bad
local Exclusions = {}
Exclusions.__index = Exclusions

--- The files that rules have deferred since the last launch with --include-deferred.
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
    fields.index = matching.index(name, entries, fields.locate or locate)
    fields.reason, fields.explain = reason, explain
    table.insert(lists, fields)
  end
  local function add_files(reason, frozen)
    for _, list in ipairs(frozen) do
      add(reason, list.name, launch.folder:read_frozen_list(list), function()
        return "listed in " .. list.name
      end, { from_flag = true, is_new = previous and not frozen_before[list.file] })
    end
  end
  local function add_reasons(reason, reasons)
    add(reason, "the policy's `exclude`", tables.keys(reasons), function(entry)
      return reasons[entry]
    end, { locate = matching.with_parents(locate, root) })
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
    add("quarantined", "the quarantine", launch.folder:read_frozen_list(inherited), function()
      return "it is quarantined, or suspected of crashing the host, in the original run"
    end, {})
  end
  add_files("deferred", launch.record.defer)
  add_reasons("deferred", deferred_by_rules(launch))
  return setmetatable({ lists = lists }, Exclusions)
end

--- The exclusion of a whole file, if there is one.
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
---@param tests outlast.ResultList the file's tests
---@return table<string, outlast.Exclusion?> # by node
function Exclusions:of_nodes(suite, tests)
  local excluded = {}
  for _, list in ipairs(self.lists) do
    local whole = list.index.whole[suite]
    local of_all = whole and { reason = list.reason, message = list.explain(whole) }
    local entries = whole and tables.set(tests:ids()) or matching.cases(list.index, suite, tests)
    for node, entry in pairs(entries) do
      excluded[node] = excluded[node]
        or of_all
        or { reason = list.reason, message = list.explain(entry --[[@as string]]) }
    end
  end
  return excluded
end

return Exclusions
