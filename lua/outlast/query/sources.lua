--- Reading sources for a command or a script, and passing on what there is to say of them.
local Merged = require "outlast.query.merged"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local sources = {}

--- With thousands of JUnit files, the same thing would be said of each.
local MAX_WARNINGS = 20

--- A path, or what an earlier step returned.
---@alias outlast.Place string|outlast.Outcome

---@alias outlast.Places outlast.Place|outlast.Place[]

--- A step that had nothing to run stands for no source.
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
local function warn(merged)
  if merged.warnings[1] then
    local text = words.some(merged.warnings, MAX_WARNINGS, "\noutlast: warning: ")
    console.write(words.plain("outlast: warning: " .. text) .. "\n")
  end
end

---@param places outlast.Places
---@param options outlast.MergeOptions
---@return outlast.Merged
function sources.read(places, options)
  local merged = Merged.read(sources.names(places), options)
  warn(merged)
  return merged
end

---@param places outlast.Places
---@param options outlast.MergeOptions
---@param other? outlast.Merged whose files JUnit's dotted names may stand for
---@return outlast.Merged
local function read_side(places, options, other)
  local names = sources.names(places)
  return Merged.read(names, {
    by_order = options.by_order or #names == 1, -- alone, a source needs no dates
    across_architectures = options.across_architectures,
    policy = options.policy,
    suites = other and other:suites(),
  })
end

---@param merged outlast.Merged
---@param field string
---@param value any
---@return boolean
local function any_source(merged, field, value)
  return tables.any(merged.sources, function(source)
    return source[field] == value
  end)
end

--- Reads the two sides of a diff, and compares them.
---@param before outlast.Places
---@param after outlast.Places
---@param options outlast.DiffOptions
---@return outlast.Diff
---@return string old the sides' names
---@return string new
function sources.compare(before, after, options)
  local old = read_side(before, options)
  local guessed = any_source(old, "kind", "junit") and not any_source(old, "is_pipe", true)
  local new = read_side(after, options, not guessed and old or nil)
  old = guessed and read_side(before, options, new) or old
  local changes = require("outlast.query.diff").of(old, new, options.allow or {})
  if changes.added[1] and changes.gone[1] and #changes.gone == old:tally().total then
    local warning = "the two sides share no ID, such as %s or %s: were their roots the same?"
    table.insert(new.warnings, warning:format(changes.gone[1].node, changes.added[1].node))
  end
  warn(old)
  warn(new)
  return changes, old:name(), new:name()
end

return sources
