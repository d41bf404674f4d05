---@meta outlast.core.processes
--- See src/journal/processes.h.
local processes = {}

---@class outlast.Processes
local Processes = {}

---@param process integer
---@param position integer from 1
---@return string node
---@return string? output
---@return number elapsed
function Processes:step(process, position) end

--- Calls `take` for each incident, and for each start and attempt of the wanted tests, with the
--- number of its process and how many attempts that process had made before.
---@param journal string
---@param hidden boolean whether to hide secrets
---@param wanted? table<string, true?> all tests, unless given
---@param take fun(record: table, process: integer, position: integer)
---@param results outlast.Table of that journal, whose IDs it borrows
---@return outlast.Processes
function processes.read(journal, hidden, wanted, take, results) end

return processes
