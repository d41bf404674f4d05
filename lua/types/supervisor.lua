---@meta outlast.core.supervisor
--- See src/run/supervisor.h and src/run/hooks.h.
local supervisor = {}

---@alias outlast.Recipe lightuserdata
---@alias outlast.Device lightuserdata
---@alias outlast.Freshness "new"|"solitary"
---@alias outlast.Ruling "stands"|"quarantine"|"again"|"solitary"|"alone"|"alone-last"

---@class outlast.RecipeFields
---@field suite? string
---@field variant? string
---@field arm? string
---@field command string[]
---@field environment string[] NAME=VALUE
---@field directory string

---@class outlast.Batch
---@field recipe outlast.Recipe
---@field nodes? string[] without them the worker only collects, and `listed` is told what
---@field earlier? outlast.Table where the attempts of earlier launches are
---@field gpus? number 1 unless given; math.huge for all
---@field most_tests? integer in a batch that its tests move to, to get more GPUs
---@field lane? outlast.Device the only one that it may run on
---@field trial? integer
---@field replay? boolean it is a trial within an ordinary run
---@field splittable? boolean
---@field alone? boolean
---@field expendable? boolean
---@field kept? boolean its worker stands by once it has collected

---@class outlast.Errand: outlast.RecipeFields
---@field timeout number
---@field device? outlast.Device
---@field alone? boolean
---@field essential? boolean
---@field background? boolean
---@field repeatable? boolean it is run again if it fails while processes or descriptors are short
---@field shown? boolean
---@field kept? integer bytes at each end of its output

---@class outlast.Returned
---@field number integer
---@field seconds number
---@field exit_status? integer
---@field signal? string
---@field overdue boolean
---@field cancelled boolean
---@field starved boolean that shortage has lasted
---@field keeper? integer
---@field output string
---@field report string

---@class outlast.Circumstances
---@field born number on the steady clock, as is the next
---@field began number
---@field wedged boolean
---@field stuck_before boolean
---@field stuck_too boolean
---@field shared boolean
---@field crowded boolean
---@field standbys boolean

---@class outlast.Listing: outlast.Attempt
---@field suite string
---@field variant? string
---@field nodes? string[]
---@field state? "error"|"skipped"
---@field reason? string "usage" (pytest or its arguments), "timeout", "death", "no-worker"
--- or "refused" (a plugin that cannot work)
---@field linked? boolean
---@field skips_of? table<string, outlast.Listing?> of those of its variants that are skipped whole
---@field gpus? integer that its file had to see before it would run any test
---@field log? string
---@field spent? boolean its IDs may vary, so it is to be collected once more
---@field importing? string the conftest during which the worker died

---@class outlast.Activity
---@field suite? string
---@field node? string
---@field gpu? string
---@field starting boolean
---@field doing string
---@field seconds number

--- Where there are only errands, only the last three are called.
---@class outlast.Hooks
---@field classify? fun(failure: outlast.Attempt, output: string): string?, string, string?, string?
---@field doubt? fun(record: table, circumstances: outlast.Circumstances): boolean
---@field hear? fun(attempt: outlast.Attempt, circumstances: outlast.Circumstances)
---@field need? fun(skip: outlast.Attempt): integer?, string? GPUs to give it, or why it is missed
---@field decide? fun(attempt: outlast.Attempt): boolean, boolean, outlast.Freshness? retry, keep
---@field recorded? fun(record: table)
---@field listed? fun(listing: outlast.Listing, line: string?)
---@field overhear fun(text: string, level: integer): string?
---@field returned fun(outcome: outlast.Returned)
---@field tick fun(activities: outlast.Activity[])

---@class outlast.Supervisor
---@field device fun(self: outlast.Supervisor, gpu: outlast.Gpu|{}): outlast.Device
---@field set_state fun(self: outlast.Supervisor, device: outlast.Device, state: string)
---@field set_token fun(self: outlast.Supervisor, device: outlast.Device, token: string)
---@field send fun(self: outlast.Supervisor, errand: outlast.Errand): integer its number
---@field rule fun(self: outlast.Supervisor, worker: string, ruling: outlast.Ruling)
---@field recall fun(self: outlast.Supervisor)
---@field recall_started fun(self: outlast.Supervisor)
---@field open_pool fun(self: outlast.Supervisor, retries: number)
---@field close_pool fun(self: outlast.Supervisor)
---@field discard_standbys fun(self: outlast.Supervisor, device: outlast.Device?)
---@field await_errands fun(self: outlast.Supervisor, seconds: number)
---@field timesheet fun(self: outlast.Supervisor): outlast.Timesheet
---@field recipe fun(self: outlast.Supervisor, fields: outlast.RecipeFields): outlast.Recipe
---@field add fun(self: outlast.Supervisor, batch: outlast.Batch)
---@field run fun(self: outlast.Supervisor, jobs: integer, hooks: outlast.Hooks)
---@field defer fun(self: outlast.Supervisor, suite: string, why: string)
---@field stop fun(self: outlast.Supervisor)
---@field interruption fun(self: outlast.Supervisor): integer? the signal's number
---@field await_saving fun(self: outlast.Supervisor)
---@field saving_failure fun(self: outlast.Supervisor, purpose: string): outlast.Failure?
---@field free_bytes fun(self: outlast.Supervisor): integer? on the folder's disk, a moment ago
---@field shortage fun(self: outlast.Supervisor): integer, integer starts put off, most workers
---@field output fun(self: outlast.Supervisor): string? within `decide`: that attempt's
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

--- With `timeouts` alone, it can run only errands.
---@class outlast.SupervisorSettings
---@field timeouts table<string, number?>
---@field folder? outlast.HeldFolder
---@field journal? outlast.Journal
---@field outlived? string the file to which a keeper that outlives us adds its worker's name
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
