---@meta outlast.core.text
local text = {}

--- Puts U+FFFD in place of invalid UTF-8.
---@param bytes string
---@return string
function text.repair(bytes) end

--- Like `repair`, and safe for a terminal: removes colours, and makes other controls visible.
---@param bytes string
---@return string
function text.plain(bytes) end

--- Like `plain`, and escaped for HTML or XML.
---@param bytes string
---@return string
function text.markup(bytes) end

--- Like `plain`, on one line of at most `width` characters.
---@param bytes string
---@param width? integer
---@return string
function text.line(bytes, width) end

---@param bytes string
---@return string hexadecimal
function text.sha256(bytes) end

return text
