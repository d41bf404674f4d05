"""Faults that inject.py puts into PyTorch. tests.json lists the tests of each."""


from inject import fail_assertion, fault, segfault


@fault("aten::flip")
def flip_reads_past_the_end(_):
    return lambda x, dims: x.flatten().select(0, x.numel() + len(dims))


@fault("torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY")
def inductor_relu_wrong(_):
    return "accuracy"


@fault("torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY")
def inductor_relu_does_not_compile(_):
    return "compile_error"


@fault("torch._dynamo.output_graph:OutputGraph.remove_unused_graphargs")
def dynamo_internal_error(_):
    return lambda self: self.graph.placeholders


@fault("torch.embedding")
def embedding_segfault(_):
    return segfault()


@fault("torch.distributed.barrier", one_rank=True)
def rank_fails_assertion(_):
    function = "void gloo::transport::tcp::Pair::handleEvents(int)"
    return lambda **_: fail_assertion("state_ == CONNECTED", "gloo/pair.cc", 702, function)
