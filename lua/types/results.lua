---@meta outlast.core.results
local results = {}

--- "planned" nodes are in their suite's latest plan. "notable" means any outlast.NotableKind.
---@alias outlast.Kind "all"|"planned"|"exposed"|"notable"|outlast.NotableKind|outlast.CauseKind
---@alias outlast.CauseKind "skipped"|"troubled"|"no-cause"
---@alias outlast.NotableKind "failures"|"flaky"|"missed"|"quarantined"|"restarted"|outlast.Label
---@alias outlast.Label "known"|"order-dependent"|"failed-earlier"|"predates-change"
---| "skipped-files"

--- See src/merge/query.h.
---@alias outlast.GroupKey "cause"|"class"|"signals"|"reason"|"message"|"known"|outlast.PartKey
---@alias outlast.PartKey "skip"|"suite"|"rank"

---@class outlast.Tally
---@field total integer
---@field flaky integer
---@field bad integer
---@field pending integer missed tests whose reason is "pending"
---@field restarts integer attempts after a test's first
---@field recovered integer tests that passed on retry
---@field seconds number the total duration of each test's last attempt
---@field began? number when the first of those began
---@field [string] integer each state

--- How many verdicts came from one source on one build.
---@class outlast.Provenance
---@field source? string
---@field architecture? string "cpu" if there was no GPU
---@field hip? string
---@field framework? string
---@field verdicts integer

--- A node whose records are incomplete.
---@class outlast.OpenAttempt
---@field node string
---@field arm? string
---@field trial? integer
---@field is_replay? boolean
---@field open_since? number the start time of an attempt that has no end record
---@field open_launch integer in which launch
---@field open_serial integer in which of its workers
---@field gpu? string on which GPU
---@field is_granted? boolean the journal does not say whether it started: see src/run/ahead.h
---@field suspect boolean it may have crashed the host, so it must run alone
---@field unsettled? boolean its last attempt has no result after it

--- Behaves like a list of results, also when encoded as JSON. Indexing creates a new table.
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

---@param order "attempts"|"ease" see src/merge/query.h
---@return outlast.ResultList
function ResultList:sorted(order) end

---@param wanted string words for --only, with commas between
---@return outlast.ResultList
function ResultList:matching(wanted) end

--- The labels that --only takes, and the signatures, signals and reasons of these results.
---@return string[]
function ResultList:filter_words() end

--- See src/merge/parameters.h.
---@return string[]
function ResultList:shared_words() end

---@param node string
---@return outlast.ResultList # with that result alone
function ResultList:named(node) end

--- Of the first result: see src/merge/parameters.h.
---@return { node: string, word: string }[]
function ResultList:neighbours() end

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
---@field follow fun(self: outlast.Table, path: string, hidden: boolean): outlast.JournalFacts
---@field close fun(self: outlast.Table)
local Table = {}

---@param node string
---@return integer source its position among the merged sources
---@return integer order a number that increases through the records of all sources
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
---@field lines string[] of JSON: the records that are not about a single test
---@field whole_size integer
---@field elapsed number
---@field last_time number
---@field bystanders integer

---@param path string
---@param hidden boolean whether to hide secrets
---@return outlast.Table
---@return outlast.JournalFacts
function results.read_journal(path, hidden) end

--- See src/merge/skim.h. Returns nothing if the journal must be read whole.
---@param path string
---@return outlast.Table? # of the records after the counts
---@return outlast.JournalFacts
---@return string counts that record
function results.skim(path) end

---@type fun(result: outlast.Result, wanted: string): boolean
results.matches = nil

return results
