--- A run as its journal tells it. Reading one runs none of its Lua, and changes nothing in it.
local Folder = require "outlast.run.folder"
local History = require "outlast.history"
local Ledger = require "outlast.trials.ledger"
local Packed = require "outlast.bundle.packed"
local Verdicts = require "outlast.verdicts"
local core = require "outlast.core.results"
local tables = require "outlast.tables"

---@class outlast.Results: outlast.Verdicts, outlast.History
---@field folder outlast.Folder
local Results = tables.overlay(Verdicts, History)
Results.__index = Results

---@param folder table an outlast.Folder, or what stands for one
---@param live? boolean
---@return outlast.Results
function Results.read(folder, live)
  local where = { folder = folder, journal = folder.journal, live = live }
  local nodes, read = core.read_journal(folder.journal)
  return setmetatable(tables.overlay(History.new(read, where), { table = nodes }), Results)
end

---@param path string a run folder
---@return outlast.Results
function Results.open(path)
  local folder = Folder.at(path)
  folder:expect_run()
  -- The lock first: a run that ends between the two looks would otherwise seem killed.
  return Results.read(folder, folder:is_in_use())
end

--- The same where it is only to be read, and so can be a bundle too.
---@param path string
---@return outlast.Results
function Results.view(path)
  local packed = Packed.at(path)
  return packed and Results.read(packed, false) or Results.open(path)
end

---@return outlast.LooseEnd[]
function Results:loose_ends()
  if History.kind_of(self.run) ~= "run" then
    return Ledger.read(self):loose_ends()
  end
  local loose = self.table:loose_ends()
  for _, each in ipairs(self:last "replays" and Ledger.read(self):loose_ends() or {}) do
    loose[#loose + 1] = tables.overlay(each, { is_replay = true })
  end
  return loose
end

return Results
