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

--- Quotes a word for bash on one line, even if the word has control characters.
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
  for index = 1, math.min(#setup.commands, limits.entries) do
    local command = setup.commands[index]
    if command.directory ~= directory then
      script[#script + 1], directory = "cd " .. quote(command.directory), command.directory
    end
    script[#script + 1] = "outlast " .. table.concat(tables.map(command.arguments, quote), " ")
  end
  local left = #setup.commands - limits.entries
  script[#script + 1] = left > 0 and "# and " .. words.count(left, "more launch", "more launches")
    or nil
  for index, line in ipairs(script) do -- A truncated command must not be runnable.
    script[index] = #line > 100 * limits.entries and "# too long to show: " .. words.line(line, 80)
      or line
  end
  return script
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function provenance.reproduction(data, limits)
  local blocks, runs = {}, runs_of(data)
  for index = 1, math.min(#runs, limits.entries) do
    local block = { script = script_of(runs[index].setup, limits) }
    blocks[index] = #runs > 1 and document.folded(literal(runs[index].name), block) or block
  end
  if #runs > #blocks then
    table.insert(blocks, { paragraph = "And " .. words.count(#runs - #blocks, "more run") .. "." })
  end
  return blocks
end

return provenance
