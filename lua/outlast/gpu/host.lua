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
---@field os? string
---@field boot? string the boot ID, which is the same in all containers of a host
---@field driver? string amdgpu's version, unless it is the in-tree driver
---@field rocm? string
---@field container? boolean

---@param path string
---@return string?
local function first_word(path)
  local _, text = failure.catch(file.read, path)
  return text and text:match "%S+"
end

---@return string? # such as "Ubuntu 24.04.1 LTS"
local function system_name()
  local _, text = failure.catch(file.read, "/etc/os-release")
  return text and ("\n" .. text):match '\nPRETTY_NAME="?([^"\n]+)'
end

---@param machine? outlast.Machine
---@return outlast.HostRecord
function host.describe(machine)
  local names, library = system.host(), machine and machine.hip and machine.hip.library
  local rocm = library and library:match "^(.*)/lib[^/]*/[^/]*$"
  return {
    name = names.name,
    kernel = names.kernel,
    os = system_name(),
    boot = first_word "/proc/sys/kernel/random/boot_id",
    driver = first_word "/sys/module/amdgpu/version",
    rocm = rocm and first_word(rocm .. "/.info/version"),
    container = host.is_container() or nil,
  }
end

--- Checks the files of Docker and Podman, and the variables of systemd-nspawn and Kubernetes.
---@return boolean
function host.is_container()
  local mark = file.kind "/.dockerenv" or file.kind "/run/.containerenv"
  return (mark or os.getenv "container" or os.getenv "KUBERNETES_SERVICE_HOST") ~= nil
end

--- A warning, if the run folder would be deleted with its container, for example by a reboot.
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
---@param keeper? integer the pid of the keeper of a wedged process
---@return string? warning
function host.save_evidence(helpers, path, keeper)
  local outcome = helpers:run {
    command = { system.itself, "--evidence", path, tostring(keeper or 0) },
    environment = environment.listed(system.environment(), "/"),
    directory = "/",
    timeout = EVIDENCE_SECONDS,
    essential = true,
  }
  local problem = HelperRunner.problem_of(outcome, EVIDENCE_SECONDS)
  local cause = outcome.output:match "[^\n]+"
  local detail = cause and ": " .. cause or ""
  return problem and ("the evidence is incomplete: saving it %s%s"):format(problem, detail)
end

return host
