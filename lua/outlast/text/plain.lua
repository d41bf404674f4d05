--- Renders a document as text for a terminal.
local document = require "outlast.text.document"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"

local plain = {}

---@param line outlast.Line
---@return string
local function render_line(line)
  return document.render(line, function(span)
    return span.literal
  end)
end

---@param rows outlast.Row[]
---@return string[]
local function render_table(rows)
  local cells, head = {}, rows[1]
  for index, row in ipairs(rows) do
    cells[index] = {}
    for column, cell in ipairs(row) do
      cells[index][column] = index == 1 and render_line(cell):gsub(":$", "") or render_line(cell)
    end
  end
  return phrases.columns(cells, function(column)
    return render_line(head[column]):find ":$" ~= nil
  end)
end

---@param block outlast.Block
---@return string[]
local function render_block(block)
  local text = { block.caption and render_line(block.caption) }
  for _, item in ipairs(block.items or block.script or { block.paragraph }) do
    text[#text + 1] = (block.paragraph and "" or "  ") .. render_line(item)
  end
  return tables.join(text, block.rows and render_table(block.rows) or {})
end

--- The first section's title is not printed: the caller knows what the document is about.
---@param sections outlast.Section[]
---@return string
function plain.render(sections)
  local text = {}
  for number, section in ipairs(sections) do
    text[#text + 1] = number > 1 and ("\n== %s =="):format(section.title) or nil
    for index, block in ipairs(section) do
      local needs_no_gap = index == 1 or block.items or block.script or block.plot
      text = tables.join(text, needs_no_gap and {} or { "" }, render_block(block))
    end
  end
  return table.concat(text, "\n") .. "\n"
end

return plain
