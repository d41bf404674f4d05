--- The account of one source: how complete it is and, for a run, how it went. It is plain data, so
--- a merged run keeps it, and still reports on its sources when they are gone.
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
---@field kind "run"|"jsonl"|"junit"|"run_tests"
---@field id string the same however often it is read or merged
---@field unnamed? integer of the pending: tests that it counts and never names
---@field cut_short? boolean it ends early, without naming the tests that it never reached
---@field undated? integer verdicts
---@field began? number
---@field ended? number
---@field state? outlast.RunState this and the rest are only for a run
---@field elapsed? number
---@field timesheet? outlast.Timesheet
---@field stop? table the last launch's
---@field stops? table[] every launch's
---@field health? table[] the last launch's last check of each GPU
---@field gpu_events? table[] the `lost` and `recovery` records
---@field bystanders? integer
---@field incidents? table[]
---@field empty_files? string[]
---@field unmatched? { source: string, ids: string[] }[]
---@field signatures? string[] that its policies know
---@field changes? string[] to its build or its files, after it had begun
---@field interference? string how other workers were found to harm its tests
---@field setup? outlast.Setup

--- What it takes to do a run again.
---@class outlast.Setup
---@field commands outlast.Typed[]
---@field environment table<string, string> less what the commands set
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

--- The machine is the last launch's. A caveat from any launch bears on the verdicts, and so stays.
---@param made outlast.SourceSummary
---@param run_events outlast.RunEvents
local function add_machine(made, run_events)
  made.gpus, made.waived, made.health = {}, json.object {}, {}
  for _, launch in ipairs(run_events:all "launch") do
    made.gpus, made.architecture, made.hip = launch.gpus or {}, launch.architecture, launch.hip
    made.waived = json.object(tables.overlay(made.waived, launch.waived or {}))
    made.kernel_log = made.kernel_log ~= "readable" and made.kernel_log or launch.kernel_log
    made.policies = launch.policies
  end
  local last = {}
  for _, health in ipairs(run_events:latest "health") do
    last[health.gpu or ""] = health
  end
  for _, health in tables.sorted(last) do
    made.health[#made.health + 1] = health
  end
  made.gpu_events, made.bystanders = run_events:all("lost", "recovery"), run_events.bystanders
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
  local first, signatures = run_events:all("launch")[1] or {}, {}
  local made = tables.overlay(counts_of(counts), {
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
    setup = setup_of(run_events),
  })
  for suite, collected in tables.sorted(run_events:collections()) do
    local is_empty = collected.tests == 0 and not collected.state
    made.empty_files[#made.empty_files + 1] = is_empty and suite or nil
  end
  for _, launch in ipairs(run_events:all "launch") do
    signatures = tables.overlay(signatures, tables.set(launch.signatures or {}))
  end
  made.signatures = tables.keys(signatures)
  for _, event in ipairs(run_events:all("survey", "interference")) do
    if event.event == "interference" then
      made.interference = event.message or made.interference
    elseif event.changes then
      made.changes = tables.unique(tables.join(made.changes or {}, event.changes))
    end
  end
  add_machine(made, run_events)
  return made
end

---@param name string
---@param read outlast.SourceFacts
---@return outlast.SourceSummary
function source_summary.of_file(name, read)
  local made = tables.overlay(counts_of(read), {
    name = name,
    kind = read.kind,
    unnamed = read.unnamed > 0 and read.unnamed or nil,
    cut_short = read.cut_short or nil,
    undated = read.undated > 0 and read.undated or nil,
    began = read.began > 0 and read.began or nil,
    ended = read.ended > 0 and read.ended or nil,
  })
  for index, line in ipairs(read.others and read.others.lines or {}) do
    made.incidents = made.incidents or {}
    made.incidents[index] = failure.within(name, records.decode, mask.hide_in_json(line))
    made.incidents[index].output = nil
  end
  made.id = text.sha256(json.encode(made)):sub(1, 16)
  return made
end

return source_summary
