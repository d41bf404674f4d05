--- Which GPUs an environment lets HIP see. There are three layers, and each indexes into the result
--- of the previous layer: the accessible GPUs, ROCR_VISIBLE_DEVICES, and HIP's own list.
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local visibility = {}

--- HIP ignores the last variable, but rocprofiler warns or aborts if any of them disagree.
visibility.VARIABLES =
  { "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL" }

--- The GPU that an index or a UUID prefix names. Nil if there is none, or more than one.
---@param gpus outlast.Gpu[]
---@param token string
---@return outlast.Gpu?
local function named_by(gpus, token)
  if token:find "^%d+$" then
    return gpus[tonumber(token) + 1]
  end
  local found = tables.map(gpus, function(gpu)
    return (gpu.uuid or ""):upper():sub(1, #token) == token:upper() and gpu
  end)
  return token:upper():find "^GPU%-%x+$" and #found == 1 and found[1] or nil
end

--- As in ROCr, the list ends at a token that is invalid, ambiguous or repeated. HIP would continue
--- after a repeat and stop at a space, but HIP only sees the list that outlast builds from this.
---@param gpus outlast.Gpu[]
---@param list string with commas between
---@return outlast.Gpu[] chosen
---@return string? token at which it ended early
function visibility.filter(gpus, list)
  local chosen, taken = {}, {}
  for part in (list .. ","):gmatch "([^,]*)," do
    local token = words.trim(part)
    local gpu = named_by(gpus, token)
    if not gpu or taken[gpu] then
      return chosen, token
    end
    chosen[#chosen + 1], taken[gpu] = gpu, true
  end
  return chosen, nil
end

--- The variables that filter the GPUs, in the order in which they apply.
---@param variables table<string, string>
---@return string[]
local function layers_of(variables)
  local rocr, layers = variables.ROCR_VISIBLE_DEVICES, {}
  layers[1] = rocr and "ROCR_VISIBLE_DEVICES"
  if variables.HIP_VISIBLE_DEVICES then
    layers[#layers + 1] = "HIP_VISIBLE_DEVICES"
  elseif variables.CUDA_VISIBLE_DEVICES and variables.CUDA_VISIBLE_DEVICES ~= rocr then
    -- Slurm can set both variables to one list. HIP would apply it twice, and see fewer GPUs.
    layers[#layers + 1] = "CUDA_VISIBLE_DEVICES"
  end
  return layers
end

--- The setting that hides every GPU on purpose, if there is one.
---@param variables table<string, string>
---@return string?
function visibility.hiding(variables)
  for _, name in ipairs(layers_of(variables)) do
    local value = words.trim(variables[name])
    if value == "" or value == "-1" or value == "NoDevFiles" then -- the last is Slurm's
      return ("%s=%s"):format(name, value)
    end
  end
  return nil
end

---@param reachable outlast.Gpu[]
---@param variables table<string, string>
---@return outlast.Gpu[] visible
---@return string settings the variables that were applied, for a message
function visibility.apply(reachable, variables)
  local visible, settings = reachable, {}
  for index, name in ipairs(layers_of(variables)) do
    visible = visibility.filter(visible, variables[name])
    settings[index] = ("%s=%s"):format(name, words.quote(variables[name]))
  end
  return visible, table.concat(settings, " and then ")
end

--- The environment without visibility variables. The supervisor adds its own, to pin a worker.
---@param variables table<string, string>
---@return table<string, string>
function visibility.cleared(variables)
  return tables.omit(variables, visibility.VARIABLES)
end

--- An environment in which HIP sees no GPU.
---@param variables table<string, string>
---@return table<string, string>
function visibility.hidden(variables)
  local nothing = { ROCR_VISIBLE_DEVICES = "", HIP_VISIBLE_DEVICES = "" }
  return tables.overlay(visibility.cleared(variables), nothing)
end

return visibility
