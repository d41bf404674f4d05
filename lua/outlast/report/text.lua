--- A report in plain text.
local gpus = require "outlast.report.gpus"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local timesheet = require "outlast.model.timesheet"
local words = require "outlast.util.words"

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
  return ("%-9s%s"):format(result.state, phrases.result(result))
end

---@param result outlast.Result
---@return string
local function describe_state(result)
  return ("%-9s%s"):format(result.state, phrases.title(result))
end

---@param result outlast.Result
---@return string
local function describe_quarantined(result)
  local entry = phrases.stacked { phrases.title(result), phrases.why_quarantined(result) }
  return ("%-9s%s"):format(result.state, entry)
end

---@param incidents table[]
---@param folder string
---@return string[]
local function describe_incidents(incidents, folder)
  return described(phrases.incidents(incidents), function(entry)
    local output = entry.last.output
      and ("%s/%s"):format(entry.last.folder or folder, entry.last.output)
    return entry.text .. (output and "\n  output: " .. words.line(output) or "")
  end)
end

--- All that deserves a look, with at most `most` entries of each kind.
---@param data outlast.Report
---@param folder string
---@param most? integer
---@return string[]
function text.findings(data, folder, most)
  local changes = data.predates_change[1] and data.changes or {}
  local findings = tables.join(
    section("Failures", described(data.failures, describe_result), most),
    section("Order-dependent", described(data.order_dependent, phrases.title), most),
    data.order_dependent[1] and { "  " .. phrases.ORDER_DEPENDENT } or {},
    section("Flaky", described(data.flaky, describe_result), most),
    section("Replaced a failure", described(data.failed_earlier, describe_state), most),
    section("Verdicts that predate a change", phrases.stale_verdicts(data.predates_change), most),
    section("What changed", described(changes, words.line), most),
    section(phrases.INTERFERENCE, described(data.interference, words.line)),
    section(
      "Quarantined, and deliberately unresolved",
      described(data.quarantined, describe_quarantined),
      most
    ),
    section("Not collected", described(data.not_collected, describe_result), most),
    section("Without a worker", described(data.no_worker, describe_result), most),
    section("Without a GPU", described(data.no_gpu, describe_result), most),
    section("Files that chose not to run", described(data.skipped_files, phrases.result), most),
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
  local columns = tables.join({ "total" }, states.all)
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
    rows[#rows + 1] = tables.join(
      { summary.name, phrases.kind(summary) },
      described({ summary.planned, summary.completed, summary.pending }, words.number)
    )
    local troubles = summary.health and gpus.in_report(summary, summary.name) or {}
    for _, note in ipairs(tables.join({ summary.stop and phrases.stop(summary.stop) }, troubles)) do
      notes[#notes + 1] = words.line(summary.name) .. ": " .. note
    end
  end
  local provenance = described(data.provenance, function(row)
    return words.line(
      ("%s from %s"):format(words.count(row.verdicts, "verdict"), phrases.origin(row))
    )
  end)
  local function is_count(column)
    return column > 2
  end
  return tables.join(
    { "" },
    phrases.columns(rows, is_count),
    notes,
    section("Provenance", provenance)
  )
end

---@param cause outlast.Cause
---@return string
local function describe_cause(cause)
  local name = cause.signature and phrases.cause(cause) or words.line(phrases.cause_name(cause))
  return ("%7s  %s"):format(words.number(cause.tests), name)
end

---@param data outlast.Report
---@param name string of the run, or of what was merged
---@return string
function text.render(data, name)
  local is_merged = data.state == "merged"
  local after = is_merged and words.count(#data.sources, "source")
    or ("%s, after %s"):format(data.state, words.duration(data.elapsed))
  local head = {
    ("%s: %s"):format(words.line(name), after),
    phrases.totals(tables.overlay(data.totals, { flaky = #data.flaky })),
    ("Pass rate %.2f%% (passed, skipped and xfailed), failing rate %.2f%%"):format(
      data.pass_rate,
      data.failing_rate
    ),
  }
  head[#head + 1] = text.missed(data)
  head[#head + 1] = data.restarts.total > 0 and phrases.restarts(data.restarts) or nil
  head[#head + 1] = timesheet.line(data.timesheet)
  head[#head + 1] = data.stop and phrases.stop(data.stop)
  local whole = tables.join(
    head,
    is_merged and describe_sources(data) or gpus.in_report(data, name),
    { "" },
    suite_table(data),
    section(
      "Causes",
      #data.causes < #data.failures and described(data.causes, describe_cause) or {}
    ),
    text.findings(data, name)
  )
  return table.concat(whole, "\n") .. "\n"
end

return text
