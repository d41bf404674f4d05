-- Does HIP_FORCE_DEV_KERNARG stop the aborts, and is the other variable needed as well?
--   outlast experiment examples/experiments/kernarg.lua --out runs/kernarg
-- For PyTorch's own tests, add `extends = "pytorch"`: each arm then gets its own compile caches.
return {
  targets = { "examples/bringup/test_attention.py::test_decode" },
  sample = 3,
  trials = 5, -- for each test and arm
  env = { HSA_TOOLS_DISABLE_REGISTER = "1" },
  arms = {
    { name = "baseline", env = { HIP_FORCE_DEV_KERNARG = false } },
    { name = "kernarg", env = { HIP_FORCE_DEV_KERNARG = "1" } },
    { name = "both", env = { HIP_FORCE_DEV_KERNARG = "1", HSA_TOOLS_DISABLE_REGISTER = false } },
  },
}
