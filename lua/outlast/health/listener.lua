--- Listening to the kernel log: whose a line is, and whether it calls for a health check.
local core = require "outlast.core.gpu"
local regex = require "outlast.core.regex"
local system = require "outlast.core.system"

--- The test that caused a line is likely to end within this time, and have a check anyway.
local GRACE_SECONDS = 2

--- After a check, more lines wait this long for the next. A driver that never stops complaining
--- would otherwise keep every test from starting.
local CALM_SECONDS = 30

local WARNING = 4
local ABOUT_GPUS = regex.compile [[amdgpu|kfd|\[drm\b]]
local GPU_ADDRESS = regex.compile [[(?<=amdgpu )[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b]]

--- A reset of a whole GPU. Only the GPU at fault logs the first of these, and every GPU of its XGMI
--- hive the second.
local RESET_BEGINS, VRAM_LOST = "GPU reset begin", "VRAM is lost"

--- A line that fitted a signature, and has had no check since.
---@class outlast.Complaint
---@field text string
---@field due number when it gets one
---@field urgent boolean no test starts until then

---@class outlast.Listener
---@field resets table<string, number> when the kernel last logged one, by its origin's PCI address
---@field evicted_at number when a reset last took the GPUs away from every process of the host
---@field private ward outlast.Ward
---@field private calm table<outlast.Patient, number?> until when
local Listener = {}
Listener.__index = Listener

---@param ward outlast.Ward
---@return outlast.Listener
function Listener.new(ward)
  return setmetatable({ ward = ward, resets = {}, evicted_at = 0, calm = {} }, Listener)
end

--- KFD evicts every process for good, and tells only those that may use the GPU that was reset. The
--- others hang at their next call to a GPU, so no worker from before is given another test.
---@private
---@param text string
---@param pci? string
function Listener:note_reset(text, pci)
  local now, is_echo = system.steady(), text:find(VRAM_LOST, 1, true)
  self.ward:note_reset()
  if pci and not is_echo then
    self.resets[pci] = now
  end
  if pci and (is_echo or text:find(RESET_BEGINS, 1, true)) then
    self.evicted_at = now
    self.ward:recall_workers()
  end
end

--- The supervisor's hook. A line that names a GPU is for its tests only, and chatter for nobody.
---@param text string
---@param level integer
---@return string? pci
function Listener:overhear(text, level)
  local ward, now = self.ward, system.steady()
  local signature = ward.examiner:classify(text)
  if not (signature or level <= WARNING or ABOUT_GPUS:find(text)) then
    return nil
  end
  local first, last = GPU_ADDRESS:find(text)
  local pci = first and text:sub(first, last)
  if ward:trouble_of(signature) == "reset" then
    self:note_reset(text, pci)
  end
  for _, patient in ipairs(signature and ward:can_check() and ward.patients or {}) do
    local named = not pci or patient.gpu and core.same_card(pci, patient.gpu.pci)
    if named and not patient.sick and not patient.complaint then
      local urgent = now >= (self.calm[patient] or 0)
      patient.complaint = { text = text, due = now + GRACE_SECONDS, urgent = urgent }
      ward:update()
    end
  end
  return pci or ""
end

--- Within a task.
---@private
---@param patient outlast.Patient
function Listener:look_into(patient)
  self.calm[patient] = math.huge
  self.ward:check(patient, "checks", "kernel-log", patient.complaint.text)
  self.calm[patient] = system.steady() + CALM_SECONDS
end

--- Starts the checks that are due.
---@param errands outlast.Errands
function Listener:tick(errands)
  local now = system.steady()
  for _, patient in ipairs(self.ward.patients) do
    local complaint = patient.complaint
    local due = complaint and now >= math.max(complaint.due, self.calm[patient] or 0)
    if due and patient.holds == 0 and not patient.sick then
      errands:start(self.look_into, self, patient)
    end
  end
end

return Listener
