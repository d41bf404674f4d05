--- Writes a learned policy as Lua. Text from the sources is only ever in strings.
local quoted = require("outlast.util.literal").quoted
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local learned_policy = {}

local WIDTH = 100

local KEYS = { "exclude", "known", "deadlines" }

--- The order of an entry's fields.
local FIELDS = {
  "at_least", "reason", "link", "cause", "state", "signal", "signature", "message", "suite",
  "incident", "flaky", "order_dependent", "seen",
}

---@param value string|number|boolean|string[]
---@return string
local function write_value(value)
  if type(value) == "table" then
    return ("{ %s }"):format(table.concat(tables.map(value, quoted), ", "))
  end
  return type(value) == "string" and quoted(value) or tostring(value)
end

--- Puts as many names on a line as fit.
---@param lines string[] to add to
---@param lead string
---@param names string[]
local function add_names(lines, lead, names)
  local whole = lead .. write_value(names) .. ","
  if #whole <= WIDTH then
    table.insert(lines, whole)
    return
  end
  table.insert(lines, lead .. "{")
  for index, name in ipairs(tables.map(names, quoted)) do
    if index == 1 or #lines[#lines] + #name + 2 > WIDTH then
      table.insert(lines, "         ")
    end
    lines[#lines] = ("%s %s,"):format(lines[#lines], name)
  end
  table.insert(lines, "        },")
end

---@param lines string[] to add to
---@param tests table
local function add_tests(lines, tests)
  table.insert(lines, "      tests = {")
  for _, target in ipairs(tests) do
    table.insert(lines, ("        %s,"):format(quoted(target)))
  end
  local by_parent = {}
  for parent, names in pairs(tests) do
    by_parent[parent] = type(parent) == "string" and names or nil
  end
  for parent, names in tables.sorted(by_parent) do
    add_names(lines, ("        [%s] = "):format(quoted(parent)), names)
  end
  table.insert(lines, "      },")
end

---@param lines string[] to add to
---@param name string
---@param entry string|table|false
---@param is_replaced? boolean
local function add_entry(lines, name, entry, is_replaced)
  local lead = ("    [%s] = "):format(quoted(name))
  local note = not entry and " -- remove it" or is_replaced and " -- in place of the present entry"
  if type(entry) ~= "table" then
    table.insert(lines, lead .. write_value(entry) .. "," .. (note or ""))
    return
  end
  table.insert(lines, lead .. "{" .. (note or ""))
  for _, field in ipairs(FIELDS) do
    if entry[field] then
      table.insert(lines, ("      %s = %s,"):format(field, write_value(entry[field])))
    end
  end
  if entry.tests then
    add_tests(lines, entry.tests)
  end
  table.insert(lines, "    },")
end

---@param learned outlast.Learned
---@return string
function learned_policy.policy(learned)
  local names = table.concat(tables.map(learned.architectures, words.slug), ", ")
  local title = learned.replaces and "Changes to the policy" or "Known issues"
  local lines = {
    ("-- %s, learned from %s%s."):format(
      title,
      words.count(learned.runs, "run"),
      names ~= "" and " on " .. names or ""
    ),
  }
  if learned.replaces then
    lines[2] = "-- Copy them into it, or give this file as a later --policy."
  end
  table.insert(lines, "return {")
  for _, key in ipairs(KEYS) do
    local is_replaced = tables.set((learned.replaces or {})[key] or {})
    if next(learned[key]) then
      table.insert(lines, ("  %s = {"):format(key))
      for name, entry in tables.sorted(learned[key]) do
        add_entry(lines, name, entry, is_replaced[name])
      end
      table.insert(lines, "  },")
    end
  end
  return table.concat(lines, "\n") .. "\n}\n"
end

--- For standard error: what the policy has, and what it cannot allow.
---@param learned outlast.Learned
---@return string[]
function learned_policy.notes(learned)
  local counts, removed = {}, 0
  for _, key in ipairs(KEYS) do
    counts[key] = 0
    for _, entry in pairs(learned[key]) do
      counts[key], removed = counts[key] + (entry and 1 or 0), removed + (entry and 0 or 1)
    end
  end
  local notes = {
    ("%s, %s and %s%s"):format(
      words.count(counts.exclude, "exclusion"),
      words.count(counts.known, "known issue"),
      words.count(counts.deadlines, "deadline"),
      learned.replaces and (" to add or change; %s to remove"):format(words.number(removed)) or ""
    ),
  }
  if learned.missed > 0 then
    local note = "warning: %s no verdict, and no entry: resume the run, or rerun --only missed"
    table.insert(notes, note:format(words.count(learned.missed, "test has", "tests have")))
  end
  if learned.incidents > 0 then
    local note = "warning: the last run has %s that no entry can allow: see its report"
    table.insert(notes, note:format(words.count(learned.incidents, "incident")))
  end
  return notes
end

return learned_policy
