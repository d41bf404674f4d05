--- Renders a report as plain text.
local by_cause = require "outlast.report.by_cause"
local gpus = require "outlast.report.gpus"
local headline = require "outlast.report.headline"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local timesheet = require "outlast.model.timesheet"
local words = require "outlast.util.words"

local text = {}

local MAX_SKIP_REASONS = 20

--- A heading and the first `most` elements, or nothing if there are no elements.
---@generic T
---@param heading string
---@param elements T[]
---@param describe fun(element: T): string
---@param most? integer
---@return string[]
local function section(heading, elements, describe, most)
  if #elements == 0 then
    return {}
  end
  local shown = table.move(elements, 1, math.min(most or #elements, #elements), 1, {})
  local rest = #elements > #shown and ("\nand %s more"):format(words.number(#elements - #shown))
  local body = table.concat(tables.map(shown, describe), "\n") .. (rest or "")
  local title = ("%s (%s):"):format(heading, words.number(#elements))
  return { "", title, "  " .. body:gsub("\n", "\n  ") }
end

---@param result outlast.Result
---@return string
local function describe_result(result)
  return ("%-9s%s"):format(result.state, phrases.result(result))
end

---@param result outlast.Result
---@return string
local function describe_without_cause(result)
  return ("%-9s%s"):format(result.state, phrases.title(result))
end

---@param result outlast.Result
---@return string
local function why_quarantined(result)
  local entry = phrases.stacked { phrases.title(result), phrases.why_quarantined(result) }
  return ("%-9s%s"):format(result.state, entry)
end

--- The causes of the failures, and the most common reasons for skips.
---@param data outlast.Report
---@param most? integer causes
---@return string[]
function text.causes(data, most)
  local merge = data.merge_command and "  First: " .. words.line(data.merge_command)
  return tables.join(
    section("Causes", data.causes, by_cause.describe, most),
    section("Explanations", data.explained or {}, by_cause.describe_explanation, most),
    { merge },
    section("Reasons for skips", data.skips, by_cause.describe_skip, most and 3 or MAX_SKIP_REASONS)
  )
end

--- The failures and other problems, with at most `most` entries of each kind.
---@param data outlast.Report
---@param folder string
---@param most? integer
---@return string[]
function text.findings(data, folder, most)
  local function describe_incident(entry)
    local last = entry.last
    local path = last.output and words.line(("%s/%s"):format(last.folder or folder, last.output))
    return entry.text .. (path and "\n  output: " .. path or "")
  end
  local stale = phrases.stale_verdicts(data.predates_change)
  local findings = tables.join(
    section("Bad, and not known", data.not_known or {}, describe_result, most),
    section("Known failures that now pass", data.now_pass or {}, words.line, most),
    section("Failures", data.failures, describe_result, most),
    section("Order-dependent", data.order_dependent, phrases.title, most),
    data.order_dependent[1] and { "  " .. phrases.ORDER_DEPENDENT } or {},
    section("Flaky", data.flaky, describe_result, most),
    section("Replaced a failure", data.failed_earlier, describe_without_cause, most),
    section("Verdicts that predate a change", stale, tostring, most),
    section("What changed", stale[1] and data.changes or {}, words.line, most),
    section(phrases.INTERFERENCE, data.interference, words.line),
    section("Quarantined, and deliberately unresolved", data.quarantined, why_quarantined, most),
    section("Not collected", data.not_collected, describe_result, most),
    section("Without a worker", data.no_worker, describe_result, most),
    section("Without a GPU", data.no_gpu, describe_result, most),
    section("Files that skipped all their tests", data.skipped_files, phrases.result, most),
    section("Incidents", phrases.incidents(data.incidents), describe_incident, most),
    section("Files that collected no tests", data.empty_files, words.line, most)
  )
  for _, unmatched in ipairs(data.unmatched) do
    local heading = ("IDs in %s that match no test"):format(words.line(unmatched.source))
    findings = tables.join(findings, section(heading, unmatched.ids, words.line, most))
  end
  return findings
end

--- A line with the number of missed tests for each reason, or nil if none is missed.
---@param data outlast.Report
---@return string?
function text.missed(data)
  local parts = {}
  for reason, count in tables.sorted(data.missed) do
    local missed = count - (reason == "pending" and data.waiting or 0)
    if missed > 0 then
      table.insert(parts, words.number(missed) .. " " .. words.line(reason))
    end
  end
  return #parts > 0 and "Missed: " .. table.concat(parts, ", ") or nil
end

---@param data outlast.Report
---@return string[]
local function suite_table(data)
  local columns = tables.join({ "total" }, states.all)
  local function row(name, counts)
    local cells = tables.map(columns, function(column)
      return words.number(counts[column])
    end)
    return tables.join({ name }, cells)
  end
  local rows = { tables.join({ "suite" }, columns) }
  for _, counts in ipairs(data.suites) do
    rows[#rows + 1] = row(counts.suite, counts)
  end
  rows[#rows + 1] = row("total", data.totals)
  return phrases.columns(rows, function(column)
    return column > 1
  end)
end

--- How complete each source is, how each run ended, and where the verdicts came from.
---@param data outlast.Report
---@return string[]
local function describe_sources(data)
  local rows, notes = { { "source", "kind", "planned", "completed", "pending" } }, {}
  for _, summary in ipairs(data.sources) do
    local counts = tables.map({ summary.planned, summary.completed, summary.pending }, words.number)
    rows[#rows + 1] = tables.join({ summary.name, phrases.kind(summary) }, counts)
    local troubles = summary.health and gpus.in_report(summary, summary.name) or {}
    for _, note in ipairs(tables.join({ summary.stop and phrases.stop(summary.stop) }, troubles)) do
      notes[#notes + 1] = words.line(summary.name) .. ": " .. note
    end
  end
  local provenance = section("Provenance", data.provenance, function(row)
    return words.line(words.count(row.verdicts, "verdict") .. " from " .. phrases.origin(row))
  end)
  local aligned = phrases.columns(rows, function(column)
    return column > 2
  end)
  return tables.join({ "" }, aligned, notes, provenance)
end

---@param data outlast.Report
---@param name string of the run, or of what was merged
---@return string
function text.render(data, name)
  local is_merged = data.state == "merged"
  local after = is_merged and words.count(#data.sources, "source")
    or ("%s, after %s"):format(data.state, words.duration(data.elapsed))
  local rates = "Pass rate %.2f%% (passed, skipped and xfailed), failing rate %.2f%%"
  local head = tables.join(
    { ("%s: %s"):format(words.line(name), after) },
    tables.map(headline.rounds(data, words.line), table.concat),
    { headline.totals(data), rates:format(data.pass_rate, data.failing_rate) }
  )
  head[#head + 1] = text.missed(data)
  head[#head + 1] = data.restarts.total > 0 and phrases.restarts(data.restarts) or nil
  head[#head + 1] = timesheet.line(data.timesheet)
  head[#head + 1] = data.stop and phrases.stop(data.stop)
  local whole = tables.join(
    head,
    text.causes(data),
    (data.causes[1] or data.skips[1]) and not is_merged and { "" } or {},
    is_merged and describe_sources(data) or gpus.in_report(data, name),
    { "" },
    suite_table(data),
    text.findings(data, name)
  )
  return table.concat(whole, "\n") .. "\n"
end

return text
