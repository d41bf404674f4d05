---@meta outlast.core.signatures
--- See src/merge/signature.h.
local signatures = {}

--- A list of regular expressions, of which any may match the exception or the output.
---@class outlast.Signature
---@field [integer] string
---@field signal? string it also matches whatever died of this signal
---@field priority? number of several that match, the highest wins; 0 unless given
---@field gpu? outlast.GpuTrouble

--- Each triggers the health checks. A reset can also have been caused by another test, and an
--- absent GPU was not there when the test first used it.
---@alias outlast.GpuTrouble "fault"|"reset"|"absent"

---@class outlast.Signatures
---@field classify fun(self: outlast.Signatures, failure: table, output: string): string?, string

---@param definitions table<string, string|outlast.Signature>
---@return outlast.Signatures
function signatures.compile(definitions) end

return signatures
