--- An experiment's findings as a document.
local document = require "outlast.text.document"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local literal = document.literal

--- A plot with more rows is too long to read.
local MAX_PLOTTED = 40

local RATE_HEAD = { "Failures:", "Trials:", "Rate:", "95% interval:" }

---@param value number
---@return string
local function rounded(value)
  return (value == 0 or value >= 9.95 and value < 99.5 or value == 100) and ("%.0f"):format(value)
    or value < 0.1 and ("%.2g"):format(value)
    or ("%.1f"):format(value)
end

---@param p_value number
---@return string
local function p_text(p_value)
  return p_value < 0.0001 and "<0.0001" or ("%.2g"):format(p_value)
end

---@param rate outlast.Rate
---@return string[]
local function rate_cells(rate)
  return {
    words.number(rate.failures),
    words.number(rate.trials),
    rate.rate and rounded(rate.rate) .. "%" or "-",
    rate.rate and ("%s-%s%%"):format(rounded(rate.low), rounded(rate.high)) or "-",
  }
end

---@param rate outlast.Rate
---@return string
local function fraction(rate)
  return ("%s of %s"):format(words.number(rate.failures), words.number(rate.trials))
end

--- Such as "3 SIGABRT, 1 timedout", with the most frequent first.
---@param counts table<string, integer>
---@return outlast.Line
local function count_list(counts)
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
local function possible_difference(outlook)
  local format = " Its true failure rate could be up to %s percentage points lower than the "
    .. "baseline's true rate, or up to %s higher."
  return format:format(rounded(math.abs(outlook.low)), rounded(outlook.high))
end

---@param outlook outlast.Outlook
---@param tests integer
---@return string
local function trials_advice(outlook, tests)
  local format = " Detecting a %s of %s points 9 times in 10 takes about %s%s under each arm: "
    .. "a new experiment with --trials %d."
  return format:format(
    outlook.effect < 0 and "fall" or "rise",
    rounded(math.abs(outlook.effect)),
    words.count(outlook.trials, "trial"),
    tests > 1 and " of each test" or "",
    outlook.trials
  )
end

--- Effects that the overall rates do not show, and that may matter more.
---@param arm outlast.ArmFindings
---@param data outlast.ExperimentFindings
---@return string
local function other_effects(arm, data)
  local text, changes = "", { better = 0, worse = 0, inconclusive = 0 }
  for _, test in ipairs(data.changed) do
    changes[test.verdict] = changes[test.verdict] + (test.arm.name == arm.name and 1 or 0)
  end
  local unreported = tables.overlay(changes, { [arm.verdict] = 0 })
  if unreported.better + unreported.worse > 0 then
    local format = " But single tests did change: %d for the better, and %d for the worse."
    text = format:format(changes.better, changes.worse)
  end
  local deaths, baseline_deaths = arm.incidents, data.arms[1].incidents
  -- Only a difference of more than two standard deviations is reported.
  if math.abs(deaths - baseline_deaths) > 2 * math.sqrt(deaths + baseline_deaths) then
    local format = " Outside any test, as at import or exit, %s of its processes died or hung, "
      .. "against %s. The rates do not include that."
    text = text .. format:format(words.number(deaths), words.number(baseline_deaths))
  end
  return text
end

