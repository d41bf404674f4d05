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

--- The fields that classifying adds to a failure.
---@class outlast.Labels: outlast.CauseFields
---@field signature? string
---@field message string
---@field signal? string its own, or else its child's
---@field known? string
---@field link? string

---@class outlast.Signatures
local Signatures = {}

---@param failure table
---@param printed string
---@param notes? string outlast's own, which follow that in the saved output
---@param rules? outlast.CauseRules
---@return outlast.Labels
function Signatures:classify(failure, printed, notes, rules) end

--- As one short line, with addresses, pids and temporary paths replaced.
---@param text string
---@return string
function signatures.normalise(text) end

---@param definitions table<string, string|outlast.Signature>
---@return outlast.Signatures
function signatures.compile(definitions) end

return signatures
