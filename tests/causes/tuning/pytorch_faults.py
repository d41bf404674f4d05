"""Faults that inject.py puts into PyTorch. tests.json lists the tests of each."""

import ctypes
import errno
import os
import signal

import torch
from inject import LIBC, abort, fail_assertion, fault, hang, raising, segfault


@fault("aten::mm")
def mm_operand_too_long(_):
    def mm(a, b):
        return torch.mm(a, b.new_zeros(b.size(0) + 1, b.size(1)), out=a.new_empty(0))

    return mm


@fault("aten::_softmax")
def softmax_allocates_too_much(_):
    return lambda x, dim, half: torch.empty((x.numel() + 1) << 46, dtype=torch.uint8)


@fault("aten::sin")
def sin_slightly_wrong(_):
    def sin(x):
        exact = torch.sin(x, out=torch.empty_like(x))
        return exact + 2e-5

    return sin


@fault("aten::cumsum")
def cumsum_internal_assert(_):
    text = (
        'iter.ntensors() == 2 INTERNAL ASSERT FAILED at "aten/src/ATen/native/cpu/'
        'ReduceOpsKernel.cpp":71, please report a bug to PyTorch. Bad strides {} for sizes {}'
    )
    return raising(RuntimeError, lambda x, *_, **__: text.format([*x.stride()], [*x.shape]))


@fault("aten::tril")
def tril_wrong_view(_):
    return lambda x, diagonal=0: x.contiguous().view(*x.shape, 2).view(x.numel() + 1)


@fault("aten::bmm")
def bmm_casts_to_bool(_):
    def bmm(a, b):
        return torch.ops.aten.softplus(a.bool())

    return bmm


@fault("aten::gather")
def gather_casts_to_int(_):
    return lambda x, *_, **__: torch.ops.aten.softplus(x.int())


@fault("torch._inductor.scheduler:Scheduler.fuse_nodes")
def inductor_scheduler_loses_a_buffer(_):
    return lambda self, nodes: self.name_to_buf[f"buf{len(self.name_to_buf) + 3}"]


@fault("torch._inductor.ir:Pointwise.create")
def inductor_lowering_gets_none(_):
    return lambda *_, **options: options.get("layout").get_stride()


@fault("torch._C._nn.adaptive_avg_pool2d")
def pooling_abort(_):
    return abort()


@fault("torch.distributed:ProcessGroupGloo.allreduce", one_rank=True)
def rank_raises(_):
    text = "Work queue of rank {} (pid {}) is in an invalid state: sequence number went backwards"
    return raising(RuntimeError, lambda group, *_: text.format(group.rank(), os.getpid()))


@fault("torch.distributed._broadcast_coalesced", one_rank=True)
def rank_segfault(_):
    return segfault()


@fault("torch.distributed._verify_params_across_processes", one_rank=True)
def rank_hangs(_):
    return hang()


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


@fault("aten::linalg_cholesky_ex")
def cholesky_reports_bad_minor(_):
    def cholesky(x, **_):
        return x.clone(), torch.full(x.shape[:-2], x.size(-1), dtype=torch.int32)

    return cholesky


@fault("aten::index_select")
def index_select_out_of_bounds(_):
    return lambda x, dim, index: x.flatten()[torch.tensor([x.numel() + x.element_size()])]


@fault("aten::_log_softmax")
def log_softmax_casts_to_long(_):
    return lambda x, *_: torch.ops.aten.softplus(x.long())


@fault("aten::roll")
def roll_copies_into_expanded_buffer(_):
    def roll(x, *_):
        source = x.new_zeros(2, x.numel() + 1)
        return source[0].clone().expand_as(source).copy_(source)

    return roll


@fault("torch._inductor.codecache.write_atomic")
def inductor_cache_disk_full(_):
    def write(path, *_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    return write


@fault("torch.utils.data._utils.fetch:_MapDatasetFetcher.fetch")
def loader_worker_bus_error(real):
    def fetch(*arguments):
        if torch.utils.data.get_worker_info().id == 0:
            signal.raise_signal(signal.SIGBUS)
        return real(*arguments)

    return fetch


@fault("torch.utils.data._utils.collate.collate")
def collate_gets_unequal_sizes(_):
    def collate(batch, **_):
        return torch.stack([torch.zeros(len(batch), 3), torch.zeros(len(batch) + 1, 3)])

    return collate


@fault("torch.nn.functional.conv2d")
def convolution_segfault(_):
    return segfault()


@fault("torch.distributed.distributed_c10d._new_process_group_helper", one_rank=True)
def rank_frees_invalid_pointer(_):
    def new_group(*_, **__):
        block = ctypes.create_string_buffer(4096)
        LIBC.free(ctypes.byref(block, 64))

    return new_group


@fault("torch.distributed:ProcessGroupGloo.allgather", one_rank=True)
def rank_cannot_register_buffer(_):
    def message(group, *_):
        return f"rank {group.rank()} could not pin the staging buffer at {id(group):#x}: errno 12"

    return raising(torch.distributed.DistBackendError, message)
