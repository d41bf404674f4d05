--- A report in each format. Only the one that is asked for is loaded.
local Folder = require "outlast.run.folder"
local History = require "outlast.history"
local json = require "outlast.core.json"
local report = require "outlast.report"
local sources = require "outlast.sources"

---@alias outlast.Format "text"|"md"|"html"|"json"|"junit"

--- Markdown is fitted into `room` bytes.
---@alias outlast.Renderer fun(room: integer?, newline: string?): string

---@type table<string, fun(merged: outlast.Merged, room: integer?, newline: string?): string>
local formats = {}

function formats.text(merged)
  return require("outlast.report.text").render(report.of(merged), merged:name())
end

function formats.json(merged)
  return json.encode(report.of(merged), true)
end

function formats.md(merged, room, newline)
  local data, members = report.of(merged)
  return require("outlast.report.markdown").fit(function(limits)
    return require "outlast.report.contents"(data, members, limits)
  end, room, newline)
end

function formats.html(merged)
  return require "outlast.report.html"(merged, report.of(merged))
end

function formats.junit(merged)
  return require "outlast.report.junit"(merged)
end

--- Reads the sources. An experiment or a bisection by itself is reported by its answer.
---@param names string[]
---@param format outlast.Format
---@param options outlast.MergeOptions
---@return outlast.Renderer
return function(names, format, options)
  local first = #names == 1 and format ~= "junit" and Folder.at(names[1]):first_record()
  if first and History.kind_of(first) ~= "run" then
    return require "outlast.trials.report"(require("outlast.results").open(names[1]), format)
  end
  local merged = sources.read(names, options)
  return function(room, newline)
    return formats[format](merged, room, newline)
  end
end
