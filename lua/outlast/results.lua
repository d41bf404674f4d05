--- A run as its journal tells it. Reading one runs none of its Lua, and changes nothing in it.
local Folder = require "outlast.run.folder"
local History = require "outlast.history"
local Ledger = require "outlast.trials.ledger"
local Packed = require "outlast.bundle.packed"
local Verdicts = require "outlast.verdicts"
local core = require "outlast.core.results"
local private = require "outlast.run.private"
local secrets = require "outlast.secrets"
local tables = require "outlast.tables"

---@class outlast.Results: outlast.Verdicts, outlast.History
---@field folder outlast.Folder
local Results = tables.overlay(Verdicts, History)
Results.__index = Results

---@param folder table an outlast.Folder, or what stands for one
---@param live? boolean
---@param hidden boolean
---@return outlast.Results
local function read(folder, live, hidden)
  local where = { folder = folder, journal = folder.journal, live = live, is_restored = not hidden }
  local nodes, facts = core.read_journal(folder.journal, hidden)
  return setmetatable(tables.overlay(History.new(facts, where), { table = nodes }), Results)
end

--- To be shown. What this process knows to be secret is hidden too.
---@param folder table an outlast.Folder, or what stands for one
---@param live? boolean
---@return outlast.Results
function Results.read(folder, live)
  if folder.path then
    secrets.learn_exposed(folder)
  end
  return read(folder, live, true)
end

--- To run with: its settings have their secrets back, and its IDs are as they were journaled.
---@param folder outlast.Folder
---@param live? boolean
---@return outlast.Results
function Results.restore(folder, live)
  secrets.learn_exposed(folder)
  local self = read(folder, live, false)
  for index, event in ipairs(self.events) do
    self.events[index] = private.EVENTS[event.event] and private.restore(folder, event) or event
  end
  self.run = self.events[1]
  secrets.learn_options(self.run)
  return self
end

---@param path string a run folder
---@param reader? fun(folder: outlast.Folder, live: boolean): outlast.Results `Results.read`
---@return outlast.Results
function Results.open(path, reader)
  local folder = Folder.at(path)
  folder:expect_run()
  -- The lock first: a run that ends between the two looks would otherwise seem killed.
  return (reader or Results.read)(folder, folder:is_in_use())
end

--- For another run to be made from.
---@param path string a run folder
---@return outlast.Results
function Results.open_restored(path)
  return Results.open(path, Results.restore)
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
