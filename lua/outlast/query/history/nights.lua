--- Reads each source as one run, into a column of a grid, and puts the runs in order of time.
local Merged = require "outlast.query.merged"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local grids = require "outlast.core.grid"
local locate = require "outlast.query.locate"
local paths = require "outlast.util.paths"
local read = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- One of the paths that were given. It need not have run at night.
---@class outlast.Night
---@field name string
---@field sources outlast.Source[]
---@field first_source integer the number of the first, among the sources of all nights
---@field merged outlast.Merged its sources' facts. Its results are only in the grid
---@field time? number when it began
---@field position integer among the paths

---@param names string[]
---@return outlast.Night[]
local function locate_all(names)
  if #names > grids.most_columns then
    local advice = "at most %s runs can be read, and %s were given: give the latest"
    failure.raise(advice, words.number(grids.most_columns), words.number(#names))
  end
  local nights, count, by_path = {}, 0, {}
  for position, name in ipairs(names) do
    local sources = locate.sources { name }
    local path = file.real_path(sources[1].path) or name
    if by_path[path] then
      failure.raise("%s and %s are the same run: give each run once", by_path[path], name)
    end
    local night = { sources = sources, first_source = count + 1, position = position }
    night.name = name:gsub("(.)/+$", "%1")
    nights[position], count, by_path[path] = night, count + #sources, name
  end
  return nights
end

--- Fills the columns of the nights that are one journal or one file of JSON Lines, on every core.
---@param grid outlast.Grid
---@param rows outlast.Table
---@param nights outlast.Night[]
local function read_simple(grid, rows, nights)
  local wanted = tables.map(nights, function(night)
    local source = night.sources[1]
    local is_simple = #night.sources == 1 and not source.is_found and paths.is_regular(source.path)
    Merged.learn_secrets(night.sources)
    return is_simple
      and tables.overlay(source, { column = night.position, number = night.first_source })
  end)
  for index, facts in ipairs(grid:read(wanted)) do
    local night = nights[wanted[index].column]
    if facts then
      night.merged = Merged.of_facts(rows, night.sources, { facts }, { by_order = true })
    end
  end
end

---@param merged outlast.Merged
---@return number?
local function began(merged)
  local time
  for _, summary in ipairs(merged.summaries) do
    time = summary.began and math.min(time or math.huge, summary.began) or time
  end
  return time
end

---@param nights outlast.Night[]
---@param warnings string[] to add to
---@return outlast.Night[]
local function in_order_of_time(nights, warnings)
  local times, latest = {}, 0
  for _, night in ipairs(nights) do
    local has_verdicts = tables.any(night.merged.summaries, function(summary)
      return summary.completed > 0
    end)
    if has_verdicts and not night.time then
      local warning = "%s has no times, so the runs are taken in the order given; "
        .. "--by-order says that this is right"
      table.insert(warnings, warning:format(night.name))
      return nights
    end
    latest = night.time or latest
    times[night] = latest
  end
  return tables.ranked(nights, function(night)
    return times[night]
  end)
end

---@param names string[]
---@param options outlast.HistoryOptions
---@param visit? fun(night: outlast.Night) gets each night while its `merged` has its results
---@return outlast.Night[] nights in the order of the grid's columns
---@return outlast.Grid
---@return outlast.Merged rows with the latest failure of each test, and its cause
return function(names, options, visit)
  local nights = locate_all(names)
  local grid, rows = grids.new(#nights, options)
  read_simple(grid, rows, visit and {} or nights)
  for _, night in ipairs(nights) do
    if not night.merged then
      local reading = { other = rows, by_order = #night.sources == 1 }
      reading.across_architectures = options.across_architectures
      night.merged = Merged.unlabelled(night.sources, reading)
      if visit then
        visit(night)
      end
      grid:add(night.position, night.merged.table, night.first_source)
      night.merged:close()
    end
    night.time = began(night.merged)
  end
  local parts = tables.map(nights, function(night)
    return night.merged
  end)
  local all = Merged.of_parts(rows, parts, options.policy)
  if (options.policy or {})[1] then
    read.check_known(all, options.policy, grid:ids())
  end
  nights = options.by_order and nights or in_order_of_time(nights, all.warnings)
  grid:reorder(tables.map(nights, function(night)
    return night.position
  end))
  return nights, grid, all
end
