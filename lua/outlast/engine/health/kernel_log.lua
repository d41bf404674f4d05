--- Reads the kernel log: finds the GPU that a line is about, and whether the line needs a health
--- check.
local core = require "outlast.core.gpu"
local regex = require "outlast.core.regex"
local system = require "outlast.core.system"

local WARNING = 4
local ABOUT_GPUS = regex.compile [[amdgpu|kfd|\[drm\b]]
local GPU_ADDRESS = regex.compile [[(?<=amdgpu )[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b]]

--- Messages of a full GPU reset. Only the faulty GPU logs RESET_BEGINS. Every GPU of its XGMI hive
--- logs VRAM_LOST.
local RESET_BEGINS, VRAM_LOST = "GPU reset begin", "VRAM is lost"

---@class outlast.KernelLog
---@field resets table<string, number> the time of the last reset, by the faulty GPU's PCI address
---@field evicted_at number when a reset last took the GPUs away from every process of the host
---@field private gpu_set outlast.GpuSet
local KernelLog = {}
KernelLog.__index = KernelLog

---@param gpu_set outlast.GpuSet
---@return outlast.KernelLog
function KernelLog.new(gpu_set)
  return setmetatable({ gpu_set = gpu_set, resets = {}, evicted_at = 0 }, KernelLog)
end

--- KFD evicts every process permanently, but notifies only the processes that can use the reset
--- GPU. The others hang at their next GPU call, so no existing worker gets another test.
---@private
---@param text string
---@param pci? string
function KernelLog:note_reset(text, pci)
  local now, is_vram_lost = system.steady(), text:find(VRAM_LOST, 1, true)
  self.gpu_set:note_reset()
  if pci and not is_vram_lost then
    self.resets[pci] = now
  end
  if pci and (is_vram_lost or text:find(RESET_BEGINS, 1, true)) then
    self.evicted_at = now
    self.gpu_set:drain_workers()
  end
end

--- Called by the supervisor. Returns the PCI address of the GPU whose tests get the line, "" for
--- all tests, or nil for an unrelated line.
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
  if gpu_set:problem_of(signature) == "reset" then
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
