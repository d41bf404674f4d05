-- MI450, MI450X and MI455X: the settings, exclusions and known hangs of PyTorch's bring-up.
local stop = require "outlast.stop"

local INDUCTOR = "test/inductor/"
local WEDGES = INDUCTOR
  .. "test_mix_order_reduction.py::MixOrderReductionTest"
  .. "::test_layer_norm_bwd_with_dynamic_shape_dynamic_dims2"
local LOSES_GPU = INDUCTOR
  .. "test_flex_attention.py::TestFlexAttentionCUDA"
  .. "::test_builtin_score_mods_different_block_size_score_mod6_BLOCK_SIZE3_cuda_float16"

local known = {}
for _, test in ipairs {
  "test_compile_subprocess.py::GPUTests::test_avg_pool3d_backward2_cuda",
  "test_compile_subprocess.py::GPUTests::test_slice_scatter_reinplace_cuda",
  "test_torchinductor.py::GPUTests::test_avg_pool3d_backward2_cuda",
  "test_torchinductor_codegen_dynamic_shapes.py::DynamicShapesCodegenGPUTests"
    .. "::test_slice_scatter_reinplace_dynamic_shapes_cuda",
  "test_flex_attention.py::TestFlexAttentionCUDA"
    .. "::test_create_block_mask_recompile_persistent_reduction_oob_cuda",
} do
  known[INDUCTOR .. test] = {
    reason = "hangs until the watchdog ends it",
    link = "https://github.com/naromero77amd/framework_scripts/issues/5",
    state = "timedout",
  }
end

---@param host outlast.Host
return function(host)
  return {
    timeouts = { test = 120 },
    env = {
      HSA_ENABLE_SDMA = "0",
      HSA_OVERRIDE_GFX_VERSION = "12.5.0",
      HSA_TOOLS_DISABLE_REGISTER = "1",
      HIP_FORCE_DEV_KERNARG = "0",
    },
    stop = { no_kernel = stop.on { signature = "invalid-device-function" } },
    exclude = {
      [WEDGES] = "wedges the kernel",
      [LOSES_GPU] = host.hip_older_than "7.15.26305"
          and "the GPU vanished; passes on HIP 7.15.26305"
        or nil,
    },
    known = known,
  }
end
