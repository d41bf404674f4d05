---@meta outlast.core.results
local results = {}

--- "planned" nodes are in their suite's latest plan. "notable" ones are of any kind after that.
---@alias outlast.Kind "all"|"planned"|"exposed"|"notable"|outlast.NotableKind
---@alias outlast.NotableKind "failures"|"flaky"|"missed"|"quarantined"|"restarted"|outlast.Label
---@alias outlast.Label "known"|"order-dependent"|"failed-earlier"|"predates-change"
---| "skipped-files"

--- See src/merge/query.h.
---@alias outlast.GroupKey "cause"|"class"|"signals"|"reason"|"message"|"known"

---@class outlast.Tally
---@field total integer
---@field flaky integer
---@field bad integer
---@field pending integer of the missed
---@field restarts integer attempts after a test's first
---@field recovered integer tests that ended well after one
---@field seconds number of last attempts
---@field [string] integer each state

--- How many verdicts came from one source on one build.
---@class outlast.Provenance
---@field source? string
---@field architecture? string "cpu" if there was no GPU
---@field hip? string
---@field framework? string
---@field verdicts integer

--- A node whose records stop short.
---@class outlast.OpenAttempt
---@field node string
---@field arm? string
---@field trial? integer
---@field is_replay? boolean
---@field open_since? number when an attempt began that has no end
---@field open_launch integer in which launch
---@field open_serial integer in which of its workers
---@field gpu? string and where
---@field suspect boolean it is to run alone
---@field unsettled? boolean its last attempt has no result after it

--- Reads as a list of results, each made afresh when it is indexed, and encodes as one in JSON.
---@class outlast.ResultList
---@field [integer] outlast.Result
local ResultList = {}

---@param most? integer
---@return string[]
function ResultList:ids(most) end

---@param kind outlast.Kind
---@return outlast.ResultList
function ResultList:only(kind) end

---@param key outlast.GroupKey
---@return { key: string?, results: outlast.ResultList }[] # largest first
function ResultList:groups(key) end

---@param wanted string words for --only, with commas between
---@return outlast.ResultList
function ResultList:matching(wanted) end

--- The labels that --only takes, and the signatures, signals and reasons of these results.
---@return string[]
function ResultList:filter_words() end

---@return outlast.Tally
function ResultList:tally() end

---@return outlast.Provenance[]
function ResultList:provenance() end

--- The table of nodes: see src/merge/table.h.
---@class outlast.Table
---@field get fun(self: outlast.Table, node: string): outlast.Result?
---@field line fun(self: outlast.Table, node: string): string the result, as the journal has it
---@field failure fun(self: outlast.Table, node: string): string? its last bad attempt's state
---@field key_of fun(self: outlast.Table, node: string, key: outlast.GroupKey): string
---@field suites fun(self: outlast.Table): string[]
---@field results fun(self: outlast.Table, kind?: outlast.Kind, suite?: string): outlast.ResultList
---@field open_attempts fun(self: outlast.Table): outlast.OpenAttempt[]
---@field close fun(self: outlast.Table)
local Table = {}

---@param node string
---@return integer source its position among those that were merged
---@return integer order which grows through each source in turn
function Table:place(node) end

---@param node string
---@return string? path of the output, within its source
---@return string? log or the output itself
function Table:output(node) end

--- Replaces a result's `signature`, `message`, `known` and `link`.
---@param node string
---@param labels table
function Table:label(node, labels) end

---@class outlast.JournalFacts
---@field lines string[] of JSON: the records that are about no single test
---@field whole_size integer
---@field elapsed number
---@field last_time number
---@field bystanders integer

---@param path string
---@param hidden boolean with its secrets hidden
---@return outlast.Table
---@return outlast.JournalFacts
function results.read_journal(path, hidden) end

---@type fun(result: outlast.Result, wanted: string): boolean
results.matches = nil

return results
