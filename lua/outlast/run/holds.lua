--- The tests that belong to a run but are held back in this launch: excluded, quarantined or
--- deferred.
local matching = require "outlast.run.matching"
local paths = require "outlast.paths"
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"

---@class outlast.Hold
---@field reason string
---@field message? string
---@field is_new? boolean it comes from a list that this resume added

--- One list, with what to say of a test that it names.
---@class outlast.HoldingList
---@field index outlast.Index
---@field reason "excluded"|"quarantined"|"deferred"
---@field explain fun(entry: string): string
---@field from_flag? boolean
---@field is_new? boolean

---@class outlast.Holds
---@field lists outlast.HoldingList[] exclusions first, since those are not bad
local Holds = {}
Holds.__index = Holds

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
---@return outlast.Holds
function Holds.new(launch, locate, root)
  local lists, launches = {}, launch.results:all "launch"
  local previous, frozen_before = launches[#launches - 1], {}
  for _, list in ipairs(previous and tables.join(previous.exclude, previous.defer) or {}) do
    frozen_before[list.file] = true
  end
  local function add_files(frozen, reason)
    for _, list in ipairs(frozen) do
      lists[#lists + 1] = {
        index = matching.index(list.name, launch.folder:thaw_list(list), locate),
        reason = reason,
        from_flag = true,
        is_new = previous and not frozen_before[list.file],
        explain = function()
          return "listed in " .. list.name
        end,
      }
    end
  end
  local function add_reasons(reasons, reason)
    lists[#lists + 1] = {
      index = matching.index(
        "the policy's `exclude`",
        tables.keys(reasons),
        from_above(locate, root)
      ),
      reason = reason,
      explain = function(entry)
        return reasons[entry]
      end,
    }
  end

  if not launch.record.include_excluded then
    add_reasons(launch.policy.exclude, "excluded")
    add_files(launch.record.exclude, "excluded")
  end
  local shared = launch.settings.quarantine
  if shared and not launch.settings.options.include_excluded then
    lists[#lists + 1] = {
      index = matching.index(shared.path, shared.entries, locate),
      reason = "quarantined",
      explain = function(entry)
        return ("%s (%s)"):format(entry:match "^.-  # (.*)" or "listed", shared.path)
      end,
    }
  end
  local inherited = launch.results.run.quarantined
  if inherited and not launch.settings.options.include_excluded then
    lists[#lists + 1] = {
      index = matching.index("the quarantine", launch.folder:thaw_list(inherited), locate),
      reason = "quarantined",
      explain = function()
        return "it is quarantined, or under suspicion, in the run that this repeats"
      end,
    }
  end
  add_files(launch.record.defer, "deferred")
  add_reasons(deferred_by_rules(launch), "deferred")
  return setmetatable({ lists = lists }, Holds)
end

--- The hold on a whole file, if there is one.
---@param suite string
---@return outlast.Hold?
function Holds:of_suite(suite)
  for _, list in ipairs(self.lists) do
    local entry = list.index.whole[suite]
    if entry then
      return { reason = list.reason, message = list.explain(entry), is_new = list.is_new }
    end
  end
  return nil
end

---@param suite string
---@param known table<string, true> its nodes
---@return table<string, outlast.Hold> holds by node
function Holds:of_nodes(suite, known)
  local held = {}
  for _, list in ipairs(self.lists) do
    local whole = list.index.whole[suite]
    for node, entry in pairs(whole and known or matching.cases(list.index, suite, known)) do
      held[node] = held[node] or { reason = list.reason, message = list.explain(whole or entry) }
    end
  end
  return held
end

return Holds
