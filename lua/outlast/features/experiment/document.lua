--- An experiment's answer in words.
local document = require "outlast.text.document"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local literal = document.literal

--- More rows than this make a plot that nobody reads.
local MAX_PLOTTED = 40

local RATE_HEAD = { "Failures:", "Trials:", "Rate:", "95% interval:" }

---@param value number
---@return string
local function figure(value)
  return (value == 0 or value >= 9.95 and value < 99.5 or value == 100) and ("%.0f"):format(value)
    or value < 0.1 and ("%.2g"):format(value)
    or ("%.1f"):format(value)
end

---@param p_value number
---@return string
local function chance(p_value)
  return p_value < 0.0001 and "<0.0001" or ("%.2g"):format(p_value)
end

---@param rate outlast.Rate
---@return string[]
local function rate_cells(rate)
  return {
    words.number(rate.failures),
    words.number(rate.trials),
    rate.rate and figure(rate.rate) .. "%" or "-",
    rate.rate and ("%s-%s%%"):format(figure(rate.low), figure(rate.high)) or "-",
  }
end

---@param rate outlast.Rate
---@return string
local function fraction(rate)
  return ("%s of %s"):format(words.number(rate.failures), words.number(rate.trials))
end

--- The most frequent first.
---@param counts table<string, integer>
---@return outlast.Line
local function mix(counts)
  local parts = {}
  local names = tables.ranked(tables.keys(counts), function(name)
    return -counts[name]
  end)
  for index, name in ipairs(names) do
    parts[index] = { index > 1 and ", " or "", words.number(counts[name]), " ", literal(name) }
  end
  return parts
end

---@param rate outlast.Rate
---@param label outlast.Line
---@param kind string
---@return outlast.Point?
local function point(rate, label, kind)
  return rate.rate
    and { label = label, kind = kind, rate = rate.rate, low = rate.low, high = rate.high }
end

---@param outlook outlast.Outlook
---@return string
local function what_is_open(outlook)
  local format = " Its true failure rate could be up to %s percentage points lower than the "
    .. "baseline's true rate, or up to %s higher."
  return format:format(figure(math.abs(outlook.low)), figure(outlook.high))
end

---@param outlook outlast.Outlook
---@param tests integer
---@return string
local function what_would_settle(outlook, tests)
  local format = " To find a %s of %s points 9 times in 10 takes about %s%s under each arm: "
    .. "a new experiment with --trials %d."
  return format:format(
    outlook.effect < 0 and "fall" or "rise",
    figure(math.abs(outlook.effect)),
    words.count(outlook.trials, "trial"),
    tests > 1 and " of each test" or "",
    outlook.trials
  )
end

--- What the rates pass over, and may be the real answer.
---@param arm outlast.ArmFindings
---@param data outlast.ExperimentFindings
---@return string
local function what_is_hidden(arm, data)
  local said, changes = "", { better = 0, worse = 0, inconclusive = 0 }
  for _, test in ipairs(data.changed) do
    changes[test.verdict] = changes[test.verdict] + (test.arm.name == arm.name and 1 or 0)
  end
  local unsaid = tables.overlay(changes, { [arm.verdict] = 0 })
  if unsaid.better + unsaid.worse > 0 then
    local format = " But single tests did change: %d for the better, and %d for the worse."
    said = format:format(changes.better, changes.worse)
  end
  local deaths, usual = arm.incidents, data.arms[1].incidents
  if math.abs(deaths - usual) > 2 * math.sqrt(deaths + usual) then -- more than chance would make
    local format = " Outside any test, as at import or exit, %s of its processes died or hung, "
      .. "against %s: no rate counts that."
    said = said .. format:format(words.number(deaths), words.number(usual))
  end
  return said
end

