--- A report in each format. Only the one that is asked for is loaded.
local Folder = require "outlast.run.folder"
local History = require "outlast.history"
local Merged = require "outlast.merge"
local Packed = require "outlast.bundle.packed"
local Results = require "outlast.results"
local json = require "outlast.core.json"
local report = require "outlast.report"
local sources = require "outlast.sources"

local formats = {}

---@alias outlast.Format "text"|"md"|"html"|"json"|"junit"

--- Markdown is fitted into `room` bytes.
---@alias outlast.Renderer fun(room: integer?, newline: string?): string

---@type table<string, fun(merged: outlast.Merged, room: integer?, newline: string?): string>
local renderers = {}

function renderers.text(merged)
  return require("outlast.report.text").render(report.of(merged), merged:name())
end

function renderers.json(merged)
  return json.encode(report.of(merged), true)
end

function renderers.md(merged, room, newline)
  local data, members = report.of(merged)
  return require("outlast.report.markdown").fit(function(limits)
    return require "outlast.report.contents"(data, members, limits)
  end, room, newline)
end

function renderers.html(merged)
  return require "outlast.report.html"(merged, report.of(merged))
end

function renderers.junit(merged)
  return require "outlast.report.junit"(merged)
end

---@param merged outlast.Merged
---@param format outlast.Format
---@return outlast.Renderer
local function of_verdicts(merged, format)
  return function(room, newline)
    return renderers[format](merged, room, newline)
  end
end

--- An experiment or a bisection is reported by its answer.
---@param results outlast.Results
---@param format outlast.Format
---@return outlast.Renderer
function formats.of_run(results, format)
  if History.kind_of(results.run) ~= "run" then
    return require "outlast.trials.report"(results, format)
  end
  return of_verdicts(Merged.of_run(results), format)
end

---@param names string[]
---@param format outlast.Format
---@param options outlast.MergeOptions
---@return outlast.Renderer
function formats.of_sources(names, format, options)
  local is_sole = #names == 1 and format ~= "junit"
  local is_packed = is_sole and not (options.policy or {})[1] and Packed.top_of(names[1])
  local first = is_sole and Folder.at(names[1]):first_record()
  if is_packed or first and History.kind_of(first) ~= "run" then
    return formats.of_run(Results.view(names[1]), format)
  end
  return of_verdicts(sources.read(names, options), format)
end

return formats
