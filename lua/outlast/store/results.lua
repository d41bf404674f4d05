--- A run's results and events, read from its journal. Reading runs none of the run's Lua, and
--- changes no file.
local BundleReader = require "outlast.store.bundle_reader"
local Folder = require "outlast.store.folder"
local ResultTable = require "outlast.store.result_table"
local RunEvents = require "outlast.store.run_events"
local core = require "outlast.core.results"
local features = require "outlast.model.features"
local file = require "outlast.core.file"
local journal = require "outlast.core.journal"
local migrate = require "outlast.store.migrate"
local private = require "outlast.store.private"
local records = require "outlast.model.records"
local secrets = require "outlast.store.secrets"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"

local SKIMMED_BYTES = 16 << 20

---@class outlast.Results: outlast.ResultTable, outlast.RunEvents
---@field folder outlast.Folder
---@field private skimmed? { tally: outlast.Tally, open: outlast.OpenAttempt[] }
local Results = tables.overlay(ResultTable, RunEvents)
Results.__index = Results

---@param folder table an outlast.Folder, or an outlast.BundleReader
---@param live? boolean
---@param hidden boolean
---@return outlast.Results
local function read(folder, live, hidden)
  local where = { folder = folder, journal = folder.journal, live = live, is_restored = not hidden }
  local nodes, facts = core.read_journal(folder.journal, hidden)
  return setmetatable(tables.overlay(RunEvents.new(facts, where), { table = nodes }), Results)
end

--- Reads a run for display. Secrets that this process knows are hidden too.
---@param folder table an outlast.Folder, or an outlast.BundleReader
---@param live? boolean
---@return outlast.Results
function Results.read(folder, live)
  if folder.path then
    migrate.learn_secrets(folder)
  end
  return read(folder, live, true)
end

---@param self outlast.Results
local function restore_events(self)
  for index, event in ipairs(self.events) do
    if event.event == "launch" then
      records.expect_whole_launch(event)
    end
    if private.EVENTS[event.event] then
      self.events[index] = private.restore(self.folder, event)
    end
  end
  self.run, self.kind = self.events[1], features.kind_of(self.events[1])
  secrets.learn_options(self.run)
end

--- Reads a run to launch tests. Secrets in its settings are restored, and its IDs are as journaled.
---@param folder outlast.Folder
---@param live? boolean
---@return outlast.Results
function Results.restore(folder, live)
  migrate.learn_secrets(folder)
  local self = read(folder, live, false)
  restore_events(self)
  return self
end

--- Reads what has been added to the journal. Lists of results stay valid.
function Results:follow()
  local facts = self.table:follow(self.journal, not self.is_restored)
  local where = { journal = self.journal, is_restored = self.is_restored }
  for key, value in pairs(RunEvents.new(facts, where)) do
    self[key] = value
  end
  if self.is_restored then
    restore_events(self)
  end
end

---@param path string a run folder
---@param reader? fun(folder: outlast.Folder, live: boolean): outlast.Results default: Results.read
---@return outlast.Results
function Results.open(path, reader)
  local folder = Folder.at(path)
  folder:expect_run()
  -- Check the lock first. Otherwise a run that ends between the two reads would seem killed.
  return (reader or Results.read)(folder, folder:is_in_use())
end

--- Opens a run that a new run takes its settings from.
---@param path string a run folder
---@return outlast.Results
function Results.open_restored(path)
  return Results.open(path, Results.restore)
end

--- Opens a run folder or a bundle, for reading only.
---@param path string
---@return outlast.Results
function Results.view(path)
  local packed = BundleReader.at(path)
  return packed and Results.read(packed, false) or Results.open(path)
end

--- Like `view`, for a caller that needs only the events, `counts` and `open_attempts`. Those of a
--- large run can be had without the other records.
---@param path string
---@return outlast.Results
function Results.skim(path)
  local folder = Folder.at(path)
  local is_large = ((file.facts(folder.journal) or {}).size or 0) > SKIMMED_BYTES
  local first = is_large and folder:first_record()
  if not first or first.format ~= journal.format or first.merged then
    return Results.view(path)
  end
  local live = folder:is_in_use()
  local recent, facts, line = core.skim(folder.journal)
  if not recent then
    return Results.view(path)
  end
  local where = { folder = folder, journal = folder.journal, live = live }
  local events = RunEvents.new(facts, where)
  local self = setmetatable(tables.overlay(events, { table = recent }), Results)
  local counts, open = records.decode(line), recent:open_attempts()
  for result in self:each() do
    if result.state ~= "missed" then
      states.complete(counts.tally, result)
    end
  end
  for _, attempt in ipairs(counts.running) do
    open[#open + 1] = not self:get(attempt.node) and attempt or nil
  end
  self.skimmed = { tally = counts.tally, open = open }
  return self
end

--- Reads the journal again, for its trials or its replays.
---@return outlast.TrialTable
function Results:read_trials()
  return trials.read(self.journal, not self.is_restored, self.kind.subjects or {})
end

--- The counts of its tests or, if it runs trials, of its trials.
---@return outlast.Tally
---@return "test"|"trial" noun
function Results:counts()
  if self.kind.trial_mode then
    return self.kind.trial_mode().tally(self), "trial"
  end
  return self.skimmed and self.skimmed.tally or self:tally(), "test"
end

---@return outlast.OpenAttempt[]
function Results:open_attempts()
  if self.skimmed then
    return self.skimmed.open
  end
  local has_trials = self.kind.trial_mode or self:last "replays"
  return tables.join(
    self.table:open_attempts(),
    has_trials and self:read_trials():open_attempts() or {}
  )
end

return Results
