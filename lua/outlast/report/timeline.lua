--- When each GPU was testing, and where things went wrong, in few enough pieces to draw.
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"

local SLICES = 500
local NO_GPU = "~" -- sorts last

---@class outlast.Mark
---@field kind "crash"|"timeout"|"incident"|"lost"|"stop"
---@field time number
---@field text string
---@field node? string
---@field at number from 0 to 1
---@field more integer of its kind in the same slice

---@class outlast.Lane
---@field name string
---@field spans { from: number, to: number, bad: number }[] all shares, from 0 to 1
---@field marks outlast.Mark[]

---@class outlast.Chart
---@field title string
---@field began number
---@field ended number
---@field lanes outlast.Lane[]
---@field stops outlast.Mark[]

---@alias outlast.Slices table<integer, { attempts: integer, bad: integer }>

--- A chart in the making.
---@class outlast.Draft
---@field began number
---@field length number
---@field lanes table<string, { name: string?, slices: outlast.Slices, marks: table }>

---@param draft outlast.Draft
---@param time number
---@return integer
local function slice_of(draft, time)
  return math.floor(math.max(0, math.min((time - draft.began) / draft.length * SLICES, SLICES - 1)))
end

--- A record can be on several GPUs at once, or on none.
---@param draft outlast.Draft
---@param record { gpu: string? }
---@return table[]
local function lanes_of(draft, record)
  local lanes = {}
  for name in tostring(record.gpu or NO_GPU):gmatch "[^,]+" do
    local key = ("%8s"):format(name:sub(1, 40)) -- so that 10 sorts after 9
    draft.lanes[key] = draft.lanes[key]
      or { name = record.gpu and "GPU " .. name, slices = {}, marks = {} }
    lanes[#lanes + 1] = draft.lanes[key]
  end
  return lanes
end

---@param draft outlast.Draft
---@param record table
---@param kind string
---@param text string
local function add_mark(draft, record, kind, text)
  local slice = slice_of(draft, record.time or 0)
  for _, lane in ipairs(lanes_of(draft, record)) do
    local key = ("%04d %s"):format(slice, kind)
    local mark = lane.marks[key]
      or { kind = kind, time = record.time or 0, text = text, node = record.node, more = -1 }
    mark.at, mark.more, lane.marks[key] = (slice + 0.5) / SLICES, mark.more + 1, mark
  end
end

---@param draft outlast.Draft
---@param attempt table or a result, from a source that has no attempts
local function add_attempt(draft, attempt)
  local is_bad, time = states.is_failure(attempt), attempt.time or 0
  for _, lane in ipairs(lanes_of(draft, attempt)) do
    for slice = slice_of(draft, time - (attempt.duration or 0)), slice_of(draft, time) do
      local counts = lane.slices[slice] or { attempts = 0, bad = 0 }
      counts.attempts, counts.bad = counts.attempts + 1, counts.bad + (is_bad and 1 or 0)
      lane.slices[slice] = counts
    end
  end
  local death = attempt.signal or (attempt.signals or {})[1] or attempt.exit_status and "exit"
  if attempt.state == "timedout" or death then
    local kind = attempt.state == "timedout" and "timeout" or "crash"
    add_mark(draft, attempt, kind, ("%s: %s"):format(death or "timed out", attempt.node))
  end
end

--- Shares are rounded up to fifths, so that one bad attempt shows, and neighbours can be joined.
---@param slices outlast.Slices
---@return table[]
local function spans_of(slices)
  local spans, before = {}, nil
  for slice = 0, SLICES - 1 do
    local bad = slices[slice] and math.ceil(5 * slices[slice].bad / slices[slice].attempts) / 5
    if bad then
      spans[#spans + 1] = bad ~= before and { from = slice / SLICES, bad = bad } or nil
      spans[#spans].to = (slice + 1) / SLICES
    end
    before = bad
  end
  return spans
end

---@param draft outlast.Draft
---@param summary outlast.SourceSummary|{ name: string }
---@return outlast.Chart
local function finish(draft, summary)
  local chart = {
    title = summary.name,
    began = draft.began,
    ended = draft.began + draft.length,
    lanes = {},
    stops = {},
  }
  for _, incident in ipairs(summary.incidents or {}) do
    add_mark(draft, incident, "incident", phrases.incident(incident))
  end
  for _, event in ipairs(summary.gpu_events or {}) do
    add_mark(
      draft,
      event,
      event.event == "lost" and "lost" or "incident",
      phrases.gpu_event(event, summary.name)
    )
  end
  for index, stop in ipairs(summary.stops or {}) do
    local time = stop.time or 0
    chart.stops[index] = {
      kind = "stop",
      time = time,
      text = phrases.stop(stop),
      at = (slice_of(draft, time) + 1) / SLICES,
      more = 0,
    }
  end
  for _, lane in tables.sorted(draft.lanes) do
    local marks = {}
    for _, mark in tables.sorted(lane.marks) do
      marks[#marks + 1] = mark
    end
    local name = lane.name
      or summary.gpus and (summary.gpus[1] and "host" or "CPU")
      or "GPU unknown"
    chart.lanes[#chart.lanes + 1] = { name = name, spans = spans_of(lane.slices), marks = marks }
  end
  return chart
end

---@param began number
---@param ended number
---@return outlast.Draft
local function draft_over(began, ended)
  return { began = began, length = math.max(ended - began, 0.001), lanes = {} }
end

--- The other sources share a chart of their dated verdicts.
---@param merged outlast.Merged
---@return outlast.Chart?
local function chart_of_files(merged)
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
  local draft = draft_over(began, ended)
  for result in merged:each() do
    if result.state ~= "missed" and result.time > 0 and not runs[result.source] then
      add_attempt(draft, result)
    end
  end
  return finish(draft, { name = "dated verdicts from files" })
end

--- Each run has a chart with its own span of time, since runs can be days apart.
---@param merged outlast.Merged
---@return outlast.Chart[]
return function(merged)
  local drafts, charts = {}, {}
  for _, summary in ipairs(merged.summaries) do
    drafts[summary] = summary.kind == "run"
        and summary.began
        and draft_over(summary.began, summary.ended)
      or nil
  end
  for record, summary in merged:records() do
    if record.event == "attempt" and drafts[summary] then
      add_attempt(drafts[summary], record)
    end
  end
  for _, summary in ipairs(merged.summaries) do
    local chart = drafts[summary] and finish(drafts[summary], summary)
    charts[#charts + 1] = chart and chart.lanes[1] and chart or nil
  end
  local of_files = chart_of_files(merged)
  charts[#charts + 1] = of_files and of_files.lanes[1] and of_files or nil
  return charts
end
