--- The document of a history.
local document = require "outlast.text.document"
local history = require "outlast.query.history"
local outcomes = require "outlast.model.outcomes"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local literal = document.literal

local MOST_CHANGES, GRID_ROWS, GRID_ROWS_EACH = 8, 400, 8

local TITLES = {
  broken = "Broken", fixed = "Fixed", flaky = "Flaky", slower = "Slower", failing = "Always failing",
}

--- A history, with its tests and runs by name.
---@class outlast.IndexedHistory: outlast.History
---@field test table<string, table>
---@field run table<string, outlast.HistoryRun>

---@param found outlast.History
---@return outlast.IndexedHistory
local function indexed(found)
  local all = tables.overlay(found, { test = {}, run = {} })
  for _, test in ipairs(found.tests) do
    all.test[test.node] = test
  end
  for _, run in ipairs(found.runs) do
    all.run[run.name] = run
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
    return ("%s, was %s"):format(words.duration(test.seconds_after), words.duration(test.seconds_before))
  end
  local note = ("failed in %d of %s"):format(test.failures, words.count(test.runs, "run"))
  local earlier, later = test.earlier, test.later
  if earlier and (earlier.failures % earlier.runs > 0 or later.failures % later.runs > 0) then
    local format = "%s: %d of %d before the change, %d of %d since"
    note = format:format(note, earlier.failures, earlier.runs, later.failures, later.runs)
  end
  local in_a_row, last = #test.outcomes:match "[FETL]*$", outcomes.by_letter[test.outcomes:sub(-1)]
  return note
    .. (test.passed_on_retry and ("; passed on retry in %d of those"):format(test.passed_on_retry) or "")
    .. (test.status == "flaky" and in_a_row > 1 and ("; failed the last %d"):format(in_a_row) or "")
    .. (test.status == "flaky" and in_a_row == 1 and "; failed in the last run" or "")
    .. (test.outcomes:find "[swm-]$" and ("; %s in the last run"):format(last.name) or "")
end

---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding
---@return outlast.Line
local function headline(found, finding)
  local line = { words.count(#finding.nodes, "test") }
  if finding.family then
    table.insert(line, { " of ", literal(finding.family) })
  end
  if finding.failed_in then
    local commits = tables.unique(tables.map(finding.failed_in, function(name)
      return found.run[name].commit
    end))
    table.insert(line, ", in " .. words.count(#finding.failed_in, "run"))
    table.insert(line, commits[1] and " of " .. words.count(#commits, "commit") or "")
  end
  if finding.since then
    local change = finding.status == "flaky" and ", at a new rate since " or ", since "
    table.insert(line, { change, literal(finding.since), " (not in ", literal(finding.before), ")" })
  end
  if finding.since and finding.failed_in then
    local earlier, later = assert(finding.earlier), assert(finding.later)
    local format = ", from %d of %d runs to %d of %d"
    table.insert(line, format:format(earlier.failures, earlier.runs, later.failures, later.runs))
  end
  if finding.only_on then
    table.insert(line, { ", only on ", literal(finding.only_on) })
  end
  if finding.cause then
    local others = finding.causes and (", and %s"):format(words.count(finding.causes - 1, "other cause"))
    table.insert(line, { ": ", literal(words.line(finding.cause, 200)), " (", literal(finding.cause_id), others or "", ")" })
  end
  return line
end

--- The command that finds the commit, if the runs around a change have different commits.
---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding
---@return outlast.Block?
local function bisect_command(found, finding)
  local is_worse = finding.since and (finding.status == "broken" or finding.status == "flaky")
    and (finding.earlier or { failures = 0 }).failures == 0 -- or no build is good
  local good, bad = found.run[finding.before or ""], found.run[finding.since or ""]
  if not (is_worse and good.commit and bad.commit and good.commit ~= bad.commit) then
    return nil
  end
  local range = good.commit:sub(1, 12) .. ".." .. bad.commit:sub(1, 12)
  local command = { "outlast", "bisect", finding.last_failure, "--node", finding.nodes[1], "--git", range }
  return found.run[finding.last_failure].is_folder and { script = { words.line(words.command(command), 2000) } } or nil
end

---@param found outlast.IndexedHistory
---@param finding outlast.HistoryFinding
---@param limits outlast.Limits
---@return outlast.Block[]
local function finding_blocks(found, finding, limits)
  local most = math.min(math.max(limits.examples, 1), 10)
  local list = document.list(finding.nodes, most, function(node)
    return { literal(node), " (", test_note(found.test[node]), ")" }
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
    local factor = ("The tests as a whole take %.1f times as long, since "):format(slowdown.factor)
    table.insert(section, { paragraph = { factor, literal(slowdown.since), " (not in ", literal(slowdown.before), ")" } })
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
  local span = { words.count(#found.runs, "run"), ", from ", literal(first.name), " to ", literal(last.name), ". " }
  local verdict = parts[1] and ("Tests: %s."):format(table.concat(parts, ", "))
    or "No test failed or became slower."
  if found.node then
    local test = found.tests[1]
    verdict = { literal(found.node), test and " is " .. TITLES[test.status]:lower() .. "." or " never failed." }
  end
  local section = { title = "History", { paragraph = { span, verdict } } }
  local incomplete = tables.map(found.runs, function(run)
    return not run.complete and run.name
  end)
  if incomplete[1] then
    local lead = last.complete and "Some tests have no verdict in "
      or "The last run is incomplete, so a test may have changed unseen. Some tests have no verdict in "
    table.insert(section, { paragraph = { lead, literal(words.some(incomplete, 5)), "." } })
  end
  return section
end

---@param run outlast.HistoryRun
---@return outlast.Line
local function short_changes(run)
  return (run.changes or {})[1] and literal(words.line(words.some(run.changes, 2, "; "):gsub("(%x%x%x%x%x%x%x%x%x%x)" .. ("%x"):rep(30), "%1"), 100)) or ""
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
---@return outlast.Row
local function result_row(run)
  local result = run.result
  if not result then
    return { literal(run.name), date_of(run), "absent", "", "", "", short_changes(run) }
  end
  local place = tables.map({ run.architecture or false, run.host or false, result.gpu and "GPU " .. result.gpu }, function(part)
    return part
  end)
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
    or { "Run", "Began (UTC)", "On", "Tests:", "Failed:", "Flaky:", "Missed:", "Pass rate:", "Pace:", "Changed" }
  local most = limits.is_terminal and not found.node and 10 or limits.rows
  return { title = "Runs", document.table(head, latest_first, most, found.node and result_row or run_row) }
end

--- A few tests of each finding.
---@param found outlast.IndexedHistory
---@return outlast.Section[]
local function figures(found)
  local names, rates, rows = {}, {}, {}
  for column, run in ipairs(found.runs) do
    names[column] = run.name
    rates[#rates + 1] = run.pass_rate and { column = column, rate = run.pass_rate, series = run.architecture or "" }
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
    table.insert(grid, { paragraph = note:format(words.number(#rows), words.count(#found.tests, "test")) })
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
  return tables.join({ summary(found) }, limits.is_page and figures(found) or {}, statuses, { runs_section(found, limits) })
end
