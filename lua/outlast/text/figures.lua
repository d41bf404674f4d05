--- The blocks of a document that only HTML shows.
local outcomes = require "outlast.model.outcomes"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local figures = {}

--- Percentages over columns, with a line for each series.
---@class outlast.Rates
---@field columns string[]
---@field points { column: integer, rate: number, series: string }[]

--- A row for each test, with a letter for each column: see model/outcomes.lua.
---@class outlast.OutcomeGrid
---@field columns string[]
---@field rows { label: string, note: string, outcomes: string }[]

local SERIES_COLOURS = 4

---@param text string
---@return string
local function escape(text)
  return words.markup(words.line(text, 500))
end

--- Draws each rate as a dot on its interval. All share one scale, from 0 to a round number.
---@param points outlast.Point[]
---@param render_line fun(line: outlast.Line): string
---@return string
function figures.plot(points, render_line)
  local highest, rendered, ticks, grid = 0, {}, {}, {}
  for _, point in ipairs(points) do
    highest = math.max(highest, point.high)
  end
  local most = highest > 50 and 100
    or highest > 25 and 50
    or highest > 10 and 25
    or highest > 5 and 10
    or 5
  for tick = 0, 5 do
    local x = 20 * tick
    grid[tick + 1] = ('<line class="grid" x1="%d%%" x2="%d%%" y2="100%%"/>'):format(x, x)
    ticks[tick + 1] = ('<text x="%d%%" y="14">%d%%</text>'):format(x, most * tick // 5)
  end
  local row = '<div>%s</div><svg class="%s" role="img"><title>%s</title>%s<line x1="%.2f%%" '
    .. 'x2="%.2f%%" y1="50%%" y2="50%%"/><circle cx="%.2f%%" cy="50%%" r="5"/></svg>'
  for index, point in ipairs(points) do
    local title = ("%.1f%%, from %.1f%% to %.1f%%"):format(point.rate, point.low, point.high)
    local low, high, rate = 100 * point.low / most, 100 * point.high / most, 100 * point.rate / most
    rendered[index] =
      row:format(render_line(point.label), point.kind, title, table.concat(grid), low, high, rate)
  end
  local plot =
    '<div class="plot">\n%s\n<div>Failure rate, with its interval</div><svg>%s</svg></div>'
  return plot:format(table.concat(rendered, "\n"), table.concat(ticks))
end

--- The names of the first and the last column, and a legend between them.
---@param columns string[]
---@param legend string[] HTML
---@return string
local function axis(columns, legend)
  local format =
    '<div class="axis"><code>%s</code><div class="legend">%s</div><code>%s</code></div>'
  return format:format(escape(columns[1]), table.concat(legend), escape(columns[#columns]))
end

--- The scale ends at 100%, and begins at a round number below the lowest rate.
---@param points { rate: number }[]
---@return number
local function span_of(points)
  local lowest = 100
  for _, point in ipairs(points) do
    lowest = math.min(lowest, point.rate)
  end
  for _, span in ipairs { 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50 } do
    if 100 - span <= lowest then
      return span
    end
  end
  return 100
end

---@param rates outlast.Rates
---@return string
function figures.rates(rates)
  local span, drawn, legend, series = span_of(rates.points), {}, {}, {}
  for tick = 0, 5 do
    local format =
      '<line class="grid" x2="100%%" y1="%d%%" y2="%d%%"/><text x="-8" y="%d%%" dy="4">%g%%</text>'
    table.insert(drawn, format:format(20 * tick, 20 * tick, 20 * tick, 100 - span * tick / 5))
  end
  for _, point in ipairs(rates.points) do
    local x = ("%.2f%%"):format(100 * (point.column - 0.5) / #rates.columns)
    local y = ("%.2f%%"):format(100 * (100 - point.rate) / span)
    local last = series[point.series]
    local class = last and last.class or "series-" .. #legend % SERIES_COLOURS
    if last then
      local format = '<line class="%s" x1="%s" y1="%s" x2="%s" y2="%s"/>'
      table.insert(drawn, format:format(class, last.x, last.y, x, y))
    else
      local name = point.series ~= "" and escape(point.series) or "passed, skipped or xfailed"
      table.insert(legend, ('<span><i class="%s"></i>%s</span>'):format(class, name))
    end
    local format = '<circle class="%s" cx="%s" cy="%s" r="3.5"><title>%s: %.2f%%</title></circle>'
    table.insert(drawn, format:format(class, x, y, escape(rates.columns[point.column]), point.rate))
    series[point.series] = { class = class, x = x, y = y }
  end
  local format =
    '<div class="rates"><svg role="img" aria-label="Pass rate by run">\n%s\n</svg>%s</div>'
  return format:format(table.concat(drawn, "\n"), axis(rates.columns, legend))
end

---@param kind outlast.OutcomeKind
---@return string
local function class_of(kind)
  return kind.letter == "R" and "retried" or kind.state
end

--- Equal neighbours are one element, since a page can have 400,000 cells.
---@param letters string
---@param columns string[]
---@param seen table<string, true?> gets the letters
---@return string
local function render_cells(letters, columns, seen)
  local cells, first = {}, 1
  while first <= #letters do
    local letter, last = letters:sub(first, first), first
    while letters:sub(last + 1, last + 1) == letter do
      last = last + 1
    end
    local kind = outcomes.by_letter[letter]
    local runs = columns[first] .. (last > first and " to " .. columns[last] or "")
    local format = '<i class="%s" style="flex-grow:%d" title="%s: %s"></i>'
    table.insert(cells, format:format(class_of(kind), last - first + 1, escape(runs), kind.name))
    seen[letter], first = true, last + 1
  end
  return table.concat(cells)
end

---@param grid outlast.OutcomeGrid
---@return string
function figures.grid(grid)
  local seen = {}
  local rows = tables.map(grid.rows, function(row)
    local format = '<code title="%s">%s</code><span>%s</span><div class="cells">%s</div>'
    local label, cells =
      escape(words.shorten_middle(row.label, 64)), render_cells(row.outcomes, grid.columns, seen)
    return format:format(escape(row.label), label, row.note, cells)
  end)
  local legend = tables.map(outcomes.all, function(kind)
    return seen[kind.letter]
      and ('<span><i class="%s"></i>%s</span>'):format(class_of(kind), kind.name)
  end)
  local format = '<div class="outcomes" style="--runs:%d">%s\n%s\n</div>'
  return format:format(#grid.columns, axis(grid.columns, legend), table.concat(rows, "\n"))
end

return figures
