--- The machine and the build of a launch, as an engineer asks for them in a bug report.
local tables = require "outlast.util.tables"

--- Packages whose builds an engineer will ask about.
local FRAMEWORKS = { "^torch", "triton", "^jax", "rocm", "^tensorflow" }

--- A fact that is not known is left out.
---@class outlast.SystemFacts
---@field os? string
---@field kernel? string
---@field gpu? string
---@field driver? string
---@field rocm? string
---@field hip? string
---@field frameworks? string
---@field python? string
---@field commit? string
---@field image? string

---@param packages? table<string, string>
---@return string?
local function frameworks_in(packages)
  local found = {}
  for name, version in tables.sorted(packages or {}) do
    local is_framework = tables.any(FRAMEWORKS, function(pattern)
      return name:find(pattern)
    end)
    found[#found + 1] = is_framework and name .. " " .. version or nil
  end
  return found[1] and table.concat(found, ", ")
end

--- Such as "8 x AMD Instinct MI300X (gfx942)". These are rocminfo's marketing name and name.
---@param setup outlast.LaunchSetup
---@param checks table[] health records
---@return string?
local function gpus_in(setup, checks)
  local first, model = setup.gpus[1], nil
  for _, check in ipairs(checks) do
    model = check.model ~= "" and check.model or model
  end
  if not first then
    return nil
  end
  local name = model and ("%s (%s)"):format(model, first.architecture) or first.architecture
  return (setup.gpus[2] and #setup.gpus .. " x " or "") .. name
end

---@param setup outlast.LaunchSetup
---@param checks? table[] its health records
---@return outlast.SystemFacts
return function(setup, checks)
  local host, build = setup.host, (setup.survey or {}).build or {}
  return {
    os = host.os,
    kernel = host.kernel,
    gpu = gpus_in(setup, checks or {}),
    driver = host.driver and "amdgpu " .. host.driver,
    rocm = host.rocm,
    hip = setup.hip and setup.hip.version,
    frameworks = frameworks_in(build.packages),
    python = build.python and ("%s with pytest %s"):format(build.python, build.pytest),
    commit = build.commit,
    image = setup.bundle.image,
  }
end
