--- Where to look for HIP. The copy that matters is the one that the tests load, and a wheel of
--- PyTorch or of ROCm brings its own.
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local library = {}

local NAMES = { "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so" }

--- Within a task: the copy that an interpreter's packages would load, if they have one.
---@param prober outlast.Prober
---@param python string
---@param startup? string what the tests' interpreters run first, which can change what they import
---@param timeout? number
---@return string?
function library.of_python(prober, python, startup, timeout)
  local script = (startup or "") .. system.embedded("src/pytest")["outlast_find_hip.py"]
  local outcome = prober:run { command = { python, "-c", script }, timeout = timeout }
  return outcome.report:match "^/[^\n]+"
end

--- What to try otherwise, in order: the loader's search path, and then ROCm's usual places.
---@param variables table<string, string>
---@return string[]
function library.candidates(variables)
  local roots, candidates = {}, tables.join(NAMES)
  roots[#roots + 1] = variables.ROCM_PATH
  roots[#roots + 1] = variables.ROCM_HOME
  roots[#roots + 1] = "/opt/rocm"
  for _, root in ipairs(roots) do
    for _, name in ipairs(NAMES) do
      candidates[#candidates + 1] = root .. "/lib/" .. name
    end
  end
  return candidates
end

return library
