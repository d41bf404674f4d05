--- A diff in words.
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
  local went_wrong = result and (states.is_failure(result) or result.flaky)
  return result and went_wrong and (result.signature or result.message) and phrases.cause(result)
    or nil
end

--- What is worth knowing of a change beside its states.
---@param change outlast.Change
---@param kind string
---@return string[]
local function notes_on(change, kind)
  local notes, before = {}, kind == "failing_differently" and cause_of(change.old)
  notes[#notes + 1] = cause_of(change.new)
  notes[#notes + 1] = before and "was: " .. before or nil
  notes[#notes + 1] = change.new and change.new.known and phrases.known(change.new)
  return notes
end

--- Regressions first.
---@param list outlast.Change[]
---@return outlast.Change[]
local function ranked(list)
  return tables.ranked(list, function(change)
    return change.regression and 1 or 2
  end)
end

---@param made outlast.Diff
---@return string
local function conclusion(made)
  local parts = {}
  for _, kind in ipairs(diff.KINDS) do
    parts[#parts + 1] = made[kind][1] and words.number(#made[kind]) .. " " .. title_of(kind):lower()
  end
  parts[#parts + 1] = made.new_incidents[1] and words.count(#made.new_incidents, "new incident")
  parts[#parts + 1] = words.number(made.unchanged) .. " unchanged"
  parts[#parts + 1] = made.not_rerun > 0 and words.number(made.not_rerun) .. " not rerun" or nil
  local verdict = made.regressions > 0 and words.count(made.regressions, "regression")
    or "No regressions"
  return ("%s. In all: %s."):format(verdict, table.concat(parts, ", "))
end

---@param made outlast.Diff
---@param old string
---@param new string
---@return string
function changes.text(made, old, new)
  local text = { ("From %s to %s"):format(old, new) }
  for _, kind in ipairs(diff.KINDS) do
    text[#text + 1] = made[kind][1]
      and ("\n%s (%s):"):format(title_of(kind), words.number(#made[kind]))
    for _, change in ipairs(ranked(made[kind])) do
      local format = "%s %s: %s -> %s"
      local mark = change.regression and "!" or " "
      text[#text + 1] =
        words.line(format:format(mark, change.node, state_of(change.old), state_of(change.new)))
      for _, note in ipairs(notes_on(change, kind)) do
        text[#text + 1] = "      " .. note
      end
    end
  end
  text[#text + 1] = made.new_incidents[1]
    and ("\nNew incidents (%s):"):format(words.number(#made.new_incidents))
  for _, incident in ipairs(made.new_incidents) do
    text[#text + 1] = "! " .. phrases.incident(incident)
  end
  local legend = made.regressions > 0 and " Regressions are marked with !." or ""
  return ("%s\n\n%s%s\n"):format(table.concat(text, "\n"), conclusion(made), legend)
end

---@param made outlast.Diff
---@param old string
---@param new string
---@return string
function changes.md(made, old, new)
  local literal = document.literal
  return markdown.fit(function(limits)
    local sections = {
      {
        title = "Changes in test results",
        { paragraph = { "From ", literal(old), " to ", literal(new), ". ", conclusion(made) } },
      },
    }
    for _, kind in ipairs(diff.KINDS) do
      local head = { "Test", "Was", "Is", "Regression", "Cause" }
      local block = document.table(head, ranked(made[kind]), limits.entries, function(change)
        local notes = notes_on(change, kind)
        return {
          literal(change.node),
          literal(state_of(change.old)),
          literal(state_of(change.new)),
          change.regression and "yes" or "no",
          notes[1] and literal(table.concat(notes, "; ")) or "",
        }
      end)
      local title = ("%s (%s)"):format(title_of(kind), words.number(#made[kind]))
      sections[#sections + 1] = made[kind][1] and { title = title, block }
    end
    sections[#sections + 1] = made.new_incidents[1]
      and {
        title = ("New incidents (%s)"):format(words.number(#made.new_incidents)),
        document.list(made.new_incidents, limits.entries, function(incident)
          return literal(phrases.incident(incident))
        end),
      }
    return sections
  end)
end

return changes
