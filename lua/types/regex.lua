---@meta outlast.core.regex
--- PCRE2, on bytes. ^ and $ match at every line.
local regex = {}

---@class outlast.Regex
---@field find fun(self: outlast.Regex, subject: string): integer?, integer?
---@field replace fun(self: outlast.Regex, subject: string, replacement: string): string

---@param pattern string
---@return outlast.Regex
function regex.compile(pattern) end

return regex
