---@meta outlast.core.csv
local csv = {}

---@param text string
---@param separator string one byte
---@param visit fun(cells: string[]) an empty line is a row with no cells
function csv.each_row(text, separator, visit) end

---@param cell string
---@return string
function csv.quote(cell) end

return csv
