--- A report's counts: totals and rates, how complete they are, and the suites.
local document = require "outlast.text.document"
local headline = require "outlast.report.headline"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local overview = {}

local number = words.number
local COUNTS = tables.join({ "total" }, states.all)

local RULES = {
  time = "the verdict with the latest time wins, and on a tie the later source.",
  order = "the verdict of the later source wins, whatever the times.",
}
local EXCEPTIONS = " A missed test never replaces a verdict, unless it crashed its host. A file's"
  .. " own error or skip is dropped when a test in it has a later verdict."

---@param counts table<string, integer>
---@return integer
local function failing(counts)
  return counts.failed + counts.error + counts.timedout + counts.missed
end

---@param data outlast.Report
---@return outlast.Block[]
function overview.summary(data)
  local counted, bad = data.totals.total - data.waiting, failing(data.totals) - data.waiting
  local function rate(name, percent, count, terms)
    local whole = data.waiting > 0 and "(total - pending)" or "total"
    local format = "%s %.2f%% = (%s) / %s = %s / %s"
    return format:format(name, percent, terms, whole, number(count), number(counted))
  end
  local rates = {
    rate("Pass rate", data.pass_rate, counted - bad, "passed + skipped + xfailed"),
    rate("Failing rate", data.failing_rate, bad, "failed + error + timedout + missed"),
  }
  local blocks = tables.map(headline.rounds(data, document.literal), function(line)
    return { paragraph = { line, "." } }
  end)
  return tables.join(blocks, { { paragraph = headline.totals(data) .. "." }, { items = rates } })
end

---@param data outlast.Report
---@return outlast.Line
local function completeness_statement(data)
  local totals, unnamed, any = data.totals, 0, {}
  for _, summary in ipairs(data.sources) do
    unnamed, any[summary.state or summary.kind] = unnamed + (summary.unnamed or 0), true
    any.cut_short = any.cut_short or summary.cut_short
  end
  local only_excluded = totals.missed == (data.missed.excluded or 0)
  local is_complete = only_excluded and totals.total > 0
    and not (any.cut_short or any.running or data.unfinished[1])
  local complete = totals.missed > 0 and "Complete, except for exclusions: " or "Complete: "
  local known = words.count(totals.total, "known test has", "known tests have")
  ---@type table<integer, any>
  local line = {
    is_complete and complete or "Incomplete: ",
    ("%s of %s a verdict."):format(number(totals.total - totals.missed), known),
  }
  for index, reason in ipairs(tables.keys(data.missed)) do
    local lead = (index == 1 and " Missed: " or ", ") .. number(data.missed[reason]) .. " "
    line[#line + 1] = index <= 10 and { lead, document.literal(reason) } or nil
  end
  line[#line + 1] = totals.missed > 0 and "." or nil
  local rest = unnamed > 0 and words.count(unnamed, "test") or "the tests"
  line[#line + 1] = any.cut_short
    and (" A source is truncated: the totals omit %s that it does not name."):format(rest)
  if data.unfinished[1] and totals.missed == 0 then
    table.insert(line, " A round is unfinished, so some verdicts may be from before it.")
  end
  line[#line + 1] = any.running and " A run was still in progress."
  line[#line + 1] = any.junit and " JUnit XML does not list the tests that were never reached."
  return line
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function overview.completeness(data, limits)
  local head = { "Source", "Kind", "Planned:", "Completed:", "Pending:", "Other missed:" }
  local blocks = {
    { paragraph = completeness_statement(data) },
    document.table(head, data.sources, limits.rows, function(summary)
      return {
        document.literal(summary.name),
        phrases.kind(summary)
          .. (summary.undated and ", undated" or "")
          .. (summary.cut_short and ", truncated" or ""),
        number(summary.planned),
        number(summary.completed),
        number(summary.pending),
        number(summary.planned - summary.completed - summary.pending),
      }
    end),
    { paragraph = "Merge rule: for each exact node ID, " .. RULES[data.rule] .. EXCEPTIONS },
  }
  if data.warnings[1] then
    local list = document.list(data.warnings, limits.entries, document.literal)
    blocks[#blocks + 1] = document.folded(words.count(#data.warnings, "warning"), list)
  end
  return blocks
end

--- If there are more than `most` suites, the ones with the most failures keep their rows, and the
--- rest are summed in one row.
---@param suites table[]
---@param most integer
---@return table[] kept in their order
---@return table? rest
local function worst_suites(suites, most)
  if #suites <= most then
    return suites
  end
  local ranked, kept, rest = tables.join(suites), {}, { suites = #suites - most }
  table.sort(ranked, function(one, other)
    local margin = failing(one) - failing(other)
    return margin > 0 or margin == 0 and one.suite < other.suite
  end)
  local is_kept = tables.set(table.move(ranked, 1, most, 1, {}))
  for _, counts in ipairs(suites) do
    if is_kept[counts] then
      kept[#kept + 1] = counts
    else
      for _, name in ipairs(COUNTS) do
        rest[name] = (rest[name] or 0) + counts[name]
      end
    end
  end
  return kept, rest
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function overview.suites(data, limits)
  local titles = tables.map(COUNTS, function(name)
    return name:gsub("^.", string.upper) .. ":"
  end)
  local rows = { tables.join({ "Suite" }, titles) }
  local function add(name, counts)
    local row = { name, counts = counts, is_total = counts == data.totals }
    for _, count in ipairs(COUNTS) do
      row[#row + 1] = number(counts[count])
    end
    rows[#rows + 1] = row
  end
  local kept, rest = worst_suites(data.suites, limits.rows)
  for _, counts in ipairs(kept) do
    add(document.picking("suite", counts.suite), counts)
  end
  if rest then
    add(words.count(rest.suites, "other suite"), rest)
  end
  add("Total", data.totals)
  return { { rows = rows } }
end

return overview
