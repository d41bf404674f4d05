---@meta outlast.core.libraries

--- The version of each library, by name. For glibc, the version loaded at run time.
---@type table<string, string>
local libraries = {}

return libraries
