--- Renders a document as GitHub Markdown, and shortens it to the size limit of an issue.
local document = require "outlast.text.document"
local failure = require "outlast.util.failure"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local markdown = {}

--- In bytes. GitHub counts characters, and a text never has more characters than bytes.
markdown.LIMIT = 65536

--- The limits to try, as { rows, entries, examples }. Examples are reduced first, and rows last.
local LIMIT_STEPS = {
  { 2000, 1000, 1000 }, { 2000, 200, 100 }, { 2000, 100, 30 }, { 2000, 50, 10 }, { 2000, 30, 5 },
  { 2000, 20, 3 }, { 2000, 10, 0 }, { 400, 10, 0 }, { 200, 10, 0 }, { 100, 10, 0 }, { 50, 5, 0 },
  { 20, 3, 0 }, { 5, 2, 0 }, { 1, 1, 0 },
}

local SHORTENED = "Lists were shortened to fit a GitHub issue; the counts include every test."

--- A code fence with more backticks than any sequence of backticks in the text.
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

--- A caption is inside HTML, where Markdown is not parsed and only <code> prevents mentions.
---@param span outlast.Span
---@return string
local function html_code(span)
  return ("<code>%s</code>"):format(words.markup(span.literal))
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
        or document.render(row[column] or "", code):gsub("|", "\\|")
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
    return document.render(block.paragraph, code)
  end
  local items = tables.map(block.items, function(item)
    return "- " .. document.render(item, code)
  end)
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
      local caption = block.caption and document.render(block.caption, html_code)
      text[#text + 1] = caption and folded:format(caption, body) or body
    end
  end
  return table.concat(text, "\n\n") .. "\n"
end

--- Renders the longest version of a document that has at most `room` bytes.
---@param make fun(limits: outlast.Limits): outlast.Section[]
---@param room? integer bytes
---@param newline? string
---@return string
function markdown.fit(make, room, newline)
  room = room or markdown.LIMIT
  for step, limits in ipairs(LIMIT_STEPS) do
    local sections = make { rows = limits[1], entries = limits[2], examples = limits[3] }
    local text = markdown.render(sections) .. (step > 1 and "\n" .. SHORTENED .. "\n" or "")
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
