---@meta outlast.core.text
local text = {}

--- Puts U+FFFD in place of whatever is not UTF-8.
---@param bytes string
---@return string
function text.repair(bytes) end

---@param bytes string
---@return string hexadecimal
function text.sha256(bytes) end

return text
