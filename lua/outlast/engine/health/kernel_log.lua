--- Listening to the kernel log: whose a line is, and whether it calls for a health check.
local core = require "outlast.core.gpu"
local regex = require "outlast.core.regex"
local system = require "outlast.core.system"

local WARNING = 4
local ABOUT_GPUS = regex.compile [[amdgpu|kfd|\[drm\b]]
local GPU_ADDRESS = regex.compile [[(?<=amdgpu )[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b]]

--- A reset of a whole GPU. Only the GPU at fault logs the first of these, and every GPU of its XGMI
--- hive the second.
local RESET_BEGINS, VRAM_LOST = "GPU reset begin", "VRAM is lost"

---@class outlast.KernelLog
---@field resets table<string, number> when the kernel last logged one, by its origin's PCI address
---@field evicted_at number when a reset last took the GPUs away from every process of the host
---@field private gpu_set outlast.GpuSet
local KernelLog = {}
KernelLog.__index = KernelLog

---@param gpu_set outlast.GpuSet
---@return outlast.KernelLog
function KernelLog.new(gpu_set)
  return setmetatable({ gpu_set = gpu_set, resets = {}, evicted_at = 0 }, KernelLog)
end

--- KFD evicts every process for good, and tells only those that may use the GPU that was reset. The
--- others hang at their next call to a GPU, so no worker from before is given another test.
---@private
---@param text string
---@param pci? string
function KernelLog:note_reset(text, pci)
  local now, is_echo = system.steady(), text:find(VRAM_LOST, 1, true)
  self.gpu_set:note_reset()
  if pci and not is_echo then
    self.resets[pci] = now
  end
  if pci and (is_echo or text:find(RESET_BEGINS, 1, true)) then
    self.evicted_at = now
    self.gpu_set:drain_workers()
  end
end

--- The supervisor's hook. A line that names a GPU is for its tests only, and chatter for nobody.
---@param text string
---@param level integer
---@return string? pci
function KernelLog:on_line(text, level)
  local gpu_set = self.gpu_set
  local signature = gpu_set.prober:classify(text)
  if not (signature or level <= WARNING or ABOUT_GPUS:find(text)) then
    return nil
  end
  local first, last = GPU_ADDRESS:find(text)
  local pci = first and text:sub(first, last)
  if gpu_set:trouble_of(signature) == "reset" then
    self:note_reset(text, pci)
  end
  for _, state in ipairs(signature and gpu_set:can_check() and gpu_set.all or {}) do
    if not pci or state.gpu and core.same_card(pci, state.gpu.pci) then
      state:note_warning(text)
    end
  end
  return pci or ""
end

--- Starts the checks that are due.
---@param helpers outlast.HelperRunner
function KernelLog:tick(helpers)
  for _, state in ipairs(self.gpu_set.all) do
    if state.warning then
      helpers:start(state.check_warning, state, function(text)
        self.gpu_set:check(state, "checks", "kernel-log", text)
      end)
    end
  end
end

return KernelLog
