"""Faults that inject.py puts into JAX. tests.json lists the tests of each."""


import jax
import numpy
from inject import fail_assertion, fault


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
