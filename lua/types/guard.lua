---@meta outlast.core.guard
--- Calling a policy's code under a deadline.
local guard = {}

--- Like pcall, with a traceback after the error. If `action` is stuck inside one C call past its
--- deadline, the process ends.
---@param name string the name of `action` in the message, if the process ends
---@param seconds number
---@param action function
---@param ... any
---@return boolean ok
---@return any ...
function guard.call(name, seconds, action, ...) end

--- Sets the run folder in which to record that a stuck call ended the process.
---@param path string?
function guard.set_folder(path) end

return guard
