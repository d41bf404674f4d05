--- How a report words its failures by cause, and its skips by reason.
local document = require "outlast.text.document"
local explanation = require "outlast.report.explanation"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local by_cause = {}

local literal, number = document.literal, words.number

local FILES_SHOWN, KERNEL_WIDTH = 3, 160

--- Such as "a.py (30), b.py (2) and 7 more".
---@param group outlast.Grouped
---@param show fun(text: string): any makes a text safe in the format
---@return any[]
local function files_of(group, show)
  local pieces = {}
  for index = 1, math.min(#group.files, FILES_SHOWN) do
    local file = group.files[index]
    local count = group.file_count > 1 and (" (%s)"):format(number(file.tests)) or ""
    pieces = tables.join(pieces, { index > 1 and ", " or "", show(file.suite), count })
  end
  local rest = group.file_count - FILES_SHOWN
  pieces[#pieces + 1] = rest > 0 and (" and %s more"):format(number(rest)) or nil
  return pieces
end

--- The kernel, the rank, the files and the shared parameters.
---@param cause outlast.Cause
---@param show fun(text: string): any
---@param show_test fun(node: string): any for a cause with one test
---@return any[]
local function where(cause, show, show_test)
  local kernel = cause.kernel and { "kernel ", show(words.line(cause.kernel, KERNEL_WIDTH)), "; " }
  local shared = table.concat(cause.parameters, " ")
  return tables.join(
    kernel or {},
    { cause.rank and ("first in rank %d; "):format(cause.rank) or "", "in " },
    cause.tests == 1 and { show_test(cause.examples[1]) } or files_of(cause, show),
    shared ~= "" and { "; all have ", show(shared) } or {}
  )
end

--- For the text report.
---@param cause outlast.Cause
---@return string
function by_cause.describe(cause)
  local head = ("%7s  %s"):format(number(cause.tests), phrases.cause_line(cause))
  local place = table.concat(where(cause, words.line, words.line))
  return phrases.stacked { head, place, words.line(cause.command) }
end

--- For the text report.
---@param cause outlast.ExplainedCause
---@return string
function by_cause.describe_explanation(cause)
  local head = ("%7s  %s"):format(number(cause.tests), phrases.cause_line(cause))
  local found = ("%s: %s"):format(words.line(cause.node), explanation.brief(cause))
  return phrases.stacked { head, found, cause.command and words.plain(cause.command) }
end

--- For the text report.
---@param skip outlast.SkipReason
---@return string
function by_cause.describe_skip(skip)
  local files = skip.file_count > 1 and words.count(skip.file_count, "file")
    or words.line(skip.files[1].suite)
  return ("%7s  %s (in %s)"):format(number(skip.tests), words.line(skip.reason), files)
end

---@param command string
---@param limits outlast.Limits
---@return outlast.Block[]
local function merge_first(command, limits)
  if #command > 100 * limits.entries then
    return { { paragraph = "Before those commands, merge the sources into the folder they name." } }
  end
  return { { paragraph = "Before those commands:" }, { script = { words.line(command) } } }
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Block[]
function by_cause.causes(data, limits, members)
  local intro = ("%s failed, had an error or timed out, from %s."):format(
    words.count(#data.failures, "test"),
    words.count(#data.causes, "cause")
  )
  local head = { "Tests:", "Cause", "Where", "To run them again" }
  local causes = document.table(head, data.causes, limits.entries, function(cause, index)
    local line = document.picking("cause", index, phrases.cause_line(cause))
    local place = where(cause, literal, document.node)
    return { number(cause.tests), line, place, literal(cause.command) }
  end)
  local listed = limits.has_all_tests and {} or data.causes
  return tables.join(
    { { paragraph = intro }, causes },
    data.merge_command and merge_first(data.merge_command, limits) or {},
    document.member_lists(listed, members, limits, phrases.cause_line)
  )
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function by_cause.explanations(data, limits)
  local blocks, all = {}, data.explained or {}
  for index = 1, math.min(#all, limits.entries) do
    local cause = all[index]
    local title = { words.count(cause.tests, "test"), ": ", literal(phrases.cause_line(cause)) }
    blocks = tables.join(blocks, { { paragraph = title } }, explanation.blocks(cause))
  end
  local rest = #all - limits.entries
  return tables.join(
    blocks,
    { rest > 0 and { paragraph = ("And %s more."):format(number(rest)) } or nil }
  )
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function by_cause.skips(data, limits)
  local head = { "Tests:", "Reason", "Where" }
  return {
    document.table(head, data.skips, limits.entries, function(skip)
      return { number(skip.tests), literal(skip.reason), files_of(skip, literal) }
    end),
  }
end

return by_cause
