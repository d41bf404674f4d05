--- Rows of CSV for a spreadsheet.
local csv = require "outlast.core.csv"
local words = require "outlast.util.words"

local spreadsheet = {}

--- A leading apostrophe stops a spreadsheet from reading a cell as a formula.
---@param value any
---@return string
local function cell(value)
  if type(value) == "number" or type(value) == "boolean" then
    return tostring(value)
  end
  local plain = words.plain(type(value) == "table" and table.concat(value, " ") or value or "")
  local is_formula = plain:find "^%s*[=+@-]" or plain:find "^[\t\n]"
  return plain == "" and "" or csv.quote((is_formula and "'" or "") .. plain)
end

---@param values table
---@param keys any[] of the values, in the order of the columns
---@return string # with its newline
function spreadsheet.row(values, keys)
  local cells = {}
  for index, key in ipairs(keys) do
    cells[index] = cell(values[key])
  end
  return table.concat(cells, ",") .. "\n"
end

return spreadsheet
