--- Prints a message on standard error, always as a single line.
local console = require "outlast.core.console"
local words = require "outlast.util.words"

---@param format string
---@param ... any
return function(format, ...)
  console.write(words.line("outlast: " .. format:format(...)) .. "\n")
end