---@param arm outlast.ArmFindings
---@param data outlast.ExperimentFindings
---@return outlast.Line
local function verdict_of(arm, data)
  local name, baseline, outlook = literal(arm.name), data.arms[1], arm.outlook
  local other, effects = literal(baseline.name), other_effects(arm, data)
  if arm.verdict ~= "inconclusive" then
    local counts = (": it failed %s trials, against %s."):format(fraction(arm), fraction(baseline))
    return { name, " is ", arm.verdict, " than ", other, counts, effects }
  elseif not outlook then
    return { name, " is inconclusive: no test has run under both it and ", other, ".", effects }
  end
  local wants_advice = effects == "" and data.state == "finished"
  local ending = wants_advice and trials_advice(outlook, #data.tests) or effects
  return { name, " is inconclusive.", possible_difference(outlook), ending }
end

---@param data outlast.ExperimentFindings
---@return outlast.Line
local function size_of(data)
  local each = #data.arms > 1 and " under each of " .. words.count(#data.arms, "arm") or ""
  local format = "%s of %s%s, in the order of seed %d."
  local tests = (#data.tests > 1 and "each of " or "") .. words.count(#data.tests, "test")
  local text = format:format(words.count(data.trials_each, "trial"), tests, each, data.seed)
  if data.state == "finished" then
    return text
  end
  local caution = " It is %s, with %s left, so these results are provisional."
  return text .. caution:format(data.state, words.count(data.pending, "trial"))
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function summary(data, limits)
  local compares, points = #data.arms > 1, {}
  local section = { title = "Experiment", { paragraph = size_of(data) } }
  local head = tables.join({ "Arm" }, RATE_HEAD, compares and { "Verdict", "p:" } or {})
  section[2] = document.table(head, data.arms, math.max(limits.rows, 8), function(arm)
    points[#points + 1] = point(arm, literal(arm.name), arm.verdict)
    local judged = compares and { arm.verdict, arm.p_value and p_text(arm.p_value) or "" } or {}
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
  local function add(...)
    items[#items + 1] = { ... }
  end
  if data.stop then
    add(literal(phrases.stop(data.stop)))
  end
  for _, arm in ipairs(data.arms) do
    local name, missed = literal(arm.name), tables.overlay(arm.missed)
    missed.pending = nil
    if arm.same_as then
      add(name, " is the same as ", literal(arm.same_as), ", so any difference is chance.")
    end
    if arm.drifted then
      add(name, " has not differed from the baseline in the same way in every launch.")
    end
    if arm.skipped > 0 then
      local count = words.count(arm.skipped, "trial was", "trials were")
      add(name, ": ", count, " skipped, and not counted.")
    end
    if next(missed) then
      add(name, ": trials that were missed, and not counted: ", count_list(missed), ".")
    end
    if arm.incidents > 0 then
      local count = words.count(arm.incidents, "process", "processes")
      add(name, ": ", count, " died or hung outside any test, as at import or exit.")
    end
  end
  for _, node in ipairs(data.quarantined) do
    add(literal(node), " was quarantined: a trial of it wedged, or lost its GPU or the host.")
  end
  if data.rebuilt[1] then
    add("The build changed between launches: ", literal(words.some(data.rebuilt, 5)))
  end
  for _, result in ipairs(data.left_out) do
    local why = (result.reason or result.state) .. (result.message and ": " .. result.message or "")
    add(literal(result.node), " was left out: ", literal(why))
  end
  local list = document.list(items, limits.entries, function(item)
    return item
  end)
  return { title = "Warnings", items[1] and list }
end

---@param data outlast.ExperimentFindings
---@param limits outlast.Limits
---@return outlast.Section
local function signatures(data, limits)
  local failing = tables.without(data.arms, function(arm)
    return #data.arms == 1 or arm.failures == 0
  end)
  local block = document.table({ "Arm", "Failures" }, failing, limits.rows, function(arm)
    return { literal(arm.name), count_list(arm.signatures) }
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
    return { node, arm, fraction(test.baseline), fraction(test.arm), verdict, p_text(test.p_value) }
  end)
  local title = points[1] and "Tests that changed" or "Tests that may have changed"
  local section = { title = title, data.changed[1] and block }
  section[#section + 1] = points[1] and { plot = points }
  return section
end

--- With one arm: the flakiness of each test, or of each class. The worst come first.
---@param title string
---@param field "node"|"class"
---@param groups table[]
---@param limits outlast.Limits
---@return outlast.Section
local function flakiness(title, field, groups, limits)
  local sorted, points = tables.join(groups), {}
  table.sort(sorted, function(one, other)
    local first, second = one.arms[1].rate or -1, other.arms[1].rate or -1
    return first > second or first == second and one[field] < other[field]
  end)
  local head = tables.join({ field == "node" and "Test" or "Class" }, RATE_HEAD, { "Signatures" })
  local block = document.table(head, sorted, limits.entries, function(group, index)
    local name, rate = literal(group[field]), group.arms[1]
    if index <= MAX_PLOTTED then
      points[#points + 1] = point(rate, name, rate.failures > 0 and "worse" or "better")
    end
    return tables.join({ name }, rate_cells(rate), { count_list(rate.signatures) })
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
local function sections(data, limits)
  local has_one_arm = #data.arms == 1
  local classes = tables.map(data.classes, function(class)
    return has_one_arm and class.tests > 1 and class
  end)
  return tables.map({
    summary(data, limits),
    shrunk(data, limits),
    cautions(data, limits),
    signatures(data, limits),
    changed(data, limits),
    flakiness("By test", "node", has_one_arm and data.tests or {}, limits),
    flakiness("By class", "class", classes, limits),
    differences(data, limits),
  }, function(section)
    return section[1] and section
  end)
end

return { sections = sections }
