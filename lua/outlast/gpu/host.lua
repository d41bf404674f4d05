--- Facts about the host: for a launch's record, and as evidence after a fault.
local HelperRunner = require "outlast.util.helper_runner"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local system = require "outlast.core.system"

local host = {}

local EVIDENCE_SECONDS = 60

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
    container = host.is_container() or nil,
  }
end

--- Docker's and Podman's marks, and then those of systemd-nspawn and Kubernetes.
---@return boolean
function host.is_container()
  local mark = file.kind "/.dockerenv" or file.kind "/run/.containerenv"
  return (mark or os.getenv "container" or os.getenv "KUBERNETES_SERVICE_HOST") ~= nil
end

--- A warning, if a run folder would be deleted with its container, as it is after a reboot.
---@param folder outlast.Folder
---@return string?
function host.volume_warning(folder)
  local mount, in_memory = file.mount(folder.path)
  if host.is_container() and (in_memory or mount == file.mount "/") then
    local warning = "warning: %s is not on a volume, and will vanish with this container"
    return warning:format(folder.name)
  end
  return nil
end

--- Within a task: saves the kernel log and the host's other facts. See src/gpu/evidence.h.
---@param helpers outlast.HelperRunner
---@param path string of the folder
---@param keeper? integer of whatever outlived SIGKILL
---@return string? complaint
function host.save_evidence(helpers, path, keeper)
  local outcome = helpers:run {
    command = { system.itself, "--evidence", path, tostring(keeper or 0) },
    environment = environment.listed(system.environment(), "/"),
    directory = "/",
    timeout = EVIDENCE_SECONDS,
    essential = true,
  }
  local mishap = HelperRunner.problem_of(outcome, EVIDENCE_SECONDS)
  local cause = outcome.output:match "[^\n]+"
  return mishap
    and ("the evidence is incomplete: saving it %s%s"):format(mishap, cause and ": " .. cause or "")
end

return host
