--- A report's sections on failures and other problems.
local document = require "outlast.text.document"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local findings = {}

local literal, node, number = document.literal, document.node, words.number

---@param result outlast.Result
---@return outlast.Line
local function with_cause(result)
  local explained = result.signature or result.message
  return { node(result.node), explained and { ": ", literal(phrases.cause(result)) } or nil }
end

---@param result outlast.Result
---@return outlast.Line
local function signals_of(result)
  return result.signals[1] and literal(table.concat(result.signals, ", ")) or ""
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Block[]
function findings.flaky(data, limits, members)
  local head = { "Family", "Flaky tests:", "Most common cause" }
  local families = document.table(head, data.flaky_families, limits.entries, function(family)
    local example = members[family]:groups("cause")[1].results[1]
    return { literal(family.class), number(family.tests), literal(phrases.cause(example)) }
  end)
  local intro = words.count(#data.flaky, "test") .. " passed after failing on that build."
  return tables.join(
    { { paragraph = intro }, data.flaky_families[1] and families },
    document.member_lists(data.flaky_families, members, limits, function(family)
      return family.class
    end),
    { members.other_flaky[1] and document.list(members.other_flaky, limits.entries, with_cause) }
  )
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.order_dependent(data, limits)
  local list = document.list(data.order_dependent, limits.entries, with_cause)
  return { { paragraph = phrases.ORDER_DEPENDENT }, list }
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.failed_earlier(data, limits)
  local count = words.count(#data.failed_earlier, "test has", "tests have")
  local head = { "Test", "Is now", "Earlier failures:", "Signals" }
  local tests = document.table(head, data.failed_earlier, limits.entries, function(result)
    return { node(result.node), result.state, number(result.failed_earlier), signals_of(result) }
  end)
  return { { paragraph = count .. " a pass or a skip that replaced a failure." }, tests }
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.changes(data, limits)
  local blocks = {}
  local function add(heading, lines)
    blocks[#blocks + 1] = { paragraph = heading .. ":" }
    blocks[#blocks + 1] = document.list(lines, limits.entries, literal)
  end
  if data.predates_change[1] then
    local count = words.count(#data.predates_change, "verdict predates", "verdicts predate")
    add(count .. " a change", phrases.stale_verdicts(data.predates_change))
    add("What changed", data.changes)
  end
  if data.interference[1] then
    add(phrases.INTERFERENCE, data.interference)
  end
  return blocks
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Block[]
function findings.known(data, limits, members)
  local head = { "Issue", "Tests:", "Example" }
  local issues = document.table(head, data.known, limits.entries, function(issue)
    local name = { literal(issue.known), issue.link and { " ", document.link(issue.link) } }
    return { name, number(issue.tests), node(members[issue][1].node) }
  end)
  local lists = document.member_lists(data.known, members, limits, function(issue)
    return issue.known
  end)
  return tables.join({ issues }, lists)
end

--- For a run with --allow-known.
---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.beside_known(data, limits)
  if not data.not_known then
    return {}
  end
  local blocks = { { paragraph = phrases.allowed(data) .. "." } }
  if data.not_known[1] then
    blocks[2] = document.list(data.not_known, limits.entries, function(result)
      return { node(result.node), ": ", literal(phrases.cause(result)) }
    end)
  end
  if data.now_pass[1] then
    table.insert(blocks, { paragraph = "Known failures that now pass:" })
    table.insert(blocks, document.list(data.now_pass, limits.entries, node))
  end
  return blocks
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.unresolved(data, limits)
  local blocks = {}
  local function add(heading, elements, describe)
    if elements[1] then
      blocks[#blocks + 1] = { paragraph = ("%s (%s):"):format(heading, number(#elements)) }
      blocks[#blocks + 1] = document.list(elements, limits.entries, describe)
    end
  end
  add("Quarantined, and deliberately not run again", data.quarantined, function(result)
    return { node(result.node), ": ", literal(phrases.why_quarantined(result)) }
  end)
  add("Not collected", data.not_collected, with_cause)
  add("Without a worker", data.no_worker, with_cause)
  add("Without a GPU", data.no_gpu, with_cause)
  add("Files that skipped all their tests", data.skipped_files, with_cause)
  add("Files that collected no tests", data.empty_files, literal)
  add("Lists with IDs that match no test", data.unmatched, function(list)
    return { literal(list.source), ": ", literal(words.some(list.ids, 3)) }
  end)
  return blocks
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.exclusions(data, limits)
  local count = words.count(#data.excluded, "test was", "tests were")
  local list = document.list(data.excluded, limits.entries, with_cause)
  return { { paragraph = count .. " left out on purpose, and counted as missed." }, list }
end

---@param restarted outlast.ResultList
---@param limits outlast.Limits
---@return outlast.Block
local function restarts_per_test(restarted, limits)
  local head = { "Test", "Restarts:", "Signals", "Ended as" }
  return document.table(head, restarted:sorted "attempts", limits.entries, function(result)
    local state = result.flaky and result.state .. " (recovered)" or result.state
    return { node(result.node), number(result.attempts - 1), signals_of(result), state }
  end)
end

---@param data outlast.Report
---@param limits outlast.Limits
---@param members outlast.Members
---@return outlast.Block[]
function findings.restarts(data, limits, members)
  local restarts, all, recovered = data.restarts, 0, 0
  for _, summary in ipairs(data.sources) do
    all, recovered = all + (summary.restarts or 0), recovered + (summary.recovered or 0)
  end
  local format = " With the results that were superseded, the sources made %s, and %s recovered."
  local superseded = all > restarts.total and format:format(number(all), number(recovered)) or ""
  local blocks = { { paragraph = phrases.restarts(restarts) .. "." .. superseded } }
  if restarts.total > 0 then
    local head = { "Signals", "Restarts:", "Tests:", "Recovered:" }
    blocks[2] = document.table(head, restarts.by_signal, limits.entries, function(row)
      return { literal(row.signals), number(row.total), number(row.tests), number(row.recovered) }
    end)
    blocks[3] = document.folded("Per test", restarts_per_test(members.restarted, limits))
  end
  return blocks
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function findings.incidents(data, limits)
  local list = document.list(phrases.incidents(data.incidents), limits.entries, function(entry)
    return literal(entry.text)
  end)
  return { { paragraph = words.count(#data.incidents, "fault") .. " belonged to no test." }, list }
end

return findings
