--- The document of an audit.
local document = require "outlast.text.document"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local audit = {}

local literal = document.literal

--- In the order of the document: what can be removed comes first.
local VERDICTS = {
  { "passes", "Pass now, and can be removed" },
  { "matches-nothing", "Match no test of the targets" },
  { "fails-differently", "Fail in another way" },
  { "flaky", "Flaky" },
  { "fails", "Still fail" },
  { "not-tried", "Not tried" },
}

local FEW = 5

---@param entry outlast.AuditedEntry
---@return outlast.AuditedTest[]
local function passing_tests(entry)
  return tables.without(entry.tests, function(test)
    return test.verdict ~= "passes"
  end)
end

--- Such as "3 tests, failed 4 of 30 trials".
---@param entry outlast.AuditedEntry
---@return string
local function evidence_of(entry)
  local trials, failures = 0, 0
  for _, test in ipairs(entry.tests) do
    trials, failures = trials + test.trials, failures + test.failures
  end
  local parts = { entry.tests[2] and words.count(#entry.tests, "test") }
  if failures > 0 then
    table.insert(
      parts,
      ("failed %s of %s"):format(words.number(failures), words.count(trials, "trial"))
    )
  elseif entry.verdict == "passes" then
    table.insert(parts, "no failure in " .. words.count(trials, "trial"))
  end
  return table.concat(parts, ", ")
end

---@param entry outlast.AuditedEntry
---@return outlast.Line
local function describe(entry)
  local evidence = evidence_of(entry)
  return {
    literal(entry.entry),
    evidence ~= "" and (" (%s)"):format(evidence) or "",
    entry.message and { ": ", literal(words.line(entry.message, 200)) } or "",
    entry.link and entry.verdict == "passes" and { " ", document.link(entry.link) } or "",
  }
end

--- A list for each source.
---@param entries outlast.AuditedEntry[]
---@param limits outlast.Limits
---@return outlast.Block[]
local function by_source(entries, limits)
  local groups = tables.grouped(entries, function(entry)
    return entry.source
  end)
  local blocks = {}
  for _, group in ipairs(groups) do
    local is_cut = limits.is_terminal and group[1].verdict ~= "passes"
    table.insert(blocks, { paragraph = { "From ", literal(group[1].source), ":" } })
    table.insert(blocks, document.list(group, is_cut and limits.entries or limits.rows, describe))
  end
  return blocks
end

--- A list of tests for each entry for which `tests_of` gives any.
---@param title string
---@param entries outlast.AuditedEntry[]
---@param limits outlast.Limits
---@param tests_of fun(entry: outlast.AuditedEntry): outlast.Line[], string
---@return outlast.Section?
local function with_tests(title, entries, limits, tests_of)
  local section, count = { title = title }, 0
  for _, entry in ipairs(entries) do
    local lines, lead = tests_of(entry)
    count = count + (lines[1] and 1 or 0)
    if lines[1] and count <= limits.entries then
      local list = document.list(lines, math.max(limits.examples, FEW), function(line)
        return line
      end)
      local caption = { literal(entry.entry), lead } --[[@as table]]
      table.insert(section, document.folded(caption, list))
    end
  end
  if count > #section then
    table.insert(section, { paragraph = ("And %s more."):format(words.number(count - #section)) })
  end
  return section[1] and section
end

---@param entry outlast.AuditedEntry
---@return outlast.Line[]
---@return string
local function hidden_tests(entry)
  local is_extra = tables.set(entry.hides_more or {})
  local lines = tables.map(entry.tests, function(test)
    return is_extra[test.node] and { literal(test.node), ": " .. test.verdict }
  end)
  return lines, (" also hides %s:"):format(words.count(#lines, "test"))
end

---@param entry outlast.AuditedEntry
---@return outlast.Line[]
---@return string
local function fixed_tests(entry)
  local is_kept = entry.verdict ~= "passes" and entry.verdict ~= "not-tried"
  local lines = tables.map(is_kept and passing_tests(entry) or {}, function(test)
    return literal(test.node)
  end)
  return lines,
    (" is not needed for %s of its %s:"):format(
      words.number(#lines),
      words.count(#entry.tests, "test")
    )
end

---@param found outlast.Audit
---@param by_verdict table<string, outlast.AuditedEntry[]>
---@return outlast.Section
local function summary(found, by_verdict)
  local counts = tables.map(VERDICTS, function(verdict)
    local count = #by_verdict[verdict[1]]
    return count > 0 and words.number(count) .. " " .. verdict[1]
  end)
  local size = ("%s, in %s"):format(
    words.count(#found.entries, "entry", "entries"),
    words.count(found.files, "file")
  )
  local lead = counts[1] and ("%s: %s."):format(size, table.concat(counts, ", "))
    or "There is nothing to audit: no policy or list has an entry for this suite."
  local section, fewest, has_lifted = { title = "Audit", { paragraph = lead } }, math.huge, false
  for _, entry in ipairs(found.entries) do
    has_lifted = has_lifted or entry.kind == "decorator"
    for _, test in ipairs(passing_tests(entry)) do
      fewest = math.min(fewest, test.trials)
    end
  end
  if fewest < math.huge then
    local note = "A test that passes had no failure in at least %s. "
      .. "With 95%% confidence, it fails in less than %.0f%% of runs."
    table.insert(section, {
      paragraph = note:format(
        words.count(fewest, "trial"),
        math.ceil(100 - 100 * 0.05 ^ (1 / fewest))
      ),
    })
  end
  if found.uncollected then
    local count = words.count(#found.uncollected, "file")
    table.insert(section, { paragraph = count .. " could not be collected, and so not audited:" })
    table.insert(section, document.list(found.uncollected, FEW, literal))
  end
  if found.lifted[1] and not has_lifted then
    local note =
      " skips no test here. On the CPU, PyTorch's skips need --env PYTORCH_TEST_WITH_ROCM=1."
    table.insert(section, { paragraph = { literal(table.concat(found.lifted, " or ")), note } })
  end
  return section
end

---@param found outlast.Audit
---@param limits outlast.Limits
---@return outlast.Section[]
function audit.sections(found, limits)
  local by_verdict = {}
  local sections = tables.map(VERDICTS, function(verdict)
    local own = tables.without(found.entries, function(entry)
      return entry.verdict ~= verdict[1]
    end)
    by_verdict[verdict[1]] = own
    return own[1] and tables.overlay(by_source(own, limits), { title = verdict[2] })
  end)
  return tables.join(
    { summary(found, by_verdict) },
    sections,
    { with_tests("Hide more tests than they name", found.entries, limits, hidden_tests) },
    { with_tests("Can be made narrower", found.entries, limits, fixed_tests) }
  )
end

return audit
