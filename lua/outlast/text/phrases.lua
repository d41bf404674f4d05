--- The phrases that progress, summaries and reports have in common.
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local phrases = {}

---@param tally outlast.Tally
---@return string # such as "7 passed (1 flaky), 2 failed"
function phrases.counts(tally)
  local parts = tables.map(states.all, function(state)
    return tally[state] > 0 and words.number(tally[state]) .. " " .. state
  end)
  local flaky = tally.flaky > 0 and (" (%s flaky)"):format(words.number(tally.flaky)) or ""
  return table.concat(parts, ", ") .. flaky
end

---@param tally outlast.Tally
---@param noun? string
---@return string # such as "9 tests: 7 passed, 2 failed"
function phrases.totals(tally, noun)
  return words.count(tally.total, noun or "test")
    .. (tally.total > 0 and ": " .. phrases.counts(tally) or "")
end

--- A result's ID, followed by any signals, retries and labels.
---@param result outlast.Result
---@return string
function phrases.title(result)
  local notes = tables.join(result.signals)
  notes[#notes + 1] = result.trial and ("%s, trial %d"):format(result.arm, result.trial)
  notes[#notes + 1] = result.attempts > 1 and result.attempts .. " attempts" or nil
  notes[#notes + 1] = result.order_dependent and "order-dependent" or nil
  notes[#notes + 1] = result.failed_earlier
    and words.count(result.failed_earlier, "earlier failure")
  notes[#notes + 1] = result.predates_change and "predates a change" or nil
  return words.line(result.node .. (#notes > 0 and " (" .. table.concat(notes, ", ") .. ")" or ""))
end

--- The signature and message of a failure.
---@param record { signature: string?, message: string? }
---@return string
function phrases.cause(record)
  local signature = record.signature and ("[%s] "):format(record.signature) or ""
  return words.line(signature .. (record.message or "no message"))
end

--- A cause's line, after its name from a policy or else its signature.
---@param cause { name: string?, signature: string?, message: string }
---@return string
function phrases.cause_line(cause)
  return phrases.cause { signature = cause.name or cause.signature, message = cause.message }
end

---@param result outlast.Result
---@return string
function phrases.skip_reason(result)
  return (result.message or "") ~= "" and result.message --[[@as string]] or "no reason was given"
end

---@param result outlast.Result with `known`
---@return string
function phrases.known(result)
  return words.line(
    ("known issue: %s%s"):format(result.known, result.link and " <" .. result.link .. ">" or "")
  )
end

--- How a run with --allow-known compares with its policy.
---@param data outlast.Report
---@return string
function phrases.allowed(data)
  local not_known = assert(data.not_known)
  local known_incidents = data.sources[1].known_incidents or 0
  local function with_incidents(results, count)
    return results .. (count > 0 and ", and " .. words.count(count, "incident") or "")
  end
  local known = words.count(#data.failures - #not_known:only "failures", "known failure")
  local others = not_known[1] and words.count(#not_known, "bad result") or "no bad result"
  return ("Allowed: %s. Not allowed: %s"):format(
    with_incidents(known, known_incidents),
    with_incidents(others, #data.incidents - known_incidents)
  )
end

--- The GPU architecture and the software that produced a verdict, if they are known.
---@param origin outlast.Provenance|outlast.Result
---@return string?
function phrases.build(origin)
  local parts = {}
  parts[#parts + 1] = origin.architecture == "cpu" and "no GPU" or origin.architecture
  parts[#parts + 1] = origin.hip and "HIP " .. origin.hip
  parts[#parts + 1] = origin.framework
  return parts[1] and table.concat(parts, ", ")
end

---@param origin outlast.Provenance|outlast.Result
---@return string # such as "runs/first (gfx1250, HIP 7.1.0, torch 2.10.0)"
function phrases.origin(origin)
  local build = phrases.build(origin)
  return (origin.source or "") .. (build and (" (%s)"):format(build) or "")
end

local KINDS = {
  jsonl = "JSON Lines", junit = "JUnit XML", json_report = "pytest-json-report",
  run_tests = "run_tests.py log", unknown = "unreadable",
}

---@param summary outlast.SourceSummary
---@return string # such as "JUnit XML", or "run, stopped"
function phrases.kind(summary)
  local state = tostring(summary.state):match "^%l+$" or "unknown" -- it is printed unescaped
  return KINDS[summary.kind] or ("run, " .. state)
end

---@param restarts outlast.Restarts
---@return string
function phrases.restarts(restarts)
  return ("%s of %s, of which %s recovered"):format(
    words.count(restarts.total, "restart"),
    words.count(restarts.tests, "test"),
    words.number(restarts.recovered)
  )
end

--- Joins lines, and indents them to follow a label of nine characters.
---@param parts string[]
---@return string
function phrases.stacked(parts)
  return table.concat(parts, "\n" .. (" "):rep(9))
end

---@param result outlast.Result
---@return string
function phrases.result(result)
  local known = result.known and phrases.known(result)
  return phrases.stacked { phrases.title(result), phrases.cause(result), known }
end

--- A line for something that is still running: its elapsed time, its GPU and `what`.
---@param what string
---@param activity { seconds: number, gpu: string? }
---@return string
function phrases.activity(what, activity)
  local gpu = activity.gpu and ("GPU %s  "):format(activity.gpu) or ""
  return ("%8s  %s%s"):format(words.duration(activity.seconds), gpu, what)
end

---@param record { gpu: string? }
---@return string
function phrases.gpu_or_host(record)
  return record.gpu and "GPU " .. record.gpu or "this machine"
end

--- Describes a failed health check.
---@param diagnosis { gpu: string?, stage: string?, message: string? }
---@return string
function phrases.diagnosis(diagnosis)
  local check = diagnosis.gpu and "the check of GPU " .. diagnosis.gpu or "the health check"
  local format = "%s failed at stage '%s': %s"
  return words.line(format:format(check, diagnosis.stage, diagnosis.message))
end

---@param health table the record of a failed check that prevented a launch
---@return string
function phrases.refusal(health)
  return "The last launch was refused: " .. phrases.diagnosis(health)
end

---@param result outlast.Result
---@return string
function phrases.why_quarantined(result)
  if result.state == "missed" then
    return phrases.cause(result)
  end
  return result.signature == "wedge" and "it wedged" or "its GPU was lost while it ran"
end

--- Describes a `lost` or `recovery` record.
---@param event table
---@param folder string
---@return string
function phrases.gpu_event(event, folder)
  if event.event == "recovery" then
    local outcome = event.healthy and "is healthy again, and back in use" or "did not recover"
    local detail = event.message and "; " .. event.message or ""
    return words.line(("GPU %s %s%s"):format(event.gpu, outcome, detail))
  end
  local subject = event.gpu
    and ("GPU %s at %s was taken out of use; the"):format(event.gpu, event.pci)
  local text = ("%s evidence is in %s/%s"):format(subject or "The", folder, event.evidence)
  if event.failed then
    local format = "%s. These tests failed on it after it last passed a check: %s"
    text = format:format(text, words.some(event.failed, 3))
  end
  return words.line(text)
end

local REASONS_WITHOUT_WORKER = tables.set { "health", "coverage", "replay" }

local MOMENTS = {
  start = "before its first test",
  ["between-tests"] = "between two tests",
  exit = "at exit",
}

---@param incident table
---@return string
function phrases.incident(incident)
  if REASONS_WITHOUT_WORKER[incident.reason] then
    return phrases.cause(incident)
  end
  local worker = incident.suite and "a worker for " .. incident.suite or "the search for test files"
  local moment = incident.suite and MOMENTS[incident.reason]
  worker = worker .. (incident.gpu and " on GPU " .. incident.gpu or "")
  worker = worker .. (incident.arm and " under " .. incident.arm or "")
  return words.line(worker .. (moment and ", " .. moment or "")) .. ": " .. phrases.cause(incident)
end

--- Groups the incidents that have the same text. Each entry has the last incident of its group.
---@param incidents table[]
---@return { text: string, last: table }[]
function phrases.incidents(incidents)
  local entries, seen = {}, {}
  for _, incident in ipairs(incidents) do
    local line = (incident.run and words.line(incident.run) .. ": " or "")
      .. phrases.incident(incident)
    local entry = seen[line] or { times = 0 }
    entries[#entries + 1] = not seen[line] and entry or nil
    seen[line], entry.times, entry.last = entry, entry.times + 1, incident
    entry.text = line .. (entry.times > 1 and (" (%d times)"):format(entry.times) or "")
  end
  return entries
end

phrases.ORDER_DEPENDENT = "These fail after the tests that ran before them, and pass alone. "
  .. "To find the test that breaks one: outlast bisect RUN --node ID"

phrases.INTERFERENCE = "Files were run again, because other workers had interfered with tests"

--- Lists the verdicts that predate a change, with one line for each file.
---@param results outlast.ResultList
---@return string[]
function phrases.stale_verdicts(results)
  local nodes, entries = {}, {}
  for _, node in ipairs(results:ids()) do
    local suite = test_ids.suite_of(node)
    nodes[suite] = nodes[suite] or {}
    table.insert(nodes[suite], node:sub(#suite + 3))
  end
  for suite, cases in tables.sorted(nodes) do
    entries[#entries + 1] = words.line(("%s: %s"):format(suite, words.some(cases, 3)))
  end
  return entries
end

---@param stop table
---@return string
function phrases.stop(stop)
  local at = stop.node and ", at " .. stop.node or ""
  return words.line(("Stopped by %s: %s%s"):format(stop.rule, stop.reason, at))
end

--- Aligns rows of cells in columns.
---@param rows string[][]
---@param right? fun(column: integer): boolean whether a column is aligned to the right
---@return string[]
function phrases.columns(rows, right)
  local widths, aligned = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      row[column] = words.line(cell)
      widths[column] = math.max(widths[column] or 0, utf8.len(row[column]) or 0)
    end
  end
  for index, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local padding = (" "):rep(widths[column] - utf8.len(cell))
      cells[column] = right and right(column) and padding .. cell or cell .. padding
    end
    aligned[index] = table.concat(cells, "  "):match "^(.*%S)" or ""
  end
  return aligned
end

--- Such as "3 of 10 tests done: 2 passed, 1 failed".
---@param tally outlast.Tally
---@param noun string
---@param eta? number seconds
---@return string
function phrases.done(tally, noun, eta)
  local done = tally.total - tally.pending
  local counts = tables.overlay(tally, { missed = tally.missed - tally.pending })
  return ("%s of %s done"):format(words.number(done), words.count(tally.total, noun))
    .. (done > 0 and ": " .. phrases.counts(counts) or "")
    .. (eta and "; ETA " .. words.duration(eta) or "")
end

return phrases
