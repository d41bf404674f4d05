---@meta outlast.core.trials
--- See src/merge/trials.h.
local trials = {}

--- A snapshot: later records do not change it.
---@class outlast.Trial
---@field arm string
---@field node string
---@field trial integer its number
---@field outcome? outlast.Attempt|outlast.Result
---@field reached? outlast.Attempt|outlast.Result of the last preceding test that has ended
---@field suspect boolean it may have crashed the host, so it must run alone
---@field is_over boolean

--- What src/run/trace.h found in the logs of a failed attempt.
---@class outlast.Trace
---@field has_faulted boolean the GPU faulted, and the other fields are as of then
---@field kernel? string the last that was launched
---@field is_waiting boolean the last HIP call has not returned, or found the GPU busy
---@field seconds number since any kernel was launched
---@field status? string that its launch returned, if it did
---@field other_kernel? string that may have been running at the same time
---@field open_call? string a launch or a copy that had not returned
---@field failed_call? string the first HIP call that returned an error
---@field library_call? string
---@field sample? string

---@class outlast.TrialTable
---@field get fun(self: outlast.TrialTable, arm: string, node: string, n: integer): outlast.Trial
---@field reset fun(self: outlast.TrialTable, arm: string, node: string, number: integer)
---@field add fun(self: outlast.TrialTable, record: table)
---@field quarantined fun(self: outlast.TrialTable): table<string, true?>
---@field is_quarantined fun(self: outlast.TrialTable, node: string): boolean
---@field lift_quarantine fun(self: outlast.TrialTable)
---@field open_attempts fun(self: outlast.TrialTable): outlast.OpenAttempt[]
---@field tally fun(self: outlast.TrialTable, arm: string?): outlast.Tally of finished trials
local TrialTable = {}

--- Counts a test's trials from 1 to `last`. A count of 0 is left out.
---@param arm string
---@param node string
---@param last integer
---@return table<string, integer> counts `trials`, `failures` and `skipped`
---@return table<string, integer> missed by reason
---@return table<string, integer> failures by kind
function TrialTable:count(arm, node, last) end

---@param path string of a journal
---@param hidden boolean whether to hide secrets
---@param subjects table<string, string> by search: the one test that its trials are about
---@return outlast.TrialTable
function trials.read(path, hidden, subjects) end

---@type fun(outcome: table): boolean
trials.was_rerun = nil

---@type fun(outcome: table?): boolean
trials.has_failed = nil

---@type fun(outcome: table): string
trials.kind_of = nil

return trials