---@param arm outlast.ArmFindings
---@param data outlast.ExperimentFindings
---@return outlast.Line
local function verdict_of(arm, data)
  local name, baseline, outlook = literal(arm.name), data.arms[1], arm.outlook
  local other, hidden = literal(baseline.name), what_is_hidden(arm, data)
  if arm.verdict ~= "inconclusive" then
    local counts = (": it failed %s trials, against %s."):format(fraction(arm), fraction(baseline))
    return { name, " is ", arm.verdict, " than ", other, counts, hidden }
  elseif not outlook then
    return { name, " is inconclusive: no test has run under both it and ", other, ".", hidden }
  end
  local advice = data.state == "finished" and what_would_settle(outlook, #data.tests) or ""
  return { name, " is inconclusive.", what_is_open(outlook), hidden ~= "" and hidden or advice }
end

---@param data outlast.ExperimentFindings
---@return outlast.Line
local function extent(data)
  local each = #data.arms > 1 and " under each of " .. words.count(#data.arms, "arm") or ""
  local format = "%s of %s%s, in the order of seed %d."
  local tests = (#data.tests > 1 and "each of " or "") .. words.count(#data.tests, "test")
  local text = format:format(words.count(data.trials_each, "trial"), tests, each, data.seed)
  if data.state == "finished" then
    return text
  end
  local caution = " It is %s, with %s to go: what follows is provisional."
  return text .. caution:format(data.state, words.count(data.pending, "trial"))
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function summary(data, limits)
  local compares, points = #data.arms > 1, {}
  local section = { title = "Experiment", { paragraph = extent(data) } }
  local head = tables.join({ "Arm" }, RATE_HEAD, compares and { "Verdict", "p:" } or {})
  section[2] = document.table(head, data.arms, math.max(limits.rows, 8), function(arm)
    points[#points + 1] = point(arm, literal(arm.name), arm.verdict)
    local judged = compares and { arm.verdict, arm.p_value and chance(arm.p_value) or "" } or {}
    return tables.join({ literal(arm.name) }, rate_cells(arm), judged)
  end)
  section[#section + 1] = compares and points[1] and { plot = points } or nil
  for index = 2, math.min(#data.arms, math.max(limits.rows, 8)) do
    section[#section + 1] = { paragraph = verdict_of(data.arms[index], data) }
  end
  return section
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function shrunk(data, limits)
  local found = data.shrunk --[[@as outlast.ShrinkFinding?]]
  return {
    title = "Variables that matter",
    found and { paragraph = literal(found.message) },
    found and found.changes and document.list(found.changes, limits.rows, literal),
  }
end

--- What a reader must know before trusting the rates.
---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function cautions(data, limits)
  local items = {}
  local function add(wanted, ...)
    items[#items + 1] = wanted and { ... } or nil
  end
  add(data.stop, literal(data.stop and phrases.stop(data.stop)))
  for _, arm in ipairs(data.arms) do
    local name, missed = literal(arm.name), tables.overlay(arm.missed)
    missed.pending = nil
    add(
      arm.same_as,
      name,
      " is the same as ",
      literal(arm.same_as),
      ", so any difference is chance."
    )
    add(arm.drifted, name, " has not differed from the baseline in the same way in every launch.")
    add(
      arm.skipped > 0,
      name,
      ": ",
      words.count(arm.skipped, "trial was", "trials were"),
      " skipped, and not counted."
    )
    add(next(missed), name, ": trials that were missed, and not counted: ", mix(missed), ".")
    local incidents = words.count(arm.incidents, "process", "processes")
    add(
      arm.incidents > 0,
      name,
      ": ",
      incidents,
      " died or hung outside any test, as at import or exit."
    )
  end
  for _, node in ipairs(data.quarantined) do
    add(true, literal(node), " was quarantined: a trial of it wedged, or lost its GPU or the host.")
  end
  add(data.rebuilt[1], "The build changed between launches: ", literal(words.some(data.rebuilt, 5)))
  for _, result in ipairs(data.left_out) do
    local why = result.message and ": " .. result.message or ""
    add(
      true,
      literal(result.node),
      " was left out: ",
      literal((result.reason or result.state) .. why)
    )
  end
  local list = document.list(items, limits.entries, function(item)
    return item
  end)
  return { title = "Take care", items[1] and list }
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function signatures(data, limits)
  local failing = {}
  for _, arm in ipairs(#data.arms > 1 and data.arms or {}) do
    failing[#failing + 1] = arm.failures > 0 and arm or nil
  end
  local block = document.table({ "Arm", "Failures" }, failing, limits.rows, function(arm)
    return { literal(arm.name), mix(arm.signatures) }
  end)
  return { title = "Signatures", failing[1] and block }
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function changed(data, limits)
  local head, points = { "Test", "Arm", "Baseline:", "Under it:", "Verdict", "p:" }, {}
  local block = document.table(head, data.changed, limits.entries, function(test, index)
    local node, arm = literal(test.node), literal(test.arm.name)
    if index <= MAX_PLOTTED // 2 and test.verdict ~= "inconclusive" then
      for _, rate in ipairs { test.baseline, test.arm } do
        ---@type any[]
        local label = { node, " under ", literal(rate.name) }
        points[#points + 1] = point(rate, label, rate == test.arm and test.verdict or "baseline")
      end
    end
    local verdict = test.verdict == "inconclusive" and "may be chance" or test.verdict
    return { node, arm, fraction(test.baseline), fraction(test.arm), verdict, chance(test.p_value) }
  end)
  local title = points[1] and "Tests that changed" or "Tests that may have changed"
  local section = { title = title, data.changed[1] and block }
  section[#section + 1] = points[1] and { plot = points }
  return section
end

--- With one arm: the flakiness of each test, or of each class. The worst come first.
---@param title string
---@param field "node"|"class"
---@param wholes table[]
---@param limits outlast.Limits
---@return outlast.Section
local function flakiness(title, field, wholes, limits)
  local sorted, points = tables.join(wholes), {}
  table.sort(sorted, function(one, other)
    local first, second = one.arms[1].rate or -1, other.arms[1].rate or -1
    return first > second or first == second and one[field] < other[field]
  end)
  local head = tables.join({ field == "node" and "Test" or "Class" }, RATE_HEAD, { "Signatures" })
  local block = document.table(head, sorted, limits.entries, function(whole, index)
    local name, rate = literal(whole[field]), whole.arms[1]
    points[#points + 1] = index <= MAX_PLOTTED
        and point(rate, name, rate.failures > 0 and "worse" or "better")
      or nil
    return tables.join({ name }, rate_cells(rate), { mix(rate.signatures) })
  end)
  return { title = title, sorted[1] and block, points[1] and { plot = points } }
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function differences(data, limits)
  local section = { title = "How the arms differ" }
  for _, arm in ipairs(table.move(data.arms, 2, math.min(#data.arms, limits.rows), 1, {})) do
    if arm.differences[1] then
      section[#section + 1] =
        { paragraph = { literal(arm.name), ", from ", literal(data.arms[1].name), ":" } }
      section[#section + 1] = document.list(arm.differences, math.max(limits.entries, 5), literal)
    end
  end
  return section
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section[]
return function(data, limits)
  local tests, classes = #data.arms == 1 and data.tests or {}, {}
  for _, class in ipairs(#data.arms == 1 and data.classes or {}) do
    classes[#classes + 1] = class.tests > 1 and class or nil
  end
  local sections = {}
  for _, section in ipairs {
    summary(data, limits),
    shrunk(data, limits),
    cautions(data, limits),
    signatures(data, limits),
    changed(data, limits),
    flakiness("By test", "node", tests, limits),
    flakiness("By class", "class", classes, limits),
    differences(data, limits),
  } do
    sections[#sections + 1] = section[1] and section or nil
  end
  return sections
end
