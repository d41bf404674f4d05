--- Renders a diff as text or Markdown.
local diff = require "outlast.query.diff"
local document = require "outlast.text.document"
local markdown = require "outlast.text.markdown"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local changes = {}

---@param kind string
---@return string # such as "Newly failing"
local function title_of(kind)
  return (kind:gsub("_", " "):gsub("^.", string.upper))
end

---@param result? outlast.Result
---@return string
local function state_of(result)
  local note = result and (result.reason or result.flaky and "flaky" or result.signals[1])
  return result and result.state .. (note and (" (%s)"):format(note) or "") or "absent"
end

---@param result? outlast.Result
---@return string?
local function cause_of(result)
  local has_failed = result and (states.is_failure(result) or result.flaky)
  return result and has_failed and (result.signature or result.message) and phrases.cause(result)
    or nil
end

--- The cause of a change, its earlier cause and its known issue, if it has them.
---@param change outlast.Change
---@param kind string
---@return string[]
local function notes_of(change, kind)
  local notes, before = {}, kind == "failing_differently" and cause_of(change.old)
  notes[#notes + 1] = cause_of(change.new)
  notes[#notes + 1] = before and "was: " .. before or nil
  notes[#notes + 1] = change.new and change.new.known and phrases.known(change.new)
  return notes
end

---@param list outlast.Change[]
---@return outlast.Change[]
local function regressions_first(list)
  return tables.ranked(list, function(change)
    return change.regression and 1 or 2
  end)
end

---@param found outlast.Diff
---@return string
local function conclusion(found)
  local parts = {}
  for _, kind in ipairs(diff.KINDS) do
    local list = found[kind]
    parts[#parts + 1] = list[1] and words.number(#list) .. " " .. title_of(kind):lower()
  end
  parts[#parts + 1] = found.new_incidents[1] and words.count(#found.new_incidents, "new incident")
  parts[#parts + 1] = words.number(found.unchanged) .. " unchanged"
  parts[#parts + 1] = found.not_rerun > 0 and words.number(found.not_rerun) .. " not rerun" or nil
  local verdict = found.regressions > 0 and words.count(found.regressions, "regression")
    or "No regressions"
  return ("%s. In all: %s."):format(verdict, table.concat(parts, ", "))
end

---@param found outlast.Diff
---@param old string
---@param new string
---@return string
function changes.text(found, old, new)
  local text = { ("From %s to %s"):format(old, new) }
  for _, kind in ipairs(diff.KINDS) do
    text[#text + 1] = found[kind][1]
      and ("\n%s (%s):"):format(title_of(kind), words.number(#found[kind]))
    for _, change in ipairs(regressions_first(found[kind])) do
      local mark = change.regression and "!" or " "
      local was, is = state_of(change.old), state_of(change.new)
      text[#text + 1] = words.line(("%s %s: %s -> %s"):format(mark, change.node, was, is))
      for _, note in ipairs(notes_of(change, kind)) do
        text[#text + 1] = "      " .. note
      end
    end
  end
  text[#text + 1] = found.new_incidents[1]
    and ("\nNew incidents (%s):"):format(words.number(#found.new_incidents))
  for _, incident in ipairs(found.new_incidents) do
    text[#text + 1] = "! " .. phrases.incident(incident)
  end
  local legend = found.regressions > 0 and " Regressions are marked with !." or ""
  return ("%s\n\n%s%s\n"):format(table.concat(text, "\n"), conclusion(found), legend)
end

---@param found outlast.Diff
---@param old string
---@param new string
---@return string
function changes.md(found, old, new)
  local literal = document.literal
  return markdown.fit(function(limits)
    local intro = { "From ", literal(old), " to ", literal(new), ". ", conclusion(found) }
    local sections = { { title = "Changes in test results", { paragraph = intro } } }
    for _, kind in ipairs(diff.KINDS) do
      local head = { "Test", "Was", "Is", "Regression", "Cause" }
      local list = regressions_first(found[kind])
      local block = document.table(head, list, limits.entries, function(change)
        local notes = notes_of(change, kind)
        return {
          literal(change.node),
          literal(state_of(change.old)),
          literal(state_of(change.new)),
          change.regression and "yes" or "no",
          notes[1] and literal(table.concat(notes, "; ")) or "",
        }
      end)
      local title = ("%s (%s)"):format(title_of(kind), words.number(#found[kind]))
      sections[#sections + 1] = found[kind][1] and { title = title, block }
    end
    if found.new_incidents[1] then
      local title = ("New incidents (%s)"):format(words.number(#found.new_incidents))
      local lines = tables.map(found.new_incidents, phrases.incident)
      sections[#sections + 1] = { title = title, document.list(lines, limits.entries, literal) }
    end
    return sections
  end)
end

return changes
