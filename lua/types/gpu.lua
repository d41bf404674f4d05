---@meta outlast.core.gpu
--- GPU information from sysfs. No function here opens a device. See src/gpu/topology.h.
local gpu = {}

---@class outlast.Gpu
---@field id integer KFD's; negative on WSL2
---@field denied? string the errno that makes ROCr skip it; other fields may then be empty
---@field architecture string
---@field pci string
---@field uuid? string
---@field render string
---@field memory integer bytes
---@field revision? integer of the silicon
---@field token string its index among the GPUs that ROCr can access. Lua sets this and later fields
---@field pin string[] the variables that pin a process to it
---@field name string its index among the visible GPUs
---@field device outlast.Device on the current supervisor
---@field identify_failure? outlast.CheckResult why it could not be identified

---@return outlast.Gpu[]
function gpu.topology() end

--- A number that changes when a GPU comes or goes.
---@return integer
function gpu.stamp() end

--- Whether only HIP can list the GPUs.
---@return boolean
function gpu.is_wsl() end

--- Whether two PCI addresses are on one card.
---@param pci string
---@param other string
---@return boolean
function gpu.same_card(pci, other) end

--- Whether the PCI bus has an AMD GPU that no driver is bound to.
---@return boolean
function gpu.has_driverless() end

---@return string? why the kernel log cannot be read
function gpu.kernel_log_problem() end

return gpu
