--- The summary of one source: how complete it is and, for a run, what happened. It is plain data,
--- so a merged run can store it, and can report on its sources after they are deleted.
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local records = require "outlast.model.records"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local timesheet = require "outlast.model.timesheet"

local source_summary = {}

---@class outlast.Counts
---@field planned integer
---@field completed integer with a verdict
---@field pending integer
---@field restarts integer
---@field recovered integer

---@class outlast.SourceSummary: outlast.Counts, outlast.Hardware
---@field name string as the user gave it
---@field kind outlast.SourceKind
---@field id string the same however often it is read or merged
---@field unnamed? integer pending tests that the source counts but does not name
---@field cut_short? boolean the source is truncated, and does not name the tests that did not run
---@field undated? integer verdicts without a time
---@field began? number
---@field ended? number
---@field state? outlast.RunState this field and those below are only for a run
---@field elapsed? number
---@field timesheet? outlast.Timesheet
---@field stop? table the last launch's
---@field stops? table[] every launch's
---@field health? table[] the last launch's last check of each GPU
---@field gpu_events? table[] the `lost` and `recovery` records
---@field bystanders? integer
---@field incidents? table[]
---@field empty_files? string[]
---@field deselected? string[] the files of which pytest left some tests out
---@field unmatched? { source: string, ids: string[] }[]
---@field signatures? string[] that its policies know
---@field changes? string[] changes to its build or its files during the run
---@field interference? string how other workers interfered with its tests
---@field now_pass? string[] with --allow-known: the known failures that passed
---@field known_incidents? integer with --allow-known: how many of `incidents` it allowed
---@field setup? outlast.Setup

--- What is needed to repeat a run.
---@class outlast.Setup
---@field commands outlast.Typed[]
---@field environment table<string, string> without the variables that the commands set
---@field python? string
---@field commit? string

---@param given table
---@return outlast.Counts
local function counts_of(given)
  return {
    planned = given.planned,
    completed = given.completed,
    pending = given.pending,
    restarts = given.restarts,
    recovered = given.recovered,
  }
end

--- The hardware is that of the last launch. A caveat of any launch affects verdicts, so it is kept.
---@param summary outlast.SourceSummary
---@param run_events outlast.RunEvents
local function add_launches(summary, run_events)
  summary.gpus, summary.waived, summary.health, summary.signatures = {}, json.object {}, {}, {}
  for _, launch in ipairs(run_events:all "launch") do
    summary.gpus, summary.architecture = launch.gpus or {}, launch.architecture
    summary.hip, summary.policies = launch.hip, launch.policies
    summary.waived = json.object(tables.overlay(summary.waived, launch.waived or {}))
    summary.signatures = tables.keys(tables.set(tables.join(summary.signatures, launch.signatures)))
    local earlier = summary.kernel_log
    summary.kernel_log = earlier ~= "readable" and earlier or launch.kernel_log
  end
  local last = {}
  for _, health in ipairs(run_events:latest "health") do
    last[health.gpu or ""] = health
  end
  for _, health in tables.sorted(last) do
    summary.health[#summary.health + 1] = health
  end
  summary.gpu_events, summary.bystanders = run_events:all("lost", "recovery"), run_events.bystanders
end

---@param run_events outlast.RunEvents
---@return outlast.Setup
local function setup_of(run_events)
  local launch, survey = run_events:last "launch" or {}, run_events:last "survey" or {}
  local variables = tables.overlay(survey.consulted or {}, launch.environment or {})
  local setup = { commands = run_events:commands(), environment = environment.to_export(variables) }
  for name in pairs(setup.commands[1] and launch.flags and launch.flags.env or {}) do
    setup.environment[name] = nil
  end
  local build = survey.build or {}
  setup.python, setup.commit = build.python, build.commit
  return setup
end

---@param name string
---@param run_events outlast.RunEvents
---@param counts outlast.Counts
---@return outlast.SourceSummary
function source_summary.of_run(name, run_events, counts)
  local first = run_events:all("launch")[1] or {}
  local summary = tables.overlay(counts_of(counts), {
    name = name,
    kind = "run",
    id = text.sha256(json.encode { run_events.run, first.pid or 0, first.host or {} }):sub(1, 16),
    state = run_events:state_with(counts.pending),
    elapsed = run_events.elapsed,
    timesheet = timesheet.of_run(run_events),
    began = first.time,
    ended = run_events.last_time,
    stop = run_events:latest("stop")[1],
    stops = run_events:all "stop",
    incidents = run_events:all "incident",
    unmatched = run_events:latest "unmatched",
    empty_files = {},
    now_pass = (run_events:latest("allowed")[1] or {}).now_pass,
    known_incidents = (run_events:latest("allowed")[1] or {}).incidents,
    setup = setup_of(run_events),
  })
  for suite, collected in tables.sorted(run_events:collections()) do
    local is_empty = collected.tests == 0 and not collected.state
    summary.empty_files[#summary.empty_files + 1] = is_empty and suite or nil
    if collected.deselected then
      summary.deselected = summary.deselected or {}
      table.insert(summary.deselected, suite)
    end
  end
  for _, event in ipairs(run_events:all("survey", "interference")) do
    if event.event == "interference" then
      summary.interference = event.message or summary.interference
    elseif event.changes then
      summary.changes = tables.unique(tables.join(summary.changes or {}, event.changes))
    end
  end
  add_launches(summary, run_events)
  return summary
end

---@param name string
---@param read outlast.SourceFacts
---@return outlast.SourceSummary
function source_summary.of_file(name, read)
  local summary = tables.overlay(counts_of(read), {
    name = name,
    kind = read.kind,
    unnamed = read.unnamed > 0 and read.unnamed or nil,
    cut_short = read.cut_short or nil,
    undated = read.undated > 0 and read.undated or nil,
    began = read.began > 0 and read.began or nil,
    ended = read.ended > 0 and read.ended or nil,
  })
  for index, line in ipairs(read.others and read.others.lines or {}) do
    summary.incidents = summary.incidents or {}
    summary.incidents[index] = failure.within(name, records.decode, mask.hide_in_json(line))
    summary.incidents[index].output = nil
  end
  summary.id = text.sha256(json.encode(summary)):sub(1, 16)
  return summary
end

return source_summary
