--- A report as one HTML file that needs nothing else. Only its list of tests needs JavaScript.
local contents = require "outlast.report.contents"
local document = require "outlast.text.document"
local explorer = require "outlast.report.explorer"
local markup = require "outlast.text.markup"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local timeline = require "outlast.report.timeline"
local words = require "outlast.util.words"

local escape = words.markup

--- The list of tests has the rest, a click away.
local LIMITS = { rows = 2000, entries = 100, examples = 20 }

---@return string
local function render_key()
  local parts = {}
  for index, state in ipairs(states.all) do
    parts[index] = ('<span><i class="%s"></i>%s</span>'):format(state, state)
  end
  return ('<p class="legend" aria-hidden="true">%s</p>'):format(table.concat(parts))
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
  local bodies = {}
  local function add(title, body)
    bodies[#bodies + 1] = { title = title, body = body }
  end
  for index = 2, #sections do
    if sections[index].title == "Suites" then
      add("Timeline", render_timeline(merged, page["legend.html"]))
    end
    add(sections[index].title, markup.blocks(sections[index]))
  end
  add("Tests", page["tests.html"])
  local parts = {
    name = escape(merged:name()),
    style = page["report.css"],
    script = page["report.js"],
    summary = markup.bar(data.totals) .. render_key() .. markup.blocks(sections[1]),
    data = explorer(merged, data, members),
  }
  parts.links, parts.sections = markup.sections(bodies)
  return (page["report.html"]:gsub("{{(%l+)}}", parts))
end
