"""Kernels as numba-cuda compiles them."""

from ctypes import c_bool, c_double, c_float, c_int8, c_int64, c_uint16

import numpy as np
import pytest
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from opgen.runtime.emulator.ptx import EmulatedKernel, Fault


@intrinsic
def add_four(typing_context, out, a, b, start):
    def emit(context, builder, signature, arguments):
        vector = ir.VectorType(ir.FloatType(), 4).as_pointer()
        out, a, b = (builder.bitcast(builder.gep(p, arguments[3:]), vector) for p in arguments[:3])
        total = builder.fadd(builder.load(a, align=16), builder.load(b, align=16))
        builder.store(total, out, align=16)

    return types.void(out, a, b, start), emit


@pytest.fixture
def vector_add(cuda, compile_ptx):
    def add(out, a, b, n):
        for i in range(cuda.grid(1), n // 4, cuda.gridsize(1)):
            add_four(out, a, b, 4 * i)
        i = n // 4 * 4 + cuda.grid(1)
        if i < n:
            out[i] = a[i] + b[i]

    ptx = compile_ptx(add, "float32* float32* float32* int64")
    assert "ld.global.v4" in ptx
    return EmulatedKernel(ptx)


@pytest.fixture
def block_sum(cuda, compile_ptx):
    def block_sum(synchronise):
        def kernel(out, x, n):
            partial = cuda.shared.array(32, np.float64)
            total = 0.0
            for i in range(cuda.grid(1), n, cuda.gridsize(1)):
                total += x[i]
            for step in (16, 8, 4, 2, 1):
                total += cuda.shfl_down_sync(0xFFFFFFFF, total, step)
            if cuda.laneid == 0:
                partial[cuda.threadIdx.x // 32] = total
            if synchronise:
                cuda.syncthreads()
            if cuda.threadIdx.x == cuda.blockDim.x - 1:
                total = 0.0
                for warp in range(cuda.blockDim.x // 32):
                    total += partial[warp]
                out[cuda.blockIdx.x] = total

        return EmulatedKernel(compile_ptx(kernel, "float64* float64* int64"))

    return block_sum


def test_vectorised_add(vector_add, launch):
    rng, n = np.random.default_rng(0), 100_003
    a, b, out = (rng.standard_normal(n, np.float32) for _ in range(3))
    launch(vector_add, (7,), (256,), out, a, b, c_int64(n))
    np.testing.assert_array_equal(out, a + b)


def test_vectorised_add_misused(vector_add, launch):
    out, a, frozen = (np.zeros(64, np.float32) for _ in range(3))
    frozen.flags.writeable = False
    for args, reason in [
        ((out, a[1:], a, c_int64(60)), "misaligned"),
        ((out, a, a, c_int64(65)), "out of bounds"),
        ((frozen, a, a, c_int64(64)), "read-only"),
    ]:
        with pytest.raises(Fault, match=reason):
            launch(vector_add, (1,), (32,), *args)


def test_reduction(block_sum, launch):
    x, out = np.random.default_rng(0).integers(-99, 99, (5, 3, 1024)).astype(float), np.zeros(3)
    launch(block_sum(synchronise=True), (3,), (1024,), out, x, c_int64(x.size))
    np.testing.assert_array_equal(out, x.sum(axis=(0, 2)))


def test_a_missing_barrier_shows_even_when_the_reader_runs_last(block_sum, launch):
    with pytest.raises(Fault, match="race"):
        launch(block_sum(synchronise=False), (1,), (64,), np.zeros(1), np.ones(64), c_int64(64))


def test_a_divergent_barrier(cuda, compile_ptx, launch):
    def kernel(n):
        if cuda.threadIdx.x < n:
            cuda.syncthreads()

    kernel = EmulatedKernel(compile_ptx(kernel, "int64"))
    launch(kernel, (1,), (64,), c_int64(64))
    with pytest.raises(Fault, match="barrier"):
        launch(kernel, (1,), (64,), c_int64(40))


def test_scalar_arguments_tables_and_line_information(cuda, compile_ptx, launch):
    primes = np.array([2, 3, 5, 7], np.int16)

    def kernel(out, a, b, c, d, e):
        values = cuda.local.array(5, np.float64)
        values[0], values[1], values[2], values[3], values[4] = a, b, c, d, e
        i = cuda.threadIdx.x
        out[i] = values[i] * cuda.const.array_like(primes)[i % 4]

    ptx = compile_ptx(kernel, "float64* int8 float64 uint16 float32 boolean", lineinfo=True)
    out = np.zeros(5)
    args = c_int8(-3), c_double(0.1), c_uint16(60000), c_float(1.5), c_bool(True)
    launch(EmulatedKernel(ptx), (1,), (5,), out, *args)
    assert out.tolist() == [-6, 0.1 * 3, 300000, 10.5, 2]
