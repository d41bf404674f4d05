--- Which GPUs a launch is to use, from sysfs, the environment and the flags. No device is opened.
local core = require "outlast.core.gpu"
local file = require "outlast.core.file"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"
local words = require "outlast.util.words"

local inventory = {}

--- With no `gpus`, either `absence` says why that is no fault, or there is one. `problem` then
--- names it, or else the probe will.
---@class outlast.Inventory
---@field gpus outlast.Gpu[]
---@field architecture? string
---@field absence? string
---@field problem? { message: string, advice: string }
---@field notices? string[]
---@field hidden? boolean there are GPUs, which the tests must not see

--- What HIP has listed, on WSL2.
---@type outlast.Gpu[]?
local listed_by_hip

--- Takes these GPUs in place of KFD's, from now on.
---@param gpus outlast.Gpu[]
function inventory.adopt(gpus)
  listed_by_hip = gpus
end

--- Every GPU of the host, barred ones too.
---@return outlast.Gpu[]
function inventory.listed()
  local gpus = core.topology()
  for index, gpu in ipairs(listed_by_hip or {}) do
    gpus[index] = tables.overlay(gpu)
  end
  return gpus
end

--- The GPUs that ROCr counts, each with its index among them now.
---@return outlast.Gpu[] reachable
---@return integer listed barred ones too
function inventory.reachable()
  local listed, reachable = inventory.listed(), {}
  for _, gpu in ipairs(listed) do
    if not gpu.denied then
      gpu.token = tostring(#reachable)
      reachable[#reachable + 1] = gpu
    end
  end
  return reachable, #listed
end

---@param message string
---@param advice string
---@return outlast.Inventory
local function refusal(message, advice)
  return { gpus = {}, problem = { message = message, advice = advice } }
end

---@param visible outlast.Gpu[]
---@return string
local function describe_choice(visible)
  local names = {}
  for index, gpu in ipairs(visible) do
    names[index] = ("%s (%s at %s)"):format(gpu.name, gpu.architecture, gpu.pci)
  end
  return "The GPUs that can be seen from here are " .. table.concat(names, ", ") .. "."
end

--- A run has one architecture. Unless --gpus says which, it is that of the first GPU, which
--- plain pytest would use too. That can be a processor's own graphics, so the choice is told.
---@param visible outlast.Gpu[]
---@param flags outlast.Flags
---@return outlast.Inventory
local function choose(visible, flags)
  local named, wrong = visible, nil
  if flags.gpus then
    named, wrong = visibility.filter(visible, flags.gpus)
  end
  if wrong then
    return refusal(("--gpus: there is no GPU %s"):format(wrong), describe_choice(visible))
  end
  local architecture, alike = named[1].architecture, {}
  for _, gpu in ipairs(named) do
    alike[#alike + 1] = gpu.architecture == architecture and gpu or nil
  end
  local wanted = flags.num_gpus or #alike
  if flags.gpus and #alike < #named then
    return refusal("--gpus names GPUs of more than one architecture", describe_choice(visible))
  elseif wanted > #alike then
    local message = ("--num-gpus: there are not %d GPUs of %s"):format(wanted, architecture)
    return refusal(message, describe_choice(visible))
  end
  local others = words.count(#named - #alike, "GPU")
  local notice = ("leaving out %s of another architecture; --gpus chooses"):format(others)
  return {
    gpus = table.move(alike, 1, wanted, 1, {}),
    architecture = architecture,
    notices = { #alike < #named and notice or nil },
  }
end

---@param variables table<string, string> the tests' environment
---@param flags outlast.Flags
---@return outlast.Inventory
function inventory.take(variables, flags)
  local reachable, listed = inventory.reachable()
  local hiding = visibility.hiding(variables)
  if listed == 0 and not core.has_driverless() then
    -- A container that is given the device can still be kept from sysfs.
    local unlisted = file.kind "/dev/kfd" and not file.kind "/sys/class/kfd" and not hiding
    local absence = not core.is_wsl() and "this machine has no AMD GPU"
      or hiding and hiding .. " hides every GPU"
      or "HIP finds no AMD GPU through WSL2"
    return { gpus = {}, absence = not unlisted and absence or nil }
  elseif hiding then
    return { gpus = {}, absence = hiding .. " hides every GPU", hidden = true }
  elseif #reachable == 0 then
    return { gpus = {} }
  end

  local visible, settings = visibility.apply(reachable, variables)
  if #visible == 0 then
    return refusal(
      ("%s leaves none of the %s"):format(settings, words.count(#reachable, "GPU")),
      "Each of these lists counts from 0 in what the one before it has left. Correct or unset them."
    )
  end
  for index, gpu in ipairs(visible) do
    gpu.name = tostring(index - 1)
  end
  return choose(visible, flags)
end

--- Indices shift when a GPU vanishes, and --gpus must not come to mean somebody else's card.
---@param found outlast.Inventory
---@param before table[] the GPUs of the launch before, on this host
---@param chosen_then boolean that launch's --gpus still holds
---@return outlast.Inventory
function inventory.compare(found, before, chosen_then)
  for _, old in ipairs(found.gpus[1] and before or {}) do
    local kept = tables.any(found.gpus, function(gpu)
      return gpu.pci == old.pci
    end)
    if not kept and chosen_then then
      local message = ("--gpus no longer means the GPU at %s, which this run used"):format(old.pci)
      return refusal(message, "The GPUs have been renumbered. Give --gpus again.")
    elseif not kept then
      table.insert(found.notices, ("no longer using the GPU at %s"):format(old.pci))
    end
  end
  return found
end

--- The PCI addresses of GPUs that KFD lists, and that have no device node here.
---@return string[]
function inventory.unreachable()
  local addresses = {}
  for _, gpu in ipairs(core.topology()) do
    addresses[#addresses + 1] = gpu.denied == "ENOENT" and gpu.pci or nil
  end
  return addresses
end

--- For a launch that is told to use no GPU.
---@return outlast.Inventory
function inventory.none()
  local hidden = #inventory.reachable() > 0 or core.is_wsl()
  return { gpus = {}, absence = "GPUs are turned off", hidden = hidden }
end

return inventory
