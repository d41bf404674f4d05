---@meta outlast.core.json
local json = {}

--- Keys are sorted. An empty table is a list, unless json.object or json.decode made it.
---@param value any
---@param indented? boolean
---@return string
function json.encode(value, indented) end

---@param text string
---@return any
function json.decode(text) end

---@generic T: table
---@param map T
---@return T
function json.object(map) end

return json
