--- The document of a history.
local document = require "outlast.text.document"
local history = require "outlast.query.history"
local outcomes = require "outlast.model.outcomes"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local literal = document.literal

local MOST_CHANGES, GRID_ROWS, GRID_ROWS_EACH = 8, 400, 8

local TITLES = {
  broken = "Broken",
  fixed = "Fixed",
  flaky = "Flaky",
  slower = "Slower",
  failing = "Always failing",
}

--- A history, with its tests and runs by name.
---@class outlast.IndexedHistory: outlast.History
---@field test table<string, table>
---@field run table<string, outlast.HistoryRun>
---@field column table<string, integer>

---@param found outlast.History
---@return outlast.IndexedHistory
local function indexed(found)
  local all = tables.overlay(found, { test = {}, run = {}, column = {} })
  for _, test in ipairs(found.tests) do
    all.test[test.node] = test
  end
  for column, run in ipairs(found.runs) do
    all.run[run.name], all.column[run.name] = run, column
  end
  return all
end

---@param run outlast.HistoryRun
---@return string
local function date_of(run)
  return run.time and document.moment(run.time):sub(1, 16) or ""
end

---@param changes? string[]
---@return outlast.Line
local function changes_line(changes)
  if not changes then
    return "The sources do not say what changed in the build."
  end
  return changes[1] and { "Changed: ", literal(words.some(changes, MOST_CHANGES, "; ")) }
    or "Nothing changed in the build, as far as it is recorded."
end

