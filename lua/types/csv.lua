---@meta outlast.core.csv
local csv = {}

---@param text string
---@param separator string one byte
---@return string[][] rows an empty line is a row with no cells
function csv.parse(text, separator) end

---@param cell string
---@return string
function csv.quote(cell) end

return csv
