---@meta outlast.core.stats
--- See src/stats/rate.h and src/stats/contrast.h.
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

---@param one number
---@param other number
---@param alpha number
---@param power number
---@return number
function stats.trials_needed(one, other, alpha, power) end

return stats
