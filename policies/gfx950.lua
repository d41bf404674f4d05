-- MI350X and MI355X: a class of PyTorch's tests that is known to be flaky.
return {
  known = {
    ["test/distributed/tensor/test_random_ops.py::DistTensorRandomOpCompileTest"] = {
      reason = "the whole class is flaky: the RNG state does not advance under Inductor",
      link = "https://github.com/pytorch/pytorch/issues/185520",
      message = "RNG state did not change",
      flaky = true,
    },
  },
}
