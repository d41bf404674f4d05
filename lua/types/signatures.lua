---@meta outlast.core.signatures
--- See src/merge/signature.h.
local signatures = {}

--- A list of regular expressions, of which any may match the exception or the output.
---@class outlast.Signature
---@field [integer] string
---@field signal? string it also matches any process that was killed by this signal
---@field priority? number if several signatures match, the highest wins; default 0
---@field gpu? outlast.GpuTrouble

--- Each value triggers the health checks. "reset": another test may have caused the failure.
--- "absent": the GPU was missing when the test first used it.
---@alias outlast.GpuTrouble "fault"|"reset"|"absent"

---@class outlast.Signatures
---@field classify fun(self: outlast.Signatures, failure: table, output: string): string?, string

---@param definitions table<string, string|outlast.Signature>
---@return outlast.Signatures
function signatures.compile(definitions) end

return signatures
