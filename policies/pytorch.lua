-- PyTorch: its compile caches, and a health check that adds two tensors with the tests' own build.
local ADD = [[
import sys, torch
device = sys.argv[1]
total = torch.tensor([1.0, 2.0], device=device) + torch.tensor([3.0, 4.0], device=device)
assert total.tolist() == [4.0, 6.0], f"[1, 2] + [3, 4] gave {total.tolist()}"
]]

return {
  caches = { TORCHINDUCTOR_CACHE_DIR = true, TRITON_CACHE_DIR = true, TORCH_EXTENSIONS_DIR = true },
  health = {
    checks = {
      tensor_add = function(gpu, python)
        return { python, "-c", ADD, gpu and "cuda" or "cpu" }
      end,
    },
  },
}
