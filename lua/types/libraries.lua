---@meta outlast.core.libraries

--- The version of each library, by name. glibc's is that of the one that was loaded.
---@type table<string, string>
local libraries = {}

return libraries
