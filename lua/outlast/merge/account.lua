--- The account of one source: how complete it is and, for a run, how it went. It is plain data, so
--- a merged run keeps it, and still reports on its sources when they are gone.
local environment = require "outlast.run.environment"
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local records = require "outlast.records"
local tables = require "outlast.tables"
local text = require "outlast.core.text"
local timesheet = require "outlast.timesheet"

local account = {}

---@class outlast.Counts
---@field planned integer
---@field completed integer with a verdict
---@field pending integer
---@field restarts integer
---@field recovered integer

---@class outlast.Account: outlast.Counts, outlast.Equipment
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
---@param made outlast.Account
---@param history outlast.History
local function add_machine(made, history)
  made.gpus, made.waived, made.health = {}, json.object {}, {}
  for _, launch in ipairs(history:all "launch") do
    made.gpus, made.architecture, made.hip = launch.gpus or {}, launch.architecture, launch.hip
    made.waived = json.object(tables.overlay(made.waived, launch.waived or {}))
    made.kernel_log = made.kernel_log ~= "readable" and made.kernel_log or launch.kernel_log
    made.policies = launch.policies
  end
  local last = {}
  for _, health in ipairs(history:latest "health") do
    last[health.gpu or ""] = health
  end
  for _, health in tables.sorted(last) do
    made.health[#made.health + 1] = health
  end
  made.gpu_events, made.bystanders = history:all("lost", "recovery"), history.bystanders
end

--- What affects the tests, and would be right in another shell. Reports get published, so not even
--- the names of secrets are in it.
---@param variables table<string, string|false>
---@return table<string, string>
local function to_export(variables)
  local exported = json.object {}
  for name, value in pairs(variables) do
    local is_secret = value == environment.HIDDEN or value and value:find "^%*%*%*%*+$"
    local affects_tests = name ~= "PATH" and not environment.is_of_another_program(name)
    if value and affects_tests and not is_secret then
      exported[name] = value
    end
  end
  return exported
end

---@param history outlast.History
---@return outlast.Setup
local function setup_of(history)
  local launch, survey = history:last "launch" or {}, history:last "survey" or {}
  local variables = tables.overlay(survey.consulted or {}, launch.environment or {})
  local setup = { commands = history:commands(), environment = to_export(variables) }
  for name in pairs(setup.commands[1] and (launch.flags or {}).env or {}) do
    setup.environment[name] = nil
  end
  local build = survey.build or {}
  setup.python, setup.commit = build.python, build.commit
  return setup
end

---@param name string
---@param history outlast.History
---@param counts outlast.Counts
---@return outlast.Account
function account.of_run(name, history, counts)
  local first, signatures = history:all("launch")[1] or {}, {}
  local made = tables.overlay(counts_of(counts), {
    name = name,
    kind = "run",
    id = text.sha256(json.encode { history.run, first.pid or 0, first.host or {} }):sub(1, 16),
    state = history:state_with(counts.pending),
    elapsed = history.elapsed,
    timesheet = timesheet.of_run(history),
    began = first.time,
    ended = history.last_time,
    stop = history:latest("stop")[1],
    stops = history:all "stop",
    incidents = history:all "incident",
    unmatched = history:latest "unmatched",
    empty_files = {},
    setup = setup_of(history),
  })
  for suite, collected in tables.sorted(history:collections()) do
    local is_empty = collected.tests == 0 and not collected.state
    made.empty_files[#made.empty_files + 1] = is_empty and suite or nil
  end
  for _, launch in ipairs(history:all "launch") do
    signatures = tables.overlay(signatures, tables.set(launch.signatures or {}))
  end
  made.signatures = tables.keys(signatures)
  for _, event in ipairs(history:all("survey", "interference")) do
    if event.event == "interference" then
      made.interference = event.message or made.interference
    elseif event.changes then
      made.changes = tables.unique(tables.join(made.changes or {}, event.changes))
    end
  end
  add_machine(made, history)
  return made
end

--- As a merged run has kept it.
---@param record table
---@return outlast.Account
function account.of_record(record)
  record.event = nil
  if record.setup then
    record.setup.environment = to_export(record.setup.environment)
  end
  return record
end

---@param name string
---@param read outlast.SourceFacts
---@return outlast.Account
function account.of_file(name, read)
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

return account
