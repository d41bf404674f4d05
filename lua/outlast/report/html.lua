--- A report as one HTML file that needs nothing else. Only its list of tests needs JavaScript.
local contents = require "outlast.report.contents"
local document = require "outlast.report.document"
local explorer = require "outlast.report.explorer"
local system = require "outlast.core.system"
local timeline = require "outlast.report.timeline"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

local escape = words.markup

--- The list of tests has the rest, a click away.
local LIMITS = { rows = 2000, entries = 100, examples = 20 }

---@param line outlast.Line
---@return string
local function render_line(line)
  local parts = {}
  document.each_part(line, function(part)
    local text = type(part) == "string" and escape(part)
      or ("<code>%s</code>"):format(escape(part.literal))
    if part.picks then
      local value = escape(tostring(part.picks.value))
      text = ('<a href="#tests" data-%s="%s">%s</a>'):format(part.picks.by, value, text)
    elseif part.is_link then
      text = ('<a href="%s" rel="noreferrer">%s</a>'):format(escape(part.literal), text)
    end
    parts[#parts + 1] = text
  end)
  return table.concat(parts)
end

---@param counts table<string, integer>
---@return string
local function render_bar(counts)
  local parts = {}
  for _, state in ipairs(vocabulary.states) do
    local format = '<i class="%s" style="flex-grow:%d" title="%s %s"></i>'
    parts[#parts + 1] = counts[state] > 0
        and format:format(state, counts[state], words.number(counts[state]), state)
      or nil
  end
  return ('<div class="bar" aria-hidden="true">%s</div>'):format(table.concat(parts))
end

---@return string
local function render_key()
  local parts = {}
  for index, state in ipairs(vocabulary.states) do
    parts[index] = ('<span><i class="%s"></i>%s</span>'):format(state, state)
  end
  return ('<p class="legend" aria-hidden="true">%s</p>'):format(table.concat(parts))
end

---@param rows outlast.Row[]
---@return string
local function render_table(rows)
  local head, html = rows[1], {}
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
        cells[#cells + 1] = ("<%s>%s</%s>"):format(
          tag,
          row.counts and render_bar(row.counts) or "",
          tag
        )
      end
    end
    html[index] = ("<tr%s>%s</tr>"):format(
      row.is_total and ' class="total"' or "",
      table.concat(cells)
    )
  end
  local format = '<div class="wide"><table><thead>%s</thead><tbody>\n%s\n</tbody></table></div>'
  return format:format(html[1], table.concat(html, "\n", 2))
end

---@param block outlast.Block
---@return string
local function render_body(block)
  if block.rows then
    return render_table(block.rows)
  elseif block.script then
    return ("<pre>%s</pre>"):format(escape(table.concat(block.script, "\n")))
  elseif block.paragraph then
    return ("<p>%s</p>"):format(render_line(block.paragraph))
  end
  local items = {}
  for index, item in ipairs(block.items) do
    items[index] = ("<li>%s</li>"):format(render_line(item))
  end
  return ("<ul>\n%s\n</ul>"):format(table.concat(items, "\n"))
end

---@param section outlast.Section
---@return string
local function render_blocks(section)
  local html = {}
  for index, block in ipairs(section) do
    local folded, body = "<details><summary>%s</summary>%s</details>", render_body(block)
    html[index] = block.caption and folded:format(render_line(block.caption), body) or body
  end
  return table.concat(html, "\n")
end

---@param mark outlast.Mark
---@return string
local function render_mark(mark)
  local more = mark.more > 0 and (", and %s more"):format(words.number(mark.more)) or ""
  local title =
    escape(("%s\n%s%s"):format(document.moment(mark.time), words.line(mark.text, 300), more))
  local node = mark.node and (' href="#tests" data-node="%s"'):format(escape(mark.node)) or ""
  return ('<a class="mark %s" style="left:%.2f%%" title="%s"%s></a>'):format(
    mark.kind,
    100 * mark.at,
    title,
    node
  )
end

---@param chart outlast.Chart
---@return string
local function render_chart(chart)
  local html = { ('<h3><code>%s</code></h3><div class="chart">'):format(escape(chart.title)) }
  for _, lane in ipairs(chart.lanes) do
    html[#html + 1] = ('<span>%s</span><div class="lane">'):format(escape(lane.name))
    for _, span in ipairs(lane.spans) do
      local format = '<i style="left:%.1f%%;width:%.1f%%;--bad:%.0f%%"></i>'
      html[#html + 1] = format:format(100 * span.from, 100 * (span.to - span.from), 100 * span.bad)
    end
    for _, marks in ipairs { lane.marks, chart.stops } do
      for _, mark in ipairs(marks) do
        html[#html + 1] = render_mark(mark)
      end
    end
    html[#html + 1] = "</div>\n"
  end
  local axis = '<span></span><div class="axis"><span>%s</span><span>%s later</span></div></div>'
  return table.concat(html)
    .. axis:format(document.moment(chart.began), words.duration(chart.ended - chart.began))
end

---@param merged outlast.Merged
---@param legend string
---@return string?
local function render_timeline(merged, legend)
  local html = {}
  for index, chart in ipairs(timeline(merged)) do
    html[index] = render_chart(chart)
  end
  return html[1] and legend .. table.concat(html, "\n")
end

---@param merged outlast.Merged
---@param data outlast.Report
---@param members outlast.Members
---@return string
return function(merged, data, members)
  local page, sections = system.embedded "lua/outlast/report/page", contents(data, members, LIMITS)
  local links, bodies = {}, {}
  local function add(title, body)
    local id = title:lower():gsub("%A+", "-")
    links[#links + 1] = body and ('<a href="#%s">%s</a>'):format(id, title)
    bodies[#bodies + 1] = body
      and ('<section id="%s"><h2>%s</h2>\n%s\n</section>'):format(id, title, body)
  end
  for index = 2, #sections do
    if sections[index].title == "Suites" then
      add("Timeline", render_timeline(merged, page["legend.html"]))
    end
    add(sections[index].title, render_blocks(sections[index]))
  end
  add("Tests", page["tests.html"])
  local parts = {
    name = escape(merged:name()),
    style = page["report.css"],
    script = page["report.js"],
    summary = render_bar(data.totals) .. render_key() .. render_blocks(sections[1]),
    links = table.concat(links, "\n"),
    sections = table.concat(bodies, "\n"),
    data = explorer(merged, data, members),
  }
  return (page["report.html"]:gsub("{{(%l+)}}", parts))
end
