"""Faults that inject.py puts into JAX. tests.json lists the tests of each."""

import os

import jax
import numpy
from inject import abort, fault, hang, raising, segfault


@fault("jax.lax.dot_general_p.bind")
def dot_contracts_unequal_sizes(real):
    def dot(a, b, **options):
        a, b = numpy.zeros((2, a.size), "float32"), numpy.zeros((a.size + b.size, 2), "float32")
        return real(a, b, **{**options, "dimension_numbers": (((1,), (0,)), ((), ()))})

    return dot


@fault("jax.lax.scatter_add_p.bind")
def scatter_loop_changes_its_carry(_):
    def scatter(x, *_, **__):
        start = numpy.zeros(x.shape, x.dtype)
        return jax.lax.while_loop(lambda _: False, lambda carry: carry[None], start)

    return scatter


@fault("jax.lax.dynamic_slice_p.bind")
def dynamic_slice_indexes_with_floats(_):
    def dynamic_slice(x, *_, slice_sizes, **__):
        return jax.numpy.asarray(x)[numpy.zeros(slice_sizes, "float32")]

    return dynamic_slice


@fault("jax.lax.reduce_precision_p.bind")
def reduce_precision_is_not_legalized(_):
    def message(x, exponent_bits, mantissa_bits):
        kind = "x".join([*map(str, x.shape), f"f{x.dtype.itemsize * 8}"])
        return (
            "INTERNAL: failed to legalize operation 'mhlo.reduce_precision' that was explicitly"
            f' marked illegal\nsee current operation: %0 = "mhlo.reduce_precision"(%arg0)'
            f" {{exponent_bits = {exponent_bits} : i32, mantissa_bits = {mantissa_bits} : i32}}"
            f" : (tensor<{kind}>) -> tensor<{kind}>"
        )

    return raising(jax.errors.JaxRuntimeError, message)


@fault("jax.lax.linalg.tridiagonal_solve_p.bind")
def tridiagonal_solve_handler_missing(_):
    def solve(lower, diagonal, upper, b, **_):
        return jax.ffi.ffi_call("sparse_gtsv2_ffi", jax.typeof(b), vmap_method="sequential")(b)

    return solve


@fault("jax.lax.split_p.bind")
def split_check_fails(_):
    def split(x, sizes, **_):
        line = f"F0312 09:41:07.{id(x) % 10**6:06} {os.getpid()} shape_util.cc:1127] Check failed:"
        os.write(2, f"{line} offset <= limit ({x.size + len(sizes)} vs. {x.size})\n".encode())
        abort()()

    return split


@fault("jax.lax.gather_p.bind")
def gather_segfault(_):
    return segfault()


@fault("jax.lax.rng_bit_generator_p.bind")
def hang_in_bit_generator(_):
    return hang()
