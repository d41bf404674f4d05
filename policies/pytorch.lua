-- PyTorch: the settings of its ROCm CI, its lists of files, its compile caches, a tensor check.
local retry = require "outlast.retry"
local scripts = require("outlast.core.system").embedded "policies/pytorch"

--- A command that runs one of those scripts with the torch that the tests will import.
local function python_running(python, script, ...)
  return { python, "-c", scripts["unshadow.py"] .. scripts[script], ... }
end

---@param host outlast.Host
return function(host)
  local found = host.facts.pytorch or { serial = {}, unregistered = {} }
  local major, minor = (found.version or ""):match "^(%d+)%.(%d+)"
  local is_before_2_13 = major and tonumber(major) * 1000 + tonumber(minor) < 2013

  -- With these and no GPU, files would collect nothing, and say nothing of it.
  local env = host.gpus > 0
      and {
        PYTORCH_TEST_WITH_ROCM = "1",
        HSA_FORCE_FINE_GRAIN_PCIE = "1",
        HSA_TOOLS_DISABLE_REGISTER = "1",
        PYTORCH_TESTING_DEVICE_ONLY_FOR = "cuda",
      }
    or {}
  env.ROCM_HOME = found.rocm_home
  env.TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER = is_before_2_13 and "0" or nil

  return {
    facts = {
      pytorch = function(python, targets)
        return python_running(python, "look_around.py", table.unpack(targets))
      end,
    },
    env = env,
    python_startup = { unshadow_torch = scripts["unshadow.py"] },
    ignore = found.unregistered,
    serial = found.serial,
    sharded = { ["test/inductor/test_torchinductor_opinfo.py"] = true },
    caches = {
      TORCHINDUCTOR_CACHE_DIR = true,
      TRITON_CACHE_DIR = true,
      TORCH_EXTENSIONS_DIR = true,
    },
    retry = { futile = retry.unless_futile() },
    health = {
      checks = {
        tensor_add = function(gpu, python)
          return python_running(python, "add_tensors.py", gpu and "cuda" or "cpu")
        end,
      },
    },
  }
end
