---@meta outlast.core.results
local results = {}

--- "planned" nodes are in their suite's latest plan. "notable" ones are bad or flaky.
---@alias outlast.Which "all"|"planned"|"notable"

---@class outlast.Tally
---@field total integer
---@field flaky integer
---@field bad integer
---@field pending integer of the missed
---@field [string] integer each state

--- A node whose records stop short.
---@class outlast.LooseEnd
---@field node string
---@field open_since? number when an attempt began that has no end
---@field open_launch integer in which launch
---@field gpu? string and where
---@field left_open integer how often that has happened before
---@field suspect boolean it is to run alone
---@field unsettled boolean its last attempt has no result after it

--- The table of nodes: see src/merge/table.h.
---@class outlast.Table
---@field get fun(self: outlast.Table, node: string): outlast.Result?
---@field line fun(self: outlast.Table, node: string): string the result, as the journal has it
---@field suites fun(self: outlast.Table): string[]
---@field nodes fun(self: outlast.Table, suite: string, which?: outlast.Which): string[]
---@field tally fun(self: outlast.Table, suite?: string): outlast.Tally
---@field loose_ends fun(self: outlast.Table): outlast.LooseEnd[]
---@field events fun(self: outlast.Table): string[] lines of JSON
---@field extent fun(self: outlast.Table): integer, number, integer whole bytes, seconds, bystanders
---@field close fun(self: outlast.Table)

---@param path string
---@return outlast.Table
function results.read_journal(path) end

return results
