--- The phrases that progress, summaries and reports have in common.
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

local lines = {}

---@param tally outlast.Tally
---@return string # such as "7 passed (1 flaky), 2 failed"
function lines.counts(tally)
  local parts = {}
  for _, state in ipairs(vocabulary.states) do
    parts[#parts + 1] = tally[state] > 0 and words.number(tally[state]) .. " " .. state or nil
  end
  local flaky = tally.flaky > 0 and (" (%s flaky)"):format(words.number(tally.flaky)) or ""
  return table.concat(parts, ", ") .. flaky
end

---@param tally outlast.Tally
---@return string # such as "9 tests: 7 passed, 2 failed"
function lines.totals(tally)
  return words.count(tally.total, "test") .. (tally.total > 0 and ": " .. lines.counts(tally) or "")
end

--- A result's node, with its attempts and signals where there is something to say.
---@param result outlast.Result
---@return string
function lines.title(result)
  local notes = table.move(result.signals, 1, #result.signals, 1, {})
  notes[#notes + 1] = result.attempts > 1 and result.attempts .. " attempts" or nil
  return words.line(result.node .. (#notes > 0 and " (" .. table.concat(notes, ", ") .. ")" or ""))
end

--- Why something went wrong.
---@param record { signature: string?, message: string? }
---@return string
function lines.cause(record)
  local signature = record.signature and ("[%s] "):format(record.signature) or ""
  return words.line(signature .. (record.message or "no message"))
end

local MOMENTS = {
  start = "before its first test",
  ["between-tests"] = "between two tests",
  exit = "at exit",
}

---@param incident table
---@return string
function lines.incident(incident)
  local worker = incident.suite and "a worker for " .. incident.suite or "the search for test files"
  local moment = incident.suite and MOMENTS[incident.reason]
  return words.line(worker .. (moment and ", " .. moment or "")) .. ": " .. lines.cause(incident)
end

---@param stop table
---@return string
function lines.stop(stop)
  local at = stop.node and ", at " .. stop.node or ""
  return words.line(("Stopped by %s: %s%s"):format(stop.rule, stop.reason, at))
end

--- Lines up rows of cells in columns. Those that `right` names by number are set flush right.
---@param rows string[][]
---@param right? fun(column: integer): boolean
---@return string[]
function lines.columns(rows, right)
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

return lines
