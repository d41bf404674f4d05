---@meta outlast.core.journal
local journal = {}

--- The format version that this binary writes.
---@type integer
journal.format = 0

---@type string[]
journal.states = {}

--- In bytes.
journal.longest_id = 0

--- See src/journal/writer.h.
---@class outlast.Journal
---@field append fun(self: outlast.Journal, record: table|string) a string is a whole line
---@field flush fun(self: outlast.Journal)
---@field size fun(self: outlast.Journal): integer including buffered records
---@field recover fun(self: outlast.Journal)
---@field close fun(self: outlast.Journal) syncs it

--- Opens a journal for appending, and drops whatever follows `whole_size`.
---@param path string
---@param whole_size integer
---@return outlast.Journal
function journal.open(path, whole_size) end

--- Iterates over records, with only the fields that src/journal/record.h knows.
---@param path string
---@param node? string only this node's
---@param hidden? boolean whether to hide secrets
---@param which? "all"|"brief"|"bad-attempts" for "brief", see src/journal/quiet.h: a "good-results"
--- record has the counts of what is left out
---@return fun(): table?
function journal.records(path, node, hidden, which) end

--- One execution of a test.
---@class outlast.Attempt: outlast.CauseFields
---@field node string
---@field number integer from 1
---@field state string
---@field time number when it ended
---@field duration number
---@field worker string
---@field gpu? string its index, or several with commas between
---@field quarantined? boolean
---@field known? string
---@field link? string
---@field signal? string the signal that killed it, unless outlast sent the signal
---@field exit_status? integer if the process exited during it
---@field phase? "setup"|"call"|"teardown" in which the process died or hung
---@field inherited? boolean a new process could not repeat it
---@field beside? string[] other suites that had a live process during the attempt
---@field signature? string
---@field message? string
---@field output? string
---@field offset? integer with `bytes`: its part of that file
---@field bytes? integer
---@field arm? string
---@field trial? integer
---@field reason? string only for an incident or a listing

--- A test's verdict.
---@class outlast.Result: outlast.CauseFields
---@field event "result"
---@field node string
---@field state string
---@field time number?
---@field duration number
---@field attempts integer
---@field flaky boolean
---@field order_dependent? boolean
---@field predates_change? boolean
---@field failed_earlier? integer
---@field revises? string the state of the verdict that this result replaces, in the same run
---@field signals string[]
---@field signal? string that ended its last bad attempt
---@field exit_status? integer likewise
---@field reason? string why it is missed
---@field gpu? string
---@field quarantined? boolean
---@field known? string
---@field link? string
---@field signature? string
---@field message? string
---@field output? string
---@field arm? string
---@field trial? integer
---@field source? string where it was first recorded, once it has been merged
---@field runner? "run_tests.py"
---@field architecture? string of the GPU that it ran on
---@field hip? string
---@field framework? string

--- See src/journal/predecessors.h.
---@param path string
---@param nodes string[]
---@return table<string, { line: string, process: string[], count: integer }?> # the first `count`
--- tests of `process` ran before it. Attempts of one process share that list
function journal.predecessors(path, nodes) end

--- Whether an attempt or a result failed, had an error or timed out.
---@param record { state: string }
---@return boolean
function journal.is_failure(record) end

--- Whether it is a failure, or missed for any reason except "excluded".
---@param result outlast.Result
---@return boolean
function journal.is_bad(result) end

--- Whether a test must not run again. It may or may not have a verdict.
---@param result outlast.Result
---@return boolean
function journal.is_quarantined(result) end

return journal
