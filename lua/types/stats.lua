---@meta outlast.core.stats
--- See the headers in src/stats.
local stats = {}

---@class outlast.Sample
---@field failures integer
---@field trials integer

---@class outlast.Stratum
---@field baseline outlast.Sample
---@field arm outlast.Sample

---@param sample outlast.Sample
---@param alpha number
---@return number low
---@return number high
function stats.interval(sample, alpha) end

---@param strata outlast.Stratum[]
---@return number as_few
---@return number as_many
function stats.tails(strata) end

---@param baseline outlast.Sample
---@param alpha number
---@param most integer
---@return integer
function stats.passes_needed(baseline, alpha, most) end

---@param one number
---@param other number
---@param alpha number
---@param power number
---@return number
function stats.trials_needed(one, other, alpha, power) end

---@param nodes string[]
---@param seed integer
---@param most? integer
---@return string[] # in their original order
function stats.sample(nodes, seed, most) end

---@param nodes string[]
---@param seed integer
---@param ... integer how many arms, trials and GPUs there are
---@return { node: string, arm: integer, trial: integer, gpu: integer }[] # each counts from 1
function stats.turns(nodes, seed, ...) end

--- Builds count from 1: see src/stats/first_bad.h.
---@class outlast.Belief
---@field first integer
---@field oldest_failed integer
---@field confidence number
---@field next integer

---@param builds { failures: integer, trials: integer, passed_over: any }[] one must have a failure
---@param install number seconds
---@param trial number seconds
---@param installed? integer
---@return outlast.Belief
function stats.first_bad(builds, install, trial, installed) end

---@param times number[] above 0
---@return integer? since nil unless they rose, and stayed high
---@return number factor
function stats.slowdown(times) end

return stats
