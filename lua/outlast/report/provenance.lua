--- A report's sections on where the verdicts came from, and how to get them again.
local document = require "outlast.text.document"
local gpus = require "outlast.report.gpus"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local timesheet = require "outlast.model.timesheet"
local words = require "outlast.util.words"

local provenance = {}

local literal = document.literal

local ENDINGS = {
  finished = "ran to its end",
  running = "was still running",
  killed = "was killed, or its host went down",
  interrupted = "was interrupted",
  planned = "collected the tests, and left them to the shards",
  unfinished = "ended with tests still to run",
  stopped = "stopped early",
}

---@param data outlast.Report
---@return outlast.SourceSummary[]
local function runs_of(data)
  local runs = {}
  for _, summary in ipairs(data.sources) do
    runs[#runs + 1] = summary.setup and summary or nil
  end
  return runs
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function provenance.builds(data, limits)
  local builds, by_name = {}, {}
  for _, row in ipairs(data.provenance) do
    local name = phrases.build(row) or ""
    if not by_name[name] then
      by_name[name] = tables.overlay(row, { name = name, verdicts = 0, sources = {} })
      builds[#builds + 1] = by_name[name]
    end
    by_name[name].verdicts = by_name[name].verdicts + row.verdicts
    table.insert(by_name[name].sources, ("%s (%s)"):format(row.source, words.number(row.verdicts)))
  end
  table.sort(builds, function(one, other)
    return one.verdicts > other.verdicts or one.verdicts == other.verdicts and one.name < other.name
  end)
  local head = { "GPU", "ROCm (HIP)", "Framework", "Verdicts:", "From" }
  local block = document.table(head, builds, limits.entries, function(build)
    local on_cpu = build.architecture == "cpu"
    return {
      on_cpu and "none" or build.architecture and literal(build.architecture) or "unknown",
      build.hip and literal(build.hip) or on_cpu and "none" or "unknown",
      build.framework and literal(build.framework) or build.architecture and "none" or "unknown",
      words.number(build.verdicts),
      literal(words.some(build.sources, 5)),
    }
  end)
  return { title = "Provenance", builds[1] and block }
end

---@param health table
---@return outlast.Line
local function describe_health(health)
  local when = health.occasion == "stop" and "after the stop"
    or health.occasion == "end" and "after the last test"
    or "when last checked"
  local what = health.healthy and phrases.gpu_or_host(health) .. " was healthy"
    or phrases.diagnosis(health)
  return { " Health " .. when .. ": ", literal(what), "." }
end

---@param run outlast.SourceSummary
---@param limits outlast.Limits
---@return outlast.Line
local function describe_ending(run, limits)
  ---@type table<integer, any>
  local line = { literal(run.name), " " .. (ENDINGS[run.state] or "ended") .. "." }
  local function add(lead, notes)
    for index = 1, math.min(#notes, limits.entries) do
      table.insert(line, { lead, literal(notes[index]), "." })
    end
  end
  add(" ", { run.stop and phrases.stop(run.stop) })
  local earlier = {}
  for index = 1, #run.stops - (run.stop and 1 or 0) do
    earlier[index] = phrases.stop(run.stops[index])
  end
  line[#line + 1] = earlier[1] and (" It went on after %s:"):format(words.count(#earlier, "stop"))
  add(" ", earlier)
  add(" It was on ", { run.gpus[1] and gpus.summary(run) })
  for index = 1, math.min(#run.health, limits.entries) do
    local health = run.health[index]
    line[#line + 1] = (run.gpus[1] or health.occasion ~= "start") and describe_health(health) or nil
  end
  local troubles = tables.overlay(run, { health = {} })
  add(" ", gpus.troubles(troubles, run.name))
  add(" Note: ", run.gpus[1] and gpus.caveats(run) or {})
  return line
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function provenance.endings(data, limits)
  local runs = runs_of(data)
  local block = document.list(runs, limits.entries, function(run)
    return describe_ending(run, limits)
  end)
  return { title = "Stops and GPU health", runs[1] and block }
end

---@param data outlast.Report
---@return outlast.Section
function provenance.times(data)
  local times = data.times
  if not times then
    return { title = "Times" }
  end
  local items =
    { ("From %s to %s"):format(document.moment(times.began), document.moment(times.ended)) }
  items[#items + 1] = times.running
    and words.duration(times.running) .. " of running, over all runs"
  items[#items + 1] = times.in_tests > 0
      and words.duration(times.in_tests) .. " in the attempts that gave these verdicts"
    or nil
  return { title = "Times", { items = items } }
end

---@param data outlast.Report
---@return outlast.Section
function provenance.timesheet(data)
  local section, rows = { title = "Where the time went" }, { { "Spent on", "Time:", "Share:" } }
  if data.timesheet then
    for index, part in ipairs(timesheet.parts(data.timesheet)) do
      rows[index + 1] = { part.name, words.duration(part.seconds), ("%.1f%%"):format(part.percent) }
    end
    section[1], section[2] =
      { rows = rows }, { paragraph = timesheet.processes(data.timesheet) .. "." }
  end
  return section
end

--- A word for bash on one line, whatever it holds.
---@param word string
---@return string
local function quote(word)
  local escaped = word:gsub("[%c\\']", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end)
  return word:find "%c" and ("$'%s'"):format(escaped) or words.quote(word)
end

---@param setup outlast.Setup
---@param limits outlast.Limits
---@return string[]
local function script_of(setup, limits)
  local script, directory = {}, nil
  script[#script + 1] = setup.commit and "# at commit " .. words.line(setup.commit, 100)
  script[#script + 1] = setup.python and "# with Python " .. words.line(setup.python, 100)
  for name, value in tables.sorted(setup.environment) do
    script[#script + 1] = "export " .. quote(name .. "=" .. value)
  end
  for index, command in ipairs(setup.commands) do
    local quoted = { "outlast" }
    for _, word in ipairs(command.arguments) do
      quoted[#quoted + 1] = quote(word)
    end
    if index <= limits.entries then
      script[#script + 1] = command.directory ~= directory and "cd " .. quote(command.directory)
        or nil
      script[#script + 1], directory = table.concat(quoted, " "), command.directory
    end
  end
  local left = #setup.commands - limits.entries
  script[#script + 1] = left > 0 and "# and " .. words.count(left, "more launch", "more launches")
    or nil
  for index, line in ipairs(script) do -- A command that is cut short must not be runnable.
    script[index] = #line > 100 * limits.entries and "# too long to show: " .. words.line(line, 80)
      or line
  end
  return script
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Section
function provenance.reproduction(data, limits)
  local section, runs = { title = "To reproduce" }, runs_of(data)
  for index = 1, math.min(#runs, limits.entries) do
    local block = { script = script_of(runs[index].setup, limits) }
    section[index] = #runs > 1 and document.folded(literal(runs[index].name), block) or block
  end
  section[#section + 1] = #runs > limits.entries
      and { paragraph = "And " .. words.count(#runs - limits.entries, "more run") .. "." }
    or nil
  return section
end

return provenance
