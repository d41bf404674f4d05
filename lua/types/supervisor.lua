---@meta outlast.core.supervisor
--- See src/run/supervisor.h and src/run/hooks.h.
local supervisor = {}

---@alias outlast.WorkerSpec lightuserdata
---@alias outlast.Device lightuserdata
---@alias outlast.Freshness "new"|"no-standbys"
---@alias outlast.Resolution "counts"|"quarantine"|"rerun"|"rerun-no-standbys"|"rerun-alone"
---| "rerun-alone-last"

--- See src/run/health.h.
---@alias outlast.Health "ready"|"warned"|"checking"|"checking-warned"|"lost"|"recovering"
---@alias outlast.HealthEvent "warning"|"check-queued"|"full-check"|"checks-done"|"loss"|"recovery"
---| "recovered"|"recovery-failed"

---@class outlast.WorkerSpecFields
---@field suite? string
---@field variant? string
---@field takes_lists? boolean
---@field trace_above? integer see src/run/trace.h: HIP's lines up to this level stay in the output
---@field arm? string
---@field command string[]
---@field environment string[] NAME=VALUE
---@field directory string

---@class outlast.Batch
---@field spec outlast.WorkerSpec
---@field nodes? string[] if nil, the worker only collects, and `listed` gets the result
---@field tests? outlast.ResultList in place of `nodes`: queued in batches of `max_tests`
---@field gpus? number default 1; math.huge for all
---@field max_tests? integer also the size of a batch that tests move to, to get more GPUs
---@field required_device? outlast.Device the only device that it may run on
---@field trial? integer
---@field replay? boolean it is a trial within an ordinary run
---@field splittable? boolean
---@field alone? boolean
---@field careful? boolean
---@field best_effort? boolean
---@field kept? boolean its worker becomes a standby after collecting

---@class outlast.HelperSpec: outlast.WorkerSpecFields
---@field timeout number
---@field device? outlast.Device
---@field alone? boolean
---@field essential? boolean
---@field background? boolean
---@field repeatable? boolean it is run again if it fails while processes or descriptors are short
---@field shown? boolean
---@field kept? integer bytes to keep from each end of its output

---@class outlast.HelperExit
---@field number integer
---@field seconds number
---@field exit_status? integer
---@field signal? string
---@field timed_out boolean
---@field cancelled boolean
---@field hit_shortage boolean it failed because processes or descriptors stayed unavailable
---@field keeper? integer
---@field output string
---@field report string

---@class outlast.Conditions
---@field started_at number when the worker started, on the steady clock
---@field began number when the attempt started, on the steady clock
---@field wedged boolean
---@field stuck_before boolean
---@field stuck_too boolean
---@field shared boolean
---@field overlapped boolean
---@field standbys boolean

---@class outlast.Listing: outlast.Attempt
---@field suite string
---@field variant? string
---@field nodes? string[]
---@field state? "error"|"skipped"
---@field reason? string "usage" (pytest or its arguments), "timeout", "death", "no-worker"
--- or "refused" (a plugin that cannot work)
---@field linked? boolean
---@field piece? integer it is only this part of the `nodes`
---@field number? integer how many nodes its pieces had
---@field journaled? outlast.PartialPlan its plan is in the journal already
---@field skips_of? table<string, outlast.Listing?> of each variant that is skipped entirely
---@field gpus? integer how many GPUs the file needs in order to run any test
---@field log? string
---@field spent? boolean its IDs may vary, so the file must be collected again
---@field importing? string the conftest during which the worker died

---@class outlast.Activity
---@field suite? string
---@field node? string
---@field gpu? string
---@field arm? string
---@field starting boolean
---@field doing string
---@field seconds number

--- A supervisor that runs only helper processes calls only the last three.
---@class outlast.Callbacks
---@field classify? fun(failure: outlast.Attempt, printed: string, notes: string): outlast.Labels
---@field needs_check? fun(record: table, conditions: outlast.Conditions): boolean
---@field on_pending_attempt? fun(attempt: outlast.Attempt, conditions: outlast.Conditions)
---@field gpus_needed? fun(skip: outlast.Attempt): integer?, string? GPUs to give it, or why it is
--- missed
---@field decide? fun(attempt: outlast.Attempt): boolean, boolean, outlast.Freshness? retry, keep
---@field recorded? fun(record: table)
---@field listed? fun(listing: outlast.Listing, line: string?)
---@field on_kernel_log fun(text: string, level: integer): string?
---@field on_helper_exit fun(outcome: outlast.HelperExit)
---@field tick fun(activities: outlast.Activity[])

---@class outlast.Supervisor
---@field device fun(self: outlast.Supervisor, gpu: outlast.Gpu|{}): outlast.Device
---@field health_event fun(self: table, on: outlast.Device, event: string): outlast.Health
---@field set_token fun(self: outlast.Supervisor, device: outlast.Device, token: string)
---@field set_timeout fun(self: outlast.Supervisor, target: string, seconds: number)
---@field start_helper fun(self: outlast.Supervisor, helper: outlast.HelperSpec): integer its number
---@field resolve_attempt fun(self: outlast.Supervisor, worker: string, as: outlast.Resolution)
---@field drain fun(self: outlast.Supervisor)
---@field drain_started fun(self: outlast.Supervisor)
---@field open_pool fun(self: outlast.Supervisor, retries: number)
---@field close_pool fun(self: outlast.Supervisor)
---@field discard_standbys fun(self: outlast.Supervisor, device: outlast.Device?)
---@field await_helpers fun(self: outlast.Supervisor, seconds: number)
---@field timesheet fun(self: outlast.Supervisor): outlast.Timesheet
---@field worker_spec fun(self: outlast.Supervisor, fields: outlast.WorkerSpecFields):
--- outlast.WorkerSpec
---@field add fun(self: outlast.Supervisor, batch: outlast.Batch)
---@field run fun(self: outlast.Supervisor, jobs: integer, hooks: outlast.Callbacks)
---@field defer fun(self: outlast.Supervisor, suite: string, why: string)
---@field stop fun(self: outlast.Supervisor)
---@field interruption fun(self: outlast.Supervisor): integer? the signal's number
---@field await_saving fun(self: outlast.Supervisor)
---@field saving_failure fun(self: outlast.Supervisor, purpose: string): outlast.Failure?
---@field free_bytes fun(self: outlast.Supervisor): integer? on the folder's disk; a cached value
---@field shortage fun(self: outlast.Supervisor): integer, integer delayed starts, most workers
---@field output fun(self: outlast.Supervisor): string? within `decide`: the attempt's output
---@field close fun(self: outlast.Supervisor)
local Supervisor = {}

--- Returns at once. See src/run/saver.h.
---@param purpose string for `saving_failure`
---@param mode "overwrite"|"replace"|"append"|"add-lines"|"hide"
---@param path string
---@param text? string
function Supervisor:save(purpose, mode, path, text) end

--- See src/run/folder.h.
---@alias outlast.HeldFolder { path: string, held: string, journal: string }

--- With `timeouts` alone, it can run only helper processes.
---@class outlast.SupervisorSettings
---@field timeouts table<string, number?>
---@field folder? outlast.HeldFolder
---@field journal? outlast.Journal
---@field outlived? string the file to which a keeper that outlives outlast adds its worker's name
---@field launch? integer
---@field start_attempts? integer
---@field jobs? integer
---@field standby? integer
---@field output? { head: integer, tail: integer }

---@param settings outlast.SupervisorSettings
---@return outlast.Supervisor
function supervisor.open(settings) end

---@param folder outlast.HeldFolder
function supervisor.check_folder(folder) end

return supervisor
