"""Faults that inject.py puts into PyTorch. tests.json lists the tests of each."""

import ctypes
import errno
import os
import signal

import torch
from inject import LIBC, fault, raising, segfault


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
