---@meta outlast.core.text
local text = {}

--- Puts U+FFFD in place of whatever is not UTF-8.
---@param bytes string
---@return string
function text.repair(bytes) end

--- The same, and safe for a terminal: colours are removed, and other controls are made visible.
---@param bytes string
---@return string
function text.plain(bytes) end

--- The same, on one line of at most `width` characters.
---@param bytes string
---@param width? integer
---@return string
function text.line(bytes, width) end

---@param bytes string
---@return string hexadecimal
function text.sha256(bytes) end

return text
