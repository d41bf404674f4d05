"""Faults that inject.py puts into JAX. tests.json lists the tests of each."""

import jax
import numpy
from inject import abort, fault, hang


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
