--- One line from outlast on standard error, whatever its arguments hold.
local console = require "outlast.core.console"
local words = require "outlast.util.words"

---@param format string
---@param ... any
return function(format, ...)
  console.write(words.line("outlast: " .. format:format(...)) .. "\n")
end
