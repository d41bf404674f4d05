--- A report's sections on what went wrong.
local document = require "outlast.text.document"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local findings = {}

local literal, number = document.literal, words.number

---@param result outlast.Result
---@return outlast.Line
local function name_of(result)
  return document.node(result.node)
end

---@param result outlast.Result
---@return outlast.Line
local function with_cause(result)
  local explained = result.signature or result.message
  return { name_of(result), explained and { ": ", literal(phrases.cause(result)) } or nil }
end

--- Folds the tests of each of the first entries away below them.
---@param section outlast.Section
---@param entries table[]
---@param members outlast.Members
---@param limits outlast.Limits
---@param name fun(entry: table): string
local function add_members(section, entries, members, limits, name)
  for index = 1, limits.examples > 0 and math.min(#entries, limits.entries) or 0 do
    local entry = entries[index]
    local caption =
      { words.count(entry.tests, "test") .. ": ", literal(words.line(name(entry), 100)) }
    section[#section + 1] = entry.tests > 1
        and document.folded(caption, document.list(members[entry], limits.examples, name_of))
      or nil
  end
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Section
function findings.causes(data, limits, members)
  local section = { title = "Failures by cause" }
  if not data.causes[1] then
    return section
  end
  local lead = "%s failed, erred or timed out, from %s. A cause is a signature, or messages that "
    .. "differ only in words with a digit or a slash."
  section[1] = {
    paragraph = lead:format(
      words.count(#data.failures, "test"),
      words.count(#data.causes, "cause")
    ),
  }
  local head = { "Cause", "Tests:", "Example" }
  section[2] = document.table(head, data.causes, limits.entries, function(cause, index)
    ---@type table<integer, any>
    local name = { document.picking("cause", index, phrases.cause_name(cause)) }
    local variants = #members[cause]:groups "message" - 1
    name[#name + 1] = cause.signature and cause.message and { " ", literal(cause.message) }
    name[#name + 1] = variants > 0 and " and " .. words.count(variants, "variant") or nil
    return { name, number(cause.tests), document.node(cause.examples[1]) }
  end)
  add_members(section, data.causes, members, limits, phrases.cause_name)
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Section
function findings.flaky(data, limits, members)
  local section = { title = "Flaky tests" }
  section[1] = data.flaky[1]
    and { paragraph = words.count(#data.flaky, "test") .. " passed after failing on that build." }
  if data.flaky_families[1] then
    local head = { "Family", "Flaky tests:", "Commonest cause" }
    section[2] = document.table(head, data.flaky_families, limits.entries, function(family)
      local commonest = members[family]:groups("cause")[1].results[1]
      return { literal(family.class), number(family.tests), literal(phrases.cause(commonest)) }
    end)
    add_members(section, data.flaky_families, members, limits, function(family)
      return family.class
    end)
  end
  section[#section + 1] = members.loners[1]
    and document.list(members.loners, limits.entries, with_cause)
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function findings.order_dependent(data, limits)
  local section = { title = "Order-dependent tests" }
  if data.order_dependent[1] then
    section[1] = { paragraph = phrases.ORDER_DEPENDENT }
    section[2] = document.list(data.order_dependent, limits.entries, with_cause)
  end
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function findings.failed_earlier(data, limits)
  local section = { title = "Failed earlier" }
  if data.failed_earlier[1] then
    local count = words.count(#data.failed_earlier, "test has", "tests have")
    local head = { "Test", "Is now", "Earlier failures:", "Signals" }
    section[1] = { paragraph = count .. " a pass or a skip that replaced a failure." }
    section[2] = document.table(head, data.failed_earlier, limits.entries, function(result)
      local signals = result.signals[1] and literal(table.concat(result.signals, ", ")) or ""
      return { name_of(result), result.state, number(result.failed_earlier), signals }
    end)
  end
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function findings.changes(data, limits)
  local section = { title = "Changes during the run" }
  if data.predates_change[1] then
    local count = words.count(#data.predates_change, "verdict predates", "verdicts predate")
    section[1] = { paragraph = count .. " a change:" }
    section[2] =
      document.list(phrases.stale_verdicts(data.predates_change), limits.entries, literal)
    section[3] = { paragraph = "What changed:" }
    section[4] = document.list(data.changes, limits.entries, literal)
  end
  if data.interference[1] then
    section[#section + 1] = { paragraph = phrases.INTERFERENCE .. ":" }
    section[#section + 1] = document.list(data.interference, limits.entries, literal)
  end
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Section
function findings.known(data, limits, members)
  local section = { title = "Known issues" }
  section[1] = data.known[1]
    and document.table({ "Issue", "Tests:", "Example" }, data.known, limits.entries, function(issue)
      local name = { literal(issue.known), issue.link and { " ", document.link(issue.link) } }
      return { name, number(issue.tests), name_of(members[issue][1]) }
    end)
  add_members(section, data.known, members, limits, function(issue)
    return issue.known
  end)
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function findings.unresolved(data, limits)
  local section = { title = "Unresolved" }
  local function add(heading, elements, describe)
    if elements[1] then
      section[#section + 1] = { paragraph = ("%s (%s):"):format(heading, number(#elements)) }
      section[#section + 1] = document.list(elements, limits.entries, describe)
    end
  end
  add("Quarantined, and deliberately not run again", data.quarantined, function(result)
    return { name_of(result), ": ", literal(phrases.why_quarantined(result)) }
  end)
  add("Not collected", data.not_collected, with_cause)
  add("Without a worker", data.no_worker, with_cause)
  add("Without a GPU", data.no_gpu, with_cause)
  add("Files that chose not to run", data.skipped_files, with_cause)
  add("Files that collected no tests", data.empty_files, literal)
  add("Lists with IDs that match no test", data.unmatched, function(list)
    return { literal(list.source), ": ", literal(words.some(list.ids, 3)) }
  end)
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function findings.exclusions(data, limits)
  local section = { title = "Exclusions" }
  if data.excluded[1] then
    local count = words.count(#data.excluded, "test was", "tests were")
    section[1] = { paragraph = count .. " left out on purpose, and counted as missed." }
    section[2] = document.list(data.excluded, limits.entries, with_cause)
  end
  return section
end

---@param restarted outlast.ResultList
---@param limits outlast.Limits
---@return outlast.Block
local function restarts_per_test(restarted, limits)
  local results = tables.join(restarted)
  table.sort(results, function(one, other)
    return one.attempts > other.attempts or one.attempts == other.attempts and one.node < other.node
  end)
  local head = { "Test", "Restarts:", "Signals", "Ended as" }
  return document.table(head, results, limits.entries, function(result)
    local signals = result.signals[1] and literal(table.concat(result.signals, ", ")) or ""
    local ending = result.flaky and result.state .. " (recovered)" or result.state
    return { name_of(result), number(result.attempts - 1), signals, ending }
  end)
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Section
function findings.restarts(data, limits, members)
  local section, restarts, all, recovered = { title = "Restarts" }, data.restarts, 0, 0
  for _, summary in ipairs(data.sources) do
    all, recovered = all + (summary.restarts or 0), recovered + (summary.recovered or 0)
  end
  local superseded = all > restarts.total
      and (" With the results that were superseded, the sources made %s, and %s recovered."):format(
        number(all),
        number(recovered)
      )
    or ""
  section[1] = { paragraph = phrases.restarts(restarts) .. "." .. superseded }
  if restarts.total > 0 then
    local head = { "Signals", "Restarts:", "Tests:", "Recovered:" }
    section[2] = document.table(head, restarts.by_signal, limits.entries, function(row)
      return { literal(row.signals), number(row.total), number(row.tests), number(row.recovered) }
    end)
    section[3] = document.folded("Per test", restarts_per_test(members.restarted, limits))
  end
  return section
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function findings.incidents(data, limits)
  local section = { title = "Incidents" }
  if data.incidents[1] then
    section[1] = { paragraph = words.count(#data.incidents, "fault") .. " belonged to no test." }
    section[2] = document.list(phrases.incidents(data.incidents), limits.entries, function(entry)
      return literal(entry.text)
    end)
  end
  return section
end

return findings
