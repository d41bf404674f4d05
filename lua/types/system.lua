---@meta outlast.core.system
local system = {}

---@return number seconds since the epoch
function system.now() end

---@return number seconds on a clock that is never set back
function system.steady() end

---@param seconds number
function system.sleep(seconds) end

--- Collects garbage, and returns the freed memory to the system.
function system.trim_memory() end

---@return integer
function system.process_id() end

---@return string
function system.directory() end

---@return table<string, string> variables a copy
function system.environment() end

--- The path that runs this outlast binary.
system.itself = ""

---@class outlast.System
---@field name string
---@field kernel string
---@field machine string such as "x86_64"
---@field cpus integer that this process may use
---@field memory integer bytes
---@field cores_forbidden boolean the hard limit on core dumps is 0
---@field core_limit? integer that limit, if there is one

---@return outlast.System
function system.host() end

--- The built-in files below a folder of the source tree.
---@param folder string
---@return table<string, string> texts by name
function system.embedded(folder) end

--- The numbers of the signals that can end a process, by name.
---@type table<string, integer>
system.fatal_signals = {}

return system
