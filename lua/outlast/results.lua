--- A run as its journal tells it. Reading one runs none of its Lua, and changes nothing in it.
local Folder = require "outlast.run.folder"
local History = require "outlast.history"
local Ledger = require "outlast.trials.ledger"
local Verdicts = require "outlast.verdicts"
local core = require "outlast.core.results"
local tables = require "outlast.tables"

---@class outlast.Results: outlast.Verdicts, outlast.History
---@field folder outlast.Folder
local Results = tables.overlay(Verdicts, History)
Results.__index = Results

---@param path string a run folder
---@return outlast.Results
function Results.open(path)
  local folder = Folder.at(path)
  folder:expect_run()
  -- The lock first: a run that ends between the two looks would otherwise seem killed.
  local where = { folder = folder, journal = folder.journal, live = folder:is_in_use() }
  local nodes, read = core.read_journal(folder.journal)
  return setmetatable(tables.overlay(History.new(read, where), { table = nodes }), Results)
end

---@return outlast.LooseEnd[]
function Results:loose_ends()
  local of_trials = History.kind_of(self.run) ~= "run"
  return of_trials and Ledger.read(self):loose_ends() or self.table:loose_ends()
end

return Results
