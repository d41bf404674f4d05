---@meta outlast.core.agent
--- For a worker that is the outlast binary: its connection to the supervisor, and running commands.
local agent = {}

---@param line string
function agent.send(line) end

---@return string? line nil when the supervisor has no more commands
function agent.receive() end

---@param phase "setup"|"call"|"teardown"
function agent.mark(phase) end

---@class outlast.Ran
---@field output string
---@field status? integer
---@field signal? string
---@field signal_number? integer

--- See src/proc/foreground.h.
---@param command string[]
---@param kept integer bytes to keep from each end of its output
---@param shown? boolean
---@param core_bytes? integer
---@return outlast.Ran
function agent.run(command, kept, shown, core_bytes) end

---@param signal_number integer
function agent.die(signal_number) end

return agent
