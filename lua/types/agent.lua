---@meta outlast.core.agent
--- For a worker that is the outlast binary: its connection to the supervisor, and running commands.
local agent = {}

---@param line string
function agent.send(line) end

---@param program? outlast.Program to follow meanwhile
---@return string? line nil when the supervisor has no more commands
function agent.receive(program) end

---@param phase "setup"|"call"|"teardown"
function agent.mark(phase) end

---@class outlast.Ran
---@field output string
---@field status? integer
---@field signal? string
---@field signal_number? integer

---@class outlast.AgentCommand
---@field command string[]
---@field kept integer bytes to keep from each end of its output
---@field environment? string[] each NAME=VALUE
---@field directory? string
---@field shown? boolean `output` gets standard error too, and all of it is also printed
---@field core_bytes? integer
---@field late_seconds? number how long to read on while its children keep the output open
---@field watch? fun(printed: string) called with each part of the output

--- See src/proc/foreground.h.
---@param command outlast.AgentCommand
---@return outlast.Ran
function agent.run(command) end

---@class outlast.ProgramSpec
---@field framework string "gtest", "catch2" or "catch2-v2"
---@field command string[]
---@field environment string[]
---@field directory? string
---@field core_bytes? integer
---@field start_seconds number
---@field runs_disabled boolean

---@class outlast.CaseList
---@field cases string[]
---@field timeout? number
---@field ends_worker? boolean
---@field revise? fun(state: string, output: string): string?, string? gives a worse state

--- See src/native/cases.h.
---@class outlast.Program
---@field list fun(self: outlast.Program): string[]
---@field prepare fun(self: outlast.Program)
---@field run fun(self: outlast.Program, list: outlast.CaseList)
---@field finish fun(self: outlast.Program)

---@param spec outlast.ProgramSpec
---@return outlast.Program
function agent.program(spec) end

---@param signal_number integer
function agent.die(signal_number) end

return agent
