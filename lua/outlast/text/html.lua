--- Renders a document as HTML.
local document = require "outlast.text.document"
local figures = require "outlast.text.figures"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local html = {}

local escape = words.markup

---@param span outlast.Span
---@return string
local function render_span(span)
  local code = ("<code>%s</code>"):format(escape(span.literal))
  if span.picks then
    local value = escape(tostring(span.picks.value))
    return ('<a href="#tests" data-%s="%s">%s</a>'):format(span.picks.by, value, code)
  elseif span.is_link then
    return ('<a href="%s" rel="noreferrer">%s</a>'):format(escape(span.literal), code)
  end
  return code
end

---@param line outlast.Line
---@return string
local function render_line(line)
  return document.render(line, render_span, escape)
end

---@param counts table<string, integer>
---@return string
function html.bar(counts)
  local format = '<i class="%s" style="flex-grow:%d" title="%s %s"></i>'
  local parts = tables.map(states.all, function(state)
    local count = counts[state]
    return count > 0 and format:format(state, count, words.number(count), state)
  end)
  return ('<div class="bar" aria-hidden="true">%s</div>'):format(table.concat(parts))
end

---@param rows outlast.Row[]
---@return string
local function render_table(rows)
  local head, rendered = rows[1], {}
  for index, row in ipairs(rows) do
    local cells, tag = {}, index == 1 and "th" or "td"
    for column, title in ipairs(head) do
      ---@cast title string
      local text = render_line(index == 1 and title:gsub(":$", "") or row[column] or "")
      local class = title:find ":$"
          and (text == "0" and ' class="number zero"' or ' class="number"')
        or ""
      cells[#cells + 1] = ("<%s%s>%s</%s>"):format(tag, class, text, tag)
      if column == 1 and rows[#rows].counts then
        local bar = row.counts and html.bar(row.counts) or ""
        cells[#cells + 1] = ("<%s>%s</%s>"):format(tag, bar, tag)
      end
    end
    local class = row.is_total and ' class="total"' or ""
    rendered[index] = ("<tr%s>%s</tr>"):format(class, table.concat(cells))
  end
  local format = '<div class="wide"><table><thead>%s</thead><tbody>\n%s\n</tbody></table></div>'
  return format:format(rendered[1], table.concat(rendered, "\n", 2))
end

---@param block outlast.Block
---@return string
local function render_body(block)
  if block.plot then
    return figures.plot(block.plot, render_line)
  elseif block.rates then
    return figures.rates(block.rates)
  elseif block.grid then
    return figures.grid(block.grid)
  elseif block.rows then
    return render_table(block.rows)
  elseif block.script then
    return ("<pre>%s</pre>"):format(escape(table.concat(block.script, "\n")))
  elseif block.paragraph then
    return ("<p>%s</p>"):format(render_line(block.paragraph))
  end
  local items = tables.map(block.items, function(item)
    return ("<li>%s</li>"):format(render_line(item))
  end)
  return ("<ul>\n%s\n</ul>"):format(table.concat(items, "\n"))
end

---@param section outlast.Section
---@return string
function html.blocks(section)
  local rendered = {}
  for index, block in ipairs(section) do
    local folded, body = "<details><summary>%s</summary>%s</details>", render_body(block)
    rendered[index] = block.caption and folded:format(render_line(block.caption), body) or body
  end
  return table.concat(rendered, "\n")
end

--- Fills in a page's {{placeholders}}: the given fields, and `links` and `sections`.
---@param template string
---@param fields table<string, string> HTML
---@param sections { title: string, body: string }[]
---@return string
function html.page(template, fields, sections)
  local links, bodies = {}, {}
  for index, section in ipairs(sections) do
    local id, title = section.title:lower():gsub("%A+", "-"), section.title
    links[index] = ('<a href="#%s">%s</a>'):format(id, title)
    bodies[index] = ('<section id="%s"><h2>%s</h2>\n%s\n</section>'):format(id, title, section.body)
  end
  fields.links, fields.sections = table.concat(links, "\n"), table.concat(bodies, "\n")
  return (template:gsub("{{(%l+)}}", fields))
end

return html
