--- A document is a list of sections with paragraphs, tables and lists. It can be rendered as
--- Markdown, HTML or plain text.
---
--- outlast's own words are strings. Text from a test or a source goes into a span, which is
--- rendered literally, so that it cannot become markup, a GitHub mention or a link.
local words = require "outlast.util.words"

local document = {}

local SPAN_WIDTH = 500

---@class outlast.Span
---@field literal string
---@field is_link? boolean
---@field picks? { by: "node"|"suite"|"cause", value: string|integer } the tests that a click shows

---@alias outlast.Line string|outlast.Span|table a table is a list of lines, which are concatenated

--- A block has exactly one of the fields before `caption`.
---@class outlast.Block
---@field paragraph? outlast.Line
---@field items? outlast.Line[]
---@field rows? outlast.Row[] the first row is the header
---@field script? string[] lines for a shell
---@field plot? outlast.Point[] only HTML shows a plot, so a table must have the same data
---@field rates? outlast.Rates this and the next are only for a document with `is_page`
---@field grid? outlast.OutcomeGrid
---@field caption? outlast.Line if set, the block is collapsed under this caption

--- A rate and its interval, in percent.
---@class outlast.Point
---@field label outlast.Line
---@field kind string a verdict
---@field rate number
---@field low number
---@field high number

--- A header cell that ends with a colon marks a column of numbers.
---@class outlast.Row
---@field [integer] outlast.Line
---@field counts? table<string, integer> by state, to be drawn as a bar
---@field is_total? boolean

---@class outlast.Section
---@field title string
---@field [integer] outlast.Block

--- The maximum lengths of a document's tables and lists.
---@class outlast.Limits
---@field rows integer suites and sources
---@field entries integer in any other table or list
---@field examples integer tests under each entry
---@field is_terminal? boolean
---@field is_page? boolean
---@field has_all_tests? boolean it is a page, on which a click shows the tests of a cause

---@param text any
---@return outlast.Span
function document.literal(text)
  return { literal = words.line(tostring(text):sub(1, 4 * SPAN_WIDTH + 4), SPAN_WIDTH) }
end

---@param by "node"|"suite"|"cause"
---@param value string|integer
---@param text? string defaults to the value
---@return outlast.Span
function document.picking(by, value, text)
  local span = document.literal(text or value)
  span.picks = { by = by, value = value }
  return span
end

---@param id string
---@return outlast.Span
function document.node(id)
  return document.picking("node", id)
end

--- Only a plain web address becomes a link.
---@param address string
---@return outlast.Span
function document.link(address)
  local span = document.literal(address)
  span.is_link = span.literal:find "^https?://[%w%-._~:/?#@!$&*+,;=%%]+$" ~= nil
  return span
end

--- Visits the parts of a line, however they are nested.
---@param line outlast.Line
---@param visit fun(part: any) which gets a string or a span
function document.each_part(line, visit)
  if type(line) == "string" or line.literal then
    visit(line)
    return
  end
  for _, part in ipairs(line) do
    document.each_part(part, visit)
  end
end

--- Renders a line as one string.
---@param line outlast.Line
---@param render_span fun(span: outlast.Span): string
---@param escape? fun(text: string): string applied to the parts that are strings
---@return string
function document.render(line, render_span, escape)
  local parts = {}
  document.each_part(line, function(part)
    parts[#parts + 1] = part.literal and render_span(part) or escape and escape(part) or part
  end)
  return table.concat(parts)
end

--- A list of the first `most` elements, followed by the number of elements that were left out.
---@generic T
---@param elements T[]
---@param most integer
---@param describe fun(element: T, index: integer): outlast.Line
---@return outlast.Block
function document.list(elements, most, describe)
  local items = {}
  for index = 1, math.min(#elements, most) do
    items[index] = describe(elements[index], index)
  end
  items[#items + 1] = #elements > most and ("and %s more"):format(words.number(#elements - most))
    or nil
  return { items = items }
end

--- Like document.list, but makes a table.
---@generic T
---@param head string[]
---@param elements T[]
---@param most integer
---@param describe fun(element: T, index: integer): outlast.Row
---@return outlast.Block
function document.table(head, elements, most, describe)
  local rows = { head }
  for _, row in ipairs(document.list(elements, most, describe).items) do
    local rest = head[1]:find ":$" and { "", row } or { row } -- not in a column of numbers
    rows[#rows + 1] = type(row) == "string" and rest or row --[[@as table]]
  end
  return { rows = rows }
end

---@param caption outlast.Line
---@param block outlast.Block
---@return outlast.Block
function document.folded(caption, block)
  block.caption = caption
  return block
end

--- A collapsed list of tests for each of the first entries that has more than one test.
---@param entries { tests: integer }[]
---@param members table<table, outlast.ResultList> by entry
---@param limits outlast.Limits
---@param name fun(entry: table): string
---@return outlast.Block[]
function document.member_lists(entries, members, limits, name)
  local blocks = {}
  for index = 1, limits.examples > 0 and math.min(#entries, limits.entries) or 0 do
    local entry = entries[index]
    if entry.tests > 1 then
      local title = document.literal(words.line(name(entry), 100))
      local caption = { words.count(entry.tests, "test") .. ": ", title }
      local list = document.list(members[entry], limits.examples, function(result)
        return document.node(result.node)
      end)
      blocks[#blocks + 1] = document.folded(caption, list)
    end
  end
  return blocks
end

---@param time number
---@return string
function document.moment(time)
  return os.date("!%Y-%m-%d %H:%M:%S UTC", math.floor(time)) --[[@as string]]
end

return document
