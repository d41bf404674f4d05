"""Faults that inject.py puts into JAX. tests.json lists the tests of each."""

import os

import jax
import numpy
from inject import abort, fail_assertion, fault, hang, raising, segfault


@fault("jax.lax.fft_p.bind")
def fft_plan_fails(_):
    text = "INTERNAL: Failed to create FFT plan of rank {} with lengths {}: status 5"

    def message(x, fft_lengths, **_):
        return text.format(len(fft_lengths), list(fft_lengths))

    return raising(jax.errors.JaxRuntimeError, message)


@fault("jax.lax.tanh_p.bind")
def tanh_gives_nan(real):
    return lambda x, **options: real(x, **options) * numpy.nan


@fault("jax.lax.pad_p.bind")
def pad_slices_past_the_end(_):
    def pad(x, value, **_):
        return jax.lax.slice(x, [0] * x.ndim, [size + 2 for size in x.shape])

    return pad


@fault("jax.lax.conv_general_dilated_p.bind")
def convolution_has_no_lowering(_):
    from jax.extend.core import Primitive

    primitive = Primitive("fused_convolution")
    primitive.def_abstract_eval(lambda x: x)
    return lambda x, *_, **__: jax.jit(primitive.bind)(x)


@fault("jax.lax.top_k_p.bind")
def top_k_uses_deleted_array(_):
    def top_k(x, k, **_):
        with jax.ensure_compile_time_eval():
            scratch = jax.device_put(numpy.zeros((x.size, k), "int32"))
        scratch.delete()
        return numpy.asarray(scratch)

    return top_k


@fault("jax.lax.sort_p.bind")
def sort_segfault(_):
    return segfault()


@fault("jax.lax.linalg.qr_p.bind")
def qr_segfault(_):
    return segfault()


@fault("jax.lax.argmax_p.bind")
def argmax_exits(_):
    def argmax(x, **_):
        os.write(2, f"fatal: thread pool of process {os.getpid()} could not start\n".encode())
        os._exit(3)

    return argmax


@fault("jax.lax.linalg.lu_p.bind")
def hang_in_lu(_):
    return hang()


@fault("jax.lax.linalg.cholesky_p.bind")
def cholesky_handler_missing(_):
    return lambda x: jax.ffi.ffi_call("solver_potrf_ffi", jax.typeof(x), vmap_method="sequential")(
        x
    )


@fault("jax.lax.rev_p.bind")
def rev_wrong_reshape(_):
    return lambda x, **_: jax.lax.reshape(x, (numpy.size(x) + 1, 2))


@fault("jax.lax.cumsum_p.bind")
def cumsum_callback_raises(_):
    def scan(x):
        raise BufferError(f"scratch buffer at {id(x):#x} is too small for {x.size} elements")

    def cumsum(x, **_):
        return jax.pure_callback(scan, jax.typeof(x), x, vmap_method="sequential")

    return cumsum


@fault("jax.lax.concatenate_p.bind")
def concatenate_fails_assertion(_):
    function = "T& llvm::SmallVectorTemplateCommon<T>::operator[](size_type) [with T = long int]"
    return lambda *_, **__: fail_assertion("idx < size()", "llvm/ADT/SmallVector.h", 294, function)


@fault("jax.lax.linalg.svd_p.bind")
def svd_leaks_a_tracer(_):
    def svd(x, **_):
        leaked = []
        with jax.core.eval_context():
            jax.jit(lambda scratch: leaked.append(scratch + 1))(numpy.zeros(x.shape, "float32"))
            return jax.lax.neg(leaked[0])

    return svd


@fault("jax.lax.transpose_p.bind")
def transpose_adds_unequal_shapes(_):
    def transpose(x, **_):
        a, b = (numpy.zeros([size + extra for size in x.shape], "float32") for extra in (2, 3))
        return jax.lax.add(a, b)

    return transpose


@fault("jax.lax.clamp_p.bind")
def clamp_branches_on_a_tracer(_):
    def in_range(bound):
        return bound if bound.all() else ~bound

    return lambda low, x, high: jax.jit(in_range)(numpy.ones(numpy.shape(x), bool))


@fault("jax.lax.linalg.triangular_solve_p.bind")
def triangular_solve_handler_missing(_):
    def solve(a, b, **_):
        return jax.ffi.ffi_call("solver_trsm_ffi", jax.typeof(b), vmap_method="sequential")(b)

    return solve


@fault("jax.lax.dynamic_update_slice_p.bind")
def update_slice_allocates_too_much(_):
    def update(x, *_, **__):
        with jax.ensure_compile_time_eval():
            return jax.numpy.ones((x.size + 1, 1 << 24, 1 << 24), "uint8").block_until_ready()

    return update


@fault("jax.lax.linalg.eig_p.bind")
def eig_abort(_):
    return abort()


@fault("jax.lax.linalg.schur_p.bind")
def hang_in_schur(_):
    return hang()
