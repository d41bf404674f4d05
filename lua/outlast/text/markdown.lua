--- A document as GitHub's Markdown, cut down until it fits an issue.
local document = require "outlast.text.document"
local failure = require "outlast.util.failure"
local words = require "outlast.util.words"

local markdown = {}

--- GitHub counts characters, of which there are never more than bytes.
markdown.LIMIT = 65536

--- Examples go first, then entries, and the rows of suites last.
local LADDER = {
  { 2000, 1000, 1000 }, { 2000, 200, 100 }, { 2000, 100, 30 }, { 2000, 50, 10 }, { 2000, 30, 5 },
  { 2000, 20, 3 }, { 2000, 10, 0 }, { 400, 10, 0 }, { 200, 10, 0 }, { 100, 10, 0 }, { 50, 5, 0 },
  { 20, 3, 0 }, { 5, 2, 0 }, { 1, 1, 0 },
}

local CUT = "Lists were shortened to fit a GitHub issue; the counts are whole."

--- More backticks than any run of them in the text.
---@param text string
---@param least integer
---@return string
local function fence_for(text, least)
  for run in text:gmatch "`+" do
    least = math.max(least, #run + 1)
  end
  return ("`"):rep(least)
end

---@param span outlast.Span
---@return string
local function code(span)
  local text = span.literal:find "%S" and span.literal or " "
  local fence = fence_for(text, 1)
  local padding = text ~= " " and (text:find "^[` ]" or text:find "[` ]$") and " " or ""
  return span.is_link and ("<%s>"):format(text) or fence .. padding .. text .. padding .. fence
end

--- A caption lies within HTML, where Markdown is not read and only <code> stops mentions.
---@param span outlast.Span
---@return string
local function tagged(span)
  return ("<code>%s</code>"):format(words.markup(span.literal))
end

---@param line outlast.Line
---@param set fun(span: outlast.Span): string
---@return string
local function render_line(line, set)
  local parts = {}
  document.each_part(line, function(part)
    parts[#parts + 1] = type(part) == "string" and part or set(part)
  end)
  return table.concat(parts)
end

---@param rows outlast.Row[]
---@return string
local function render_table(rows)
  local text, head, rule = {}, {}, {}
  for column, title in ipairs(rows[1]) do
    ---@cast title string
    head[column], rule[column] = title:gsub(":$", ""), title:find ":$" and "--:" or "---"
  end
  for index, row in ipairs(rows) do
    local cells = {}
    for column = 1, #head do
      local cell = index == 1 and head[column]
        or render_line(row[column] or "", code):gsub("|", "\\|")
      cells[column] = row.is_total and "**" .. cell .. "**" or cell
    end
    text[#text + 1] = "| " .. table.concat(cells, " | ") .. " |"
    text[#text + 1] = index == 1 and "|" .. table.concat(rule, "|") .. "|" or nil
  end
  return table.concat(text, "\n")
end

---@param block outlast.Block
---@return string
local function render_body(block)
  if block.rows then
    return render_table(block.rows)
  elseif block.script then
    local script = table.concat(block.script, "\n")
    return ("%ssh\n%s\n%s"):format(fence_for(script, 3), script, fence_for(script, 3))
  elseif block.paragraph then
    return render_line(block.paragraph, code)
  end
  local items = {}
  for index, item in ipairs(block.items) do
    items[index] = "- " .. render_line(item, code)
  end
  return table.concat(items, "\n")
end

---@param sections outlast.Section[]
---@return string
function markdown.render(sections)
  local text = {}
  for index, section in ipairs(sections) do
    text[#text + 1] = (index == 1 and "## " or "### ") .. section.title
    for _, block in ipairs(section) do
      local folded = "<details><summary>%s</summary>\n\n%s\n\n</details>"
      local body = not block.plot and render_body(block) or nil
      text[#text + 1] = block.caption and folded:format(render_line(block.caption, tagged), body)
        or body
    end
  end
  return table.concat(text, "\n\n") .. "\n"
end

--- The fullest version that fits.
---@param make fun(limits: outlast.Limits): outlast.Section[]
---@param room? integer bytes
---@param newline? string
---@return string
function markdown.fit(make, room, newline)
  room = room or markdown.LIMIT
  for step, limits in ipairs(LADDER) do
    local sections = make { rows = limits[1], entries = limits[2], examples = limits[3] }
    local text = markdown.render(sections) .. (step > 1 and "\n" .. CUT .. "\n" or "")
    text = text:gsub("\n", newline or "\n")
    if #text <= room then
      return text
    end
  end
  local advice =
    "even the shortest report is too long: a GitHub issue holds %s bytes, and %s are free"
  error(failure.new(advice:format(words.number(markdown.LIMIT), words.number(math.max(room, 0)))))
end

return markdown
