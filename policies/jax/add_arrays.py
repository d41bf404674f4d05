"""The health check: adds two arrays on the given platform, with the tests' own build."""

import importlib
import sys

jax, platform = importlib.import_module("jax"), sys.argv[1]
# Without its ROCm plugin, JAX runs everything on the CPU and only warns.
found = jax.default_backend()
assert platform == "cpu" or found != "cpu", "JAX would run the tests on the CPU, and not on the GPU"
total = jax.numpy.array([1.0, 2.0]) + jax.numpy.array([3.0, 4.0])
assert total.tolist() == [4.0, 6.0], f"[1, 2] + [3, 4] gave {total.tolist()}"
