--- The letters for a test's outcome in one run. src/history/grid.c has the same.
local outcomes = {}

---@class outlast.OutcomeKind
---@field letter string
---@field name string
---@field state string a result's state, or "absent"
---@field has_passed? boolean
---@field is_failure? boolean

---@type outlast.OutcomeKind[]
outcomes.all = {
  { letter = ".", name = "passed", state = "passed", has_passed = true },
  { letter = "R", name = "passed on retry", state = "passed", has_passed = true },
  { letter = "x", name = "xfailed", state = "xfailed" },
  { letter = "F", name = "failed", state = "failed", is_failure = true },
  { letter = "E", name = "error", state = "error", is_failure = true },
  { letter = "T", name = "timed out", state = "timedout", is_failure = true },
  { letter = "L", name = "lost the host", state = "missed", is_failure = true },
  { letter = "s", name = "skipped", state = "skipped" },
  { letter = "w", name = "excluded or quarantined", state = "missed" },
  { letter = "m", name = "missed", state = "missed" },
  { letter = "-", name = "absent", state = "absent" },
}

---@type table<string, outlast.OutcomeKind>
outcomes.by_letter = {}
for _, kind in ipairs(outcomes.all) do
  outcomes.by_letter[kind.letter] = kind
end

--- The totals of a grid's column, by state.
---@param counts table<string, integer> by letter
---@return table<string, integer>
function outcomes.totals(counts)
  local totals = { total = 0, flaky = counts.R }
  for letter, count in pairs(counts) do
    local state = outcomes.by_letter[letter].state
    totals[state], totals.total = (totals[state] or 0) + count, totals.total + count
  end
  return totals
end

return outcomes
