-- MI300A, MI300X and MI308X: known crashes in JAX's and PyTorch's tests.
local norm_modules = {
  reason = "segfaults or corrupts the heap at random, in BatchNorm2d's backward pass",
  link = "https://github.com/pytorch/pytorch/issues/182988",
  signature = { "host-segfault", "heap-corruption" },
  flaky = true,
}
local sharded = "test/distributed/_composable/fsdp/test_fully_shard_mixed_precision.py"
  .. "::TestFullyShardMixedPrecisionCasts"
local replicated = "test/distributed/_composable/test_replicate_mixed_precision.py"
  .. "::TestReplicateMixedPrecisionCasts"

return {
  known = {
    ["tests/pallas/gpu_ops_test.py::FusedAttentionTest::test_fused_attention_bwd8"] = {
      reason = "segfaults in XLA's Triton compiler",
      link = "https://github.com/ROCm/jax/pull/798",
      signature = "host-segfault",
    },
    [sharded .. "::test_norm_modules_fp16"] = norm_modules,
    [sharded .. "::test_norm_modules_bf16"] = norm_modules,
    [replicated .. "::test_norm_modules_fp16"] = norm_modules,
  },
}
