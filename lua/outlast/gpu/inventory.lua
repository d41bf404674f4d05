--- Which GPUs a launch uses, from sysfs, the environment and the flags. No device is opened.
local core = require "outlast.core.gpu"
local file = require "outlast.core.file"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"
local words = require "outlast.util.words"

local inventory = {}

--- If `gpus` is empty, `absence` says why that is acceptable. Without `absence` it is an error,
--- which either `problem` or the probe describes.
---@class outlast.Inventory
---@field gpus outlast.Gpu[]
---@field architecture? string
---@field absence? string
---@field problem? { message: string, advice: string }
---@field notices? string[]
---@field hidden? boolean the host has GPUs, but the tests must not see them

--- The GPUs that HIP listed. Only set on WSL2.
---@type outlast.Gpu[]?
local listed_by_hip

--- From now on, uses these GPUs in place of KFD's list.
---@param gpus outlast.Gpu[]
function inventory.use_hip_list(gpus)
  listed_by_hip = gpus
end

--- Every GPU of the host, including GPUs that this process may not open.
---@return outlast.Gpu[]
function inventory.listed()
  local gpus = core.topology()
  for index, gpu in ipairs(listed_by_hip or {}) do
    gpus[index] = tables.overlay(gpu)
  end
  return gpus
end

--- The GPUs that ROCr counts, each with its current ROCr index in `token`.
---@return outlast.Gpu[] reachable
---@return integer listed the count of all GPUs, including unreachable GPUs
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
local function with_problem(message, advice)
  return { gpus = {}, problem = { message = message, advice = advice } }
end

--- A run has one architecture. Without --gpus it is the first GPU's, as for plain pytest. The first
--- GPU can be an integrated GPU, so a notice says when other GPUs are left out.
---@param visible outlast.Gpu[]
---@param flags outlast.Flags
---@return outlast.Inventory
local function choose(visible, flags)
  local named, unknown = visible, nil
  if flags.gpus then
    named, unknown = visibility.filter(visible, flags.gpus)
  end
  local names = tables.map(visible, function(gpu)
    return ("%s (%s at %s)"):format(gpu.name, gpu.architecture, gpu.pci)
  end)
  local advice = "The visible GPUs are " .. table.concat(names, ", ") .. "."
  if unknown then
    return with_problem(("--gpus: there is no GPU %s"):format(unknown), advice)
  end
  local architecture = named[1].architecture
  local matching = tables.without(named, function(gpu)
    return gpu.architecture ~= architecture
  end)
  local wanted = flags.num_gpus or #matching
  if flags.gpus and #matching < #named then
    return with_problem("--gpus names GPUs of more than one architecture", advice)
  elseif wanted > #matching then
    local message = ("--num-gpus: there are not %d GPUs of %s"):format(wanted, architecture)
    return with_problem(message, advice)
  end
  local others = words.count(#named - #matching, "GPU")
  local notice = ("leaving out %s of another architecture; choose with --gpus"):format(others)
  return {
    gpus = table.move(matching, 1, wanted, 1, {}),
    architecture = architecture,
    notices = { #matching < #named and notice or nil },
  }
end

---@param variables table<string, string> the tests' environment
---@param flags outlast.Flags
---@return outlast.Inventory
function inventory.find(variables, flags)
  local reachable, listed = inventory.reachable()
  local hiding = visibility.hiding(variables)
  if listed == 0 and not core.has_driverless() then
    -- A container can have /dev/kfd and still have no access to sysfs.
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
    return with_problem(
      ("%s leaves none of the %s"):format(settings, words.count(#reachable, "GPU")),
      "Each variable indexes, from 0, the GPUs that the previous one leaves. Correct or unset them."
    )
  end
  for index, gpu in ipairs(visible) do
    gpu.name = tostring(index - 1)
  end
  return choose(visible, flags)
end

--- Indices shift when a GPU disappears, and --gpus must not then select another user's GPU.
---@param found outlast.Inventory
---@param before table[] the GPUs of the previous launch on this host
---@param has_old_flag boolean the previous launch's --gpus still applies
---@return outlast.Inventory
function inventory.compare(found, before, has_old_flag)
  for _, old in ipairs(found.gpus[1] and before or {}) do
    local kept = tables.any(found.gpus, function(gpu)
      return gpu.pci == old.pci
    end)
    if not kept and has_old_flag then
      local message = ("--gpus no longer means the GPU at %s, which this run used"):format(old.pci)
      return with_problem(message, "The GPUs have been renumbered. Give --gpus again.")
    elseif not kept then
      table.insert(found.notices, ("no longer using the GPU at %s"):format(old.pci))
    end
  end
  return found
end

--- The PCI addresses of GPUs that KFD lists, and that have no device node here.
---@return string[]
function inventory.unreachable()
  return tables.map(core.topology(), function(gpu)
    return gpu.denied == "ENOENT" and gpu.pci
  end)
end

--- The inventory of a launch with GPUs turned off.
---@return outlast.Inventory
function inventory.none()
  local hidden = #inventory.reachable() > 0 or core.is_wsl()
  return { gpus = {}, absence = "GPUs are turned off", hidden = hidden }
end

return inventory
