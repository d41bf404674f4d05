--- A report in each format. Only the one that is asked for is loaded.
local json = require "outlast.core.json"
local report = require "outlast.report"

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

return formats
