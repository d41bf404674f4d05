---@meta outlast.core.guard
--- Calling a policy's code under a deadline.
local guard = {}

--- Like pcall, with a traceback after the error. If `action` is stuck inside one C call past its
--- deadline, the process ends.
---@param name string what to call it then
---@param seconds number
---@param action function
---@param ... any
---@return boolean ok
---@return any ...
function guard.call(name, seconds, action, ...) end

--- The run in which such an end is to be recorded.
---@param path string?
function guard.set_folder(path) end

return guard
