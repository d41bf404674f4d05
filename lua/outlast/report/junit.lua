--- Results as JUnit XML, named as pytest would name them.
---
--- JUnit has no word for most of what a result says, nor a way back from its names to node IDs. So
--- each case also has its whole record as a property, which outlast reads back.
local json = require "outlast.core.json"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local escape = words.markup

--- What pytest's own file would have had.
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

--- A test with no verdict is an error, unless it was meant to be left out: CI must not pass on it.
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

--- JSON's own escapes keep what XML cannot hold.
---@param line string
---@return string
local function record_attribute(line)
  local function spell(character)
    return ("\\u%04x"):format(utf8.codepoint(character))
  end
  local spelt = line:sub(1, -2):gsub("\127", spell):gsub("\194[\128-\159]", spell)
  return attribute((spelt:gsub("\239\191[\190\191]", spell)))
end

---@param merged outlast.Merged
---@param result outlast.Result
---@param extras outlast.JunitExtras
---@return string xml
---@return string? element
local function render_case(merged, result, extras)
  local classname, name = names_of(result.node)
  classname = (extras.prefix or "") ~= "" and extras.prefix .. "." .. classname or classname
  local properties = {}
  for index, pair in ipairs((extras.properties or {})[result.node] or {}) do
    local format = '<property name="%s" value="%s"/>'
    properties[index] = format:format(attribute(pair[1]), attribute(pair[2]))
  end
  local element, kind = outcome_of(result)
  local output = (result.flaky or states.is_failure(result)) and merged:output_of(result) or nil
  local xml = {
    ('    <testcase classname="%s" name="%s" time="%.3f">'):format(
      attribute(classname),
      attribute(name),
      result.duration
    ),
    ('      <properties>%s<property name="outlast.result" value="%s"/></properties>'):format(
      table.concat(properties),
      record_attribute(merged.table:line(result.node))
    ),
  }
  if element then
    local message =
      table.concat({ result.reason or result.message, result.reason and result.message }, ": ")
    local tag = '      <%s type="%s" message="%s">%s</%s>'
    local text = not result.flaky and output or ""
    xml[#xml + 1] =
      tag:format(element, attribute(kind or ""), attribute(message), escape(text), element)
  end
  xml[#xml + 1] = result.flaky
      and output
      and ("      <system-out>%s</system-out>"):format(escape(output))
    or nil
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

--- A fault of no test is an error too, or CI would pass on it.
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
    local run_events = merged.holders[summary].run_events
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
  for _, suite in ipairs(merged:suites()) do
    local cases, counts, began = {}, no_counts(), math.huge
    for index, result in ipairs(merged:list("all", suite)) do
      local case, element = render_case(merged, result, extras or {})
      cases[index], counts[element or "passed"] = case, counts[element or "passed"] + 1
      began = result.time > result.duration and math.min(began, result.time - result.duration)
        or began
      counts.tests, counts.time = index, counts.time + result.duration
    end
    for name, count in pairs(counts) do
      totals[name] = totals[name] + count
    end
    local format = '  <testsuite name="%s" %s%s>\n%s\n  </testsuite>'
    local timestamp = began < math.huge
        and os.date('! timestamp="%Y-%m-%dT%H:%M:%SZ"', math.floor(began))
      or ""
    xml[#xml + 1] = cases[1]
      and format:format(
        attribute(suite),
        count_attributes(counts),
        timestamp,
        table.concat(cases, "\n")
      )
  end
  local incidents, counts = render_incidents(merged), no_counts()
  if incidents[1] then
    counts.tests, counts.error = #incidents, #incidents
    totals.tests, totals.error = totals.tests + #incidents, totals.error + #incidents
    local format = '  <testsuite name="outlast.incidents" %s>\n%s\n  </testsuite>'
    xml[#xml + 1] = format:format(count_attributes(counts), table.concat(incidents, "\n"))
  end
  xml[2] = ('<testsuites name="outlast" %s>'):format(count_attributes(totals))
  return table.concat(xml, "\n") .. "\n</testsuites>\n"
end
