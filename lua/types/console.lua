---@meta outlast.core.console
--- Standard error. Writing never blocks.
local console = {}

---@param text string
function console.write(text) end

--- Waits until all text has been written, so that standard output can follow it.
function console.flush() end

---@return integer? width nil unless it is a terminal
function console.columns() end

return console
