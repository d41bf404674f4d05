--- A report in plain text.
local gpus = require "outlast.report.gpus"
local lines = require "outlast.report.lines"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

local text = {}

--- A heading and the first `most` of its entries, or nothing if there are none.
---@param heading string
---@param entries string[]
---@param most? integer
---@return string[]
local function section(heading, entries, most)
  if #entries == 0 then
    return {}
  end
  local body = words.some(entries, most or #entries, "\n"):gsub("\n", "\n  ")
  return { "", ("%s (%s):"):format(heading, words.number(#entries)), "  " .. body }
end

---@generic T
---@param list T[]
---@param describe fun(element: T): string
---@return string[]
local function described(list, describe)
  local entries = {}
  for index, element in ipairs(list) do
    entries[index] = describe(element)
  end
  return entries
end

---@param result outlast.Result
---@return string
local function describe_result(result)
  return ("%-9s%s"):format(result.state, lines.result(result))
end

---@param result outlast.Result
---@return string
local function describe_quarantined(result)
  local entry = lines.stacked { lines.title(result), lines.why_quarantined(result) }
  return ("%-9s%s"):format(result.state, entry)
end

--- Those that read the same are told once, with the output of the last.
---@param incidents table[]
---@param folder string
---@return string[]
local function describe_incidents(incidents, folder)
  local entries, seen = {}, {}
  for _, incident in ipairs(incidents) do
    local line = lines.incident(incident)
    local same = seen[line] or { index = #entries + 1, times = 0 }
    seen[line], same.times = same, same.times + 1
    local times = same.times > 1 and (" (%d times)"):format(same.times) or ""
    local output = incident.output and words.line(("%s/%s"):format(folder, incident.output))
    entries[same.index] = line .. times .. (output and "\n  output: " .. output or "")
  end
  return entries
end

--- All that deserves a look, with at most `most` entries of each kind.
---@param data outlast.Report
---@param folder string
---@param most? integer
---@return string[]
function text.findings(data, folder, most)
  local findings = tables.join(
    section("Failures", described(data.failures, describe_result), most),
    section("Flaky", described(data.flaky, describe_result), most),
    section(
      "Quarantined, and deliberately unresolved",
      described(data.quarantined, describe_quarantined),
      most
    ),
    section("Not collected", described(data.not_collected, describe_result), most),
    section("Without a worker", described(data.no_worker, describe_result), most),
    section("Incidents", describe_incidents(data.incidents, folder), most),
    section("Files that collected no tests", described(data.empty_files, words.line), most)
  )
  for _, unmatched in ipairs(data.unmatched) do
    local heading = ("IDs in %s that match no test"):format(words.line(unmatched.source))
    findings = tables.join(findings, section(heading, described(unmatched.ids, words.line), most))
  end
  return findings
end

--- Why tests are missed, as a line, or nil.
---@param data outlast.Report
---@return string?
function text.missed(data)
  local parts = {}
  for reason, count in tables.sorted(data.missed) do
    parts[#parts + 1] = words.number(count) .. " " .. words.line(reason)
  end
  return #parts > 0 and "Missed: " .. table.concat(parts, ", ") or nil
end

---@param data outlast.Report
---@return string[]
local function suite_table(data)
  local columns = tables.join({ "total" }, vocabulary.states)
  local function row(name, counts)
    return tables.join(
      { name },
      described(columns, function(column)
        return words.number(counts[column])
      end)
    )
  end
  local rows = { tables.join({ "suite" }, columns) }
  for _, counts in ipairs(data.suites) do
    rows[#rows + 1] = row(counts.suite, counts)
  end
  rows[#rows + 1] = row("total", data.totals)
  return lines.columns(rows, function(column)
    return column > 1
  end)
end

---@param data outlast.Report
---@param folder string
---@return string
function text.render(data, folder)
  local head = {
    ("%s: %s, after %s"):format(words.line(folder), data.state, words.duration(data.elapsed)),
    lines.totals(tables.overlay(data.totals, { flaky = #data.flaky })),
    ("Pass rate %.2f%% (passed, skipped and xfailed), failing rate %.2f%%"):format(
      data.pass_rate,
      data.failing_rate
    ),
  }
  head[#head + 1] = text.missed(data)
  head[#head + 1] = data.stop and lines.stop(data.stop)
  head = tables.join(head, gpus.in_report(data, folder), { "" })
  return table.concat(tables.join(head, suite_table(data), text.findings(data, folder)), "\n")
    .. "\n"
end

return text
