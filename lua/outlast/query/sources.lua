--- Reads sources for a command or a script, and prints the warnings about them.
local Merged = require "outlast.query.merged"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local plan = require "outlast.core.plan"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local sources = {}

--- With thousands of JUnit files, each could have the same warning.
local MAX_WARNINGS = 20

--- A path, or what an earlier step returned.
---@alias outlast.Place string|outlast.Outcome

---@alias outlast.Places outlast.Place|outlast.Place[]

--- A step that had nothing to run has no folder, and is left out.
---@param places any
---@return string[]
function sources.names(places)
  local names = {}
  local list = type(places) == "table" and not places.status and places or { places }
  local last = 0
  for index in pairs(list) do -- a misspelt variable leaves a gap, which must not end the list
    last = math.max(last, math.tointeger(index) or 1)
  end
  for index = 1, last do
    local place = list[index]
    if type(place) ~= "string" and not (type(place) == "table" and place.status) then
      failure.raise("a source is a path, or what a run returned, and not a %s", type(place))
    end
    names[#names + 1] = type(place) == "string" and place or place.folder
  end
  if not names[1] then
    failure.raise "there is no source to read: none was named, or its step had nothing to run"
  end
  return names
end

---@param merged outlast.Merged
function sources.warn(merged)
  if merged.warnings[1] then
    local text = words.some(merged.warnings, MAX_WARNINGS, "\noutlast: warning: ")
    console.write(words.plain("outlast: warning: " .. text) .. "\n")
  end
end

--- Adds a warning about the known issues that are about no test of the sources.
---@param merged outlast.Merged
---@param named? string[] policies
---@param tests? string[] in place of its results
function sources.check_known(merged, named, tests)
  if not (named or {})[1] then
    return
  end
  local policy, targets, members = require "outlast.policy", {}, {}
  for target, is_users in tables.sorted(policy.known_targets(policy.load(named or {}))) do
    if is_users then
      targets[#targets + 1], members[target] = target, {}
    end
  end
  if targets[1] then
    plan.members(tests or merged:list(), members, true)
  end
  local unmatched = tables.without(targets, function(target)
    return members[target][1]
  end)
  if unmatched[1] then
    local warning = "%s no test (nothing matches by prefix): %s"
    local count = words.count(#unmatched, "`known` entry matches", "`known` entries match")
    table.insert(merged.warnings, warning:format(count, words.line(words.some(unmatched, 10))))
  end
end

---@param places outlast.Places
---@param options outlast.MergeOptions
---@return outlast.Merged
function sources.read(places, options)
  local merged = Merged.read(sources.names(places), options)
  sources.check_known(merged, options.policy)
  sources.warn(merged)
  return merged
end

---@param places outlast.Places
---@param options outlast.MergeOptions
---@param other? outlast.Merged the other side, whose files JUnit's dotted names may refer to
---@return outlast.Merged
local function read_side(places, options, other)
  local names = sources.names(places)
  return Merged.read(names, {
    by_order = options.by_order or #names == 1, -- a single source needs no times
    across_architectures = options.across_architectures,
    policy = options.policy,
    other = other and other.table,
  })
end

--- Reads the two sides of a diff, and compares them.
---@param before outlast.Places
---@param after outlast.Places
---@param options outlast.DiffOptions
---@return outlast.Diff
---@return string old the name of the old side
---@return string new the name of the new side
function sources.compare(before, after, options)
  local old = read_side(before, options)
  -- JUnit's dotted names are resolved with the other side's files. A pipe cannot be read twice.
  local reread_old = old:has_source("kind", "junit") and not old:has_source("is_pipe", true)
  local new = read_side(after, options, not reread_old and old or nil)
  old = reread_old and read_side(before, options, new) or old
  local changes = require("outlast.query.diff").of(old, new, options.allow or {})
  if changes.added[1] and changes.gone[1] and #changes.gone == old:tally().total then
    local warning = "the two sides share no ID, such as %s or %s: check that their roots match"
    table.insert(new.warnings, warning:format(changes.gone[1].node, changes.added[1].node))
  end
  sources.warn(old)
  sources.warn(new)
  return changes, old:name(), new:name()
end

return sources
