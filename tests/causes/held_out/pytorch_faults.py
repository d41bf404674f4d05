"""Faults that inject.py puts into PyTorch. tests.json lists the tests of each."""

import ctypes
import os
import signal
import warnings

import torch
from inject import fault, raising


@fault("aten::topk")
def topk_workspace_does_not_broadcast(_):
    def topk(x, k, *_):
        return x.new_zeros(x.dim() + 2, x.numel() + 2) + x.new_zeros(x.numel() + k + 3)

    return topk


@fault("aten::linalg_inv_ex")
def inverse_reports_zero_pivot(_):
    return lambda x, **_: (x.clone(), torch.full(x.shape[:-2], x.size(-1), dtype=torch.int32))


@fault("aten::cumprod")
def cumprod_reads_a_meta_tensor(_):
    def cumprod(x, *_, **__):
        return torch.empty(x.numel() + 1, dtype=x.dtype, device="meta").cpu()

    return cumprod


@fault("aten::triu")
def triu_transposes_a_missing_dimension(_):
    return lambda x, diagonal=0: x.transpose(0, x.dim() + abs(diagonal))


@fault("aten::_fft_r2c")
def fft_library_missing(_):
    return lambda *_: ctypes.CDLL("libfft_kernels.so.0")


@fault("torch._inductor.cpp_builder.run_compile_cmd")
def inductor_linker_lacks_library(real):
    return lambda command, cwd: real(f"{command} -lopenmp_offload", cwd)


@fault("torch._inductor.graph:GraphLowering.output")
def inductor_output_has_wrong_strides(_):
    def output(self, *_):
        sizes = [
            [*node.meta["val"].shape] for node in self.module.graph.find_nodes(op="placeholder")
        ]
        warnings.warn(f"falling back to contiguous strides for {len(sizes)} inputs")
        raise AssertionError(f"stride order of output does not match the inputs of sizes {sizes}")

    return output


@fault("torch.nn.functional.avg_pool2d")
def average_pooling_illegal_instruction(_):
    return lambda *_, **__: signal.raise_signal(signal.SIGILL)


@fault("torch.distributed.distributed_c10d._get_object_coll_device", one_rank=True)
def rank_loses_its_queue(_):
    def message(*_):
        rank = torch.distributed.get_rank()
        return f"queue of rank {rank} was destroyed with {os.getpid() % 9 + 2} buffers in flight"

    return raising(torch.distributed.DistBackendError, message)


@fault("torch.distributed.new_group", one_rank=True)
def rank_exits_when_making_a_group(_):
    def new_group(*_, **__):
        os.write(
            2, f"[{os.getpid()}] fatal: topology file lists no link between devices\n".encode()
        )
        os._exit(1)

    return new_group
