-- PyTorch as its own CI runs it: each file as a script, with run_test.py's lists and handlers.
local retry = require "outlast.retry"
local scripts = require("outlast.core.system").embedded "policies/pytorch"

-- Distributed tests are written for at most 8 GPUs. In CPX mode a host has 64.
local MOST_GPUS = 8

local COMMON_UTILS = "torch.testing._internal.common_utils"

--- A command that runs an embedded script with the torch that the tests will import.
local function python_running(python, script, ...)
  return { python, "-c", scripts["unshadow.py"] .. scripts[script], ... }
end

---@param host outlast.Host
return function(host)
  local found = host.facts.pytorch or {}
  local major, minor = (found.version or ""):match "^(%d+)%.(%d+)"
  local function is_before(its_major, its_minor)
    return major and tonumber(major) * 1000 + tonumber(minor) < its_major * 1000 + its_minor
  end

  -- With these variables and no GPU, files would silently collect no tests.
  local env = host.gpus > 0
      and {
        PYTORCH_TEST_WITH_ROCM = "1",
        HSA_FORCE_FINE_GRAIN_PCIE = "1",
        PYTORCH_TESTING_DEVICE_ONLY_FOR = "cuda",
      }
    or {}
  env.ROCM_HOME = found.rocm_home
  env.TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER = is_before(2, 13) and "0" or nil

  local serial = { ["@serial"] = true }
  for target in pairs(found.serial or {}) do
    serial[target] = true
  end

  return {
    facts = {
      pytorch = function(python, targets)
        local gpus = "--gpus=" .. math.min(host.gpus, MOST_GPUS)
        return python_running(python, "look_around.py", gpus, table.unpack(targets))
      end,
    },
    env = env,
    -- Before 2.6, torch counts its GPUs only by HIP_VISIBLE_DEVICES.
    pin = is_before(2, 6) and { "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES" } or nil,
    python_startup = {
      unshadow_torch = scripts["unshadow.py"],
      temp_dir = next(found.variants or {}) and scripts["temp_dir.py"],
    },
    script = {
      arguments = { "--use-pytest", table.unpack(found.arguments or {}) },
      directory = found.directory,
    },
    modules = found.modules,
    ignore = found.unregistered,
    include = found.include,
    exclude = found.left_out,
    lift = { skipIfRocm = COMMON_UTILS, skipIfRocmArch = COMMON_UTILS },
    variants = found.variants,
    isolated = found.isolated,
    serial = serial,
    multi_gpu = { ["test/distributed"] = host.gpus > MOST_GPUS and MOST_GPUS or "all" },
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
