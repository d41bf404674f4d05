--- A run's results and events, read from its journal. Reading runs none of the run's Lua, and
--- changes no file.
local BundleReader = require "outlast.store.bundle_reader"
local Folder = require "outlast.store.folder"
local ResultTable = require "outlast.store.result_table"
local RunEvents = require "outlast.store.run_events"
local core = require "outlast.core.results"
local features = require "outlast.model.features"
local migrate = require "outlast.store.migrate"
local private = require "outlast.store.private"
local records = require "outlast.model.records"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"

---@class outlast.Results: outlast.ResultTable, outlast.RunEvents
---@field folder outlast.Folder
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

--- Reads a run to launch tests. Secrets in its settings are restored, and its IDs are as journaled.
---@param folder outlast.Folder
---@param live? boolean
---@return outlast.Results
function Results.restore(folder, live)
  migrate.learn_secrets(folder)
  local self = read(folder, live, false)
  for index, event in ipairs(self.events) do
    if event.event == "launch" then
      records.expect_whole_launch(event)
    end
    self.events[index] = private.EVENTS[event.event] and private.restore(folder, event) or event
  end
  self.run, self.kind = self.events[1], features.kind_of(self.events[1])
  secrets.learn_options(self.run)
  return self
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

--- Reads the journal again, for its trials or its replays.
---@return outlast.TrialTable
function Results:read_trials()
  return trials.read(self.journal, not self.is_restored, self.kind.subject)
end

--- The counts of its tests or, if it runs trials, of its trials.
---@return outlast.Tally
---@return "test"|"trial" noun
function Results:counts()
  if self.kind.trial_mode then
    return self.kind.trial_mode().tally(self), "trial"
  end
  return self:tally(), "test"
end

---@return outlast.OpenAttempt[]
function Results:open_attempts()
  local has_trials = self.kind.trial_mode or self:last "replays"
  return tables.join(
    self.table:open_attempts(),
    has_trials and self:read_trials():open_attempts() or {}
  )
end

return Results
