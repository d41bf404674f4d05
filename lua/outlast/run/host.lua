--- The machine, as a launch's record has it.
local container = require "outlast.run.container"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local system = require "outlast.core.system"

local host = {}

---@class outlast.HostRecord
---@field name string
---@field kernel string
---@field boot? string the same in each container, until the host is rebooted
---@field driver? string amdgpu's version, unless it is the kernel's own
---@field rocm? string
---@field container? boolean

---@param path string
---@return string?
local function first_word(path)
  local _, text = failure.catch(file.read, path)
  return text and text:match "%S+"
end

---@param machine? outlast.Machine
---@return outlast.HostRecord
function host.describe(machine)
  local names, library = system.host(), machine and machine.hip and machine.hip.library
  local rocm = library and library:match "^(.*)/lib[^/]*/[^/]*$"
  return {
    name = names.name,
    kernel = names.kernel,
    boot = first_word "/proc/sys/kernel/random/boot_id",
    driver = first_word "/sys/module/amdgpu/version",
    rocm = rocm and first_word(rocm .. "/.info/version"),
    container = container.is_inside() or nil,
  }
end

return host
