--- The document of a comparison of columns, and its CSV.
local document = require "outlast.text.document"
local spreadsheet = require "outlast.text.spreadsheet"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local parity = {}

local literal = document.literal

local KINDS = {
  { "fails", "Failing", "by cause" },
  { "skipped", "Skipped", "by reason" },
  { "xfailed", "Expected to fail", "by reason" },
  { "excluded", "Excluded", "by reason" },
  { "absent", "Absent", "by file" },
}

---@param found outlast.Parity
---@param limits outlast.Limits
---@return outlast.Section
local function summary(found, limits)
  local head =
    { "Column", "Tests:", "Passed:", "Failed:", "Skipped:", "Missed:", "Gaps:", "Not compared:" }
  local totals = document.table(head, found.columns, #found.columns, function(name)
    local own = found.summaries[name]
    local counts = own.totals
    local failed = counts.failed + counts.error + counts.timedout
    local numbers = {
      counts.total,
      counts.passed,
      failed,
      counts.skipped + counts.xfailed,
      counts.missed,
      own.gaps,
      own.not_compared,
    }
    return tables.join({ literal(name) }, tables.map(numbers, words.number))
  end)
  local lead = words.count(#found.tests, "test differs", "tests differ")
    .. ". A gap is a test that passes in another column, and not in this one."
  local section = { title = "Comparison", { paragraph = lead }, totals }
  for _, name in ipairs(found.columns) do
    local own = found.summaries[name]
    if own.incomplete then
      local why = literal(table.concat(own.incomplete, "; "))
      local advice = (". %s not compared."):format(
        words.count(
          own.not_compared,
          "test that passes elsewhere is",
          "tests that pass elsewhere are"
        )
      )
      table.insert(section, { paragraph = { literal(name), " is incomplete: ", why, advice } })
    end
    if own.missing_files then
      table.insert(
        section,
        document.list(own.missing_files, math.min(limits.entries, 100), function(each)
          return { literal(each.path), (" (%s)"):format(words.count(each.tests, "test")) }
        end)
      )
    end
  end
  return section
end

---@param gaps outlast.Gap[] of one column and one kind
---@param limits outlast.Limits
---@return outlast.Block[]
local function gap_blocks(gaps, limits)
  local blocks = {}
  for index = 1, math.min(#gaps, limits.entries, 300) do
    local gap = gaps[index]
    local caption = { words.count(#gap.nodes, "test"), ": ", literal(words.line(gap.reason, 200)) }
    table.insert(caption, gap.varies and ", and the like" or "")
    table.insert(caption, gap.cause_id and { " (", literal(gap.cause_id), ")" } or "")
    local most = limits.is_terminal and 3 or math.max(limits.examples, 1)
    blocks[index] = document.folded(caption, document.list(gap.nodes, most, literal))
  end
  if #gaps > #blocks then
    local more = words.count(#gaps - #blocks, "more group")
    table.insert(blocks, { paragraph = ("And %s, which --format csv has."):format(more) })
  end
  return blocks
end

---@param found outlast.Parity
---@param name string
---@param limits outlast.Limits
---@return outlast.Section?
local function gaps_section(found, name, limits)
  local section = { title = "Gaps in " .. words.slug(name) }
  for _, kind in ipairs(KINDS) do
    local count = 0
    local gaps = tables.map(found.gaps, function(gap)
      local is_ours = gap.column == name and gap.kind == kind[1]
      count = count + (is_ours and #gap.nodes or 0)
      return is_ours and gap
    end)
    if gaps[1] then
      local lead = ("%s: %s, %s."):format(kind[2], words.count(count, "test"), kind[3])
      local blocks = tables.join({ { paragraph = lead } }, gap_blocks(gaps, limits))
      table.move(blocks, 1, #blocks, #section + 1, section)
    end
  end
  return section[1] and section
end

---@param found outlast.Parity
---@param limits outlast.Limits
---@return outlast.Section[]
function parity.sections(found, limits)
  local gaps = tables.map(found.columns, function(name)
    return gaps_section(found, name, limits)
  end)
  return tables.join({ summary(found, limits) }, gaps)
end

--- A row for each test that differs: its state in each column, and the reason for each of its gaps.
---@param found outlast.Parity
---@return string
function parity.csv(found)
  local count, keys, head = #found.columns, { 1 }, { "test_name" }
  for position, name in ipairs(found.columns) do
    keys[2 * position], keys[2 * position + 1] = 2 * position, 2 * position + 1
    head[1 + position], head[1 + count + position] = name, name .. " gap"
  end
  local lines = { spreadsheet.row(head, keys) }
  for _, test in ipairs(found.tests) do
    local row = { test.node }
    for position, name in ipairs(found.columns) do
      row[1 + position], row[1 + count + position] = test.states[name], (test.gaps or {})[name]
    end
    table.insert(lines, spreadsheet.row(row, keys))
  end
  return table.concat(lines)
end

return parity
