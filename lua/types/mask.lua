---@meta outlast.core.mask
--- See src/base/mask.h.
local mask = {}

---@class outlast.Mask
---@field apply fun(self: outlast.Mask, text: string): string
---@field apply_to_file fun(self: outlast.Mask, path: string) in place, and its values alone

---@param values string[]
---@param patterns string[]
---@return outlast.Mask
function mask.new(values, patterns) end

return mask
