--- A report's sections on where the verdicts came from.
local document = require "outlast.text.document"
local gpus = require "outlast.report.gpus"
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local timesheet = require "outlast.model.timesheet"
local words = require "outlast.util.words"

local provenance = {}

local literal = document.literal

local ENDINGS = {
  finished = "finished",
  running = "was still running",
  killed = "was killed, or its host crashed",
  interrupted = "was interrupted",
  planned = "collected the tests, and left them to the shards",
  unfinished = "ended with tests still to run",
  stopped = "stopped early",
}

---@param data outlast.Report
---@return outlast.SourceSummary[]
local function runs_of(data)
  return tables.map(data.sources, function(summary)
    return summary.setup and summary
  end)
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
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
  return { block }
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
  local earlier = tables.map(run.stops, phrases.stop)
  if run.stop then
    table.remove(earlier)
  end
  line[#line + 1] = earlier[1] and (" It resumed after %s:"):format(words.count(#earlier, "stop"))
  add(" ", earlier)
  add(" It ran on ", { run.gpus[1] and gpus.summary(run) })
  for index = 1, math.min(#run.health, limits.entries) do
    local health = run.health[index]
    line[#line + 1] = (run.gpus[1] or health.occasion ~= "start") and describe_health(health) or nil
  end
  add(" ", gpus.problems(tables.overlay(run, { health = {} }), run.name))
  add(" Note: ", run.gpus[1] and gpus.caveats(run) or {})
  return line
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function provenance.endings(data, limits)
  local runs = runs_of(data)
  local block = document.list(runs, limits.entries, function(run)
    return describe_ending(run, limits)
  end)
  return { runs[1] and block }
end

---@param data outlast.Report
---@return outlast.Block[]
function provenance.times(data)
  local times = data.times
  if not times then
    return {}
  end
  local items =
    { ("From %s to %s"):format(document.moment(times.began), document.moment(times.ended)) }
  items[2] = times.running and words.duration(times.running) .. " of running time, over all runs"
  if times.in_tests > 0 then
    local duration = words.duration(times.in_tests)
    items[#items + 1] = duration .. " in the attempts that gave these verdicts"
  end
  return { { items = items } }
end

---@param data outlast.Report
---@return outlast.Block[]
function provenance.timesheet(data)
  if not data.timesheet then
    return {}
  end
  local rows = { { "Spent on", "Time:", "Share:" } }
  for index, part in ipairs(timesheet.parts(data.timesheet)) do
    rows[index + 1] = { part.name, words.duration(part.seconds), ("%.1f%%"):format(part.percent) }
  end
  return { { rows = rows }, { paragraph = timesheet.processes(data.timesheet) .. "." } }
end

return provenance
