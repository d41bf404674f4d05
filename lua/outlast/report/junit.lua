--- Results as JUnit XML, named as pytest would name them.
---
--- JUnit has no place for most fields of a result, and its names cannot be converted back to node
--- IDs. So each case also has its whole record as a property, which outlast reads back.
local json = require "outlast.core.json"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local escape = words.markup

local PROPERTY = '<property name="%s" value="%s"/>'

--- What pytest's own JUnit file would contain in addition.
---@class outlast.JunitExtras
---@field prefix? string for the classes
---@field properties? table<string, string[][]> by node, each a name and a value

---@param text string
---@return string
local function attribute(text)
  return (escape(text):gsub("[\n\t]", { ["\n"] = "&#10;", ["\t"] = "&#9;" }))
end

---@param node string
---@return string classname
---@return string name
local function names_of(node)
  local suite = test_ids.suite_of(node)
  local module = suite:gsub("%.py$", ""):gsub("/", ".")
  if suite == node then
    return "", module
  end
  local address, parameters = node:sub(#suite + 1):match "^([^[]*)(.*)$"
  local classes, name = address:match "^(.*)::(.*)$"
  return module .. classes:gsub("::", "."), name .. parameters
end

--- A missed test is an error, so that CI fails, unless the test was excluded.
---@param result outlast.Result
---@return string? element
---@return string? type
local function outcome_of(result)
  if result.state == "missed" then
    return states.is_bad(result) and "error" or "skipped", "missed"
  elseif states.is_failure(result) then
    return result.state == "error" and "error" or "failure", result.signature or result.state
  elseif result.state ~= "passed" then
    return "skipped", result.state == "xfailed" and "pytest.xfail" or "pytest.skip"
  end
  return nil, nil
end

--- Characters that XML cannot contain are written as JSON escapes.
---@param line string
---@return string
local function record_attribute(line)
  local function json_escape(character)
    return ("\\u%04x"):format(utf8.codepoint(character))
  end
  local escaped = line:sub(1, -2):gsub("\127", json_escape):gsub("\194[\128-\159]", json_escape)
  return attribute((escaped:gsub("\239\191[\190\191]", json_escape)))
end

---@param merged outlast.Merged
---@param result outlast.Result
---@param extras outlast.JunitExtras
---@return string xml
---@return string? element
local function render_case(merged, result, extras)
  local classname, name = names_of(result.node)
  classname = (extras.prefix or "") ~= "" and extras.prefix .. "." .. classname or classname
  local properties = tables.map((extras.properties or {})[result.node] or {}, function(pair)
    return PROPERTY:format(attribute(pair[1]), attribute(pair[2]))
  end)
  local record = record_attribute(merged.table:line(result.node))
  properties[#properties + 1] = PROPERTY:format("outlast.result", record)
  local element, kind = outcome_of(result)
  local output = (result.flaky or states.is_failure(result)) and merged:output_of(result) or nil
  local opening = '    <testcase classname="%s" name="%s" time="%.3f">'
  local xml = {
    opening:format(attribute(classname), attribute(name), result.duration),
    ("      <properties>%s</properties>"):format(table.concat(properties)),
  }
  if element then
    local message =
      table.concat({ result.reason or result.message, result.reason and result.message }, ": ")
    local tag = '      <%s type="%s" message="%s">%s</%s>'
    local text = not result.flaky and output or ""
    xml[#xml + 1] =
      tag:format(element, attribute(kind or ""), attribute(message), escape(text), element)
  end
  if result.flaky and output then
    xml[#xml + 1] = ("      <system-out>%s</system-out>"):format(escape(output))
  end
  xml[#xml + 1] = "    </testcase>"
  return table.concat(xml, "\n"), element
end

---@param counts table<string, number>
---@return string
local function count_attributes(counts)
  local format = 'tests="%d" failures="%d" errors="%d" skipped="%d" time="%.3f"'
  return format:format(counts.tests, counts.failure, counts.error, counts.skipped, counts.time)
end

---@return table<string, number>
local function no_counts()
  return { tests = 0, failure = 0, error = 0, skipped = 0, passed = 0, time = 0 }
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
    </testcase>]]
  for _, summary in ipairs(merged.summaries) do
    local run_events = merged.found_in[summary].run_events
    for _, incident in ipairs(summary.incidents or {}) do
      cases[#cases + 1] = format:format(
        attribute(("%d: %s %s"):format(#cases + 1, incident.reason, incident.suite or "")),
        record_attribute(json.encode(incident) .. "\n"),
        attribute(phrases.incident(incident)),
        escape(run_events and run_events:output(incident) or "")
      )
    end
  end
  return cases
end

---@param merged outlast.Merged
---@param extras? outlast.JunitExtras
---@return string
return function(merged, extras)
  local xml, totals = { '<?xml version="1.0" encoding="UTF-8"?>', "" }, no_counts()
  local function add_suite(name, cases, counts, timestamp)
    for key, count in pairs(counts) do
      totals[key] = totals[key] + count
    end
    local format = '  <testsuite name="%s" %s%s>\n%s\n  </testsuite>'
    local body = table.concat(cases, "\n")
    xml[#xml + 1] = cases[1] and format:format(name, count_attributes(counts), timestamp, body)
  end
  for _, suite in ipairs(merged:suites()) do
    local cases, counts, began = {}, no_counts(), math.huge
    for index, result in ipairs(merged:list("all", suite)) do
      local case, element = render_case(merged, result, extras or {})
      cases[index], counts[element or "passed"] = case, counts[element or "passed"] + 1
      began = result.time > result.duration and math.min(began, result.time - result.duration)
        or began
      counts.tests, counts.time = index, counts.time + result.duration
    end
    local format = '! timestamp="%Y-%m-%dT%H:%M:%SZ"'
    local timestamp = began < math.huge and os.date(format, math.floor(began)) or ""
    add_suite(attribute(suite), cases, counts, timestamp)
  end
  local incidents, counts = render_incidents(merged), no_counts()
  counts.tests, counts.error = #incidents, #incidents
  add_suite("outlast.incidents", incidents, counts, "")
  xml[2] = ('<testsuites name="outlast" %s>'):format(count_attributes(totals))
  return table.concat(xml, "\n") .. "\n</testsuites>\n"
end
