--- The probe's stages: their order, what each needs, and what to do when it fails.
local core = require "outlast.core.gpu"

local stages = {}

local DOCKER =
  "In a container, give it the devices: docker run --device=/dev/kfd --device=/dev/dri."
local DRIVER = "See `dmesg | grep amdgpu`; reload the amdgpu driver, or reboot."
local FAULTY = "This GPU is unreliable. See `dmesg | grep amdgpu`; reset it, or reboot."

local DEVICE_ADVICE = {
  EACCES = "Join the group that owns it (render, or video), and log in again. "
    .. "In a container, add --group-add with that group's number.",
  EPERM = "A device cgroup denies access. " .. DOCKER .. " Under Slurm, ask for a GPU.",
  EINVAL = "A GPU is being reset, and the reset has not finished. " .. DRIVER,
}

---@param errno? string
---@return string
local function advise_on_device(errno)
  if errno ~= "ENOENT" then
    return DEVICE_ADVICE[errno] or DRIVER
  elseif #core.topology() > 0 then
    return "The driver lists GPUs, but their device nodes are missing here. " .. DOCKER
  elseif core.has_driverless() then
    return "There is an AMD GPU on the PCI bus, with no driver: `modprobe amdgpu`."
  end
  return "There is no AMD GPU here, or the amdgpu driver is not loaded. " .. DOCKER
end

---@class outlast.Stage
---@field name string
---@field needs? string the stage that must run first
---@field advice string|fun(errno: string?): string
---@field needs_kfd? boolean it needs KFD, so it cannot run on WSL2
---@field software? boolean its failure says nothing about the GPU itself

---@type outlast.Stage[]
stages.all = {
  { name = "device", advice = advise_on_device },
  {
    name = "topology",
    needs_kfd = true,
    advice = function(errno)
      return errno and DOCKER .. " Under Slurm, ask for a GPU." or DRIVER
    end,
  },
  {
    name = "holders",
    needs_kfd = true,
    software = true,
    advice = "Wait until the GPU is free, choose other GPUs with --gpus, or pass --share-gpus.",
  },
  {
    name = "library",
    software = true,
    advice = "Install ROCm, or name the tests' Python with --python, or HIP with --hip-library.",
  },
  {
    name = "init",
    needs = "library",
    advice = "Check any HSA_OVERRIDE_GFX_VERSION. Otherwise: " .. DRIVER,
  },
  {
    name = "copy",
    needs = "init",
    advice = "HIP builds its own kernels here, and needs a writable TMPDIR. SELinux, if it is on, "
      .. "must let a container map /dev/kfd. Otherwise: "
      .. DRIVER,
  },
  {
    name = "compile",
    needs = "init",
    software = true,
    advice = "hiprtc needs a writable TMPDIR, and may not support this GPU yet. To skip the test "
      .. 'kernels, put health = { waive = { compile = "WHY" } } in a policy.',
  },
  {
    name = "load",
    needs = "compile",
    advice = "The runtime rejected code from its own compiler: check for a mix of ROCm versions.",
  },
  { name = "vector-add", needs = "load", advice = FAULTY },
  { name = "reduction", needs = "load", advice = FAULTY },
  { name = "atomics", needs = "load", advice = FAULTY },
  { name = "memory", needs = "load", advice = FAULTY },
}

---@type table<string, outlast.Stage>
stages.named = {}

--- Every stage except the first two, which find the GPU.
---@type string[]
stages.waivable = {}

for index, stage in ipairs(stages.all) do
  stages.named[stage.name] = stage
  stages.waivable[#stages.waivable + 1] = index > 2 and stage.name or nil
end

--- For each stage that is skipped because of a policy's waivers, the reason.
---@param waive table<string, string>
---@return table<string, string>
function stages.skipped(waive)
  local skipped = {}
  for _, stage in ipairs(stages.all) do
    skipped[stage.name] = waive[stage.name] or skipped[stage.needs] and "it needs " .. stage.needs
  end
  return skipped
end

--- Whether a failure shows only that the GPU could not be checked, not that it is faulty.
---@param diagnosis outlast.CheckResult
---@return boolean
function stages.is_inconclusive(diagnosis)
  local stage = stages.named[diagnosis.stage] or { software = diagnosis.stage == "start" }
  return stage.software or diagnosis.errno == "EACCES" or diagnosis.errno == "EPERM"
end

--- For a GPU that the driver lists, and that HIP has never seen.
---@param architecture string
---@return string
function stages.advise_newer_rocm(architecture)
  local advice = "The driver lists this GPU, but this ROCm does not know it. Install a newer ROCm, "
    .. "or a framework built with one, that supports %s. Check any HSA_OVERRIDE_GFX_VERSION."
  return advice:format(architecture)
end

---@param name string
---@param errno? string
---@return string
function stages.advice(name, errno)
  if errno == "ENOMEM" then
    return "The GPU's memory is full. `amd-smi process` shows which processes use it."
  end
  local advice = stages.named[name] and stages.named[name].advice or FAULTY
  return type(advice) == "function" and advice(errno) or advice --[[@as string]]
end

return stages
