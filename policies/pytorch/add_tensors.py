"""The health check: adds two tensors on the given device, with the tests' own build."""

import importlib
import sys

torch, device = importlib.import_module("torch"), sys.argv[1]
total = torch.tensor([1.0, 2.0], device=device) + torch.tensor([3.0, 4.0], device=device)
assert total.tolist() == [4.0, 6.0], f"[1, 2] + [3, 4] gave {total.tolist()}"
