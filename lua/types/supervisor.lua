---@meta outlast.core.supervisor
--- See src/run/supervisor.h and src/run/hooks.h.
local supervisor = {}

---@alias outlast.Recipe lightuserdata

---@class outlast.RecipeFields
---@field suite? string
---@field command string[]
---@field environment string[] NAME=VALUE
---@field directory string

---@class outlast.Batch
---@field recipe outlast.Recipe
---@field nodes? string[] without them the worker only collects, and `listed` is told what
---@field earlier? outlast.Table where the attempts of earlier launches are
---@field splittable? boolean
---@field alone? boolean
---@field expendable? boolean

---@class outlast.Listing: outlast.Attempt
---@field suite string
---@field nodes? string[]
---@field state? "error"|"skipped"
---@field reason? string "usage" (pytest or its arguments), "timeout", "death" or "no-worker"
---@field importing? string the conftest during which the worker died

---@class outlast.Activity
---@field suite? string
---@field node? string
---@field doing string
---@field seconds number

---@class outlast.Hooks
---@field classify fun(failure: outlast.Attempt, output: string): string?, string
---@field decide fun(attempt: outlast.Attempt): boolean, boolean retry, keep the worker
---@field recorded fun(record: table)
---@field listed? fun(listing: outlast.Listing, line: string?)
---@field tick fun(activities: outlast.Activity[])

---@class outlast.Supervisor
---@field recipe fun(self: outlast.Supervisor, fields: outlast.RecipeFields): outlast.Recipe
---@field add fun(self: outlast.Supervisor, batch: outlast.Batch)
---@field run fun(self: outlast.Supervisor, jobs: integer, hooks: outlast.Hooks)
---@field defer fun(self: outlast.Supervisor, suite: string, why: string)
---@field stop fun(self: outlast.Supervisor)
---@field interruption fun(self: outlast.Supervisor): integer? the signal's number
---@field close fun(self: outlast.Supervisor)

---@class outlast.SupervisorSettings
---@field folder string
---@field journal outlast.Journal
---@field launch integer
---@field start_attempts integer
---@field timeouts table<string, number>
---@field output { head: integer, tail: integer }

---@param settings outlast.SupervisorSettings
---@return outlast.Supervisor
function supervisor.open(settings) end

return supervisor
