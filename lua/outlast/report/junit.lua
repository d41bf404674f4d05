--- Results as JUnit XML. src/report/junit_cases.h writes each case.
local core = require "outlast.core.report"
local json = require "outlast.core.json"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local attribute = core.attribute

local SUITE = '  <testsuite name="%s" %s%s>\n'

--- What pytest's own JUnit file would contain in addition.
---@class outlast.JunitExtras
---@field prefix? string for the classes
---@field properties? table<string, string[][]> by node, each a name and a value

---@param tally outlast.Tally
---@param incidents? integer each is an error
---@return string
local function count_attributes(tally, incidents)
  local failures, more = tally.failed + tally.timedout, incidents or 0
  return ('tests="%d" failures="%d" errors="%d" skipped="%d" time="%.3f"'):format(
    tally.total + more,
    failures,
    tally.bad - failures + more,
    tally.total - tally.bad - tally.passed,
    tally.seconds
  )
end

--- An incident is written as an error, so that CI fails.
---@param merged outlast.Merged
---@return string[] cases
local function render_incidents(merged)
  local cases = {}
  local format = [[
    <testcase classname="outlast.incidents" name="%s" time="0.000">
      <properties><property name="outlast.incident" value="%s"/></properties>
      <error type="incident" message="%s">%s</error>
    </testcase>
]]
  for _, summary in ipairs(merged.summaries) do
    local run_events = merged.found_in[summary].run_events
    for _, incident in ipairs(summary.incidents or {}) do
      cases[#cases + 1] = format:format(
        attribute(("%d: %s %s"):format(#cases + 1, incident.reason, incident.suite or "")),
        core.record_attribute(json.encode(incident)),
        attribute(phrases.incident(incident)),
        words.markup(run_events and run_events:output(incident) or "")
      )
    end
  end
  return cases
end

---@param properties table<string, string[][]>
---@return table<string, string>
local function render_properties(properties)
  local rendered = {}
  for node, list in pairs(properties) do
    rendered[node] = table.concat(tables.map(list, function(pair)
      return ('<property name="%s" value="%s"/>'):format(attribute(pair[1]), attribute(pair[2]))
    end))
  end
  return rendered
end

---@param merged outlast.Merged
---@param write outlast.Sink
---@param extras? outlast.JunitExtras
return function(merged, write, extras)
  extras = extras or {}
  local incidents = render_incidents(merged)
  local how = {
    prefix = extras.prefix or "",
    properties = render_properties(extras.properties or {}),
    write = write,
    output_of = function(result)
      return merged:output_of(result)
    end,
  }
  write '<?xml version="1.0" encoding="UTF-8"?>\n'
  write(('<testsuites name="outlast" %s>\n'):format(count_attributes(merged:tally(), #incidents)))
  for _, suite in ipairs(merged:suites()) do
    local results = merged:list("all", suite)
    local tally, format = results:tally(), '! timestamp="%Y-%m-%dT%H:%M:%SZ"'
    local timestamp = tally.began and os.date(format, math.floor(tally.began)) or ""
    if tally.total > 0 then
      write(SUITE:format(attribute(suite), count_attributes(tally), timestamp))
      core.write_junit(results, how)
      write "  </testsuite>\n"
    end
  end
  if incidents[1] then
    local none = tables.overlay(states.empty_tally(), { seconds = 0 })
    write(SUITE:format("outlast.incidents", count_attributes(none, #incidents), ""))
    write(table.concat(incidents) .. "  </testsuite>\n")
  end
  write "</testsuites>\n"
end
