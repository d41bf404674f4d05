--- The HTML report's charts of when each GPU ran tests, and when the failures happened. Time is
--- divided into slices, which limits the number of elements to draw.
local core = require "outlast.core.report"
local document = require "outlast.text.document"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local timeline = {}

local escape = words.markup

local SLICES = core.SLICES
local NO_GPU = "~" -- sorts last

---@class outlast.Mark
---@field kind "crash"|"timeout"|"incident"|"lost"|"stop"
---@field time number
---@field text string
---@field node? string
---@field at number the position in the chart, from 0 to 1
---@field more integer how many other marks of its kind are in the same slice

---@alias outlast.Slices table<integer, { attempts: integer, bad: integer }>

---@class outlast.Chart
---@field began number
---@field length number seconds
---@field rows table<string, { name: string?, slices: outlast.Slices, marks: table }> by GPU

---@param began number
---@param ended number
---@return outlast.Chart
local function new_chart(began, ended)
  return { began = began, length = math.max(ended - began, 0.001), rows = {} }
end

---@param chart outlast.Chart
---@param time number
---@return integer
local function slice_of(chart, time)
  return math.floor(math.max(0, math.min((time - chart.began) / chart.length * SLICES, SLICES - 1)))
end

--- A record can be on several GPUs at once, or on none.
---@param chart outlast.Chart
---@param record { gpu: string? }
---@return table[]
local function rows_of(chart, record)
  local rows = {}
  for name in tostring(record.gpu or NO_GPU):gmatch "[^,]+" do
    local key = ("%8s"):format(name:sub(1, 40)) -- so that 10 sorts after 9
    chart.rows[key] = chart.rows[key]
      or { name = record.gpu and "GPU " .. name, slices = {}, marks = {} }
    rows[#rows + 1] = chart.rows[key]
  end
  return rows
end

---@param chart outlast.Chart
---@param record table
---@param kind string
---@param text string
local function add_mark(chart, record, kind, text)
  local slice = slice_of(chart, record.time or 0)
  for _, row in ipairs(rows_of(chart, record)) do
    local key = ("%04d %s"):format(slice, kind)
    local mark = row.marks[key]
      or { kind = kind, time = record.time or 0, text = text, node = record.node, more = -1 }
    mark.at, mark.more, row.marks[key] = (slice + 0.5) / SLICES, mark.more + 1, mark
  end
end

---@param row { slices: outlast.Slices }
---@param slice integer
---@param attempts integer
---@param bad integer
local function add_to_slice(row, slice, attempts, bad)
  if attempts > 0 then
    local counts = row.slices[slice] or { attempts = 0, bad = 0 }
    counts.attempts, counts.bad = counts.attempts + attempts, counts.bad + bad
    row.slices[slice] = counts
  end
end

---@param chart outlast.Chart
---@param attempt table or a result, from a source that has no attempts
local function add_attempt(chart, attempt)
  local is_bad, time = states.is_failure(attempt), attempt.time or 0
  for _, row in ipairs(rows_of(chart, attempt)) do
    for slice = slice_of(chart, time - (attempt.duration or 0)), slice_of(chart, time) do
      add_to_slice(row, slice, 1, is_bad and 1 or 0)
    end
  end
  local death = attempt.signal or (attempt.signals or {})[1] or attempt.exit_status and "exit"
  if attempt.state == "timedout" or death then
    local kind = attempt.state == "timedout" and "timeout" or "crash"
    add_mark(chart, attempt, kind, ("%s: %s"):format(death or "timed out", attempt.node))
  end
end

--- A slice's share of bad attempts is rounded up to fifths, so that one bad attempt is visible and
--- adjacent slices can be joined into one span.
---@param slices outlast.Slices
---@return string
local function render_slices(slices)
  local spans, before = {}, nil
  for slice = 0, SLICES - 1 do
    local bad = slices[slice] and math.ceil(5 * slices[slice].bad / slices[slice].attempts) / 5
    if bad then
      spans[#spans + 1] = bad ~= before and { from = slice / SLICES, bad = bad } or nil
      spans[#spans].to = (slice + 1) / SLICES
    end
    before = bad
  end
  local format = '<i style="left:%.1f%%;width:%.1f%%;--bad:%.0f%%"></i>'
  return table.concat(tables.map(spans, function(span)
    return format:format(100 * span.from, 100 * (span.to - span.from), 100 * span.bad)
  end))
end

---@param mark outlast.Mark
---@return string
local function render_mark(mark)
  local more = mark.more > 0 and (", and %s more"):format(words.number(mark.more)) or ""
  local title = ("%s\n%s%s"):format(document.moment(mark.time), words.line(mark.text, 300), more)
  local node = mark.node and (' href="#tests" data-node="%s"'):format(escape(mark.node)) or ""
  local format = '<a class="mark %s" style="left:%.2f%%" title="%s"%s></a>'
  return format:format(mark.kind, 100 * mark.at, escape(title), node)
end

--- Adds the summary's incidents, GPU events and stops, and renders the chart unless it is empty.
---@param chart outlast.Chart
---@param summary outlast.SourceSummary|{ name: string }
---@return string?
local function render_chart(chart, summary)
  for _, incident in ipairs(summary.incidents or {}) do
    add_mark(chart, incident, "incident", phrases.incident(incident))
  end
  for _, event in ipairs(summary.gpu_events or {}) do
    local kind = event.event == "lost" and "lost" or "incident"
    add_mark(chart, event, kind, phrases.gpu_event(event, summary.name))
  end
  local stops = tables.map(summary.stops or {}, function(stop)
    local time = stop.time or 0
    local at = (slice_of(chart, time) + 1) / SLICES
    return render_mark { kind = "stop", time = time, text = phrases.stop(stop), at = at, more = 0 }
  end)
  local without_gpu = summary.gpus and (summary.gpus[1] and "host" or "CPU") or "GPU unknown"
  local html = { ('<h3><code>%s</code></h3><div class="chart">'):format(escape(summary.name)) }
  for _, row in tables.sorted(chart.rows) do
    html[#html + 1] = ('<span>%s</span><div class="lane">'):format(escape(row.name or without_gpu))
    html[#html + 1] = render_slices(row.slices)
    for _, mark in tables.sorted(row.marks) do
      html[#html + 1] = render_mark(mark)
    end
    html[#html + 1] = table.concat(stops) .. "</div>\n"
  end
  local axis = '<span></span><div class="axis"><span>%s</span><span>%s later</span></div></div>'
  html[#html + 1] = axis:format(document.moment(chart.began), words.duration(chart.length))
  return next(chart.rows) and table.concat(html)
end

--- The sources that are not runs share one chart, of their verdicts that have a time.
---@param merged outlast.Merged
---@return string?
local function render_files(merged)
  local runs, began, ended = {}, math.huge, 0
  for _, summary in ipairs(merged.summaries) do
    runs[summary.name] = summary.kind == "run" or nil
    if summary.kind ~= "run" and summary.began then
      began, ended = math.min(began, summary.began), math.max(ended, summary.ended)
    end
  end
  if began > ended then
    return nil
  end
  local chart = new_chart(began, ended)
  for result in merged:each() do
    if result.state ~= "missed" and result.time > 0 and not runs[result.source] then
      add_attempt(chart, result)
    end
  end
  return render_chart(chart, { name = "dated verdicts from files" })
end

---@param journal string its path
---@param chart_of fun(source: string?): outlast.Chart?
local function add_journal(journal, chart_of)
  local how = {}
  function how.times_of(source)
    local chart = chart_of(source) or {}
    return chart.began, chart.length
  end
  function how.add_bad(attempt)
    local chart = chart_of(attempt.source)
    if chart then
      add_attempt(chart, attempt)
    end
  end
  for _, lane in ipairs(core.read_lanes(journal, how)) do
    local chart = chart_of(lane.source)
    for _, row in ipairs(chart and rows_of(chart, lane) or {}) do
      for index, attempts in ipairs(lane) do
        add_to_slice(row, index - 1, attempts, 0)
      end
    end
  end
end

--- Each run has a chart with its own time span, because runs can be days apart.
---@param merged outlast.Merged
---@return string? # nil if there is nothing to draw
function timeline.render(merged)
  local charts = {}
  for _, summary in ipairs(merged.summaries) do
    if summary.kind == "run" and summary.began then
      charts[summary] = new_chart(summary.began, summary.ended)
    end
  end
  for run_events, summary_of in merged:journals() do
    add_journal(run_events.journal, function(source)
      return charts[summary_of(source)]
    end)
  end
  local html = tables.map(merged.summaries, function(summary)
    return charts[summary] and render_chart(charts[summary], summary)
  end)
  html[#html + 1] = render_files(merged)
  return html[1] and table.concat(html, "\n")
end

return timeline
