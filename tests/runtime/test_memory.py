"""What a call allocates, and when large buffers are used again."""

import contextlib
import sys
import tracemalloc

import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime.cpu.engine import buffers

LARGE = buffers.LEAST_BYTES // 4
SMALL_BUFFER = 2 << 20


@pytest.mark.parametrize(
    ("x_shape", "y_shape"),
    [
        ((4096, 1024), (1024,)),
        ((4096, 1024), (4096, 1)),
        ((2, 1 << 21), (1 << 21,)),
        ((1 << 21, 2), (1 << 21, 1)),
        ((2, 1), (1, 1 << 21)),
        ((2048, 1), (1, 2048)),
        ((600, 1, 1001), (600, 3, 1)),
    ],
)
def test_a_gradient_needs_no_full_size_temporary(monkeypatch, x_shape, y_shape):
    monkeypatch.setenv("OPGEN_POOL_MB", "0")
    rng = np.random.default_rng(0)
    shapes = x_shape, y_shape, np.broadcast_shapes(x_shape, y_shape)
    x, y, g = (rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes)
    ops.multiply_grad(x, y, g)
    tracemalloc.start()
    grads = ops.multiply_grad(x, y, g)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes + y.nbytes + SMALL_BUFFER
    for grad, own, other in zip(grads, (x, y), (y, x), strict=True):
        padded = (1,) * (g.ndim - own.ndim) + own.shape
        axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
        np.testing.assert_array_equal(grad, (g * other).sum(axes, np.float64).reshape(own.shape))


def test_a_large_result_is_recycled_only_when_nothing_refers_to_it():
    x = np.ones(LARGE, np.float32)
    first = ops.add(x, x)
    address, view = first.ctypes.data, memoryview(first[5:][::2])
    del first
    second = ops.subtract(x, x)
    assert second.ctypes.data != address
    assert view[0] == 2
    del view
    later = [ops.add(x, x) for _ in range(32)]
    assert address in [result.ctypes.data for result in later]
    assert not second.any()


def test_calls_leave_nothing_behind_even_when_they_fail():
    x, out = np.ones((100, 100), np.int8), np.ones((100, 100), np.int8)

    def calls():
        ops.add(x, 1, out=out)
        ops.multiply_grad(x, x[0], x, needs=["y_grad"])
        with contextlib.suppress(ValueError):
            ops.add(x, 1000)

    calls()
    before = sys.getrefcount(x), sys.getrefcount(out)
    tracemalloc.start()
    for _ in range(2000):
        calls()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 10_000
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_a_result_too_large_to_allocate_is_a_memory_error():
    x = np.broadcast_to(np.float32(1), (1 << 25, 1 << 25))
    with pytest.raises(MemoryError):
        ops.add(x, x)


def test_the_pool_is_bounded(monkeypatch):
    monkeypatch.setenv("OPGEN_POOL_MB", "20")
    x = np.ones(LARGE + 12345, np.float32)
    tracemalloc.start()
    results = [ops.add(x, x) for _ in range(6)]
    del results
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept <= 20 << 20


@pytest.mark.parametrize("offset", [0, 1])
def test_stores_that_bypass_the_caches_reach_any_address(offset):
    x = np.arange(1 << 23, dtype=np.float32)[:-3]
    out = np.zeros(x.size + 2, np.float32)
    ops.add(x, x, out=out[offset:][: x.size])
    np.testing.assert_array_equal(out[offset:][: x.size], x + x)
    assert out[-1] == 0


def test_a_result_is_laid_out_like_its_inputs():
    for shape, axes in [((3, 4), (1, 0)), ((2, 3, 4), (1, 2, 0)), ((1024, LARGE // 1024), (1, 0))]:
        x = np.ones(shape, np.float32).transpose(axes)
        assert ops.add(x, x).strides == np.add(x, x).strides