---@param test table
---@return string
local function test_note(test)
  if test.status == "slower" then
    return words.duration(test.seconds_after) .. ", was " .. words.duration(test.seconds_before)
  end
  local notes = { ("failed in %d of %s"):format(test.failures, words.count(test.runs, "run")) }
  local function note(wanted, format, ...)
    notes[#notes + 1] = wanted and format:format(...) or nil
  end
  local earlier, later = test.earlier, test.later
  if earlier and (earlier.failures % earlier.runs > 0 or later.failures % later.runs > 0) then
    local format = "%d of %d before the change, %d of %d since"
    note(true, format, earlier.failures, earlier.runs, later.failures, later.runs)
  end
  local in_a_row = test.status == "flaky" and #test.outcomes:match "[FETL]*$" or 0
  local last = outcomes.by_letter[test.outcomes:sub(-1)]
  note(test.passed_on_retry, "passed on retry in %d of those", test.passed_on_retry)
  note(in_a_row > 1, "failed the last %d", in_a_row)
  note(in_a_row == 1, "failed in the last run")
  note(not (last.has_passed or last.is_failure), "%s in the last run", last.name)
  return table.concat(notes, "; ")
end

---@param change { since: string?, before: string? }
---@return outlast.Line
local function since_line(change)
  return { "since ", literal(change.since), " (not in ", literal(change.before), ")" }
end

---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding of flaky tests
---@return outlast.Line
local function flaky_line(found, finding)
  local commits = tables.unique(tables.map(finding.failed_in, function(name)
    return found.run[name].commit
  end))
  local line = { ", in " .. words.count(#finding.failed_in, "run") }
  table.insert(line, commits[1] and " of " .. words.count(#commits, "commit") or "")
  local earlier, later = finding.earlier, finding.later
  if earlier and later then
    local was, is = earlier.failures / earlier.runs, later.failures / later.runs
    local how = is > was and "more often" or is < was and "less often" or "differently on retry"
    table.insert(line, { ", ", how, " ", since_line(finding) })
  end
  return line
end

---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding
---@return outlast.Line
local function headline(found, finding)
  local line = { words.count(#finding.nodes, "test") }
  table.insert(line, finding.family and { " of ", literal(finding.family) } or "")
  if finding.failed_in then
    table.insert(line, flaky_line(found, finding))
  elseif finding.since then
    table.insert(line, { ", ", since_line(finding) })
  end
  table.insert(line, finding.only_on and { ", only on ", literal(finding.only_on) } or "")
  if finding.cause_since then
    table.insert(line, { ", with this cause since ", literal(finding.cause_since) })
  end
  if finding.cause then
    local others = finding.causes and ", and " .. words.count(finding.causes - 1, "other cause")
    table.insert(line, { ": ", literal(words.line(finding.cause, 200)) })
    table.insert(line, { " (", literal(finding.cause_id), others or "", ")" })
  end
  return line
end

--- The command that finds the commit, if the runs around a change have different commits. It names
--- the first run with the failure, whose cause is the one that began.
---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding
---@return outlast.Block?
local function bisect_command(found, finding)
  local good, bad = found.run[finding.before or ""] or {}, found.run[finding.since or ""] or {}
  local first = good.first_commit or good.commit
  local was_good = (finding.earlier or { failures = 0 }).failures == 0
  local is_worse = was_good and (finding.status == "broken" or finding.status == "flaky")
  if not (is_worse and bad.is_folder and first and bad.commit and first ~= bad.commit) then
    return nil
  end
  local column = found.column[bad.name]
  local failed = tables.map(finding.nodes, function(node)
    return found.test[node].outcomes:find("^[RFET]", column) and node
  end)
  local range = first:sub(1, 12) .. ".." .. bad.commit:sub(1, 12)
  local command = { "outlast", "bisect", bad.name, "--node", failed[1], "--git", range }
  return failed[1] and { script = { words.line(words.command(command), 2000) } }
end

---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding
---@param limits outlast.Limits
---@return outlast.Block[]
local function finding_blocks(found, finding, limits)
  local most = math.min(math.max(limits.examples, 1), 10)
  local list = document.list(finding.nodes, most, function(node)
    local test = found.test[node]
    local place = test.architecture
      and not test.only_on
      and { "; this is its status on ", literal(test.architecture) }
    return { literal(node), " (", test_note(test), place or "", ")" }
  end)
  if finding.since then
    table.insert(list.items, changes_line(finding.changes))
  end
  return { { paragraph = headline(found, finding) }, list, bisect_command(found, finding) }
end

---@param found outlast.IndexedHistory
---@param status string
---@param limits outlast.Limits
---@return outlast.Section?
local function status_section(found, status, limits)
  local section, count = { title = TITLES[status] }, 0
  for _, slowdown in ipairs(status == "slower" and found.slowdowns or {}) do
    local factor = ("The tests as a whole take %.1f times as long, "):format(slowdown.factor)
    table.insert(section, { paragraph = { factor, since_line(slowdown) } })
    table.insert(section, { items = { changes_line(slowdown.changes) } })
  end
  local most = math.min(limits.entries, 200)
  for _, finding in ipairs(found.findings) do
    count = count + (finding.status == status and 1 or 0)
    if finding.status == status and count <= most then
      local blocks = finding_blocks(found, finding, limits)
      table.move(blocks, 1, #blocks, #section + 1, section)
    end
  end
  if count > most then
    local more = words.count(count - most, "more finding")
    table.insert(section, { paragraph = ("And %s, which --format json has."):format(more) })
  end
  return section[1] and section
end

---@param found outlast.IndexedHistory
---@return outlast.Section
local function summary(found)
  local first, last, counts = found.runs[1], found.runs[#found.runs], {}
  for _, test in ipairs(found.tests) do
    counts[test.status] = (counts[test.status] or 0) + 1
  end
  local parts = tables.map(history.STATUSES, function(status)
    return counts[status] and words.number(counts[status]) .. " " .. TITLES[status]:lower()
  end)
  local span = { ", from ", literal(first.name), " to ", literal(last.name), ". " }
  local of_all = parts[1] and ("Tests: %s."):format(table.concat(parts, ", "))
    or found.slowdowns[1] and "No test failed, and none became slower than the suite as a whole."
    or "No test failed or became slower."
  local status = found.tests[1] and TITLES[found.tests[1].status]:lower()
  local of_one = found.node
    and { literal(found.node), status and " is " .. status or " never failed", "." }
  local lead = { words.count(#found.runs, "run"), span, of_one or of_all }
  local section = { title = "History", { paragraph = lead } }
  if last.file and last.file ~= "passed" then
    table.insert(
      section,
      {
        paragraph = ("In the last run its file is %s."):format(
          last.file == "error" and "an error" or last.file
        ),
      }
    )
  end
  local incomplete = tables.map(found.runs, function(run)
    return not run.complete and run.name
  end)
  if incomplete[1] then
    local last_note = "The last run is incomplete, so a test may have changed unseen. "
    local note = { "Some tests have no verdict in ", literal(words.some(incomplete, 5)), "." }
    table.insert(section, { paragraph = { last.complete and "" or last_note, note } })
  end
  return section
end

---@param run outlast.HistoryRun
---@return outlast.Line
local function short_changes(run)
  local commit = ("(%s)%s"):format(("%x"):rep(10), ("%x"):rep(30))
  local text = words.some(run.changes or {}, 2, "; "):gsub(commit, "%1")
  return text ~= "" and literal(words.line(text, 100)) or ""
end

---@param run outlast.HistoryRun
---@return outlast.Row
local function run_row(run)
  local totals = run.totals
  local place = table.concat({ run.architecture or run.host, run.architecture and run.host }, ", ")
  return {
    literal(run.name),
    date_of(run),
    place ~= "" and literal(place) or "",
    words.number(totals.total),
    words.number(totals.failed + totals.error + totals.timedout),
    words.number(totals.flaky),
    words.number(totals.missed),
    run.pass_rate and ("%.2f%%"):format(math.floor(100 * run.pass_rate) / 100) or "",
    run.pace and ("%.2f"):format(run.pace) or "",
    short_changes(run),
  }
end

---@param run outlast.HistoryRun
---@param is_file boolean the node is a whole file
---@return outlast.Row
local function result_row(run, is_file)
  local result = run.result
  if not result then
    local state = run.file and ("absent (its file: %s)"):format(run.file) or "absent"
    state = run.file == "passed" and (is_file and "collected" or "absent") or state
    return { literal(run.name), date_of(run), state, "", "", "", short_changes(run) }
  end
  local place = { run.architecture }
  place[#place + 1] = run.host
  place[#place + 1] = result.gpu and "GPU " .. result.gpu
  local why = result.message or result.reason
  return {
    literal(run.name),
    date_of(run),
    result.flaky and result.state .. " on retry" or result.state,
    words.duration(result.duration),
    place[1] and literal(table.concat(place, ", ")) or "",
    why and literal(words.line(why, 80)) or "",
    short_changes(run),
  }
end

--- The latest runs come first.
---@param found outlast.IndexedHistory
---@param limits outlast.Limits
---@return outlast.Section
local function runs_section(found, limits)
  local latest_first = {}
  for index, run in ipairs(found.runs) do
    latest_first[#found.runs + 1 - index] = run
  end
  local head = found.node and { "Run", "Began (UTC)", "State", "Time:", "On", "Why", "Changed" }
    or {
      "Run",
      "Began (UTC)",
      "On",
      "Tests:",
      "Failed:",
      "Flaky:",
      "Missed:",
      "Pass rate:",
      "Pace:",
      "Changed",
    }
  local function describe(run)
    return found.node and result_row(run, not found.node:find("::", 1, true)) or run_row(run)
  end
  local most = limits.is_terminal and not found.node and 10 or limits.rows
  return {
    title = "Runs",
    document.table(head, latest_first, most, describe),
  }
end

--- A few tests of each finding.
---@param found outlast.IndexedHistory
---@return outlast.Section[]
local function figures(found)
  local names, rates, rows = {}, {}, {}
  for column, run in ipairs(found.runs) do
    names[column] = run.name
    rates[#rates + 1] = run.pass_rate
      and { column = column, rate = run.pass_rate, series = run.architecture or "" }
  end
  local each = math.min(math.max(GRID_ROWS // math.max(#found.findings, 1), 1), GRID_ROWS_EACH)
  for _, finding in ipairs(found.findings) do
    for index = 1, math.min(#finding.nodes, each, GRID_ROWS - #rows) do
      local test = found.test[finding.nodes[index]]
      table.insert(rows, { label = test.node, note = test.status, outcomes = test.outcomes })
    end
  end
  local grid = { title = "Tests by runs", { grid = { columns = names, rows = rows } } }
  if #rows < #found.tests then
    local note = "It shows %s of the %s: the first few of each finding."
    table.insert(
      grid,
      { paragraph = note:format(words.number(#rows), words.count(#found.tests, "test")) }
    )
  end
  local plot = { title = "Pass rate", { rates = { columns = names, points = rates } } }
  return tables.join(rates[1] and { plot } or {}, rows[1] and { grid } or {})
end

---@param data outlast.History
---@param limits outlast.Limits
---@return outlast.Section[]
return function(data, limits)
  local found = indexed(data)
  local statuses = tables.map(history.STATUSES, function(status)
    return status_section(found, status, limits)
  end)
  return tables.join(
    { summary(found) },
    limits.is_page and figures(found) or {},
    statuses,
    { runs_section(found, limits) }
  )
end
