-- JAX: the settings of its ROCm CI, with the tests that need several GPUs after the others.
local scripts = require("outlast.core.system").embedded "policies/jax"

local GIB = 1 << 30

local XLA_FLAGS = "--xla_gpu_force_compilation_parallelism=1 "
  .. "--xla_gpu_enable_nccl_comm_splitting=false --xla_gpu_enable_command_buffer="

local DESELECTED = {
  "tests/multi_device_test.py::MultiDeviceTest::test_computation_follows_data",
  "tests/multiprocess_gpu_test.py::MultiProcessGpuTest::test_distributed_jax_visible_devices",
  "tests/compilation_cache_test.py::CompilationCacheTest::test_task_using_cache_metric",
}

--- Each worker gets one core, 2 GiB of GPU memory and 6 GiB of host memory.
---@param host outlast.Host
local function jobs_for(host)
  local fit = host.gpus * (host.gpu_memory // (2 * GIB))
  return math.max(math.min(fit, host.cpus, host.memory // (6 * GIB), 16), host.gpus)
end

---@param host outlast.Host
return function(host)
  local exclude, flags = {}, os.getenv "XLA_FLAGS"
  local env = { JAX_SKIP_SLOW_TESTS = "true", JAX_ENABLE_X64 = os.getenv "JAX_ENABLE_X64" or "0" }
  if host.gpus > 0 then
    env.NCCL_DEBUG, env.TF_CPP_MIN_LOG_LEVEL = "WARN", "0"
    env.XLA_FLAGS = flags and XLA_FLAGS .. " " .. flags or XLA_FLAGS
    env.XLA_PYTHON_CLIENT_ALLOCATOR = (host.facts.jax or {}).allocator or "address"
    env.XLA_PYTHON_CLIENT_PREALLOCATE = "false"
    env.JAX_ENABLE_ROCM_XDIST = false -- if set, JAX's conftest would choose the worker's GPU
    for _, node in ipairs(DESELECTED) do
      exclude[node] = "JAX's ROCm CI leaves it out"
    end
  end

  return {
    facts = {
      jax = function(python)
        return host.gpus > 0 and { python, "-c", scripts["choose_allocator.py"] } or nil
      end,
    },
    env = env,
    pin = { "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES" },
    exclude = exclude,
    jobs = host.gpus > 0 and jobs_for(host) or nil,
    timeouts = { test = 1800 },
    multi_gpu = { ["@multiaccelerator"] = "all" },
    health = {
      checks = {
        array_add = function(gpu, python)
          return { python, "-c", scripts["add_arrays.py"], gpu and "gpu" or "cpu" }
        end,
      },
    },
  }
end
